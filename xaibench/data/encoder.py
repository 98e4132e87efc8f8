"""Declared columns as numbers in [0, 1], for models that take nothing else."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from xaibench.data.frames import user_frame
from xaibench.data.reading import require_columns
from xaibench.data.rows import MAX_CELLS
from xaibench.logic.expressions import Array, Variable
from xaibench.logic.variables import Category, Number


class Encoder(TransformerMixin, BaseEstimator):
    """Scales numbers by their declared range, and gives a category one column per value.

    A category of two values takes one column. Undeclared columns are left out. An empty cell
    is NaN.
    """

    def __init__(self, variables: tuple[Variable, ...]) -> None:
        self.variables = variables

    def fit(self, X: Any, y: object = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"Encoder({len(self.variables)} variables)"

    def transform(self, X: Any) -> Array:
        frame = user_frame(X, "what the encoder is given")
        require_columns(
            [v.name for v in self.variables], frame.columns, "the encoder needs the column"
        )
        widths = [len(_coded(v)) if isinstance(v, Category) else 1 for v in self.variables]
        if len(frame) * sum(widths) > MAX_CELLS:
            raise ValueError(
                f"{len(frame):,} rows of {sum(widths):,} encoded columns are past the limit of "
                f"{MAX_CELLS:,} cells. {self.variables[np.argmax(widths)].name!r} alone takes "
                f"{max(widths):,} columns"
            )
        encoded = np.empty((sum(widths), len(frame)))
        for variable, part in zip(
            self.variables, np.split(encoded, np.cumsum(widths)), strict=False
        ):
            values = variable.read(frame.series(variable.name))
            if isinstance(variable, Category):
                part[:] = values == np.array(_coded(variable))[:, None]
            elif isinstance(variable, Number):
                part[:] = (values.astype(float) - variable.low) / (variable.high - variable.low)
            else:
                part[:] = values
            part[:, variable.is_empty(values)] = np.nan
        return encoded.T

    def get_feature_names_out(self, input_features: object = None) -> Array:
        names = []
        for variable in self.variables:
            if isinstance(variable, Category):
                names += [f"{variable.name}_{variable.values[code]}" for code in _coded(variable)]
            else:
                names.append(variable.name)
        return np.array(names, object)


def _coded(category: Category) -> range:
    return range(1 if category.size == 2 else 0, len(category.values))
