"""Columns of every common type in pandas, polars and Arrow, each with a rule to test on it."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa

import xaibench as xb


class Kind(NamedTuple):
    """`rule` is the same for a variable, a pandas column and a plain value."""

    declare: Callable[[str], Any]
    values: list[Any]
    rule: Callable[[Any], Any]


DAY = datetime.date(2021, 3, 28)  # The clocks go forward in Europe.
NOON = datetime.datetime(2021, 3, 28, 12)
DAYS = [DAY + datetime.timedelta(days) for days in (-400, -1, 0, 1, 217)]
MOMENTS = [NOON + datetime.timedelta(hours=h, seconds=7) for h in (-9000, -12.5, -11.5, 0, 900)]
WORDS = ["part", "full", "none"]

WHOLE = Kind(lambda name: xb.Integer(name, -5, 300), [0, 17, 18, 19, 127], lambda x: x >= 18)
REAL = Kind(lambda name: xb.Real(name, 0, 2), [0.0, 0.25, 0.5, 0.75, 9.5], lambda x: x > 0.5)
FLAG = Kind(xb.Boolean, [False, True], lambda x: x)
WORD = Kind(lambda name: xb.Category(name, sorted(WORDS)), WORDS, lambda x: x != "none")
GRADE = Kind(lambda name: xb.Category(name, [1, 2, 3]), [3, 1, 2], lambda x: x != 2)
DATE = Kind(lambda name: xb.Date(name, "2019-01-01", "2023-01-01"), DAYS, lambda x: x >= DAY)
MOMENT = DATE._replace(values=MOMENTS)


def each(convert, build):
    return lambda cells: build([None if cell is None else convert(cell) for cell in cells])


def in_pandas(dtype):
    return lambda cells: pd.Series(cells, dtype=dtype)


def in_polars(dtype):
    return lambda cells: pl.Series(cells, dtype=dtype)


def in_arrow(dtype):
    return lambda cells: pa.chunked_array([pa.array(cells[:9], dtype), pa.array(cells[9:], dtype)])


def backed(dtype):
    return in_pandas(pd.ArrowDtype(dtype))


def cents(value):
    return Decimal(value).quantize(Decimal("0.01"))


def zoned(build):
    return each(lambda cell: pd.Timestamp(cell, tz=ZoneInfo("Europe/Paris")).to_pydatetime(), build)


DICTIONARY = pa.dictionary(pa.int8(), pa.string())
NO_EMPTY_CELLS = ("int64", "int8", "uint8", "uint64", "bool")
TYPES = {
    "pandas": {
        **{
            t: (WHOLE, in_pandas(t)) for t in ("int64", "int8", "uint8", "uint64", "Int16", "UInt8")
        },
        "whole floats": (WHOLE, in_pandas("float32")),
        "whole objects": (WHOLE, in_pandas(object)),
        "whole text": (WHOLE, each(str, in_pandas("string"))),
        "whole arrow": (WHOLE, backed(pa.uint8())),
        **{t: (REAL, in_pandas(t)) for t in ("float64", "float32", "float16", "Float32")},
        "real objects": (REAL, in_pandas(object)),
        "real arrow": (REAL, backed(pa.float32())),
        "real sparse": (REAL, in_pandas(pd.SparseDtype(float))),
        "decimal objects": (REAL, each(cents, in_pandas(object))),
        "decimal arrow": (REAL, each(cents, backed(pa.decimal128(6, 2)))),
        **{t: (FLAG, in_pandas(t)) for t in ("bool", "boolean", "bool[pyarrow]")},
        "flag objects": (FLAG, in_pandas(object)),
        "flag numbers": (FLAG, each(int, in_pandas("Int8"))),
        "flag category": (FLAG, in_pandas(pd.CategoricalDtype([True, False]))),
        **{t: (WORD, in_pandas(t)) for t in ("object", "string[python]", "string[pyarrow]")},
        "default text": (WORD, in_pandas(None)),
        "category": (WORD, in_pandas(pd.CategoricalDtype(["other", *WORDS], ordered=True))),
        "word arrow": (WORD, backed(pa.string())),
        "word dictionary": (WORD, backed(DICTIONARY)),
        "grade floats": (GRADE, in_pandas(float)),
        "grade nullable": (GRADE, in_pandas("Int8")),
        "grade category": (GRADE, in_pandas(pd.CategoricalDtype([3, 2, 1]))),
        "date objects": (DATE, in_pandas(object)),
        "date text": (DATE, each(str, in_pandas("string"))),
        "date arrow": (DATE, backed(pa.date32())),
        **{t: (MOMENT, in_pandas(t)) for t in ("datetime64[ns]", "datetime64[s]")},
        "moment objects": (MOMENT, in_pandas(object)),
        "zoned": (MOMENT, zoned(in_pandas("datetime64[us, Europe/Paris]"))),
        "zoned objects": (MOMENT, zoned(in_pandas(object))),
        "zoned arrow": (MOMENT, zoned(backed(pa.timestamp("ms", "Europe/Paris")))),
    },
    "polars": {
        **{str(t): (WHOLE, in_polars(t)) for t in (pl.Int64, pl.Int8, pl.UInt8, pl.UInt64)},
        "whole text": (WHOLE, each(str, in_polars(pl.String))),
        "whole decimal": (WHOLE, each(cents, in_polars(pl.Decimal(6, 2)))),
        **{str(t): (REAL, in_polars(t)) for t in (pl.Float64, pl.Float32)},
        "decimal": (REAL, each(cents, in_polars(pl.Decimal(6, 2)))),
        "flag": (FLAG, in_polars(pl.Boolean)),
        "flag numbers": (FLAG, each(int, in_polars(pl.UInt8))),
        "text": (WORD, in_polars(pl.String)),
        "categorical": (WORD, in_polars(pl.Categorical)),
        "enum": (WORD, in_polars(pl.Enum(["other", *WORDS]))),
        "grade": (GRADE, in_polars(pl.Int8)),
        "date": (DATE, in_polars(pl.Date)),
        "date text": (DATE, each(str, in_polars(pl.String))),
        "moment": (MOMENT, in_polars(pl.Datetime("ns"))),
        "zoned": (MOMENT, zoned(in_polars(pl.Datetime("ms", "Europe/Paris")))),
    },
    "arrow": {
        **{f"{t}s": (WHOLE, in_arrow(t)) for t in (pa.int64(), pa.int8(), pa.uint8())},
        **{str(t): (REAL, in_arrow(t)) for t in (pa.float64(), pa.float32())},
        "decimal": (REAL, each(cents, in_arrow(pa.decimal128(6, 2)))),
        "flag": (FLAG, in_arrow(pa.bool_())),
        **{str(t): (WORD, in_arrow(t)) for t in (pa.string(), pa.large_string())},
        "dictionary": (WORD, in_arrow(DICTIONARY)),
        "grade": (GRADE, in_arrow(pa.int8())),
        "grade dictionary": (GRADE, lambda cells: pa.array(cells).dictionary_encode()),
        **{str(t): (DATE, in_arrow(t)) for t in (pa.date32(), pa.date64())},
        "moment": (MOMENT, in_arrow(pa.timestamp("s"))),
        "zoned": (MOMENT, zoned(in_arrow(pa.timestamp("us", "Europe/Paris")))),
    },
}
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


def drawn_cells(library, type_name, count, rng, empty_share=0.2):
    values = TYPES[library][type_name][0].values
    empty = rng.random(count) < empty_share * (type_name not in NO_EMPTY_CELLS)
    return [None if gap else values[rng.integers(len(values))] for gap in empty]


def cells_of(frame, name):
    if isinstance(frame, pd.DataFrame):
        return [None if pd.isna(cell) else cell for cell in frame[name].tolist()]
    return nw.from_native(frame)[name].to_list()


def holds(kind, cell):
    """The rule on one cell as the user's own code would read it. None if the cell is empty."""
    if cell is None:
        return None
    if kind.rule is DATE.rule:
        return kind.rule(pd.Timestamp(cell).date())
    return bool(kind.rule(cell if kind is WORD else float(cell)))


def types_of(frame):
    """With categories in their order, and the Python types in a column of objects."""
    if not isinstance(frame, pd.DataFrame):
        return type(frame), str(frame.schema)
    return [
        (name, repr(cells.dtype), cells.dtype == object and set(map(type, cells.dropna())))
        for name, cells in frame.items()
    ]
