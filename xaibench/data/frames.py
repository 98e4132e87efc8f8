"""The user's own frame. Rows made from it keep its library, column order, types and categories.

A column's type gives way only to a value that it cannot hold: an empty cell, or a new category.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd

from xaibench.data.cells import cells_like, numbers_like
from xaibench.logic.expressions import UNKNOWN, Array, Variable
from xaibench.logic.variables import Category, Number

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
        self._examples: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.native)

    def series(self, name: Any, rows: Array | None = None) -> pd.Series[Any]:
        column = self.native[name]
        column = column if rows is None else column.take(rows)
        sparse = isinstance(column.dtype, pd.SparseDtype)
        cells: pd.Series[Any] = column.sparse.to_dense() if sparse else column
        return cells

    def select(self, names: list[Any]) -> Any:
        """A new frame of these columns, with its rows numbered from 0."""
        chosen = self.native if names == self.columns else self.native[names]
        return chosen.reset_index(drop=True)

    def index_labels(self, rows: Array) -> list[Any]:
        return list(self.native.index[rows].tolist())

    def number_type(self, name: str) -> np.dtype[Any]:
        """The NumPy type whose values a column of numbers can hold."""
        dtype = self.native[name].dtype
        dtype = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(float)

    def decimal_type(self, name: str) -> Any:
        """The column's type if it has a fixed `precision` and `scale`, and otherwise None."""
        dtype = self._library_type(name)
        return dtype if hasattr(dtype, "scale") else None

    def take(self, rows: Array, changed: Mapping[Variable, Array]) -> Any:
        """A new frame of these rows, with some declared columns given other stored values."""
        taken = self.native.take(rows).reset_index(drop=True)
        for variable, stored in changed.items():
            own = taken[variable.name]
            if own.dtype.kind in "biuf" and not isinstance(own.dtype, pd.SparseDtype):
                taken[variable.name] = numbers_like(own.dtype, variable, stored)
                continue
            new, positions = self._new_cells(variable, rows, stored)
            cells = pd.Series(cells_like(self._example(variable), variable, new), dtype=object)
            dtype = own.dtype
            if isinstance(dtype, pd.CategoricalDtype):
                wanted = variable.values if isinstance(variable, Category) else cells.dropna()
                if not cells.dropna().isin(dtype.categories).all():
                    own = own.cat.add_categories([v for v in wanted if v not in dtype.categories])
            pool = pd.concat([own, cells.astype(own.dtype)], ignore_index=True)
            taken[variable.name] = pool.take(positions).reset_index(drop=True)
        return taken

    def grouping(self, name: Any) -> Grouping | None:
        """None for a column with many values."""
        if len(self._factorized(name, np.arange(min(len(self), GLANCE_ROWS)))[1]) > MAX_GROUPS:
            return None
        codes, labels = self._factorized(name)
        if len(labels) > MAX_GROUPS:
            return None
        return Grouping(codes.astype(np.int16) + 1, [None, *labels.tolist()])

    def row_ids(self, names: Iterable[Any]) -> Array:
        """A number per row, shared by just those rows that agree on these columns."""
        ids, alike = np.zeros(len(self), np.int64), np.arange(len(self))
        for round_number, name in enumerate(sorted(names, key=self._variety)[::-1], start=1):
            codes, labels = self._factorized(name, alike if len(alike) < len(self) else None)
            refined, _ = pd.factorize(pd.factorize(ids[alike])[0] * (len(labels) + 1) + codes)
            ids[alike] = refined + round_number * len(self)
            # A row that already differs from all others needs no further look.
            if not len(alike := alike[np.bincount(refined)[refined] > 1]):
                break
        return ids

    def empty_spellings(self, name: str, rows: Array) -> Array:
        """A number for each of these empty cells. A model may tell blank text from a null."""
        return self._factorized(name, rows)[0] + 1

    def after(self, columns: Mapping[str, Array]) -> Any:
        """The frame with these columns before its own."""
        return pd.concat([pd.DataFrame(columns).infer_objects(), self.native], axis=1)

    def digest(self) -> bytes:
        """Of the first rows, to tell one frame from another."""
        glance = np.arange(min(len(self), MAX_GROUPS))
        return repr([list(map(str, self.series(name, glance))) for name in self.columns]).encode()

    def _library_type(self, name: str) -> Any:
        return getattr(self.native[name].dtype, "pyarrow_dtype", None)

    def _new_cells(self, variable: Variable, rows: Array, stored: Array) -> tuple[Array, Array]:
        """The distinct new values, and each row's position in its own cells followed by those.

        A cell whose value stays is kept as it is, be it blank text or a time in nanoseconds.
        """
        before = variable.read(self.series(variable.name, rows))
        differs = (stored != before) & ~(variable.is_empty(stored) & variable.is_empty(before))
        new, numbers = np.unique(stored[differs], return_inverse=True)
        positions = np.arange(len(rows))
        positions[differs] = len(rows) + numbers
        return new, positions

    def _example(self, variable: Variable) -> Any:
        """A cell that is not empty, to show how the column spells its values."""
        if variable.name not in self._examples:
            cells = self.series(variable.name)
            filled = cells[~variable.is_empty(variable.read(cells))]
            self._examples[variable.name] = next(iter(filled.iloc[:1]), None)
        return self._examples[variable.name]

    def _variety(self, name: Any) -> int:
        return len(self._factorized(name, np.arange(min(len(self), MAX_GROUPS)))[1])

    def _factorized(self, name: Any, rows: Array | None = None) -> tuple[Array, pd.Index[Any]]:
        cells = self.series(name, rows)
        try:
            return pd.factorize(cells)
        except TypeError, NotImplementedError:  # Lists and dicts have no hash.
            return pd.factorize(pd.Series([repr(np.array(c, object).tolist()) for c in cells]))


