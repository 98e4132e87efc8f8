"""A variable's values, cut into cells on each of which every atom has one truth.

`income >= 15_000` cuts 0..1e9 into [0, 15000), {15000} and (15000, 1e9]. Three cells then give
the exact chance of any formula in that atom, however wide the range.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from xaibench.logic.expressions import EMPTY_SHARE, Array, Variable
from xaibench.logic.variables import Number

POINT_WEIGHT = 2.0**-40
"""The chance of one value of a real number: as good as none, unless nothing else will do."""


class Cells:
    """Runs from `starts` over `widths`, in order. A start of NaN is the empty cell.

    A discrete variable's runs count its values' numbers. A real one's point has no width.
    """

    def __init__(self, variable: Variable, starts: Array, widths: Array, weights: Array) -> None:
        self.variable, self.starts, self.widths, self.weights = variable, starts, widths, weights
        self.discrete = variable.size != np.inf

    @classmethod
    def each_value(cls, variable: Variable) -> Cells:
        return cls._whole(
            variable, np.arange(variable.size, dtype=float), np.ones(int(variable.size))
        )

    @classmethod
    def cut(cls, variable: Variable, constants: Iterable[float]) -> Cells:
        """With no constants, any kind of variable is one cell."""
        cuts = np.array(list(constants), float)
        if variable.size != np.inf:
            cuts -= getattr(variable, "low", 0)
            ends = np.concatenate([[0, variable.size], np.ceil(cuts), np.floor(cuts) + 1])
            ends = np.unique(ends.clip(0, variable.size))
            return cls._whole(variable, ends[:-1], np.diff(ends))
        assert isinstance(variable, Number)
        points = np.unique(cuts[(cuts >= variable.low) & (cuts <= variable.high)])
        ends = np.sort(np.concatenate([points, np.unique([variable.low, *points, variable.high])]))
        return cls._whole(variable, ends[:-1], np.diff(ends))

    @classmethod
    def _whole(cls, variable: Variable, starts: Array, widths: Array) -> Cells:
        weights = np.where(widths > 0, widths / widths.sum(), POINT_WEIGHT)
        if variable.missing:
            starts, widths = np.append(starts, np.nan), np.append(widths, 0)
            weights = np.append(weights * (1 - EMPTY_SHARE), EMPTY_SHARE)
        return cls(variable, starts, widths, weights)

    def __len__(self) -> int:
        return len(self.starts)

    def only(self, cells: Array) -> Cells:
        return Cells(self.variable, self.starts[cells], self.widths[cells], self.weights[cells])

    def values(self, cells: Array, within: Array | float = 0.5) -> Array:
        """The stored values that lie this share of the way through these cells."""
        offsets = self.widths[cells] * within
        if not self.discrete:
            return np.asarray(self.starts[cells] + offsets)
        spots = self.starts[cells] + np.floor(offsets)
        if not self.variable.missing:
            return self.variable.at(spots.astype(np.int64))
        filled = self.variable.at(np.nan_to_num(spots).astype(np.int64))
        return np.where(np.isnan(spots), self.variable.empty, filled)

    @cached_property
    def _bounds(self) -> Array:
        return np.asarray(np.append(0, np.cumsum(self.weights)) / self.weights.sum())

    def quantile(self, shares: Array) -> Array:
        """The values at these shares of the cells' whole weight."""
        if len(self) == 1:
            return self.values(np.zeros(1, np.intp), shares)
        cells = np.searchsorted(self._bounds[1:-1], shares, side="right")
        within = (shares - self._bounds[cells]) / np.diff(self._bounds)[cells]
        return self.values(cells, np.minimum(within, 1 - 2**-40))

    def share(self, stored: Array, rng: np.random.Generator) -> Array:
        """The inverse of `quantile`, at random where many shares give one value."""
        spots = np.where(self.variable.is_empty(stored), np.nan, stored.astype(float))
        if self.discrete:
            spots += rng.random(len(spots)) - getattr(self.variable, "low", 0)
        cells = (np.searchsorted(self.starts, spots, side="right") - 1).clip(0)
        within = (spots - self.starts[cells]) / np.where(self.widths, self.widths, np.nan)[cells]
        within = np.where(np.isnan(within), rng.random(len(spots)), within.clip(0, 1))
        return np.asarray(self._bounds[cells] + np.diff(self._bounds)[cells] * within)
