"""The steps of a proof, from the cheapest to the dearest. Each takes the claims still open."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from itertools import islice
from typing import NamedTuple

import numpy as np

from xaibench.data.draws import Draws
from xaibench.evaluation.scorecard import Place
from xaibench.evaluation.verdicts import PROVED, REFUTED, UNKNOWN, Status
from xaibench.logic.expressions import Array
from xaibench.models.model import Model
from xaibench.proof.claims import Claim, PairClaim, RowClaim, TableRowClaim
from xaibench.proof.domain import Domain
from xaibench.proof.limits import Clock, OutOfTime, Undecided
from xaibench.proof.search import enumerated, generations, space_of
from xaibench.proof.subject import Subject
from xaibench.rules import GENERAL
from xaibench.rules.conditional import Conditional
from xaibench.rules.paired import Paired
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Answered
from xaibench.tables.rule import RowRule

QUICK_SPACE, LARGEST_SPACE = 20_000, 20_000_000
QUICK_GENERATIONS, MOST_GENERATIONS = 4, 200
NO_SOLVER = "exact reasoning needs OR-Tools: pip install 'xaibench[proof]'"


class Ruling(NamedTuple):
    """`reason` says how it was settled, or why it was not."""

    status: Status
    reason: str
    violations: Array | None = None


class Prover:
    """`claims` has one for each rule of a known kind, and last, under GENERAL, the decision."""

    def __init__(self, problem: Problem, draws: Draws, model: Model, clock: Clock) -> None:
        self._problem, self._clock, self._rng = problem, clock, draws.stream("proof")
        self._subject = subject = Subject(problem, model, draws.background)
        self.domain = Domain(problem, draws.background, subject.columns, subject.looked_up)
        self.claims: dict[str, Claim] = {}
        for name, rule in problem.rules.items():
            if isinstance(rule, RowRule):
                self.claims[name] = TableRowClaim(name, rule, self.domain, model)
            elif isinstance(rule, Conditional):
                self.claims[name] = RowClaim(name, rule, self.domain, model)
            elif isinstance(rule, Paired):
                self.claims[name] = PairClaim(name, rule, self.domain, model)
        if problem.conditions:
            self.claims[GENERAL] = Claim(GENERAL, self.domain, model)
        self.rulings = dict.fromkeys(self.claims, Ruling(UNKNOWN, str(OutOfTime())))
        self._starts: dict[str, Array] = {}

    def run(self, seen: Mapping[Place, Answered]) -> None:
        for name, claim in self.claims.items():
            self._starts[name] = self._recall(claim, seen)
        self._each(lambda claim, clock: self._enumerate(claim, clock, QUICK_SPACE), 0.5)
        self._each(lambda claim, clock: self._search(claim, clock, QUICK_GENERATIONS), 0.1)
        self.reason_exactly()
        self._each(lambda claim, clock: self._enumerate(claim, clock, LARGEST_SPACE), 0.8)
        self._each(lambda claim, clock: self._search(claim, clock, MOST_GENERATIONS), 1.0)

    def _open(self) -> list[Claim]:
        return [c for name, c in self.claims.items() if self.rulings[name].status == UNKNOWN]

    def _each(self, step: Callable[[Claim, Clock], None], share: float) -> None:
        """The open claims split this share of the time. What one leaves goes to the next."""
        clock, waiting = self._clock.part(share), self._open()
        for done, claim in enumerate(waiting):
            if self.rulings[claim.name].status == UNKNOWN and clock.left:
                # The decision mostly follows from the rules, so it needs no share of its own.
                sharing = sum(each.name != GENERAL for each in waiting[done:])
                try:
                    step(claim, clock.part(1 / max(sharing, 1)))
                except Undecided as obstacle:
                    self.rulings[claim.name] = Ruling(UNKNOWN, str(obstacle))

    def _refute(self, claim: Claim, points: Array, how: str) -> None:
        """One wrong row often breaks other claims too."""
        self.rulings[claim.name] = Ruling(REFUTED, how, points)
        for other in self._open():
            if claim.varied or other.varied or not (applying := other.applies(points)).any():
                continue
            if len(shared := points[applying][other.judge(points[applying]).wrong]):
                self.rulings[other.name] = Ruling(REFUTED, how, shared)

    def _recall(self, claim: Claim, seen: Mapping[Place, Answered]) -> Array:
        """Take up the first look's mistakes. Returns all its points, to start a search from."""
        starts, wrong = [np.empty((0, len(claim.axes)), np.int64)], []
        for place, answered in seen.items():
            if place.rule == claim.name:
                starts.append(claim.points(answered.probes))
                wrong.append(starts[-1][claim.mistakes(answered)])
        # They are put to the model again, as points of the domain.
        found = self._rng.permutation(np.vstack([starts[0], *wrong]))[:QUICK_SPACE]
        if len(found) and len(found := found[claim.judge(found).wrong]):
            self._refute(claim, found, "among its test rows")
        return np.vstack(starts)

    def _enumerate(self, claim: Claim, clock: Clock, most: int) -> None:
        if (size := space_of(claim)) > most:
            return
        if len(found := enumerated(claim, clock)):
            self._refute(claim, found, "by trying every row")
        else:
            kind = "pairs" if claim.varied else "rows"
            self.rulings[claim.name] = Ruling(PROVED, f"by trying all {size:,} {kind}")

    def _search(self, claim: Claim, clock: Clock, most: int) -> None:
        for found in islice(generations(claim, self._starts[claim.name], self._rng), most):
            if len(found):
                self._refute(claim, found, "by a search")
            if len(found) or not clock.left:
                return

    def reason_exactly(self) -> None:
        if not self._open():
            return
        try:
            if self._subject.guard is None:
                self._subject.parts()
            if not find_spec("ortools"):
                raise Undecided(NO_SOLVER)
            from xaibench.proof.exact import Exact

            exact = Exact(self._problem, self._subject, self.domain, self._rng, self._clock)
        except Undecided as obstacle:
            self.rulings |= {claim.name: Ruling(UNKNOWN, str(obstacle)) for claim in self._open()}
            return

        def step(claim: Claim, clock: Clock) -> None:
            if self.rulings[claim.name].reason != str(OutOfTime()):
                return
            if (point := exact.violation(claim, clock)) is None:
                self.rulings[claim.name] = Ruling(PROVED, "by exact reasoning")
            else:
                self._refute(claim, point[None], "by exact reasoning")

        # What the easy claims leave of their time gives the hard ones a second try.
        self._each(step, 1.0)
        self._each(step, 1.0)
