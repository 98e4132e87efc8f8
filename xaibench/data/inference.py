"""Variables read off a frame, so that nobody has to declare them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.logic.expressions import Variable
from xaibench.logic.variables import Boolean, Category, Date, Integer, Real

MAX_CATEGORIES = 10_000


class Variables:
    """`v.age`, or `v["age years"]`. Iterating gives every variable.

    A column is read when it is first named, so one that no rule uses cannot get in the way.
    """

    def __init__(self, frame: Any) -> None:
        self.__frame = user_frame(frame, "the argument of xb.variables")
        self.__read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.__frame.columns:
            close = get_close_matches(str(name), dir(self), n=1)
            raise KeyError(
                f"there is no column {name!r}" + (f" (there is {close[0]!r})" if close else "")
            )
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
    listed = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else None
    filled = cells.dropna()
    if cells.dtype.kind not in "biufM":
        distinct = pd.Series(filled.unique() if listed is None else listed, dtype=object)
        blank = distinct.map(lambda cell: isinstance(cell, str) and not cell.strip()).astype(bool)
        filled, values = filled[~filled.isin(distinct[blank])], distinct[~blank]
    else:
        values = filled
    missing, kind = len(filled) < len(cells), pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return Boolean(name, missing=missing)
    if values.empty or (values == values.iloc[0]).all():
        raise ValueError(
            f"column {name!r} has fewer than two values: declare its variable yourself"
        )
    if kind == "string" or (listed is not None and kind == "integer"):
        if len(values) > MAX_CATEGORIES:
            raise ValueError(
                f"column {name!r} has {len(values):,} values, past the limit of "
                f"{MAX_CATEGORIES:,} for a category"
            )
        return Category(name, sorted(values) if listed is None else values, missing=missing)
    if kind in ("datetime64", "datetime", "date"):
        return Date(name, values.min(), values.max(), missing=missing)
    if kind not in ("integer", "floating", "mixed-integer-float", "decimal"):
        raise ValueError(f"column {name!r} holds {kind} values: declare its variable yourself")
    numbers = Real(name, 0, 1).read(values)
    numbers = numbers[np.isfinite(numbers)]
    low, high = (Real(name, 0, 1).plain(end) or 0 for end in (numbers.min(), numbers.max()))
    # Empty cells turn a column of counts into floats.
    if kind == "integer" or (missing and (numbers == np.floor(numbers)).all()):
        if (low, high) == (0, 1):
            return Boolean(name, missing=missing)
        return Integer(name, int(low), int(high), missing=missing)
    return Real(name, low, high, missing=missing)
