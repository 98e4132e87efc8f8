"""How likely a formula is under uniform draws.

Conditions come apart into atoms: Booleans, comparisons, memberships and predicates. Atoms that
share variables form a group, and groups are independent. Filling in one group leaves a smaller
formula, so chances follow by recursion, and a rare event such as 40 of 40 costs no more than a
common one.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from xaibench.rules import logic
from xaibench.rules.expressions import Array, Columns, Condition, Symmetric, merge_variables
from xaibench.rules.logic import Formula
from xaibench.rules.variables import Variable

MAX_ENUMERATION = 2**20
SURVEY_ROWS = 2**18
MAX_FORMULAS = 200_000

C = TypeVar("C", bound=Condition)


def assignments(variables: Iterable[Variable]) -> float:
    return math.prod(float(variable.size) for variable in variables)


def enumerate_rows(variables: Sequence[Variable]) -> Columns:
    """Every assignment once, the first variable changing slowest."""
    total, repeats, columns = int(assignments(variables)), 1, {}
    for variable in reversed(variables):
        cycle = variable.at(np.arange(variable.size)).repeat(repeats)
        columns[variable.name] = np.tile(cycle, total // len(cycle))
        repeats = len(cycle)
    return columns


def named_stream(*names: object) -> np.random.Generator:
    """A generator that depends on these names and on nothing else."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()))


def connected(conditions: Iterable[C]) -> list[list[C]]:
    """Conditions grouped by the variables that they share, in order of first use."""
    groups: list[tuple[set[str], list[C]]] = []
    for condition in conditions:
        linked = [i for i, (names, _) in enumerate(groups) if names & condition.variables.keys()]
        if not linked:
            groups.append((set(condition.variables), [condition]))
            continue
        names, members = groups[linked[0]]
        for other_names, other_members in [groups.pop(i) for i in reversed(linked[1:])]:
            names |= other_names
            members += other_members
        names.update(condition.variables)
        members.append(condition)
    return [members for _, members in groups]


class Group:
    """Atoms that share variables, with their truth on a table or else on a fixed random survey."""

    def __init__(self, atoms: Sequence[Condition], first_leaf: int) -> None:
        self.atoms = {logic.leaf(first_leaf + i).leaves: atom for i, atom in enumerate(atoms)}
        self.variables = list(merge_variables(atoms).values())
        size = assignments(self.variables)
        self.tabulated = size <= MAX_ENUMERATION
        self.size = int(size) if self.tabulated else SURVEY_ROWS
        self.truths = self.truths_on(
            enumerate_rows(self.variables)
            if self.tabulated
            else {v.name: v.draw(self.size, named_stream(v.name)) for v in self.variables}
        )

    def table_rows(self, numbers: Array) -> Columns:
        positions = np.unravel_index(numbers, [int(variable.size) for variable in self.variables])
        return {v.name: v.at(each) for v, each in zip(self.variables, positions, strict=True)}

    def truths_on(self, columns: Columns) -> logic.Truths:
        where = {leaf: logic.to_bits(atom.evaluate(columns)) for leaf, atom in self.atoms.items()}
        return logic.Truths(sum(where), where, (1 << len(columns[self.variables[0].name])) - 1)


class Branch(NamedTuple):
    """The rows of a group that leave `rest`, and the chance of meeting one and then `rest`."""

    rest: Formula
    rows: int
    chance: float


class Space:
    def __init__(self, conditions: Sequence[Condition]) -> None:
        atoms = {
            part.key: part
            for condition in conditions
            for part in condition.walk()
            if not isinstance(part, Symmetric)
        }
        self.groups: list[Group] = []
        self._group_of_leaf: list[Group] = []
        self._leaves: dict[object, Formula] = {}
        for members in connected(atoms.values()):
            group = Group(members, first_leaf=len(self._leaves))
            self.groups.append(group)
            for atom in members:
                self._leaves[atom.key] = logic.leaf(len(self._leaves))
                self._group_of_leaf.append(group)
        self._branches: dict[Formula, list[Branch]] = {}

    def formula(self, condition: Condition) -> Formula:
        return logic.translate(
            condition, lambda part: None if isinstance(part, Symmetric) else self._leaves[part.key]
        )

    def chance(self, formula: Formula) -> float:
        if not formula.leaves:
            return float(formula.accepts)
        return math.fsum(branch.chance for branch in self._first_branches(formula))

    def branches(self, formula: Formula, group: Group) -> list[Branch]:
        """The ways to go on from a formula in which all earlier groups are filled in."""
        if formula.leaves & group.truths.leaves:
            return self._first_branches(formula)
        return [Branch(formula, group.truths.all_rows, self.chance(formula))]

    def is_exact(self, formula: Formula) -> bool:
        """Whether the formula's chance is counted, with no survey involved."""
        return all(group.tabulated for group in self.groups if group.truths.leaves & formula.leaves)

    def _first_branches(self, formula: Formula) -> list[Branch]:
        if (known := self._branches.get(formula)) is not None:
            return known
        if len(self._branches) > MAX_FORMULAS:
            raise ValueError(
                f"these rules are too entangled to sample: they pass through more than "
                f"{MAX_FORMULAS:,} distinct states. Test fewer conditions at a time"
            )
        group = self._group_of_leaf[(formula.leaves & -formula.leaves).bit_length() - 1]
        branches = []
        for rest, rows in logic.split(formula, group.truths).items():
            if chance := self.chance(rest):
                branches.append(Branch(rest, rows, chance * rows.bit_count() / group.size))
        self._branches[formula] = branches
        return branches
