"""A row's true reasons: the variables in some minimal set of values that settles its outcome.

Keep some of a row's values, and let the others be anything. Whether the outcome must then stay is
a function of which are kept, and keeping more never hurts. For such a function, a variable is in
some minimal set just when the function depends on it. So no set is listed: the function is built
as a reduced decision diagram, and the reasons are the variables that are left in it.

For "at least 2 of a, b, c" on the row a=0 b=0 c=1, it reduces to "a is kept and b is kept".
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.reading import read_rows
from xaibench.data.rows import Rows
from xaibench.explainers.reach import Joined, Reach
from xaibench.logic import formulas
from xaibench.logic.expressions import Array, Condition, IsEmpty, Symmetric, Values
from xaibench.logic.formulas import FALSE, TRUE, Formula, Sides, Truths, members, some
from xaibench.logic.policy import REFUSED
from xaibench.logic.space import KnownFalse, connected
from xaibench.rules.conditional import When
from xaibench.rules.problem import Problem

NEVER, ALWAYS = 0, 1
MAX_STATES = 50_000


def true_reasons(problem: Problem, frame: Any) -> pd.DataFrame:
    """Per row and column, whether that value is a reason for the outcome that the rules give.

    A row to which they give none has no reasons.
    """
    rows = read_rows(problem, frame, "the frame", problem.rule_variables)
    assert rows.base.frame is not None
    found = pd.DataFrame(Reasoner(problem, rows).reasons(), columns=list(problem.rule_variables))
    found = found.reindex(columns=rows.base.frame.columns, fill_value=False)
    return found.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else found


class Reasoner:
    """The rules as formulas in atoms, for these rows, which may be empty where none is declared."""

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self._rows, self._variables = rows, list(problem.rule_variables.values())
        self._may_be_empty = {
            v.name for v in self._variables if v.missing or v.is_empty(rows[v.name]).any()
        }
        self._atoms: list[Condition] = []
        self._known: dict[bytes, Sides] = {}
        self._events = [self._event(problem, code) for code in range(len(problem.labels))]
        self._number = {variable.name: i for i, variable in enumerate(self._variables)}
        reads = [sum(1 << self._number[name] for name in a.variables) for a in self._atoms]
        self.groups = [
            Joined(
                [self._variables[number] for number in members(bits)],
                {1 << i: atom for i, atom in enumerate(self._atoms) if reads[i] & bits},
            )
            for bits in connected(reads)
        ]
        self._steps: dict[tuple[Formula, int, int], Formula] = {}

    def reasons(self) -> Array:
        """A row for each row, and a column for each of the rules' variables."""
        found = np.zeros((len(self._rows), len(self._variables)), bool)
        values = Values(self._rows)
        reaches = list(zip(*(group.reaches(self._rows) for group in self.groups), strict=True))
        for event in self._events:
            known: dict[Sequence[Reach], list[int]] = {}
            holds = formulas.evaluate(event, lambda leaf: values[self._atoms[leaf]] == 1)
            for row in np.flatnonzero(np.broadcast_to(holds, len(found))):
                if reaches[row] not in known:
                    known[reaches[row]] = list(members(self._support(event, reaches[row])))
                found[row, known[reaches[row]]] = True
        return found

    def _event(self, problem: Problem, outcome: int) -> Formula:
        """That the rules demand this outcome."""
        ways = [
            self._sides(rule.condition).true
            for rule in problem.rules.values()
            if isinstance(rule, When) and rule.outcome == problem.labels[outcome]
        ]
        if problem.gives_labels or outcome == REFUSED:
            sides = [self._sides(condition) for condition in problem.conditions.values()]
            decided = formulas.fold(
                problem.decision[outcome],
                sides.__getitem__,
                lambda gate, inputs: Sides.gate(gate.accepts, inputs),
            )
            ways.append(decided.true)
        return some(*ways)

    def _sides(self, condition: Condition) -> Sides:
        return formulas.translate(condition, self._new_leaves, Sides.gate, self._known)

    def _new_leaves(self, part: Condition) -> Sides | None:
        if isinstance(part, Symmetric):
            return None
        two = not isinstance(part, IsEmpty) and not self._may_be_empty.isdisjoint(part.variables)
        true = formulas.leaf(len(self._atoms))
        self._atoms += [part, KnownFalse(part)] if two else [part]
        return Sides(formulas.leaf(len(self._atoms) - 1), true) if two else Sides.of(true)

    def _support(self, event: Formula, reaches: Sequence[Reach]) -> int:
        """The reasons for an event on one row, as a bit set."""
        # Forward: all that can remain of the event as each group is filled in.
        layers, states = [{event}], 0
        for i, reach in enumerate(reaches):
            layers.append({self._step(rest, i, each) for rest in layers[-1] for each in reach[0]})
            if (states := states + len(layers[-1])) > MAX_STATES:
                raise ValueError(
                    "exact reasons are out of reach: these rules share too many variables. "
                    "Test the explainer on a problem with some of them"
                )
        # Backward: for each of those, when it is settled, given which later variables are kept.
        diagram, settled = Diagram(), {FALSE: NEVER, TRUE: ALWAYS}
        for i in reversed(range(len(reaches))):
            later, settled = settled, {}
            numbers = [self._number[variable.name] for variable in self.groups[i].variables]
            for rest in layers[i]:
                ends = [
                    reduce(diagram.both, (later[self._step(rest, i, each)] for each in patterns))
                    for patterns in reaches[i]
                ]
                settled[rest] = diagram.choice(numbers, ends)
        if settled[event] == ALWAYS and (searched := [g for g in self.groups if g.searched]):
            raise ValueError(
                "exact reasons are out of reach: a search among the values of "
                f"{[v.name for group in searched for v in group.variables]} found none that "
                "change a row's outcome. Give a formula's result a column of its own"
            )
        return diagram.supports[settled[event]]

    def _step(self, rest: Formula, group: int, pattern: int) -> Formula:
        """What remains of a formula when just these of a group's atoms hold."""
        if (key := (rest, group, pattern)) not in self._steps:
            atoms = self.groups[group].atoms
            truths = Truths(sum(atoms), {bit: int(bool(pattern & bit)) for bit in atoms}, 1)
            [self._steps[key]] = formulas.split(rest, truths)
        return self._steps[key]


