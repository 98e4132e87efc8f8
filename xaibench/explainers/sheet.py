"""Rows for an explainer. SHAP and LIME vary a matrix of numbers, and a model needs its frame."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.logic.expressions import Array, Variable
from xaibench.logic.variables import Date, Number


class Sheet:
    """The rows to explain, followed by ordinary rows for an explainer to compare them with.

    Attributes:
        features: The columns that get attributions.
        explained: The positions of the rows to explain.
        ordinary: The positions of the others, which are in random order.
    """

    def __init__(
        self, native: Any, explained: int, features: list[Any], variables: Mapping[str, Variable]
    ) -> None:
        self.features, self.variables = features, variables
        self.frame = user_frame(native, "the rows")
        self.explained, self.ordinary = np.split(np.arange(len(self.frame)), [explained])
        self._in_pandas = isinstance(native, pd.DataFrame)
        self._cells = {
            name: native[name].array if self._in_pandas else nw.from_native(native)[name]
            for name in features
        }

    def rows(self, positions: Array, columns: list[Any]) -> Any:
        return self.joined({name: self.cells(name, positions) for name in columns})

    def cells(self, name: Any, positions: Array) -> Any:
        """A column of these rows' cells, in its own type."""
        cells = self._cells[name]
        return cells.take(positions) if self._in_pandas else cells[positions]

    def new_cells(self, name: Any, numbers: Array) -> Any:
        """A column of these numbers, in its own type. NaN is an empty cell."""
        own = self._cells[name]
        if not self._in_pandas:
            built = nw.new_series(name, numbers, backend=own.implementation)
            return built.fill_nan(None).cast(own.dtype)
        if isinstance(own, pd.arrays.NumpyExtensionArray):
            return numbers.astype(self.frame.number_type(name))
        return pd.array(numbers, own.dtype)

    def joined(self, columns: dict[Any, Any]) -> Any:
        if self._in_pandas:
            return pd.DataFrame(columns, copy=False)
        return nw.from_dict(columns).to_native()

    def first_alike(self, name: Any) -> Array:
        """Per row, the first row with the same cell: a number that stands for any kind of cell."""
        codes, _ = pd.factorize(self.frame.series(name))
        _, first, positions = np.unique(codes, return_index=True, return_inverse=True)
        return np.asarray(first[positions])

    def numbers(self, name: Any) -> Array | None:
        """The column's values if they have an order, with NaN for an empty cell."""
        cells, variable = self.frame.series(name), self.variables.get(name)
        if variable is None and cells.dtype.kind == "M":
            variable = Date("when", "1970-01-01", "1970-01-02")
        if variable is not None:
            return variable.read(cells).astype(float) if isinstance(variable, Number) else None
        return cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind in "iuf" else None
