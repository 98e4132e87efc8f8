"""The exact chance of a formula under uniform draws.

Atoms that share variables form a group, and groups are independent. Filling in one group leaves a
smaller formula, so chances follow by recursion, and a rare event such as 40 of 40 costs no more
than a common one.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.cells import Cells
from xaibench.logic.expressions import Array, Columns, Condition, Values, Variable
from xaibench.logic.formulas import Formula, Truths
from xaibench.logic.variables import Number

MAX_ENUMERATION = 2**20
SMALL_TABLE = 2**16
MAX_BRANCHES = 2_000
BRANCHES_PER_GROUP = 400  # A count of n Booleans takes up to n branches for each.

Atoms = Mapping[int, Condition]
"""Atoms by the bit of their leaf."""


class TooManyStates(Exception):
    pass


def assignments(variables: Iterable[Variable]) -> float:
    return math.prod(float(variable.size) for variable in variables)


def enumerate_rows(variables: Sequence[Variable]) -> dict[str, Array]:
    """Every assignment once, the first variable changing slowest."""
    total, repeats, columns = int(assignments(variables)), 1, {}
    for variable in reversed(variables):
        cycle = variable.at(np.arange(variable.size)).repeat(repeats)
        columns[variable.name] = np.tile(cycle, total // len(cycle))
        repeats = len(cycle)
    return columns


def truths_on(atoms: Atoms, columns: Columns, rows: int) -> Truths:
    values = Values(columns)
    where = {bit: formulas.to_bits(values[atom] == 1) for bit, atom in atoms.items()}
    return Truths(sum(where), where, (1 << rows) - 1)


class Group:
    """Variables that atoms join, with those atoms' truth on each row of a table.

    Attributes:
        cells: Per variable, where the table's rows are cells with weights. Otherwise its rows
            are equally likely.
    """

    def __init__(
        self, variables: Sequence[Variable], atoms: Atoms, table: Columns, cells: list[Cells]
    ) -> None:
        self.variables, self.atoms, self.cells = variables, atoms, cells
        self.size = len(table[variables[0].name])
        self.truths = truths_on(atoms, table, self.size)
        self.weights = np.ones(1)
        for each in cells:
            self.weights = np.outer(self.weights, each.weights).ravel()

    @classmethod
    def tabulate(cls, variables: Sequence[Variable], atoms: Atoms) -> Group | None:
        """None where no table of a workable size settles every atom."""
        size, cuts = assignments(variables), [atom.cuts for atom in atoms.values()]
        if isinstance(variables[0], Number) and None not in cuts and size > SMALL_TABLE:
            cells = [Cells.cut(variables[0], [cut for each in cuts for cut in each or ()])]
        elif math.prod(float(v.size + v.missing) for v in variables) > MAX_ENUMERATION:
            return None
        elif any(variable.missing for variable in variables):
            cells = list(map(Cells.each_value, variables))
        else:
            return cls(variables, atoms, enumerate_rows(variables), [])
        numbers = np.indices(list(map(len, cells))).reshape(len(cells), -1)
        table = {c.variable.name: c.values(each) for c, each in zip(cells, numbers, strict=True)}
        return cls(variables, atoms, table, cells)

    def weight(self, rows: int) -> float:
        if not self.cells:
            return rows.bit_count() / self.size
        return float(self.weights[formulas.positions(rows)].sum())

    def table_rows(self, numbers: Array, rng: np.random.Generator) -> dict[str, Array]:
        shape = list(map(len, self.cells)) or [int(variable.size) for variable in self.variables]
        positions = np.unravel_index(numbers, shape) if shape[1:] else (numbers,)
        if not self.cells:
            return {v.name: v.at(each) for v, each in zip(self.variables, positions, strict=True)}
        return {
            cells.variable.name: cells.values(each, rng.random(len(numbers)))
            for cells, each in zip(self.cells, positions, strict=True)
        }


class Branch(NamedTuple):
    """The rows of a group that leave `rest`, and the chance of meeting one and then `rest`."""

    rest: Formula
    rows: int
    chance: float


class Counter:
    """Chances of formulas over these groups, which are filled in from first to last."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups
        self._branches: dict[Formula, list[Branch]] = {}
        self._allowance = 0

    def chance(self, formula: Formula) -> float:
        """Raises TooManyStates, soon, where the formula is too entangled to count."""
        self._allowance = MAX_BRANCHES + BRANCHES_PER_GROUP * len(self.groups)
        return self._chance(formula, 0)

    def branches(self, formula: Formula, group: Group) -> list[Branch]:
        """The ways to go on from a counted formula in which all earlier groups are filled in."""
        if formula.leaves & group.truths.leaves:
            return self._branches[formula]
        return [Branch(formula, group.truths.all_rows, 1.0)]

    def _chance(self, formula: Formula, first: int) -> float:
        if not formula.leaves:
            return float(formula.accepts)
        if (branches := self._branches.get(formula)) is None:
            while not formula.leaves & self.groups[first].truths.leaves:
                first += 1
            group, branches = self.groups[first], []
            ways = formulas.split(formula, group.truths)
            self._allowance -= len(ways)
            if self._allowance < 0:
                raise TooManyStates
            for rest, rows in ways.items():
                if chance := self._chance(rest, first + 1):
                    branches.append(Branch(rest, rows, chance * group.weight(rows)))
            self._branches[formula] = branches
        return math.fsum(branch.chance for branch in branches)
