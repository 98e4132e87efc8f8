"""Axes cut into cells, on each of which every split of every tree goes one way.

A set of cells is a bit set. An axis that may be empty has that as its last cell.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.proof.axes import Axis, between
from xaibench.proof.ensembles import LEAF, Ensemble
from xaibench.proof.limits import Clock, Undecided

BATCH_ROWS = 4_000
FeaturesOf = Callable[[Array], Array]


class Grid:
    """`cuts` holds, for each axis, the positions at which a new cell starts."""

    def __init__(self, axes: Sequence[Axis], cuts: Sequence[Array]) -> None:
        self.axes = list(axes)
        self.starts, self.ends, self.everything = [], [], []
        for axis, own in zip(axes, cuts, strict=True):
            starts = np.unique(np.concatenate([own, [axis.first, axis.empty]]).astype(np.int64))
            starts = starts[(starts >= axis.first) & (starts <= axis.last + axis.missing)]
            self.starts.append(starts)
            self.ends.append(np.append(starts[1:] - 1, axis.last + axis.missing))
            self.everything.append((1 << len(starts)) - 1)

    def with_twins(self, varied: Sequence[int]) -> Grid:
        """With a second copy of these axes at the end, for the second row of a pair."""
        order = [*range(len(self.axes)), *varied]
        return Grid([self.axes[i] for i in order], [self.starts[i] for i in order])

    def filled(self, axis: int) -> int:
        return self.everything[axis] >> self.axes[axis].missing

    def cells(self, points: Array) -> Array:
        found = (np.searchsorted(s, points[:, i], "right") for i, s in enumerate(self.starts))
        return np.column_stack(list(found)) - 1

    def corners(self, cells: Sequence[int]) -> tuple[Array, Array]:
        """The first and the last point of one cell on each axis."""
        low, high = (
            np.array([own[cell] for own, cell in zip(side, cells, strict=True)])
            for side in (self.starts, self.ends)
        )
        return low, high

    def some_corners(self, cells: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        """Points on the very edges of these cells, which takes each edge in turn."""
        edges = (np.append(self.starts[i][own], self.ends[i][own]) for i, own in enumerate(cells))
        return np.column_stack(
            [rng.permutation(np.resize(rng.permutation(e), count)) for e in edges]
        )


@lru_cache(maxsize=2**16)
def runs(cells: int) -> tuple[tuple[int, int], ...]:
    """The start of each run of cells in the set, and the cell after its end."""
    found, edges = [], cells ^ (cells << 1)
    while edges:
        lowest = edges & -edges
        found.append(lowest.bit_length() - 1)
        edges ^= lowest
    return tuple(zip(found[::2], found[1::2], strict=True))


class Splits:
    """Where the trees' splits fall on the axes, found by running the model's own steps.

    Attributes:
        owners: For each feature that is not constant, the axis that it follows.
        cuts: For each axis, the positions at which some split changes its way.
    """

    def __init__(
        self, axes: Sequence[Axis], ensemble: Ensemble, features_of: FeaturesOf, clock: Clock
    ) -> None:
        self._axes, self._features_of, self._clock = axes, features_of, clock
        self._thresholds, self._categorical = _thresholds(ensemble)
        self._used = sorted({*self._thresholds, *self._categorical})
        self.owners: dict[int, int] = {}
        self.cuts = [np.empty(0, np.int64) for _ in axes]
        self._refine(self._first_look())

    def features(self, positions: Mapping[int, Array]) -> Array:
        """The features of rows that run through these positions on all axes at once."""
        points = self._plain_points(max(map(len, positions.values())))
        for axis, own in positions.items():
            points[: len(own), axis] = own
        return np.vstack(list(self._in_batches(points)))

    def _first_look(self) -> dict[int, tuple[Array, Array]]:
        """Move one axis at a time. Returns the ranges that are still to be cut."""
        tried = [axis.every() if axis.is_listed else _landmarks(axis) for axis in self._axes]
        starts = np.cumsum([0, *map(len, tried)])
        points = self._plain_points(starts[-1])
        for i, own in enumerate(tried):
            points[starts[i] : starts[i + 1], i] = own
        signs = np.vstack([self._signs(batch) for batch in self._in_batches(points)])
        ranges = {}
        for i, (axis, own) in enumerate(zip(self._axes, tried, strict=True)):
            changes = np.diff(signs[starts[i] : starts[i + 1]], axis=0) != 0
            for feature in np.array(self._used, int)[changes.any(axis=0)].tolist():
                if self.owners.setdefault(feature, i) != i:
                    raise Undecided(f"the model's feature {feature} follows more than one column")
                if feature in self._categorical and not axis.is_listed:
                    raise too_many_values(axis)
            steps = np.flatnonzero(changes.any(axis=1))
            ranges[i] = own[steps], own[steps + 1]
        if self._categorical - self.owners.keys() and not all(a.is_listed for a in self._axes):
            raise Undecided("no column was found behind one of the model's categorical features")
        return ranges

    def _refine(self, ranges: dict[int, tuple[Array, Array]]) -> None:
        """Features never turn back, so a range whose ends are alike is alike throughout."""
        while True:
            for axis, (lows, highs) in list(ranges.items()):
                found = lows + 1 == highs
                self.cuts[axis] = np.append(self.cuts[axis], highs[found])
                ranges[axis] = lows[~found], highs[~found]
            if not (ranges := {axis: ends for axis, ends in ranges.items() if len(ends[0])}):
                return
            parts = max(3, BATCH_ROWS // max(len(lows) for lows, _ in ranges.values()) - 1)
            spots = {axis: between(*ends, parts) for axis, ends in ranges.items()}
            signs = self._signs(self.features({axis: s.ravel() for axis, s in spots.items()}))
            for axis, own in spots.items():
                columns = [i for i, f in enumerate(self._used) if self.owners.get(f) == axis]
                seen = signs[: own.size, columns].reshape(*own.shape, -1)
                changes = (np.diff(seen, axis=1) != 0).any(axis=2)
                ranges[axis] = own[:, :-1][changes], own[:, 1:][changes]

    def _signs(self, features: Array) -> Array:
        """Per used feature, a number that is equal just where all its splits go the same way."""
        signs = np.empty((len(features), len(self._used)), np.int32, order="F")
        for i, feature in enumerate(self._used):
            own = features[:, feature]
            if feature in self._categorical:
                sign = np.nan_to_num(own).clip(-1, 2**30)
            else:
                sign = np.searchsorted(self._thresholds[feature], own)
            signs[:, i] = np.where(np.isnan(own), -2, sign)
        return signs

    def _plain_points(self, count: int) -> Array:
        return np.tile([axis.first for axis in self._axes], (count, 1))

    def _in_batches(self, points: Array) -> Iterator[Array]:
        for start in range(0, len(points), 2 * BATCH_ROWS):
            self._clock.check()
            yield self._features_of(points[start : start + 2 * BATCH_ROWS])


def too_many_values(axis: Axis) -> Undecided:
    return Undecided(
        f"the model takes the values of {axis.name!r} as names, and it has too many: {axis}. "
        "Declare it an xb.Category"
    )


def _landmarks(axis: Axis) -> Array:
    """Both ends, some usual values between them, and the empty cell."""
    assert axis.usual is not None
    usual = axis.positions(np.linspace(*axis.usual, 100))
    return np.unique([axis.first, *usual, axis.last, axis.last + axis.missing])


def _thresholds(ensemble: Ensemble) -> tuple[dict[int, Array], set[int]]:
    """The thresholds of each feature that is a number, and the features that are categories."""
    trees = ensemble.trees
    categorical = {int(tree.feature[node]) for tree in trees for node in tree.listed}
    features = np.concatenate([tree.feature[tree.left != LEAF] for tree in trees])
    thresholds = np.concatenate([tree.threshold[tree.left != LEAF] for tree in trees])
    found = {}
    for feature in set(features.tolist()) - categorical:
        blank = ensemble.blanks.get(feature)
        around = [] if blank is None else [np.nextafter(blank, -np.inf), blank]
        found[feature] = np.unique(np.append(thresholds[features == feature], around))
    return found, categorical
