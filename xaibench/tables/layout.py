"""A table's rows in the order in which they are tried, and inputs drawn from what each decides."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from xaibench.data.rows import Rows, concatenate
from xaibench.logic.expressions import UNKNOWN, Array, Variable
from xaibench.logic.policy import Label
from xaibench.tables.boxes import Grid
from xaibench.tables.entries import Entry
from xaibench.tables.matching import Matcher

MOST_TRIES = 6


class Layout:
    """What a table and its rules share. A row's number is its position in `entries`.

    Attributes:
        deciding: For each row that decides anywhere, a box in which it does.
    """

    def __init__(
        self, entries: Sequence[Entry], inputs: Sequence[Variable], labels: Sequence[Label]
    ) -> None:
        self.entries, self.inputs = entries, inputs
        self.codes = [labels.index(entry.outcome) for entry in entries]
        self.ranks = np.array([*(entry.rank for entry in entries), len(entries)])
        self.matcher = Matcher(entries, inputs, self.codes)
        self.grid = grid = Grid(entries, inputs)
        self.deciding = {
            number: box
            for number, own in enumerate(grid.rows)
            if grid.is_filled(own & grid.whole)
            and (box := grid.outside(own & grid.whole, grid.rows[:number]))
        }
        self._last_asked: tuple[Rows, Array] | None = None

    def deciders(self, rows: Rows) -> Array:
        """The number of the table row that gives each its outcome, or UNKNOWN."""
        # Every rule asks about the same background.
        if self._last_asked is None or self._last_asked[0] is not rows:
            first, outcomes = self.matcher.decide(rows)
            self._last_asked = rows, np.where(outcomes == UNKNOWN, UNKNOWN, first)
        return self._last_asked[1]


def sample(
    regions: Mapping[int, Sequence[int]],
    counts: Array,
    draw: Callable[[Sequence[int], Array], Rows],
    fits: Callable[[Rows, Array], Array],
    rng: np.random.Generator,
) -> Rows:
    """`counts` rows that fit from each region.

    A region is a box that holds it, with some boxes that lie in it. Draws from the first are
    uniform once those that do not fit are dropped. Where too few fit, the others fill up.
    """
    numbers, parts = np.arange(len(regions)), []
    lacking = tries = counts
    for _ in range(2):
        if tries.any():
            which = numbers.repeat(tries)
            rows = draw(list(regions), which)
            kept = np.flatnonzero(fits(rows, which))
            rate = np.bincount(which[kept], minlength=len(numbers)) / tries.clip(1)
            turn = np.arange(len(kept)) - np.searchsorted(which[kept], which[kept])
            kept = kept[turn < lacking[which[kept]]]
            parts.append(rows.take(kept))
            lacking = lacking - np.bincount(which[kept], minlength=len(numbers))
            tries = np.where(rate, lacking * 1.2 / rate.clip(1 / MOST_TRIES), 0).astype(int)
    if lacking.any():
        sizes, which = np.array(list(map(len, regions.values()))), numbers.repeat(lacking)
        picked = (sizes.cumsum() - sizes)[which] + rng.integers(sizes[which])
        rows = draw([box for boxes in regions.values() for box in boxes], picked)
        kept = fits(rows, which)  # A real column's type can round a row out of its box.
        parts.append(rows.take(kept))
    return concatenate(parts)
