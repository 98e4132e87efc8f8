"""Variables read off a frame, so that nobody has to declare them."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.logic.expressions import Variable
from xaibench.logic.variables import LARGEST_INTEGER, Boolean, Category, Date, Integer, Real

MAX_CATEGORIES = 10_000
NUMBERS_PER_STRAY = 20
ISO_DAY = r"\d{4}-\d\d-\d\d($|[ T]\d\d:)"


class Variables:
    """`v.age`, or `v["age years"]`. Iterating gives every variable.

    A column is read when it is first named, so one that no rule uses cannot get in the way.
    """

    def __init__(self, frame: Any) -> None:
        self.__frame = user_frame(frame, "the argument of xb.variables")
        self.__read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.__frame.columns:
            lowered = {known.lower(): known for known in dir(self)}
            close = [lowered[n] for n in get_close_matches(str(name).lower(), lowered, n=1)]
            hint = f"there is {close[0]!r}" if close else f"they begin {self.__frame.columns[:5]}"
            raise KeyError(f"there is no column {name!r} ({hint})")
        if name not in self.__read:
            self.__read[name] = _variable(name, self.__frame.series(name))
        return self.__read[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_Variables")):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __iter__(self) -> Iterator[Variable]:
        return (self[name] for name in self.__frame.columns)

    def __dir__(self) -> list[str]:
        return [name for name in self.__frame.columns if isinstance(name, str)]

    def __repr__(self) -> str:
        return f"Variables({', '.join(dir(self))})"


def variables(frame: Any) -> Variables:
    """One variable per column, with the range or the categories and the empty cells that it has."""
    return Variables(frame)


def by_name(declared: Any) -> Variables | Mapping[str, Variable]:
    """A list of variables, or those of a frame, to look up by name."""
    if isinstance(declared, Variables):
        return declared
    listed = list(declared or ())
    if strays := [each for each in listed if not isinstance(each, Variable)]:
        raise TypeError(f"variables takes variables, not {strays[0]!r}")
    return {variable.name: variable for variable in listed}


def _variable(name: str, cells: pd.Series[Any]) -> Variable:
    if not isinstance(name, str):
        raise ValueError(f"a variable needs a name in text: rename the column {name!r}")
    listed = isinstance(cells.dtype, pd.CategoricalDtype)
    values, missing = cells.dropna(), bool(cells.hasnans)
    if cells.dtype.kind not in "biufM":
        try:
            values = pd.Series(cells.cat.categories if listed else values.unique(), dtype=object)
        except TypeError, NotImplementedError:
            _refuse(name, "holds lists or records")
        blank = np.array([isinstance(cell, str) and not cell.strip() for cell in values], bool)
        values, missing = values[~blank], missing or bool(blank.any())
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return Boolean(name, missing=missing)
    if values.empty:
        _refuse(name, "has no values")
    if (values == values.iloc[0]).all():
        _refuse(name, "has fewer than two values")
    if kind == "string" and values.str.match(ISO_DAY).all():
        kind = "date"
    if kind == "string" or (listed and kind == "integer"):
        _require_category(name, values)
        return Category(name, values if listed else sorted(values), missing=missing)
    if kind in ("datetime64", "datetime", "date"):
        return Date(name, values.min(), values.max(), missing=missing)
    if kind not in ("integer", "floating", "mixed-integer-float", "decimal"):
        _refuse(name, f"holds {kind} values")
    return _number(name, values, whole=kind == "integer", missing=missing)


def _number(name: str, values: pd.Series[Any], whole: bool, missing: bool) -> Variable:
    reader = Real(name, 0, 1)
    numbers = reader.read(values)
    if not len(finite := numbers[np.isfinite(numbers)]) or finite.min() == finite.max():
        _refuse(name, "has fewer than two finite values")
    low, high = (reader.plain(end) or 0 for end in (finite.min(), finite.max()))
    # Empty cells turn a column of counts into floats.
    counts = missing and len(finite) == len(numbers) and (finite == np.floor(finite)).all()
    if not (whole or counts) or max(-low, high) > LARGEST_INTEGER:
        return Real(name, low, high, missing=missing)
    if (low, high) == (0, 1):
        return Boolean(name, missing=missing)
    return Integer(name, int(finite.min()), int(finite.max()), missing=missing)


def _require_category(name: str, values: pd.Series[Any]) -> None:
    """One stray cell turns a whole column of numbers into text."""
    words = values[pd.to_numeric(values, errors="coerce").isna()]
    if 0 < len(words) * NUMBERS_PER_STRAY <= len(values):
        _refuse(name, f"holds numbers, and text such as {words.iloc[0]!r}")
    if len(values) > MAX_CATEGORIES:
        _refuse(name, f"has {len(values):,} values, past a category's limit of {MAX_CATEGORIES:,}")


def _refuse(name: str, cause: str) -> NoReturn:
    raise ValueError(f"column {name!r} {cause}: clean it, or declare its variable yourself")
