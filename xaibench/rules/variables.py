"""The four kinds of variable, and the values that each can take."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from xaibench.rules.checks import finite_number, whole_number
from xaibench.rules.expressions import Array, Columns, Condition, Expression, Quantity, Test

LARGEST_INTEGER = 2**53  # Arithmetic on variables is exact up to here.


class Variable(Expression):
    """A column. Discrete variables number their values from 0 to `size` - 1."""

    size: float

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"a variable's name must be non-empty text, not {name!r}")
        self.name = str(name)  # NumPy's strings do not turn into JSON.
        super().__init__(self.name)
        self.variables = {self.name: self}

    def evaluate(self, columns: Columns) -> Array:
        return columns[self.name]

    def at(self, positions: Array) -> Array:
        """The values with these numbers."""
        raise NotImplementedError

    def quantile(self, shares: Array) -> Array:
        return self.at(np.minimum(shares * self.size, self.size - 1).astype(np.int64))

    def draw(self, rows: int, rng: np.random.Generator) -> Array:
        return self.at(rng.integers(int(self.size), size=rows))

    def draw_other(self, values: Array, rng: np.random.Generator) -> Array:
        """A uniform draw among the other values: for a Boolean, the inverse."""
        drawn = self.at(rng.integers(int(self.size) - 1, size=len(values)))
        return np.where(drawn == values, self.at(np.asarray(self.size - 1)), drawn)

    def show(self, values: Array) -> Any:
        """Stored values as a model sees them."""
        return values

    def plain(self, value: Any) -> Any:
        """One stored value as a Python one."""
        return value.item()

    def read(self, cells: pd.Series[Any]) -> Array:
        """A user's column, which has no empty cells, as stored values."""
        raise NotImplementedError

    def _refuse_cells(self, cells: pd.Series[Any], bad: Array, expected: str) -> None:
        if bad.any():
            first = cells[bad].iloc[:1]
            raise ValueError(
                f"column {self.name!r} holds {first.tolist()[0]!r} at index "
                f"{first.index.tolist()[0]!r}, which is not {expected} "
                f"({bad.sum():,} of {len(cells):,} rows are like this)"
            )


def _as_numbers(cells: pd.Series[Any]) -> Array:
    plain = cells if cells.dtype.kind in "biuf" else cells.astype(object)
    return pd.to_numeric(plain, errors="coerce").to_numpy(np.float64, na_value=np.nan)


class Boolean(Variable, Condition):
    """True or false. It is a condition as it stands."""

    size = 2

    def at(self, positions: Array) -> Array:
        return positions.astype(bool)

    def read(self, cells: pd.Series[Any]) -> Array:
        numbers = _as_numbers(cells)
        self._refuse_cells(cells, ~np.isin(numbers, (0, 1)), "True, False, 1 or 0")
        return numbers.astype(bool)

    def __repr__(self) -> str:
        return f"Boolean({self.name!r})"


def booleans(prefix: str, count: int) -> list[Boolean]:
    """`count` Booleans, named prefix1, prefix2 and so on."""
    return [Boolean(f"{prefix}{i + 1}") for i in range(whole_number("count", count, minimum=1))]


class Number(Variable, Quantity):
    def __init__(self, name: str, low: float, high: float) -> None:
        super().__init__(name)
        if low >= high:
            raise ValueError(f"{name!r} needs low < high, not {low} and {high}")
        self.low, self.high = low, high

    def read(self, cells: pd.Series[Any]) -> Array:
        numbers = _as_numbers(cells)
        self._refuse_cells(cells, np.isnan(numbers), "a number")
        outside = (numbers < self.low) | (numbers > self.high)
        self._refuse_cells(cells, outside, f"in the declared range {self.low}..{self.high}")
        return numbers

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.low!r}, {self.high!r})"


class Integer(Number):
    """A whole number from `low` to `high`, both included."""

    def __init__(self, name: str, low: int, high: int) -> None:
        low, high = whole_number(f"low of {name!r}", low), whole_number(f"high of {name!r}", high)
        if max(-low, high) > LARGEST_INTEGER:
            raise ValueError(f"{name!r} must stay within 2**53 of zero")
        super().__init__(name, low, high)
        self.size = high - low + 1

    def at(self, positions: Array) -> Array:
        return positions.astype(np.int64, copy=False) + int(self.low)

    def read(self, cells: pd.Series[Any]) -> Array:
        numbers = super().read(cells)
        self._refuse_cells(cells, numbers % 1 != 0, "a whole number")
        return numbers.astype(np.int64)


class Real(Number):
    """A real number between `low` and `high`."""

    size = np.inf

    def __init__(self, name: str, low: float, high: float) -> None:
        super().__init__(
            name, finite_number(f"low of {name!r}", low), finite_number(f"high of {name!r}", high)
        )

    def quantile(self, shares: Array) -> Array:
        return self.low + (self.high - self.low) * shares

    def draw(self, rows: int, rng: np.random.Generator) -> Array:
        return self.quantile(rng.random(rows))

    def draw_other(self, values: Array, rng: np.random.Generator) -> Array:
        return self.draw(len(values), rng)


class Category(Variable):
    """One of a list of names or whole numbers. Test it with `==`, `!=` and `isin`."""

    def __init__(self, name: str, values: Iterable[str | int]) -> None:
        super().__init__(name)
        if isinstance(values, str | set | frozenset):
            raise TypeError(f"the values of {name!r} must be a list, not {values!r}")
        self.values = [v.item() if isinstance(v, np.generic) else v for v in values]
        if not all(isinstance(value, str | int) for value in self.values):
            raise TypeError(f"the values of {name!r} must be text or whole numbers: {self.values}")
        if len(self.values) < 2 or len(set(self.values)) < len(self.values):
            raise ValueError(f"{name!r} needs two or more values, all different: {self.values}")
        self.size = len(self.values)
        self.dtype = pd.CategoricalDtype(self.values)

    def at(self, positions: Array) -> Array:
        return positions.astype(np.int32)

    def show(self, values: Array) -> Any:
        return pd.Categorical.from_codes(values, dtype=self.dtype)

    def plain(self, value: Any) -> Any:
        return self.values[value]

    def read(self, cells: pd.Series[Any]) -> Array:
        codes = pd.Index(self.values, dtype=object).get_indexer(pd.Index(cells, dtype=object))
        self._refuse_cells(cells, codes < 0, f"one of {self.values}")
        return self.at(codes)

    def isin(self, values: Iterable[str | int]) -> Condition:
        listed = [values] if isinstance(values, str) else list(values)
        return self._among(listed, f"{self.name}.isin({sorted(listed, key=str)})")

    def _among(self, listed: list[Any], text: str) -> Condition:
        for value in listed:
            if isinstance(value, Expression) or value not in self.values:
                raise ValueError(f"{value!r} is not a value of {self.name!r}: {self.values}")
        return Test(text, [self], np.array([value in listed for value in self.values]).take)

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        if not isinstance(other, Category):
            return self._among([other], f"{self.name} == {other!r}")
        theirs = pd.Index(other.values).get_indexer(pd.Index(self.values))
        text = f"{self.name} == {other.name}"
        return Test(text, [self, other], lambda own, their: theirs[own] == their)

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: object) -> NoReturn:
        raise TypeError(f"the category {self.name!r} has no order; use {self.name}.isin([...])")

    __le__ = __gt__ = __ge__ = __lt__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"Category({self.name!r}, {self.values!r})"
