"""Stored values written as cells that look like the others in a user's column."""

import datetime
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from xaibench.logic.expressions import Array, Variable
from xaibench.logic.variables import Category, Date


def cells_like(example: Any, variable: Variable, stored: Array) -> list[Any]:
    """Python values of the example's type. An empty cell is None."""
    plain = [variable.plain(value) for value in stored]
    if isinstance(variable, Category):
        return plain
    if isinstance(variable, Date):
        return [None if day is None else _day_like(example, day) for day in plain]
    return [None if value is None else _number_like(example, value) for value in plain]


def numbers_like(dtype: Any, variable: Variable, stored: Array) -> pd.Series[Any]:
    """NumPy's whole numbers and flags have no empty cell, so with one they become floats."""
    empty = variable.is_empty(stored)
    if isinstance(variable, Category):
        cells = pd.Series(variable.values).take(stored).reset_index(drop=True)
        if not _holds(dtype, variable.values):
            return cells.mask(empty)
        stored = cells.to_numpy()
    if not empty.any():
        return pd.Series(stored).astype(dtype)
    if isinstance(dtype, np.dtype) and dtype.kind != "f":
        dtype = np.dtype(float)
    return pd.Series(np.where(empty, 0, stored)).astype(dtype).mask(empty)


def _holds(dtype: Any, values: list[Any]) -> bool:
    """A cast to a narrow type wraps around in silence."""
    listed = np.array(values)
    narrow = getattr(dtype, "numpy_dtype", dtype)
    return listed.dtype.kind == "i" and listed.astype(narrow).tolist() == values


def _number_like(example: Any, value: float) -> Any:
    number = int(value) if isinstance(value, bool) else value
    if isinstance(example, str | Decimal):
        return Decimal(str(number)) if isinstance(example, Decimal) else str(number)
    if isinstance(example, bool | np.bool_):
        return bool(value)
    return value if example is None else number


def _day_like(example: Any, day: str) -> Any:
    if isinstance(example, str):  # Midnight, spelled with as many digits.
        clock = re.sub(r"^[ T][\d:.]+", lambda m: re.sub(r"\d", "0", m[0]), example.strip()[10:])
        return day[:10] + clock
    if type(example) is datetime.date:
        return pd.Timestamp(day).date()
    zone = getattr(example, "tzinfo", None)
    moment = pd.Timestamp(day).tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return moment.to_pydatetime() if type(example) is datetime.datetime else moment
