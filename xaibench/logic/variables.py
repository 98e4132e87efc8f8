"""The kinds of variable, the values that each can take, and how a user's cells are read.

Stored values are bool for a Boolean, a number for a number, days since 1970 for a date, and the
position in the declared list for a category. An empty cell is NaN, or -1 for the first and last.
"""

import datetime
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from xaibench.checks import finite_number, whole_number
from xaibench.logic.expressions import (
    UNKNOWN,
    Array,
    Atom,
    Condition,
    Constant,
    Expression,
    Membership,
    Quantity,
    Values,
    Variable,
)

LARGEST_INTEGER = 2**53  # Arithmetic on variables is exact up to here.
EPOCH, DAY = pd.Timestamp(0).as_unit("s"), pd.Timedelta(days=1).as_unit("s")


class Boolean(Variable, Condition):
    """True or false. It is a condition as it stands."""

    size = 2
    empty = np.int8(UNKNOWN)

    def __init__(self, name: str, *, missing: bool = False) -> None:
        super().__init__(name, missing=missing)

    def at(self, positions: Array) -> Array:
        return positions.astype(bool)

    def show(self, stored: Array) -> Array:
        empty = stored < 0  # A rule that asks `isna()` is tested on some, even without `missing`.
        return np.where(empty, np.nan, stored) if self.missing or empty.any() else stored

    def plain(self, stored: Any) -> bool | None:
        return None if stored == UNKNOWN else bool(stored)

    def read(self, cells: pd.Series[Any]) -> Array:
        if cells.dtype == bool:
            return cells.to_numpy()
        expected = "True, False, 1 or 0"
        numbers = _as_numbers(self, cells, expected)
        empty = np.isnan(numbers)
        _refuse_cells(self, cells, ~empty & (numbers != 0) & (numbers != 1), expected)
        return np.where(empty, self.empty, numbers == 1) if empty.any() else numbers == 1


def booleans(prefix: str, count: int) -> list[Boolean]:
    """`count` Booleans, named prefix1, prefix2 and so on."""
    return [Boolean(f"{prefix}{i + 1}") for i in range(whole_number("count", count, minimum=1))]


class Number(Variable, Quantity):
    """Real rows may lie outside `low` to `high`. Generated values never do."""

    empty = np.nan

    def __init__(self, name: str, low: float, high: float, missing: bool) -> None:
        self.low, self.high = low, high
        super().__init__(name, self.plain(low), self.plain(high), missing=missing)
        if low >= high:
            raise ValueError(
                f"{name!r} needs low < high, not {self.plain(low)} and {self.plain(high)}"
            )

    def is_empty(self, stored: Array) -> Array:
        return np.asarray(np.isnan(stored))

    def scale_at(self, thresholds: Array) -> Array:
        """How far from a threshold still counts as near it."""
        return np.asarray(np.abs(thresholds))

    def read(self, cells: pd.Series[Any]) -> Array:
        return _as_numbers(self, cells, "a number")


class Integer(Number):
    """A whole number from `low` to `high`, both included."""

    def __init__(self, name: str, low: int, high: int, *, missing: bool = False) -> None:
        low, high = whole_number(f"low of {name!r}", low), whole_number(f"high of {name!r}", high)
        if max(-low, high) > LARGEST_INTEGER:
            raise ValueError(f"{name!r} must stay within 2**53 of zero")
        super().__init__(name, low, high, missing)
        self.size = high - low + 1

    def at(self, positions: Array) -> Array:
        return positions.astype(np.int64, copy=False) + int(self.low)

    def show(self, stored: Array) -> Any:
        as_floats = self.missing or self.is_empty(stored).any()
        return stored.astype(np.float64 if as_floats else np.int64, copy=False)

    def plain(self, stored: Any) -> Any:
        return None if stored != stored else int(stored)

    def read(self, cells: pd.Series[Any]) -> Array:
        numbers = super().read(cells)
        if numbers.dtype.kind == "f":
            fractional = np.isinf(numbers) | (np.floor(numbers) < numbers)
            _refuse_cells(self, cells, fractional, "a whole number")
        return numbers


class Real(Number):
    """A real number between `low` and `high`."""

    size = np.inf

    def __init__(self, name: str, low: float, high: float, *, missing: bool = False) -> None:
        low, high = finite_number(f"low of {name!r}", low), finite_number(f"high of {name!r}", high)
        super().__init__(name, low, high, missing)

    def quantile(self, shares: Array) -> Array:
        return self.low + (self.high - self.low) * shares

    def plain(self, stored: Any) -> float | None:
        # Through its own text, a float32's 0.3 stays 0.3.
        return None if stored != stored else float(str(stored))