class ColumnarFrame(UserFrame):
    """What polars and Arrow share, through narwhals. The index is the row number."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame, self.native, self.columns = frame, frame.to_native(), frame.columns
        self._examples = {}

    def select(self, names: list[Any]) -> Any:
        return self._frame[:, names].to_native()

    def index_labels(self, rows: Array) -> list[Any]:
        return list(rows.tolist())

    def number_type(self, name: str) -> np.dtype[Any]:
        dtype = self._frame[name].dtype
        if dtype == nw.Boolean:
            return np.dtype(bool)
        return np.dtype(
            np.sctypeDict.get(str(dtype).lower(), float) if dtype.is_numeric() else float
        )

    def take(self, rows: Array, changed: Mapping[Variable, Array]) -> Any:
        taken, columns = self._frame[rows], []
        for variable, stored in changed.items():
            own, (new, positions) = taken[variable.name], self._new_cells(variable, rows, stored)
            if isinstance(variable, Number) and (own.dtype.is_integer() or own.dtype.is_float()):
                cells = [None if value != value else value for value in new.tolist()]
            else:
                cells = cells_like(self._example(variable), variable, new)
            pool = self._extended(own.to_native(), cells, variable)
            columns.append(nw.from_native(pool, series_only=True)[positions].alias(variable.name))
        return taken.with_columns(*columns).to_native()

    def empty_spellings(self, name: str, rows: Array) -> Array:
        """Here NaN is not null."""
        filled = ~self._frame[name][rows].is_null().to_numpy()
        return np.asarray(super().empty_spellings(name, rows) + filled)

    def after(self, columns: Mapping[str, Array]) -> Any:
        backend = self._frame.implementation
        added = [
            nw.new_series(name, cells.tolist(), backend=backend) for name, cells in columns.items()
        ]
        return self._frame.with_columns(*added)[:, [*columns, *self.columns]].to_native()

    def _extended(self, own: Any, cells: list[Any], variable: Variable) -> Any:
        """The library's own column, with these cells after its last."""
        raise NotImplementedError


