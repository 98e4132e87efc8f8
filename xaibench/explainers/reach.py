"""What some atoms can come to when part of a row is kept, and the rest may take any value."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from xaibench.data.crossings import crossings, either_side
from xaibench.data.rows import Rows
from xaibench.logic.cells import Cells
from xaibench.logic.counting import Atoms
from xaibench.logic.expressions import Array, IsEmpty, Values, Variable
from xaibench.logic.variables import Number

MAX_JOINED = 8
MAX_LISTED = 2**16
MAX_TABLE = 2**20
GRID = 2**12
CELL_SPOTS = (1e-9, 0.5, 1 - 1e-9)  # A cell's two ends and its middle.

Reach = tuple[frozenset[int], ...]
"""The patterns within reach, for each choice of kept variables. A pattern is the bit set of the
atoms that hold. The choices count in binary, from none kept to all, the last variable fastest."""


class Joined:
    """Variables that atoms join, as `debt <= 0.4 * income` does. Most stand alone.

    Attributes:
        searched: Whether they have too many values to list, so that a grid stands in for them.
    """

    def __init__(self, variables: Sequence[Variable], atoms: Atoms) -> None:
        self.variables, self.atoms = variables, atoms
        self._formulas = [atom for atom in atoms.values() if atom.cuts is None]
        if len(variables) > MAX_JOINED:
            raise self._too_large()
        size = math.prod(float(variable.size) for variable in variables)
        self.searched = bool(self._formulas) and size > MAX_LISTED
        # Elsewhere an empty cell could only leave the outcome unknown, which changes nothing.
        asked = {name for a in atoms.values() if isinstance(a, IsEmpty) for name in a.variables}
        self._values = [
            values if variable.name in asked else values[~variable.is_empty(values)]
            for variable, values in zip(
                variables, map(self._telling_values, variables), strict=True
            )
        ]

    def reaches(self, rows: Rows) -> list[Reach]:
        """One per row. Rows that agree on these variables share the work."""
        own = [rows[variable.name] for variable in self.variables]
        others = [self._other_values(i, rows) for i in range(len(own))]
        known: dict[bytes, Reach] = {}
        found = []
        for row in range(len(rows)):
            key = b"".join(column[row].tobytes() for column in own)
            if key not in known:
                axes = [np.append(o[row], each[row]) for o, each in zip(own, others, strict=True)]
                known[key] = self._reach(axes)
            found.append(known[key])
        return found

    def _reach(self, axes: list[Array]) -> Reach:
        """Each axis starts with the row's own value, so to keep a variable is to take index 0."""
        shape = tuple(map(len, axes))
        if math.prod(shape) > MAX_TABLE:
            raise self._too_large()
        spread = zip(self.variables, np.meshgrid(*axes, indexing="ij"), strict=True)
        values = Values({variable.name: each.ravel() for variable, each in spread})
        wide: Any = np.int64 if len(self.atoms) < 63 else object
        table = np.zeros(math.prod(shape), wide)
        for position, atom in enumerate(self.atoms.values()):
            table += (values[atom] == 1).astype(wide) << position
        table = table.reshape(shape)
        return tuple(
            frozenset(map(self._pattern, np.unique(table[choice]).tolist()))
            for choice in product([slice(None), slice(1)], repeat=len(axes))
        )

    def _pattern(self, packed: int) -> int:
        return sum(bit for position, bit in enumerate(self.atoms) if packed >> position & 1)

    def _telling_values(self, variable: Variable) -> Array:
        """Every value or, for a number, enough of them to show all that its atoms can do."""
        if not isinstance(variable, Number) or (self._formulas and not self.searched):
            cells = Cells.each_value(variable)
            return cells.values(np.arange(len(cells)))
        own = [atom for atom in self.atoms.values() if variable.name in atom.variables]
        cuts = [variable.low, variable.high, *(cut for atom in own for cut in atom.cuts or ())]
        cells = Cells.cut(variable, cuts)
        found = [cells.values(np.arange(len(cells)), spot) for spot in CELL_SPOTS]
        if self.searched and len(self.variables) <= MAX_JOINED // 2:
            found.append(
                variable.quantile(np.linspace(0, 1, int(GRID ** (1 / len(self.variables)))))
            )
        return np.unique(np.concatenate(found))

    def _other_values(self, position: int, rows: Rows) -> Array:
        """Per row, what one variable may become, in the type of its column."""
        variable, listed = self.variables[position], self._values[position]
        found = [np.broadcast_to(listed, (len(rows), len(listed)))]
        if self.searched and isinstance(variable, Number):
            # A grid could step over the place where this row's own formula flips.
            for atom in self._formulas:
                if variable.name in atom.variables:
                    spots = crossings(atom, variable, rows, np.random.default_rng(0))
                    beside = np.nan_to_num(either_side(variable, spots, rows), nan=variable.low)
                    found.append(beside.T.clip(variable.low, variable.high))
        return rows.base.fitted(variable.name, np.hstack(found))

    def _too_large(self) -> ValueError:
        return ValueError(
            f"exact reasons are out of reach for `{self._formulas[0].text}`: formulas join "
            f"{[variable.name for variable in self.variables]}, which have too many combinations. "
            "Count conditions with xb.at_least, or give a formula's result a column of its own"
        )
