"""What a table leaves open or says twice: gaps, overlaps, and rows that never decide."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from xaibench.logic.variables import Number
from xaibench.tables.boxes import Axis, Grid
from xaibench.tables.entries import OTHERWISE, Entry

MOST_GAPS = 100

Example = dict[str, Any]


class Gap(NamedTuple):
    """Inputs that no row matches. `cells` are those of a row that would close the gap."""

    cells: dict[str, str]
    example: Example

    def __str__(self) -> str:
        where = " and ".join(f"{n} is {shorten(cell, 80)}" for n, cell in self.cells.items())
        return f"no row matches where {where}, as in {spelled(self.example)}"


class Overlap(NamedTuple):
    """Two rows that match one input, in the order in which they are tried."""

    rows: tuple[str, str]
    example: Example

    def __str__(self) -> str:
        return f"{self.rows[0]} and {self.rows[1]} both match {spelled(self.example)}"


class IdleRow(NamedTuple):
    """A row that never decides. One that matches nothing in the declared ranges has no example."""

    row: str
    example: Example | None = None
    decided_by: str | None = None

    def __str__(self) -> str:
        if self.example is None:
            return f"{self.row} never decides: it matches nothing that the variables declare"
        return f"{self.row} never decides: {spelled(self.example)} goes to {self.decided_by}"


def gaps(grid: Grid, most: int = MOST_GAPS) -> list[Gap]:
    found: list[int] = []
    while len(found) < most and (box := grid.outside(grid.whole, [*grid.rows, *found])):
        found.append(_widened(grid, box))
    return [
        Gap(
            {a.variable.name: _cell(a, box) for a in grid.axes if grid.whole & a.field & ~box},
            grid.example(box),
        )
        for box in found
    ]


def overlapping(grid: Grid, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry, int]]:
    """Each pair of rows that share a box. The default is no row of the table."""
    rows = [pair for pair in zip(entries, grid.rows, strict=True) if pair[0].name != OTHERWISE]
    for (first, own), (second, other) in combinations(rows, 2):
        if grid.is_filled(box := own & other & grid.whole):
            yield first, second, box


def refuse_overlaps(grid: Grid, entries: Sequence[Entry], hit_policy: str) -> None:
    for first, second, box in overlapping(grid, entries):
        if first.rank == second.rank and (
            hit_policy == "unique" or first.outcome != second.outcome
        ):
            raise ValueError(
                f"{Overlap((first.name, second.name), grid.example(box))}, with the outcomes "
                f"{first.outcome!r} and {second.outcome!r}. Hit policy {hit_policy!r} forbids it"
            )


def idle_row(grid: Grid, entries: Sequence[Entry], number: int) -> IdleRow:
    box = grid.rows[number] & grid.whole
    for entry, earlier in zip(entries, grid.rows[:number], strict=False):
        if grid.is_filled(box & earlier):
            return IdleRow(entries[number].name, grid.example(box & earlier), entry.name)
    return IdleRow(entries[number].name)


def spelled(example: Example) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in example.items())


def _widened(grid: Grid, box: int) -> int:
    """As far along each input as it stays a gap, so that one gap is not listed in pieces."""
    for axis in grid.axes:
        box |= axis.field & grid.whole
        for row, _ in grid.meeting(box, ((row, False) for row in grid.rows)):
            box &= ~(row & axis.field)
    return box


def _cell(axis: Axis, box: int) -> str:
    """The box's values of one input, as a unary test."""
    variable, cells, tests = axis.variable, axis.cells, []
    for first, last in axis.runs_in(box):
        if not isinstance(variable, Number):
            values = map(variable.plain, variable.at(np.arange(first, last + 1)))
            tests += [f'"{v}"' if isinstance(v, str) else str(v).lower() for v in values]
            continue
        low, high = (str(variable.plain(end)).removesuffix(".0") for end in axis.ends(first, last))
        # A real number's stretch leaves out a threshold that is the cell beside it.
        points = np.append(cells.widths == 0, False) & np.append(~np.isnan(cells.starts), False)
        opening = "(" if points[first - 1] and not points[first] else "["
        closing = ")" if points[last + 1] and not points[last] else "]"
        tests.append(low if low == high else f"{opening}{low}..{high}{closing}")
    return ", ".join(
        tests + ["null"] * bool(variable.missing and len(cells) - 1 in axis.cells_in(box))
    )
