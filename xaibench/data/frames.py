"""The user's own frame. Rows made from it keep its library, column order, types and categories."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from xaibench.logic.expressions import UNKNOWN, Array, Variable
from xaibench.logic.variables import Category, Date, Number

MAX_GROUPS = 100
GLANCE_ROWS = 2_000


class Grouping(NamedTuple):
    """A column with few values: each row's position in `labels`, in which None is empty."""

    codes: Array
    labels: list[Any]


class UserFrame:
    """A pandas DataFrame. It is never changed."""

    def __init__(self, native: Any) -> None:
        self.native, self.columns = native, list(native.columns)

    def __len__(self) -> int:
        return len(self.native)

    def series(self, name: Any, rows: Array | None = None) -> pd.Series[Any]:
        column: pd.Series[Any] = self.native[name]
        return column if rows is None else column.take(rows)

    def select(self, names: list[Any]) -> Any:
        """A new frame of these columns, with its rows numbered from 0."""
        chosen = self.native if names == self.columns else self.native[names]
        return chosen.reset_index(drop=True)

    def index_labels(self, rows: Array) -> list[Any]:
        return list(self.native.index[rows].tolist())

    def number_type(self, name: str) -> np.dtype[Any]:
        """The NumPy type whose values a column of numbers can hold."""
        dtype = self.native.dtypes[name]
        dtype = getattr(dtype, "numpy_dtype", dtype)
        return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(float)

    def take(self, rows: Array, changed: Mapping[Variable, Array]) -> Any:
        """A new frame of these rows, with some declared columns given other stored values."""
        taken = self.native.take(rows).reset_index(drop=True)
        for variable, stored in changed.items():
            taken[variable.name] = _typed_like(self.native[variable.name], variable, stored)
        return taken

    def grouping(self, name: Any) -> Grouping | None:
        """None for a column with many values."""
        if (
            len(_factorize(self.series(name, np.arange(min(len(self), GLANCE_ROWS))))[1])
            > MAX_GROUPS
        ):
            return None
        codes, labels = self._factorized(name)
        return (
            Grouping(codes.astype(np.int16) + 1, [None, *labels])
            if len(labels) <= MAX_GROUPS
            else None
        )

    def row_ids(self, names: Iterable[Any]) -> Array:
        """A number per row, shared by just those rows that agree on these columns."""
        ids, alike = np.zeros(len(self), np.int64), np.arange(len(self))
        for round_number, name in enumerate(names, start=1):
            codes, labels = _factorize(self.series(name, alike))
            refined, _ = pd.factorize(pd.factorize(ids[alike])[0] * (len(labels) + 1) + codes)
            ids[alike] = refined + round_number * len(self)
            # A row that already differs from all others needs no further look.
            if not len(alike := alike[np.bincount(refined)[refined] > 1]):
                break
        return ids

    def after(self, columns: Mapping[str, Array]) -> Any:
        """The frame with these columns before its own."""
        return pd.concat([pd.DataFrame(columns).infer_objects(), self.native], axis=1)

    def digest(self) -> bytes:
        """Of the first rows, to tell one frame from another."""
        glance = np.arange(min(len(self), MAX_GROUPS))
        return repr(
            [self.series(name, glance).astype(str).tolist() for name in self.columns]
        ).encode()

    def _factorized(self, name: Any) -> tuple[Array, list[Any]]:
        codes, labels = _factorize(self.series(name))
        return codes, labels[: MAX_GROUPS + 1].tolist()


