"""Boxes that show every value at which one of a row's cells makes a difference.

Suppose that a model has `< 17` where a row says `< 18`. It errs only at 17, where the row's other
cells hold, no earlier row does, and the later rows give another outcome. Random rows can miss such
a corner. So each value of each input gets a box in which it matters, unless a search proves that
there is none.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from xaibench.tables.boxes import FEW_CELLS, Axis, Case, Grid
from xaibench.tables.entries import Entry


class Witness(NamedTuple):
    """A box inside the row or across one of its cells. `shows` are the cells that it is for."""

    box: int
    axis: Axis
    shows: int
    across: bool

    def marks(self) -> list[Any]:
        """The stored values to test: all, or the ends of each cell, or those of each run."""
        cells, shown = self.axis.cells, np.array(self.axis.cells_in(self.shows))
        if self.axis.lists_values:
            return list(cells.values(shown))
        runs = self.axis.runs_in(self.shows)
        if len(cells) <= FEW_CELLS:
            runs = [(cell, cell) for first, last in runs for cell in range(first, last + 1)]
        ends = [end for run in runs for end in self.axis.ends(*run)]
        return list(dict.fromkeys(ends)) + [np.nan] * bool(np.isnan(cells.starts[shown[-1]]))


def witnesses(grid: Grid, entries: Sequence[Entry], number: int) -> list[Witness]:
    entry, own = entries[number], grid.rows[number] & grid.whole
    rivals = [(box, e.outcome != entry.outcome) for e, box in zip(entries, grid.rows, strict=True)]
    earlier = [(box, False) for box in grid.rows[:number]]
    telling, anywhere = earlier + rivals[number + 1 :], [(grid.full, True)]
    # The most telling first: another outcome without this row, then no outcome, then the same.
    found = list(_cover(grid, own, grid.axes, [telling, telling + anywhere, earlier + anywhere]))
    # A row of the same rank does not overrule this one, wherever it stands.
    equals = [
        (box, differs and e.rank == entry.rank)
        for e, (box, differs) in zip(entries, rivals[:number], strict=False)
    ]
    for axis in grid.axes:
        if grid.is_filled(box := (own ^ axis.field) & grid.whole):
            found += (w._replace(across=True) for w in _cover(grid, box, [axis], [telling, equals]))
    return found


def _cover(
    grid: Grid, box: int, axes: Sequence[Axis], searches: Sequence[list[Case]]
) -> Iterator[Witness]:
    """Each search in turn takes the cells that those before it could not show."""
    unshown = box
    for cases in searches:
        cases, possible = grid.meeting(box, cases), box
        found: list[int] = []
        for axis in axes:
            known = iter(found.copy())
            while (wanted := unshown & axis.field) and grid.is_filled(possible):
                if (part := next(known, None)) is None:
                    part = grid.find(possible & ~axis.field | wanted, cases, axis.field)
                    if part is None:
                        possible &= ~wanted  # Later searches need not rule these out again.
                        break
                    found.append(part)
                if part & wanted:
                    yield Witness(part, axis, part & wanted, False)
                    unshown &= ~(part & wanted)