class PolarsFrame(ColumnarFrame):
    def series(self, name: Any, rows: Array | None = None) -> pd.Series[Any]:
        import polars as pl  # Its own `to_pandas` would need pyarrow.

        column = self.native.get_column(name)
        column = column if rows is None else column.gather(rows)
        if column.dtype in (pl.String, pl.Categorical):
            column = column.cast(pl.String)
            glance = column.head(GLANCE_ROWS)
            if glance.n_unique() * 2 < len(glance):  # Python strings cost ten times as much.
                column = column.cast(pl.Enum(column.drop_nulls().unique().sort()))
        if column.dtype == pl.Enum:
            codes = column.to_physical().cast(pl.Int32).fill_null(UNKNOWN).to_numpy()
            return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list()))
        if zone := getattr(column.dtype, "time_zone", None):
            # By its name, pandas 2 would take the zone from pytz, which older polars refuses.
            return pd.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(ZoneInfo(zone))
        if column.dtype.is_nested():
            return pd.Series(column.to_list(), dtype=object)
        cells = column.to_numpy()
        return pd.Series(cells, dtype=object if cells.dtype == object else None)

    def _library_type(self, name: str) -> Any:
        return self.native.get_column(name).dtype

    def _extended(self, own: Any, cells: list[Any], variable: Variable) -> Any:
        import polars as pl

        if own.dtype == pl.Enum and isinstance(variable, Category):
            listed = own.dtype.categories.to_list()
            if not set(cells) <= {*listed, None}:
                listed += [value for value in variable.values if value not in listed]
                own = own.cast(pl.Enum(listed))
        new = pl.Series(own.name, cells, strict=False)
        if own.dtype == pl.Null:
            own = own.cast(new.dtype)
        return pl.concat([own, new.cast(own.dtype)])


class ArrowFrame(ColumnarFrame):
    def series(self, name: Any, rows: Array | None = None) -> pd.Series[Any]:
        column = self.native.column(name)
        cells: pd.Series[Any] = (column if rows is None else column.take(rows)).to_pandas()
        return cells

    def _library_type(self, name: str) -> Any:
        return self.native.column(name).type

    def _extended(self, own: Any, cells: list[Any], variable: Variable) -> Any:
        import pyarrow as pa

        new = pa.array(cells)
        if pa.types.is_null(own.type):
            own = own.cast(new.type)
        if pa.types.is_dictionary(own.type):
            new = new.cast(own.type.value_type).dictionary_encode()
        # Joining chunks joins their dictionaries, and the first one's values keep their codes.
        return pa.chunked_array([pa.concat_arrays([*own.chunks, new.cast(own.type)])])


def user_frame(frame: Any, role: str) -> UserFrame:
    if isinstance(frame, pd.DataFrame):
        _require_distinct(frame.columns, role)
        if isinstance(frame.columns, pd.MultiIndex):
            raise ValueError(f"{role} has several levels of column names: flatten them into one")
        return UserFrame(frame.set_flags(allows_duplicate_labels=True))
    if nw.dependencies.is_polars_dataframe(frame):
        return PolarsFrame(nw.from_native(frame, eager_only=True))
    if nw.dependencies.is_pyarrow_table(frame):
        _require_distinct(pd.Index(frame.column_names), role)
        return ArrowFrame(nw.from_native(frame, eager_only=True))
    raise TypeError(
        f"{role} must be a pandas DataFrame, a polars one or an Arrow table, "
        f"not {type(frame).__name__}"
    )


def stacked(frames: list[Any]) -> Any:
    """A new frame of the same kind. Where some parts gained categories, all do."""
    if isinstance(frames[0], pd.DataFrame):
        frames = [frame.copy(deep=False) for frame in frames]
        for name in frames[0].select_dtypes("category"):
            lists = (frame[name].astype("category").cat.categories for frame in frames)
            joined = list(dict.fromkeys(value for each in lists for value in each))
            if len(joined) > len(frames[0][name].cat.categories):
                for frame in frames:
                    frame[name] = frame[name].astype("category").cat.set_categories(joined)
        return pd.concat(frames, ignore_index=True)
    parts = [nw.from_native(frame, eager_only=True) for frame in frames]
    for name in parts[0].columns:
        types = {part[name].dtype for part in parts}
        if len(types) > 1:  # An Enum grew, or a column of nulls got its first value.
            widest = max(types, key=lambda t: (t != nw.Unknown, len(getattr(t, "categories", ()))))
            parts = [part.with_columns(part[name].cast(widest)) for part in parts]
    return nw.concat(parts).to_native()


def _require_distinct(names: pd.Index[Any], role: str) -> None:
    if names.has_duplicates:
        raise ValueError(f"{role} has more than one column named {list(names[names.duplicated()])}")
