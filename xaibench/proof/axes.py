"""The values that one column may take, numbered in order.

Even floats are numbered, by their bits, so that "the next value" and "halfway between" are exact
for every type. These numbers are called positions. An empty cell has the one after the last.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaibench.logic.expressions import Array, Variable
from xaibench.logic.variables import Category, Date, Integer, Number

FEW_VALUES = 1_100
SHOWN_VALUES = 12


@dataclass(frozen=True, eq=False)
class Axis:
    """`dtype` is the type in which rules see the values.

    Attributes:
        whole: Whether a position is the value itself, and not the bits of a float.
        levels: The values, where they are no unbroken range.
        usual: The part of a number's range in which a search looks.
    """

    variable: Variable
    first: int
    last: int
    missing: bool
    dtype: np.dtype[Any]
    whole: bool = True
    levels: Array | None = None
    usual: tuple[float, float] | None = None

    @classmethod
    def counting(cls, variable: Variable, size: int, missing: bool) -> Axis:
        return cls(variable, 0, size - 1, missing, np.dtype(np.int64))

    @classmethod
    def listing(cls, variable: Variable, levels: Array, missing: bool) -> Axis:
        return cls(variable, 0, len(levels) - 1, missing, levels.dtype, levels=levels)

    @classmethod
    def between(
        cls,
        variable: Number,
        ends: tuple[float, float],
        usual: tuple[float, float],
        dtype: np.dtype[Any],
        missing: bool,
    ) -> Axis:
        """The values that a column of this type can hold, from one end to the other."""
        least, most = _limits(dtype)
        low, high = (min(max(end, least), most) for end in ends)
        usual = max(usual[0], low), min(usual[1], high)
        if dtype.kind == "f" and not isinstance(variable, Integer):
            first, last = _numbered(np.array([low, high], dtype)).tolist()
            return cls(variable, first, last, missing, dtype, whole=False, usual=usual)
        seen_as = dtype if dtype.kind == "f" else np.dtype(np.int64)
        if math.ceil(low) > math.floor(high):
            raise ValueError(f"the {dtype} column {variable.name!r} can hold none of {variable!r}")
        return cls(variable, math.ceil(low), math.floor(high), missing, seen_as, usual=usual)

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def empty(self) -> int:
        return self.last + 1

    @property
    def size(self) -> int:
        return self.last - self.first + 1 + self.missing

    @property
    def is_listed(self) -> bool:
        """Whether each value can be looked at by itself."""
        return self.usual is None or self.size <= FEW_VALUES

    def every(self) -> Array:
        return self.first + np.arange(self.size)

    def values(self, positions: Array) -> Array:
        """As the variable stores them."""
        filled = np.minimum(positions, self.last)
        if self.levels is not None:
            found = self.levels[filled]
        elif not isinstance(self.variable, Number):
            found = self.variable.at(filled)
        else:
            found = filled.astype(self.dtype) if self.whole else _floats(filled, self.dtype)
        empty = positions > self.last
        return np.where(empty, self.variable.empty, found) if empty.any() else found

    def positions(self, stored: Array) -> Array:
        """The nearest ones that this axis has."""
        empty = self.variable.is_empty(stored)
        filled = np.where(empty, 0, stored)
        if self.levels is not None:
            found = np.searchsorted(self.levels, filled)
        elif self.whole:
            found = np.rint(filled.astype(float).clip(self.first, self.last)).astype(np.int64)
        else:
            found = _numbered(filled.astype(float).clip(*_limits(self.dtype)).astype(self.dtype))
        return np.where(empty & self.missing, self.empty, found.clip(self.first, self.last))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        if self.usual is None or self.is_listed:
            return rng.integers(self.first, self.first + self.size, count)
        drawn = self.positions(rng.uniform(*self.usual, count))
        return np.where(rng.random(count) < 0.1 * self.missing, self.empty, drawn)

    def __str__(self) -> str:
        variable, or_empty = self.variable, ", or empty" * self.missing
        if self.usual is None:
            shown = self.values(np.arange(self.first, min(self.empty, SHOWN_VALUES)))
            listed = ", ".join(repr(variable.plain(value)) for value in shown)
            more = f" and {self.empty - len(shown):,} more" * (self.empty > len(shown))
            return f"{'one of ' * isinstance(variable, Category)}{listed}{more}{or_empty}"
        low, high = (
            f"{end:.15g}" if isinstance(end := variable.plain(value), float | int) else end
            for value in self.values(np.array([self.first, self.last]))
        )
        kind = "day" if isinstance(variable, Date) else "whole number" if self.whole else self.dtype
        return f"any {kind} from {low} to {high}{or_empty}"


def between(lows: Array, highs: Array, parts: int) -> Array:
    """For each range of positions, a row of `parts` + 1 that runs from one end to the other."""
    # A range of floats can be wider than int64 holds, but never wider than uint64.
    widths = (highs - lows).view(np.uint64)[:, None]
    steps, size = np.arange(parts + 1, dtype=np.uint64), np.uint64(parts)
    offsets = widths // size * steps + widths % size * steps // size
    return np.asarray(lows[:, None] + offsets.view(np.int64))


def _limits(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**62))


def _numbered(floats: Array) -> Array:
    bits = np.abs(floats).view(f"i{floats.itemsize}").astype(np.int64)
    return np.where(floats < 0, -bits, bits)


def _floats(numbers: Array, dtype: np.dtype[Any]) -> Array:
    sizes = np.abs(numbers).astype(f"i{dtype.itemsize}").view(dtype)
    return np.where(numbers < 0, -sizes, sizes)
