"""Exact reasoning: from a model to its trees on the grid, and from a claim to its answer."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.logic.formulas import FALSE, Formula, every, some
from xaibench.proof.atoms import rule_cuts
from xaibench.proof.claims import Claim
from xaibench.proof.covers import covers
from xaibench.proof.domain import Domain
from xaibench.proof.events import Events
from xaibench.proof.forest import Forest
from xaibench.proof.grid import Grid, Splits, too_many_values
from xaibench.proof.limits import Clock, OutOfTime, Undecided
from xaibench.proof.pairs import no_tree_turns
from xaibench.proof.queries import Query, demanded, guarded, other_than, pairs
from xaibench.proof.solver import Solver
from xaibench.proof.subject import Subject
from xaibench.proof.witness import witness
from xaibench.rules.problem import Problem

CHECKED_ROWS, CORNERS = 1_000, 100
FEW_LEAVES = 300  # The solver is then as quick, and needs nothing compiled.
MOST_DOUBTS = 25


class Exact:
    """It remembers what it has proved, so that rules which overlap are not proved twice."""

    def __init__(
        self,
        problem: Problem,
        subject: Subject,
        domain: Domain,
        rng: np.random.Generator,
        clock: Clock,
    ) -> None:
        self._subject, self._domain, self._rng = subject, domain, rng
        guarding = subject.guard.every_condition if subject.guard is not None else []
        cuts = rule_cuts([*problem.every_condition, *guarding], domain)
        self._grid = Grid(domain.axes, cuts)
        self._loaded: Forest | Undecided
        try:
            self._loaded = self._load(cuts, clock)
            self._grid = self._loaded.grid
        except Undecided as obstacle:
            if subject.guard is None or isinstance(obstacle, OutOfTime):
                raise
            self._loaded = obstacle  # A wrapper's own rules may still settle a claim.
        subject.check_guard(domain.rows(self._cell_ends(self._grid)))
        self._events = Events(domain, self._grid)
        self._proved: dict[int, list[Formula]] = defaultdict(list)

    def violation(self, claim: Claim, clock: Clock) -> Array | None:
        """A point that the real model gets wrong, or None if there is none. Raises Undecided."""
        events = Events(self._domain, self._grid, claim.varied) if claim.varied else self._events
        guard, doubt = self._subject.guard, None
        if claim.varied:
            queries = pairs(claim, events, guard, self._forest)
        else:
            queries = self._row_queries(claim, clock)
        for query in queries:
            try:
                if (point := self._answer(query, events, claim, clock)) is not None:
                    return point
            except OutOfTime:
                raise
            except Undecided as error:  # Another query may yet give a violation.
                doubt = error
        if doubt:
            raise doubt
        if not claim.varied:
            for outcome, event in demanded(claim, events):
                self._proved[outcome].append(event)
        return None

    @property
    def _forest(self) -> Forest:
        if isinstance(self._loaded, Undecided):
            raise self._loaded
        return self._loaded

    def _load(self, cuts: list[Array], clock: Clock) -> Forest:
        subject, domain = self._subject, self._domain
        parts = subject.parts()
        for axis in domain.axes:
            if axis.name in subject.looked_up and not axis.is_listed:
                raise too_many_values(axis)

        def given(points: Array) -> Any:
            return subject.prepared(domain.rows(points))

        ensemble = parts.ensemble(given(self._cell_ends(self._grid)[:1]))
        splits = Splits(domain.axes, ensemble, lambda points: ensemble.read(given(points)), clock)
        grid = Grid(domain.axes, list(map(np.append, cuts, splits.cuts, strict=True)))
        outcomes = subject.class_outcomes(ensemble.trees[0].values.shape[1])
        forest = Forest(ensemble, grid, splits, outcomes, subject.inner.cutoff, clock)
        points = self._cell_ends(grid)
        forest.calibrate(points, ensemble.scores(given(points)))
        forest.check(points, subject.inner.answer(domain.rows(points)).outcomes)
        return forest

    def _cell_ends(self, grid: Grid) -> Array:
        """Points on the very edges of cells, where a slip in reading a split would show."""
        return grid.some_corners([np.arange(len(s)) for s in grid.starts], CHECKED_ROWS, self._rng)

    def _row_queries(self, claim: Claim, clock: Clock) -> Iterator[Query]:
        events = self._events
        decided, silent = guarded(self._subject.guard, self._domain.policy.labels, events)
        for outcome, event in demanded(claim, events):
            new = every(event, some(*self._proved[outcome]).negation)
            overruled = some(*(where for other, where in decided if other != outcome))
            if self._may_happen(every(new, overruled), clock):
                yield Query(every(event, overruled))
            if self._may_happen(every(new, silent), clock):
                yield from other_than(outcome, every(event, silent), self._forest)

    def _may_happen(self, event: Formula, clock: Clock) -> bool:
        return event != FALSE and bool(Solver(Query(event), self._events, None, clock).solve())

    def _answer(self, query: Query, events: Events, claim: Claim, clock: Clock) -> Array | None:
        demands = query.demands
        if len(demands) == 2 and no_tree_turns(query, events, self._forest, clock):
            return None
        settled, point = False, None
        if len(demands) == 1 and demands[0].leads and not claim.varied:
            settled, point = self._by_bounds(query, claim, clock)
        if not settled:
            point = self._by_solver(query, events, claim, clock)
        opaque = [r.atom.text for _, r in events.relations(query.event) if not r.sides]
        if point is None and opaque:
            raise Undecided(f"`{opaque[0]}` is not linear, and has too many values to try each")
        return point

    def _by_bounds(self, query: Query, claim: Claim, clock: Clock) -> tuple[bool, Array | None]:
        """Whether bounds settle it, and the violation if there is one.

        They take one lead, and boxes that cover the event. What that leaves open is the solver's.
        """
        if sum(len(tree.boxes) for tree in self._forest.trees) <= FEW_LEAVES:
            return False, None
        from xaibench.proof.bounds import reaching  # numba loads slowly.

        (winner, loser, least), grid = query.demands[0].leads[0], self._grid
        region, rest = self._events.region(query.event)
        trees = [(boxes, np.zeros(len(boxes))) for boxes in covers(self._events, rest)]
        trees += [([{axis: cells}] * bool(cells), np.zeros(1)) for axis, cells in region.items()]
        trees += [(boxes, own[:, winner] - own[:, loser]) for boxes, own in self._forest.trees]
        settled = True
        for cells in islice(
            reaching(list(map(len, grid.starts)), trees, least, clock), MOST_DOUBTS
        ):
            points = grid.some_corners(cells, CORNERS, self._rng)
            points = points[claim.applies(points)]
            if len(points) and (wrong := claim.judge(points).wrong).any():
                return True, points[wrong.argmax()]
            settled = False
        return settled, None

    def _by_solver(self, query: Query, events: Events, claim: Claim, clock: Clock) -> Array | None:
        solver, doubts = Solver(query, events, self._forest if query.demands else None, clock), 0
        relations = dict(events.relations(query.event))
        while doubts < MOST_DOUBTS and (solution := solver.solve()):
            wanted = [(relations[number], truth) for number, truth in solution.truths.items()]
            corners = events.grid.corners(solution.cells)
            point, impossible = witness(claim.axes, corners, wanted, self._rng, clock)
            if point is None:
                doubts += not impossible
                solver.exclude_cells(solution, {a for r, _ in wanted for a in r.axes.values()})
            elif claim.judge(point[None]).wrong[0]:
                return point
            elif (row := self._lost_by_rounding(query, claim, point)) is not None:
                solver.exclude_values(row)
            else:
                doubts += 1
                solver.exclude_cells(solution, range(len(claim.axes)))
        if doubts and all(relation.sides for relation in relations.values()):
            raise Undecided("a rule's comparisons come too close to each other to be told apart")
        return None

    def _lost_by_rounding(self, query: Query, claim: Claim, point: Array) -> int | None:
        """The row, if any, whose score is so near the cut-off that it went the other way."""
        halves = claim.halves(point[None])
        for row, outcomes, _ in query.demands:
            said = self._subject.inner.answer(self._domain.rows(halves[row])).outcomes
            self._forest.check(halves[row], said)
            if said[0] not in outcomes:
                return row
        return None
