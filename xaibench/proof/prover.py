"""The steps of a proof, from the cheapest to the dearest. Each takes the claims still open."""

from collections.abc import Callable, Iterable, Mapping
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
from xaibench.rules.rule import Answered, Probes
from xaibench.tables.rule import RowRule

QUICK_SPACE, LARGEST_SPACE = 20_000, 20_000_000
QUICK_GENERATIONS, MOST_GENERATIONS = 4, 200
RECALLED = 1_000
NO_SOLVER = "exact reasoning needs OR-Tools: pip install 'xaibench[proof]'"


class Ruling(NamedTuple):
    """`reason` says how it was settled, or why it was not.

    Violations are points. Only those that no point stands for are kept as test rows.
    """

    status: Status
    reason: str
    violations: Array | Probes | None = None


NO_TIME = Ruling(UNKNOWN, str(OutOfTime()))


class Prover:
    """`rulings` has one for each rule, and last, under GENERAL, one for the whole decision."""

    def __init__(self, problem: Problem, draws: Draws, model: Model, clock: Clock) -> None:
        self._problem, self._clock, self._rng = problem, clock, draws.stream("proof")
        self._subject = subject = Subject(problem, model, draws.background)
        self.domain = Domain(problem, draws.background, subject.columns, subject.looked_up)
        self.claims: dict[str, Claim] = {}
        self.rulings = dict.fromkeys(problem.rules, NO_TIME)
        for name, rule in problem.rules.items():
            if isinstance(rule, RowRule):
                self.claims[name] = TableRowClaim(name, rule, self.domain, model)
            elif isinstance(rule, Conditional):
                self.claims[name] = RowClaim(name, rule, self.domain, model)
            elif isinstance(rule, Paired):
                self.claims[name] = PairClaim(name, rule, self.domain, model)
            else:
                reason = f"a rule of the kind {type(rule).__name__} judges only its own test rows"
                self.rulings[name] = Ruling(UNKNOWN, reason)
        if problem.conditions:
            self.claims[GENERAL] = Claim(GENERAL, self.domain, model)
            self.rulings[GENERAL] = NO_TIME
        self._starts: dict[str, Array] = {}

    def run(self, seen: Mapping[Place, Answered]) -> None:
        for name in self.rulings:
            self._recall(name, seen)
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

    def _recall(self, name: str, seen: Mapping[Place, Answered]) -> None:
        """Take up the first look's mistakes, and keep its points to start a search from."""
        claim = self.claims.get(name)
        single = claim is not None and not claim.varied
        sets = [a for at, a in seen.items() if at.rule == name or (single and at.rule == GENERAL)]
        judge = claim.mistakes if claim else self._problem.rules[name].wrong
        mistakes = [each.probes.take(wrong) for each in sets if (wrong := judge(each)).any()]
        if mistakes:  # They stand even if no point is like them, as with an infinite cell.
            self.rulings[name] = Ruling(REFUTED, "among the test rows", mistakes[0])
        if claim is None:
            return

        def points(parts: Iterable[Probes]) -> Array:
            heads = (each.take(np.arange(min(len(each.rows), RECALLED))) for each in parts)
            return np.vstack([np.empty((0, len(claim.axes)), int), *map(claim.points, heads)])

        found = self._rng.permutation(points(mistakes))[:RECALLED]
        if len(found) and len(found := found[claim.judge(found).wrong]):
            self._refute(claim, found, "among the test rows")
        self._starts[name] = points(each.probes for each in sets)

    def _enumerate(self, claim: Claim, clock: Clock, most: int) -> None:
        if (size := space_of(claim)) > most:
            return
        if len(found := enumerated(claim, clock)):
            self._refute(claim, found, "by trying every row")
        else:
            kind = "pairs" if claim.varied else "rows"
            self.rulings[claim.name] = Ruling(PROVED, f"by trying all {size:,} {kind}")

    def _search(self, claim: Claim, clock: Clock, most: int) -> None:
        most *= 1 + 3 * bool(claim.varied)  # Exact reasoning is slow to find a pair.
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
            if self.rulings[claim.name] != NO_TIME:
                return
            if (point := exact.violation(claim, clock)) is None:
                self.rulings[claim.name] = Ruling(PROVED, "by exact reasoning")
            else:
                self._refute(claim, point[None], "by exact reasoning")

        # What the easy claims leave of their time gives the hard ones a second try.
        self._each(step, 1.0)
        self._each(step, 1.0)
