"""A query for CP-SAT. Every rounding widens what it allows, so "no solution" is always true.

An axis has a literal for each boundary between cells that matters: "this cell or a later one". A
tree has a literal for each leaf that the query's region reaches, and exactly one of those is true.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from xaibench.logic import formulas
from xaibench.logic.expressions import Array, Condition
from xaibench.logic.formulas import TRUE, Formula
from xaibench.proof.atoms import reach, terms
from xaibench.proof.covers import covers
from xaibench.proof.events import Above, Events, Inside, Relation
from xaibench.proof.forest import Forest, Lead
from xaibench.proof.grid import runs
from xaibench.proof.limits import Clock, OutOfTime
from xaibench.proof.queries import Demand, Query, telling_changes

# CP-SAT 9.15 has called a feasible model infeasible where the product of two weights overflowed.
SUM_BITS, VALUE_BITS = 30, 15
Literal = Any
Sum = cp_model.LinearExpr.weighted_sum


class Solution(NamedTuple):
    """A cell on each axis, and the truth of each relation whose own cells are not empty."""

    cells: list[int]
    truths: dict[int, bool]


class Choice(NamedTuple):
    """One tree, for one row."""

    literals: list[Literal]
    values: Array


class Solver:
    def __init__(self, query: Query, events: Events, forest: Forest | None, clock: Clock) -> None:
        self._events, self._grid, self._clock = events, events.grid, clock
        self._model: Any = cp_model.CpModel()
        self._solver: Any = cp_model.CpSolver()
        self._true = self._model.new_constant(1)
        self._boundaries: list[dict[int, Literal]] = [{} for _ in self._grid.axes]
        self._chained = 0
        self._insides: dict[tuple[int, int], Literal] = {}
        self._numbers: dict[int, tuple[Any, float]] = {}
        self._leaves: dict[tuple[int, int, bool], Literal] = {}
        self._formulas: dict[Formula, Literal] = {}
        self._relations = dict(events.relations(query.event))
        self._model.add_bool_and([self._formula(query.event)])
        for pair in events.opposites:
            if all(each in self._formulas for each in pair):
                self._model.add_at_most_one(self._formulas[each] for each in pair)

        self._region, rest = events.region(query.event)
        # These follow from the relations, but are exact where the numbers below are coarse.
        for boxes in covers(events, [part for part in rest if any(events.relations(part))]):
            sides = ([self._inside(*side) for side in box.items()] for box in boxes)
            self._model.add_bool_or([self._count(each, [len(each)]) for each in sides])
        self._choices: dict[int, list[Choice]] = {}
        for demand in query.demands if all(self._region.values()) else ():
            assert forest is not None
            self._choices[demand.row] = self._trees(forest, demand.row)
            for lead in demand.leads:
                self._require_leads([(demand.row, lead)])
        if len(self._choices) == 2:
            self._require_a_change(*query.demands)

    def solve(self) -> Solution | None:
        if self._chained != (count := sum(map(len, self._boundaries))):
            self._chained = count
            for own in self._boundaries:
                for earlier, later in pairwise(sorted(own)):
                    self._model.add_implication(own[later], own[earlier])
        self._clock.check()
        settings = self._solver.parameters
        settings.max_time_in_seconds, settings.num_workers = self._clock.left, 1
        settings.cp_model_probing_level = settings.symmetry_level = 0
        # In 9.15, presolve calls some feasible queries infeasible, which would be a false proof.
        settings.cp_model_presolve = False
        status = interruptible(self._solver, self._model)
        if status == cp_model.INFEASIBLE:
            return None
        if status == cp_model.UNKNOWN:
            raise OutOfTime
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(f"CP-SAT refused the query: {self._model.validate()}")
        holds = self._solver.boolean_value
        cells = [max((k for k in own if holds(own[k])), default=0) for own in self._boundaries]
        truths = {
            number: holds(self._formulas[formulas.leaf(number)])
            for number, relation in self._relations.items()
            if all(self._grid.filled(axis) >> cells[axis] & 1 for axis in relation.axes.values())
        }
        return Solution(cells, truths)

    def exclude_cells(self, solution: Solution, axes: Iterable[int]) -> None:
        """Rule out its cells on these axes, together with its truths."""
        literals = [~self._inside(axis, 1 << solution.cells[axis]) for axis in axes]
        for number, truth in solution.truths.items():
            literal = self._formulas[formulas.leaf(number)]
            literals.append(~literal if truth else literal)
        self._model.add_bool_or(literals)

    def exclude_values(self, row: int) -> None:
        """Rule out, for this row, the values that the trees gave it in the last solution."""
        others = []
        for literals, values in self._choices[row]:
            chosen = next(i for i, each in enumerate(literals) if self._solver.boolean_value(each))
            others += [literals[i] for i in np.flatnonzero((values != values[chosen]).any(axis=1))]
        self._model.add_bool_or(others)

    def _new(self) -> Literal:
        return self._model.new_bool_var("")

    def _from(self, axis: int, cell: int) -> Literal:
        if not 0 < cell < len(self._grid.starts[axis]):
            return ~self._true if cell else self._true
        if cell not in self._boundaries[axis]:
            self._boundaries[axis][cell] = self._new()
        return self._boundaries[axis][cell]

    def _inside(self, axis: int, cells: int) -> Literal:
        if (axis, cells) not in self._insides:
            parts = [
                self._count([self._from(axis, start), ~self._from(axis, end)], [2])
                for start, end in runs(cells)
            ]
            self._insides[axis, cells] = self._count(parts, range(1, len(parts) + 1))
        return self._insides[axis, cells]

    def _count(self, literals: list[Literal], counts: Sequence[int]) -> Literal:
        """True just where the number of true literals is one of these."""
        size, counts = len(literals), list(counts)
        if not literals:
            return self._true if counts else ~self._true
        if size == 1:
            return literals[0] if counts == [1] else ~literals[0]
        if counts == list(range(1, size + 1)):
            return ~self._count([~each for each in literals], [size])
        found = self._new()
        if counts == [size]:
            self._model.add_bool_and(literals).only_enforce_if(found)
            self._model.add_bool_or([found, *(~each for each in literals)])
            return found
        total, accepted = Sum(literals, [1] * size), cp_model.Domain.from_values(counts)
        self._model.add_linear_expression_in_domain(total, accepted).only_enforce_if(found)
        refused = accepted.complement().intersection_with(cp_model.Domain(0, size))
        self._model.add_linear_expression_in_domain(total, refused).only_enforce_if(~found)
        return found

    def _formula(self, event: Formula) -> Literal:
        def at_gate(gate: Formula, inputs: list[Literal]) -> Literal:
            return self._count(inputs, gate.counts if inputs else [0] * (gate == TRUE))

        def at_leaf(number: int) -> Literal:
            leaf = self._events.leaves[number]
            if isinstance(leaf, Inside):
                return self._inside(leaf.axis, leaf.cells)
            return self._above(leaf) if isinstance(leaf, Above) else self._relation(leaf)

        return formulas.fold(event, at_leaf, at_gate, self._formulas)

    def _above(self, leaf: Above) -> Literal:
        """No query denies it, so one direction is enough."""
        found = self._new()
        for cell in range(len(self._grid.starts[leaf.lower])):
            later = self._from(leaf.upper, cell + leaf.strictly)
            self._model.add_bool_or([~found, ~self._from(leaf.lower, cell), later])
        return found

    def _relation(self, relation: Relation) -> Literal:
        found = self._new()
        if relation.sides is None:
            return found
        listed = [*terms(relation.sides[0]), *terms(relation.sides[1], -1.0)]
        parts, weights, sizes, coarseness = [], [], [], 0.0
        for factor, term in listed:
            part, step, size = self._true, 1.0, 1.0
            if isinstance(term, Condition):
                row = int(max(relation.axes.values()) >= len(self._events.domain.axes))
                part = self._formula(self._events.sides(term, row).true)
            elif term is not None:
                [name] = term.variables
                axis = self._grid.axes[relation.axes[name]]
                (part, step), size = self._number(relation.axes[name]), reach(axis)
                coarseness += abs(factor) * step * (step > 1 or not axis.whole)
            parts.append(part)
            weights.append(factor * step)
            sizes.append(abs(factor) * size)
        # The rules' own arithmetic rounds once per operation, in the narrowest type that it meets.
        narrow = any(self._grid.axes[i].dtype == np.float32 for i in relation.axes.values())
        limits = np.finfo(np.float32 if narrow else np.float64)
        operations = 2 * (len(listed) + relation.atom.depth)
        error = operations * (float(limits.eps) * sum(sizes) + math.sqrt(limits.tiny))
        scale = 2**SUM_BITS / (sum(sizes) + coarseness + error)
        slack = math.ceil((error + coarseness) * scale) + len(listed) * 2**VALUE_BITS
        difference = Sum(parts, [round(weight * scale) for weight in weights])
        filled = self._formula(self._events.filled(*relation.axes.values()))
        self._model.add(difference <= slack).only_enforce_if([filled, found])
        self._model.add(difference >= -slack).only_enforce_if([filled, ~found])
        return found

    def _number(self, axis: int) -> tuple[Any, float]:
        """The axis's value in whole steps, rounded down, and the size of a step."""
        if axis not in self._numbers:
            own, count = self._grid.axes[axis], self._grid.filled(axis).bit_length()
            step = 2.0 ** (math.frexp(reach(own))[1] - VALUE_BITS)
            step = max(step, 1.0) if own.whole else step
            lows, highs = (
                np.floor(own.values(side[axis][:count]).astype(float) / step).astype(int).tolist()
                for side in (self._grid.starts, self._grid.ends)
            )
            number = self._model.new_int_var(lows[0], highs[-1], "")
            for cell in range(1, count):
                self._model.add(number >= lows[cell]).only_enforce_if(self._from(axis, cell))
                self._model.add(number <= highs[cell - 1]).only_enforce_if(~self._from(axis, cell))
            self._numbers[axis] = number, step
        return self._numbers[axis]

    def _trees(self, forest: Forest, row: int) -> list[Choice]:
        """Two rows share each leaf that does not read an axis on which they differ."""
        twins = self._events.twins[row]
        axes = [twins.get(axis, axis) for axis in range(len(forest.grid.axes))]
        region = {own: self._region[axis] for own, axis in enumerate(axes) if axis in self._region}
        choices = []
        for number, tree in enumerate(forest.trees):
            self._clock.check()
            boxes, values = tree.within(region)
            literals, needing = [], defaultdict(list)
            for box in boxes:
                key = number, id(box), any(axis in twins for axis in box)
                if key not in self._leaves:
                    self._leaves[key] = self._new()
                literals.append(self._leaves[key])
                for axis, cells in box.items():
                    needing[axes[axis], cells].append(literals[-1])
            self._model.add_exactly_one(literals)
            for (axis, cells), leaves in needing.items():
                self._model.add_at_most_one([~self._inside(axis, cells), *leaves])
            choices.append(Choice(literals, values))
        return choices

    def _require_leads(self, leads: list[tuple[int, Lead]]) -> None:
        """That their sum holds. Values are scaled by a power of two and rounded up."""
        if (least := sum(lead.least for _, lead in leads)) == -math.inf:
            return
        literals, parts = [], []
        for row, lead in leads:
            for choice in self._choices[row]:
                literals += choice.literals
                parts.append(choice.values[:, lead.winner] - choice.values[:, lead.loser])
        size = abs(least) + sum(np.abs(part).max() for part in parts)
        scale = 2.0 ** (SUM_BITS - math.frexp(size)[1])
        weights = np.ceil(np.concatenate(parts) * scale).astype(int).tolist()
        self._model.add(Sum(literals, weights) >= math.floor(least * scale) - 1)

    def _require_a_change(self, first: Demand, second: Demand) -> None:
        """The leads allow one score on the cut-off to stand for both rows. This does not."""
        changes = []
        for lead in first.leads:
            for other in second.leads:
                if (lead.winner, lead.loser) == (other.loser, other.winner):
                    self._require_leads([(first.row, lead), (second.row, other)])
        for one, two in zip(self._choices[first.row], self._choices[second.row], strict=True):
            if len(one.literals) == len(two.literals) and all(
                a is b for a, b in zip(one.literals, two.literals, strict=True)
            ):
                continue
            for column, sign in telling_changes(first, second):
                both = sign * np.concatenate([one.values[:, column], two.values[:, column]])
                ranks = np.unique(both, return_inverse=True)[1]
                if ranks.any():
                    ranks[len(one.literals) :] *= -1
                    changes.append(self._new())
                    fall = Sum(one.literals + two.literals, ranks.tolist())
                    self._model.add(fall >= 1).only_enforce_if(changes[-1])
        self._model.add_bool_or(changes)


def interruptible(solver: Any, model: Any) -> Any:
    """Solve in another thread: Python handles Ctrl-C only while the main one runs Python."""
    solver.parameters.catch_sigint_signal = False
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(solver.solve, model)
        try:
            while not wait([running], 0.1).done:  # Windows interrupts no endless wait.
                pass
        finally:
            while not running.done():
                solver.stop_search()
                wait([running], 0.1)
    return running.result()