class Date(Integer):
    """A day from `first` to `last`. Compare it with dates; subtract another to count days."""

    def __init__(self, name: str, first: Any, last: Any, *, missing: bool = False) -> None:
        low, high = (_days(f"a limit of {name!r}", day) for day in (first, last))
        super().__init__(name, int(low // 1), int(high // 1), missing=missing)

    def constant(self, value: object) -> Constant:
        days = _days(f"a value compared with `{self.name}`", value)
        return Constant(days, repr(self.plain(days)))

    def __add__(self, days: Any) -> Quantity:
        return super().__add__(_as_span(days))

    def __sub__(self, other: Any) -> Quantity:
        return super().__sub__(_as_span(other))

    def scale_at(self, thresholds: Array) -> Array:
        return np.full(len(thresholds), 365.0)

    def show(self, stored: Array) -> Any:
        return (np.rint(stored * 86_400e6).astype("timedelta64[us]")) + EPOCH.to_datetime64()

    def plain(self, stored: Any) -> str | None:
        if stored != stored:
            return None
        return (EPOCH + pd.Timedelta(days=float(stored))).isoformat().removesuffix("T00:00:00")

    def read(self, cells: pd.Series[Any]) -> Array:
        expected = "a date, or text such as '2024-03-31'"
        if cells.dtype.kind in "biuf":
            _refuse_cells(self, cells, cells.notna().to_numpy(), expected)
        moments = pd.to_datetime(cells, errors="coerce", format="ISO8601")
        _refuse_unread(self, cells, moments.isna().to_numpy(), expected)
        return np.asarray((moments.dt.tz_localize(None) - EPOCH) / DAY, np.float64)


def _days(name: str, value: object) -> float:
    """Only ISO text is read, since 01/02/2024 is two different days."""
    if isinstance(value, str | datetime.date | np.datetime64):
        moment = pd.to_datetime(value, errors="coerce", format="ISO8601")
        if isinstance(moment, pd.Timestamp):
            return float((moment.tz_localize(None) - EPOCH) / DAY)
    raise TypeError(f"{name} must be a date, or text such as '2024-03-31', not {value!r}")


def _as_span(value: object) -> object:
    """Beside + and -, a number or a timedelta counts days."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return Constant(pd.Timedelta(value) / DAY)
    return Constant(float(value)) if isinstance(value, int | float | np.number) else value


class Category(Variable):
    """One of a list of names or whole numbers. Test it with `==`, `!=` and `isin`."""

    empty = np.int32(UNKNOWN)

    def __init__(self, name: str, values: Iterable[str | int], *, missing: bool = False) -> None:
        if isinstance(values, str | set | frozenset):
            raise TypeError(f"the values of {name!r} must be a list, not {values!r}")
        self.values = [v.item() if isinstance(v, np.generic) else v for v in values]
        super().__init__(name, self.values, missing=missing)
        if not all(isinstance(value, str | int) for value in self.values):
            raise TypeError(f"the values of {name!r} must be text or whole numbers: {self.values}")
        if len(self.values) < 2 or len(set(self.values)) < len(self.values):
            raise ValueError(f"{name!r} needs two or more values, all different: {self.values}")
        self.size = len(self.values)
        self.dtype = pd.CategoricalDtype(self.values)
        self.codes = {value: code for code, value in enumerate(self.values)}

    def at(self, positions: Array) -> Array:
        return positions.astype(np.int32)

    def show(self, stored: Array) -> Any:
        return pd.Categorical.from_codes(stored, dtype=self.dtype)

    def plain(self, stored: Any) -> str | int | None:
        return None if stored == UNKNOWN else self.values[stored]

    def read(self, cells: pd.Series[Any]) -> Array:
        positions, distinct = pd.factorize(cells)
        known = [self.codes.get(value, UNKNOWN) for value in distinct]
        codes = np.array([*known, UNKNOWN], np.int32)[positions]
        _refuse_unread(self, cells, codes == UNKNOWN, f"one of {self.values}")
        return codes

    def isin(self, values: Iterable[str | int]) -> Condition:
        listed = [values] if isinstance(values, str) else list(values)
        return self._among(listed, f"{self.name}.isin({sorted(listed, key=str)})")

    def _among(self, listed: list[Any], text: str) -> Condition:
        for value in listed:
            if isinstance(value, Expression) or value not in self.values:
                raise ValueError(f"{value!r} is not a value of {self.name!r}: {self.values}")
        return Membership(text, self, [self.codes[value] for value in listed])

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        if isinstance(other, Category):
            return SameValue(f"{self.name} == {other.name}", [self, other])
        return self._among([other], f"{self.name} == {other!r}")

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: object) -> NoReturn:
        raise TypeError(
            f"the category {self.name!r} has no order; use {self.name}.isin([...]). If values such "
            f"as {self.values[0]!r} are numbers or dates, convert the column first"
        )

    __le__ = __gt__ = __ge__ = __lt__
    __hash__ = object.__hash__


class SameValue(Atom):
    """Whether two categories hold the same value, each in its own numbering."""

    needs_brackets = True
    operands: tuple[Category, Category]

    def holds(self, values: Values) -> Array:
        first, second = self.operands
        renumbered = np.array([second.codes.get(value, UNKNOWN) for value in first.values])
        return np.asarray(renumbered[values[first]] == values[second])


def _as_numbers(variable: Variable, cells: pd.Series[Any], expected: str) -> Array:
    """int64 where the cells are whole; floats keep their width, so that rules round as pandas."""
    dtype: Any = getattr(cells.dtype, "numpy_dtype", cells.dtype)
    if dtype.kind in "biu" and dtype != np.uint64 and not cells.hasnans:
        return cells.to_numpy(np.int64)
    if dtype.kind in "biuf":
        return cells.to_numpy(dtype if dtype.kind == "f" else np.float64, na_value=np.nan)
    numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    _refuse_unread(variable, cells, numbers.isna().to_numpy(), expected)
    return numbers.to_numpy(np.float64, na_value=np.nan)


def _refuse_unread(variable: Variable, cells: pd.Series[Any], unread: Array, expected: str) -> None:
    """A cell that could not be read is empty if it is missing or blank, and otherwise an error."""
    if unread.any():  # Even on no cells, the rest takes milliseconds.
        rest = cells[unread].dropna().astype(object)
        _refuse_cells(variable, rest, (rest.astype(str).str.strip() != "").to_numpy(), expected)


def _refuse_cells(variable: Variable, cells: pd.Series[Any], bad: Array, expected: str) -> None:
    if bad.any():
        first = cells[bad].iloc[:1]
        raise ValueError(
            f"column {variable.name!r} holds {first.tolist()[0]!r} at index "
            f"{first.index.tolist()[0]!r}, which is not {expected} "
            f"({bad.sum():,} rows are like this)"
        )
