"""What is to be proved, as a test of points: one rule, or the whole decision.

A claim about pairs of rows has extra axes, for the values in which the second row differs. A pair
is then one point, and searching and shrinking need not tell the two kinds apart.
"""

from typing import NamedTuple

import numpy as np

from xaibench.data.rows import Rows
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.logic.policy import REFUSED
from xaibench.models.model import Model
from xaibench.proof.domain import Domain
from xaibench.rules.conditional import Conditional
from xaibench.rules.paired import Monotone, Paired
from xaibench.rules.rule import Answered, Probes
from xaibench.tables.rule import RowRule


class Judged(NamedTuple):
    """`closeness` is higher the nearer the model's score is to a violation, if it has scores."""

    wrong: Array
    closeness: Array | None


class Claim:
    """That the model gives every row the outcome that the conditions demand of it.

    Attributes:
        varied: The axes on which a second row may differ.
    """

    rule: Conditional | Paired | None = None

    def __init__(self, name: str, domain: Domain, model: Model) -> None:
        self.name, self.domain, self.model = name, domain, model
        varied = self.rule.variables if isinstance(self.rule, Paired) else ()
        self.varied = [domain.index[variable] for variable in varied]
        self.axes = [*domain.axes, *(domain.axes[i] for i in self.varied)]

    def expected(self, rows: Rows) -> Array:
        """The outcome that it demands of each row, or UNKNOWN."""
        if rows.policy.gives_labels:
            return rows.outcomes
        return np.where(rows.outcomes == REFUSED, REFUSED, UNKNOWN)

    def applies(self, points: Array) -> Array:
        """The points that could violate it. The model is not asked."""
        return np.asarray(self.expected(self.domain.for_rules(points)) != UNKNOWN)

    def judge(self, points: Array, *, scores: bool = False) -> Judged:
        """Ask the real model."""
        rows = self.domain.rows(points)
        answers = self.model.answer(rows, scores=scores)
        wrong = self.mistakes(Answered(Probes(rows), answers))
        if answers.scores is None:
            return Judged(wrong, None)
        best = self.expected(rows) == len(rows.policy.labels) - 1
        return Judged(wrong, np.where(best, 1 - answers.scores, answers.scores))

    def mistakes(self, answered: Answered) -> Array:
        """Which of some rows that are already answered violate it."""
        expected = self.expected(answered.probes.rows)
        return np.asarray((expected != UNKNOWN) & (answered.answers.outcomes != expected))

    def halves(self, points: Array) -> list[Array]:
        """The points of the domain that these stand for: one array, or two for pairs."""
        own = points[:, : len(self.domain.axes)]
        if not self.varied:
            return [own]
        partners = own.copy()
        partners[:, self.varied] = points[:, len(self.domain.axes) :]
        return [own, partners]

    def probes(self, points: Array) -> Probes:
        rows, *partners = map(self.domain.rows, self.halves(points))
        return Probes(rows, partners[0] if partners else None)

    def points(self, probes: Probes) -> Array:
        own = self.domain.points(probes.rows)
        if not self.varied or probes.partners is None:
            return own
        return np.hstack([own, self.domain.points(probes.partners)[:, self.varied]])


class RowClaim(Claim):
    rule: Conditional

    def __init__(self, name: str, rule: Conditional, domain: Domain, model: Model) -> None:
        self.rule = rule
        super().__init__(name, domain, model)

    def expected(self, rows: Rows) -> Array:
        return np.where(self.rule.at_stake(self.name, rows), self.rule.expected(rows), UNKNOWN)


class TableRowClaim(RowClaim):
    """An audit also tests a row across its cells. A proof leaves those inputs to their own rows."""

    rule: RowRule

    def expected(self, rows: Rows) -> Array:
        code = rows.policy.labels.index(self.rule.outcome)
        own = (self.rule.condition.evaluate(rows) == 1) & (rows.outcomes == code)
        return np.where(own, code, UNKNOWN)


class PairClaim(Claim):
    rule: Paired

    def __init__(self, name: str, rule: Paired, domain: Domain, model: Model) -> None:
        self.rule = rule
        super().__init__(name, domain, model)

    def expected(self, rows: Rows) -> Array:
        return self.rule.expected(rows)

    def mistakes(self, answered: Answered) -> Array:
        return self.rule.wrong(answered)

    def applies(self, points: Array) -> Array:
        own, other = points[:, self.varied], points[:, len(self.domain.axes) :]
        differ = (own != other).any(axis=1)
        if isinstance(self.rule, Monotone):  # An empty cell is neither more nor less.
            differ &= np.maximum(own, other)[:, 0] <= self.axes[-1].last
        return np.asarray(differ)

    def judge(self, points: Array, *, scores: bool = False) -> Judged:
        probes = self.probes(points)
        own, other = (self.model.answer(each, scores=scores) for each in probes.asked)
        wrong = self.mistakes(Answered(probes, own, other)) & self.applies(points)
        if own.scores is None or other.scores is None:
            return Judged(wrong, None)
        # The score must move the wrong way, and across the cut-off.
        move = self.rule.shortfall(probes, own.scores, other.scores)
        middle = (own.scores + other.scores) / 2
        away = np.abs(middle - (0.5 if self.model.cutoff is None else self.model.cutoff))
        return Judged(wrong, move / (np.abs(move) + away + 1e-12))