class OtherFrame(UserFrame):
    """A polars DataFrame or an Arrow table, through narwhals. Its index is the row number."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame, self.native, self.columns = frame, frame.to_native(), frame.columns
        self._first_rows: dict[str, Array] = {}

    def series(self, name: Any, rows: Array | None = None) -> pd.Series[Any]:
        column = self._frame[name] if rows is None else self._frame[name][rows]
        if isinstance(column.dtype, nw.Datetime) and column.dtype.time_zone:
            column = column.dt.replace_time_zone(None)
        if column.dtype in (nw.Categorical, nw.Enum):
            column = column.cast(nw.String)
        cells = column.to_list() if column.dtype.is_nested() else column.to_numpy()
        return pd.Series(cells, dtype=getattr(cells, "dtype", object))

    def select(self, names: list[Any]) -> Any:
        return self._frame[:, names].to_native()

    def index_labels(self, rows: Array) -> list[Any]:
        return list(rows.tolist())

    def number_type(self, name: str) -> np.dtype[Any]:
        dtype = self._frame[name].dtype
        return np.dtype(str(dtype).lower() if dtype.is_integer() or dtype.is_float() else float)

    def take(self, rows: Array, changed: Mapping[Variable, Array]) -> Any:
        columns = [self._column(variable, stored) for variable, stored in changed.items()]
        return self._frame[rows].with_columns(*columns).to_native()

    def after(self, columns: Mapping[str, Array]) -> Any:
        backend = self._frame.implementation
        added = [
            nw.new_series(name, cells.tolist(), backend=backend) for name, cells in columns.items()
        ]
        return self._frame.with_columns(*added).select(*columns, *self.columns).to_native()

    def _column(self, variable: Variable, stored: Array) -> nw.Series[Any]:
        own = self._frame[variable.name]
        if isinstance(variable, Category):
            # Picking from the user's own cells keeps an Arrow column's dictionary.
            if variable.name not in self._first_rows:
                codes, first = np.unique(
                    variable.read(self.series(variable.name)), return_index=True
                )
                self._first_rows[variable.name] = np.full(len(variable.values) + 1, UNKNOWN)
                self._first_rows[variable.name][codes] = first
            if (picked := self._first_rows[variable.name][stored]).min(initial=0) >= 0:
                return own[picked]  # type: ignore[no-any-return]
        if isinstance(variable, Number) and own.dtype.is_numeric():
            built = self._built(variable, stored)
            return (built.fill_nan(None) if built.dtype.is_float() else built).cast(own.dtype)
        built = self._built(
            variable, _plain_values(variable, stored, own.dtype.is_temporal()).tolist()
        )
        if isinstance(own.dtype, nw.Datetime) and own.dtype.time_zone:
            built = built.dt.replace_time_zone(own.dtype.time_zone)
        return built.cast(own.dtype)

    def _built(self, variable: Variable, cells: Any) -> nw.Series[Any]:
        return nw.new_series(variable.name, cells, backend=self._frame.implementation)

    def _factorized(self, name: Any) -> tuple[Array, list[Any]]:
        column = self._frame[name]
        if column.dtype not in (nw.String, nw.Categorical, nw.Enum):
            return super()._factorized(name)
        column = column.cast(nw.String)  # Python strings would cost ten times as much.
        labels = column.drop_nulls().unique(maintain_order=True).head(MAX_GROUPS + 1).to_list()
        codes = column.replace_strict(
            labels, range(len(labels)), default=UNKNOWN, return_dtype=nw.Int16
        )
        return codes.fill_null(UNKNOWN).to_numpy(), labels


def user_frame(frame: Any, role: str) -> UserFrame:
    if isinstance(frame, pd.DataFrame):
        if frame.columns.has_duplicates:
            repeated = list(frame.columns[frame.columns.duplicated()])
            raise ValueError(f"{role} has more than one column named {repeated}")
        return UserFrame(frame.set_flags(allows_duplicate_labels=True))
    wrapped = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(wrapped, nw.DataFrame):
        raise TypeError(
            f"{role} must be a pandas DataFrame, a polars one or an Arrow table, "
            f"not {type(frame).__name__}"
        )
    return OtherFrame(wrapped)


def stacked(frames: list[Any]) -> Any:
    """A new frame of the same kind."""
    if isinstance(frames[0], pd.DataFrame):
        return pd.concat(frames, ignore_index=True)
    return nw.concat(map(nw.from_native, frames)).to_native()


def _factorize(cells: pd.Series[Any]) -> tuple[Array, pd.Index[Any]]:
    try:
        return pd.factorize(cells)
    except (TypeError, NotImplementedError):  # Lists and dicts have no hash.
        return pd.factorize(cells.map(lambda cell: repr(np.asarray(cell).tolist())))


def _typed_like(own: pd.Series[Any], variable: Variable, stored: Array) -> pd.Series[Any]:
    """A type gives way only to a value that it cannot hold: an empty cell, or a new category."""
    dtype = own.dtype
    if isinstance(variable, Date) and dtype.kind == "M":
        moments = pd.Series(variable.show(stored))
        zone = getattr(dtype, "tz", None) or getattr(
            getattr(dtype, "pyarrow_dtype", None), "tz", None
        )
        standard_time = np.zeros(len(moments), bool)
        return moments.dt.tz_localize(zone, standard_time, "shift_forward").astype(dtype)
    if dtype.kind in "biuf":
        empty = variable.is_empty(stored)
        numbers = _plain_values(variable, stored) if isinstance(variable, Category) else stored
        if not empty.any():
            return pd.Series(numbers).astype(dtype)
        return pd.Series(np.where(empty, 0, numbers)).astype(dtype).mask(empty)

    example = own.iloc[int(own.notna().to_numpy().argmax())]
    if isinstance(variable, Date) and not isinstance(example, str):
        moments = pd.Series(variable.show(stored))
        return moments.astype(object) if hasattr(example, "hour") else moments.dt.date
    distinct, positions = np.unique(stored, return_inverse=True)
    cells = pd.Series(_plain_values(variable, distinct), dtype=object)
    if isinstance(example, str) and not isinstance(variable, Category):
        cells = cells.map(lambda v: str(int(v) if isinstance(v, bool) else v), na_action="ignore")
    if isinstance(dtype, pd.CategoricalDtype) and (
        new := [value for value in cells.dropna() if value not in dtype.categories]
    ):
        dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
    return cells.astype(dtype).take(positions).reset_index(drop=True)


def _plain_values(variable: Variable, stored: Array, as_moments: bool = False) -> Array:
    if as_moments:
        return np.asarray(variable.show(stored).astype(object))
    distinct, positions = np.unique(stored, return_inverse=True)
    return np.array([variable.plain(value) for value in distinct], object)[positions]
