"""An ensemble on the grid: each leaf is a box of cells, and each outcome a lead in score."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate
from operator import or_
from typing import NamedTuple

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.logic.formulas import to_bits
from xaibench.proof.ensembles import LEAF, Ensemble, Tree
from xaibench.proof.grid import Grid, Splits, runs
from xaibench.proof.limits import Clock, Undecided

Box = Mapping[int, int]
"""By axis, a set of cells. An axis that is left out may have any."""

# Sums of multiples of this are exact. A forest of pure leaves has only those, and ties often.
UNIT = 2.0**-10


class Leaves(NamedTuple):
    """The leaves of one tree that some row reaches. `values` is by leaf and class."""

    boxes: list[Box]
    values: Array

    def within(self, region: Box) -> Leaves:
        kept = [
            i
            for i, box in enumerate(self.boxes)
            if all(box.get(axis, -1) & cells for axis, cells in region.items())
        ]
        return Leaves([self.boxes[i] for i in kept], self.values[kept])


class Lead(NamedTuple):
    """That the leaves of class `winner` add up to at least `least` more than those of `loser`."""

    winner: int
    loser: int
    least: float


class Forest:
    """Call `calibrate` before asking for a lead.

    Args:
        outcomes: What each class stands for.
        cutoff: The least probability at which the class of outcome 1 wins.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        grid: Grid,
        splits: Splits,
        outcomes: Array,
        cutoff: float | None,
        clock: Clock,
    ) -> None:
        self.grid, self.outcomes, self._ensemble, self._cutoff = grid, outcomes, ensemble, cutoff
        if cutoff is not None and sorted(outcomes) != [0, 1]:
            raise Undecided("a cut-off is supported only on a model of two classes")
        self._owners, self._features = splits.owners, splits.features(dict(enumerate(grid.starts)))
        self._ways: dict[tuple[int, object, bool], tuple[int, int]] = {}
        self.trees = []
        for tree in ensemble.trees:
            clock.check()
            nodes, boxes = zip(*self._walk(tree), strict=True)
            self.trees.append(Leaves(list(boxes), tree.values[list(nodes)]))
        self._exact = ensemble.steepness is None and not any(
            (tree.values % UNIT).any() for tree in self.trees
        )
        self._eps = float(np.finfo(ensemble.precision).eps)
        self._base, self._error = np.zeros(len(outcomes)), 0.0

    def calibrate(self, points: Array, scores: Array) -> None:
        """Take the constant in each score from the library's own, and check all else against it."""
        gaps = scores - self._sums(points)
        self._base = np.median(gaps, axis=0)
        sizes = np.abs(self._base) + sum(np.abs(tree.values).max(axis=0) for tree in self.trees)
        # Each addition is off by at most half an eps of the running sum: this is twice that.
        self._error = (len(self.trees) + 2) * self._eps * float(sizes.max())
        if not np.abs(gaps - self._base).max() <= self._error:
            raise Undecided("the trees that were read do not give the model's own scores")

    def check(self, points: Array, said: Array) -> None:
        """The outcome that the model gave each point must be one that the leads allow."""
        sums, allowed = self._sums(points), np.zeros(len(points), bool)
        for winner, outcome in enumerate(self.outcomes):
            met = [sums[:, w] - sums[:, other] >= least for w, other, least in self.leads(winner)]
            allowed |= np.all([said == outcome, *met], axis=0)
        if not allowed.all():
            raise Undecided("the trees that were read do not give the model's own answers")

    def leads(self, winner: int) -> list[Lead]:
        """Every row that this class wins has these. Rounding may let a few others have them too."""
        others = (loser for loser in range(len(self.outcomes)) if loser != winner)
        return [Lead(winner, loser, self._least(winner, loser)) for loser in others]

    def _least(self, winner: int, loser: int) -> float:
        accepts = self._cutoff is not None and self.outcomes[winner] == 1
        if self._exact and self._cutoff is None:
            return UNIT / 2 * (-1 if winner < loser else 1)  # The first class wins a tie.
        if self._exact and self._cutoff is not None:
            count = len(self.trees)
            near = (math.floor(self._cutoff * count / UNIT) + np.arange(-1, 3)) * UNIT
            enough = float(near[near / count >= self._cutoff].min())
            return (2 * enough - UNIT - count) * (1 if accepts else -1)
        needed = 0.5 if self._cutoff is None else self._cutoff if accepts else 1 - self._cutoff
        lead = self._ensemble.lead_at(needed - 8 * self._eps)
        # Two scores, each with its own rounding and that of its constant.
        return float(lead - self._base[winner] + self._base[loser] - 2 * self._error)

    def _sums(self, points: Array) -> Array:
        """By point and class. Sets of points are bit sets, which makes a box a few ANDs."""
        cells, everyone, width = self.grid.cells(points), (1 << len(points)) - 1, len(points) // 8
        below = []
        for axis, starts in enumerate(self.grid.starts):
            inside = [0] * len(starts)
            for point, cell in enumerate(cells[:, axis].tolist()):
                inside[cell] |= 1 << point
            below.append(list(accumulate(inside, or_, initial=0)))
        known: dict[tuple[int, int], int] = {}
        sums = np.zeros((len(points), len(self.outcomes)))
        for tree in self.trees:
            packed = []
            for box in tree.boxes:
                found = everyone
                for side in box.items():
                    if side not in known:
                        own = below[side[0]]
                        known[side] = sum(own[end] ^ own[start] for start, end in runs(side[1]))
                    found &= known[side]
                packed.append(found.to_bytes(width + 1, "little"))
            bits = np.frombuffer(b"".join(packed), np.uint8).reshape(len(packed), -1)
            reached = np.unpackbits(bits, axis=1, count=len(points), bitorder="little")
            sums += tree.values[reached.argmax(axis=0)]
        return sums

    def _walk(self, tree: Tree) -> Iterator[tuple[int, Box]]:
        left, right, feature, threshold, missing_left = (each.tolist() for each in tree[:5])
        waiting: list[tuple[int, Box]] = [(0, {})]
        while waiting:
            node, box = waiting.pop()
            if left[node] == LEAF:
                yield node, box
                continue
            key = feature[node], tree.listed.get(node, threshold[node]), missing_left[node]
            if key not in self._ways:
                self._ways[key] = self._going_left(*key)
            axis, lefts = self._ways[key]
            cells = box.get(axis, self.grid.everything[axis])
            for child, part in ((right[node], cells & ~lefts), (left[node], cells & lefts)):
                if part:
                    waiting.append((child, box if part == cells else {**box, axis: part}))

    def _going_left(
        self, feature: int, test: float | frozenset[int], missing_left: bool
    ) -> tuple[int, int]:
        """The split's axis and cells. A constant feature sends all of the first axis one way."""
        axis = self._owners.get(feature, 0)
        own = self._features[: len(self.grid.starts[axis]), feature]
        if feature not in self._owners:
            own = np.full(len(own), own[0])
        lefts = np.isin(np.trunc(own), list(test)) if isinstance(test, frozenset) else own <= test
        empty = np.isnan(own) | (own == self._ensemble.blanks.get(feature, np.nan))
        return axis, to_bits(np.where(empty, missing_left, lefts))