class Diagram:
    """Functions of which variables are kept. Each is a number, and equal ones have one number.

    Attributes:
        supports: Per function, the bit set of the variables that it depends on.
    """

    def __init__(self) -> None:
        self.supports = [0, 0]
        self._nodes = [(-1, NEVER, NEVER), (-1, ALWAYS, ALWAYS)]
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._both: dict[tuple[int, int], int] = {}
        self._heights = {-1: 0}  # A variable stands above those that were met before it.

    def choice(self, variables: Sequence[int], ends: Sequence[int]) -> int:
        """The function with one end per choice among these variables, in the order of a Reach."""
        for variable in reversed(variables):
            self._heights.setdefault(variable, len(self._heights))
            ends = [self._node(variable, *pair) for pair in zip(ends[::2], ends[1::2], strict=True)]
        return ends[0]

    def both(self, first: int, second: int) -> int:
        first, second = sorted((first, second))
        if first in (NEVER, second):
            return first
        if first == ALWAYS:
            return second
        if (first, second) not in self._both:
            top = max(self._nodes[first][0], self._nodes[second][0], key=self._heights.__getitem__)
            (free, kept), (also_free, also_kept) = self._ways(first, top), self._ways(second, top)
            self._both[first, second] = self._node(
                top, self.both(free, also_free), self.both(kept, also_kept)
            )
        return self._both[first, second]

    def _ways(self, function: int, variable: int) -> tuple[int, int]:
        own, free, kept = self._nodes[function]
        return (free, kept) if own == variable else (function, function)

    def _node(self, variable: int, free: int, kept: int) -> int:
        if free == kept:
            return free
        if (node := (variable, free, kept)) not in self._numbers:
            self._numbers[node] = len(self._nodes)
            self._nodes.append(node)
            self.supports.append(self.supports[free] | self.supports[kept] | 1 << variable)
        return self._numbers[node]
