"""Exact reasoning about a table's rows, as boxes in the grid that its thresholds draw.

A box is a set of cells for each input. It is one integer, with a field of bits per input and a
spare bit after each field. `a & b` is where two boxes meet. Adding the full grid carries into the
spare bit of just those fields that have a cell, so one sum shows whether a box is empty.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from xaibench.logic.cells import Cells
from xaibench.logic.expressions import Array, Variable
from xaibench.logic.formulas import members, to_bits
from xaibench.logic.variables import Integer, Number, Real
from xaibench.tables.entries import Entry, names_null
from xaibench.tables.matching import cell_truths, cuts_of

FEW_CELLS = 128
MAX_CELLS = 20_000
MAX_STEPS = 1_000_000

Case = tuple[int, bool]
"""A box, and whether it is wanted or to be avoided."""


class Axis(NamedTuple):
    """One input. `field` has the bits of its cells, which start at bit `offset`."""

    variable: Variable
    cells: Cells
    offset: int
    field: int

    @property
    def lists_values(self) -> bool:
        """Whether each value is a cell of its own."""
        return _lists_values(self.variable)

    def cells_in(self, box: int) -> list[int]:
        return list(members((box & self.field) >> self.offset))

    def runs_in(self, box: int) -> list[tuple[int, int]]:
        """The first and last cell of each unbroken run. The empty cell is in none."""
        bits = (box & self.field) >> self.offset
        bits &= (1 << len(self.cells) - self.variable.missing) - 1
        return list(zip(members(bits & ~(bits << 1)), members(bits & ~(bits >> 1)), strict=True))

    def ends(self, first: int, last: int) -> tuple[float, float]:
        """The bounds of a run of a number's cells. A real one's may lie just outside it."""
        low, high = self.cells.starts[first], self.cells.starts[last] + self.cells.widths[last]
        shift = getattr(self.variable, "low", 0)
        return (low + shift, high + shift - 1) if self.cells.discrete else (low, high)


class Grid:
    """The declared ranges or, if `unbounded`, all that a real row could hold.

    Attributes:
        rows: Each table row's box.
        whole: The box that searches start from. An empty input is in it only where a cell says
            `null`. Elsewhere it has a known outcome only if every value has that same one.
    """

    def __init__(
        self, entries: Sequence[Entry], inputs: Sequence[Variable], unbounded: bool = False
    ) -> None:
        self.axes: list[Axis] = []
        self.rows = [0] * len(entries)
        self.full = self.whole = self._spare = self._steps = offset = 0
        for variable in inputs:
            own = [entry.cells[variable.name] for entry in entries if variable.name in entry.cells]
            cells = _cells(variable, cuts_of(entries, variable), unbounded)
            field = (1 << len(cells)) - 1 << offset
            self.axes.append(Axis(variable, cells, offset, field))
            truths = cell_truths(entries, variable, cells.values(np.arange(len(cells))))
            for number, truth in enumerate(truths):
                self.rows[number] |= to_bits(truth == 1) << offset
            unknown = cells.variable.missing and not any(map(names_null, own))
            self.whole |= field & field >> unknown
            self.full |= field
            self._spare |= 1 << offset + len(cells)
            offset += len(cells) + 1
        if offset > MAX_CELLS:
            raise ValueError(
                f"the table's inputs have {offset:,} categories and stretches between thresholds, "
                f"past the limit of {MAX_CELLS:,}"
            )
        self._bytes = offset // 8 + 1
        self._field_below = {axis.field.bit_length(): axis.field for axis in self.axes}

    def is_filled(self, box: int) -> bool:
        return (box + self.full) & self._spare == self._spare

    def meeting(self, box: int, cases: Iterable[Case]) -> list[Case]:
        full, spare = self.full, self._spare
        return [case for case in cases if ((box & case[0]) + full) & spare == spare]

    def find(self, box: int, cases: Iterable[Case], sparing: int = 0) -> int | None:
        """A part of the box in which the first case to hold is a wanted one, if there is any.

        Every case ahead of the first wanted one must be escaped, along some input. The search
        tries each way out of the case that has fewest, and the input `sparing` last.
        """
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise ValueError(
                f"the table's rows overlap in too many ways to search in {MAX_STEPS:,} steps. "
                "Split it into smaller tables"
            )
        cases = self.meeting(box, cases)
        ahead = next((number for number, case in enumerate(cases) if case[1]), None)
        if not ahead:
            return None if ahead is None else box & cases[0][0]
        full, spare = self.full, self._spare
        exits = [((box ^ box & case[0]) + full) & spare for case in cases[:ahead]]
        fewest = min(exits, key=int.bit_count)
        obstacle = cases[exits.index(fewest)][0]
        for field in sorted(
            map(self._field_below.__getitem__, members(fewest)), key=sparing.__eq__
        ):
            if found := self.find(box & ~(obstacle & field), cases, sparing):
                return found
            box &= obstacle | ~field
        return None

    def outside(self, box: int, obstacles: Iterable[int]) -> int | None:
        """A part of the box that meets none of the obstacles, if there is any."""
        return self.find(box, [*((each, False) for each in obstacles), (self.full, True)])

    def draw(
        self, boxes: Sequence[int], which: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Row i is uniform in `boxes[which[i]]`."""
        packed = b"".join(box.to_bytes(self._bytes, "little") for box in boxes)
        by_box = np.frombuffer(packed, np.uint8).reshape(len(boxes), -1)
        bits = np.unpackbits(by_box, axis=1, bitorder="little")
        columns = {}
        for variable, cells, offset, _ in self.axes:
            # One search serves all boxes: box n has its cells' shares between n and n + 1.
            owner, cell = np.nonzero(bits[:, offset : offset + len(cells)])
            weights = cells.weights[cell]
            bounds = np.cumsum(weights / np.bincount(owner, weights)[owner])
            spots = which + rng.uniform(1e-9, 1 - 1e-9, len(which))
            picked = cell[np.searchsorted(bounds, spots)]
            columns[variable.name] = cells.values(picked, rng.random(len(which)))
        return columns

    def example(self, box: int) -> dict[str, Any]:
        """Plain values in the box: the lowest whole number, or a real number's threshold."""
        found = {}
        for axis in self.axes:
            cells = axis.cells.only(np.array(axis.cells_in(box)))
            plainest = np.lexsort((cells.widths > 0, np.isnan(cells.starts)))[:1]
            [stored] = cells.values(plainest, 0 if cells.discrete else 0.5)
            found[axis.variable.name] = axis.variable.plain(stored)
        return found


def _lists_values(variable: Variable) -> bool:
    return not isinstance(variable, Number) or variable.size <= FEW_CELLS


def _cells(variable: Variable, cuts: list[float], unbounded: bool) -> Cells:
    if unbounded and isinstance(variable, Number):
        reach = int(min(2 * max(map(abs, [variable.low, variable.high, *cuts])) + 2, 2**51))
        kind = Integer if isinstance(variable, Integer) else Real
        return Cells.cut(kind(variable.name, -reach, reach, missing=True), cuts)
    return Cells.each_value(variable) if _lists_values(variable) else Cells.cut(variable, cuts)
