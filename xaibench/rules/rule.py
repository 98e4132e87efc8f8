"""What every kind of rule does: make its own test rows, and judge a model's answers to them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xaibench.data.draws import Draws
from xaibench.data.rows import Rows
from xaibench.data.specific import SpecificRows
from xaibench.logic.expressions import UNKNOWN, Array, Condition, Expression, merge_variables
from xaibench.logic.policy import Policy
from xaibench.rules.scores import AnyScore, Tally


class Probes(NamedTuple):
    """One test set.

    Attributes:
        partners: A second row for each row, where a rule needs both answers.
        natural_shares: The outcomes' shares, where the rows were drawn in other proportions.
        ranked: Whether the most telling rows come first. A budget then keeps those.
        notes: What these rows cannot show.
    """

    rows: Rows
    partners: Rows | None = None
    natural_shares: tuple[float, ...] | None = None
    ranked: bool = False
    notes: tuple[str, ...] = ()

    @property
    def asked(self) -> list[Rows]:
        return [self.rows] if self.partners is None else [self.rows, self.partners]

    def take(self, picked: Array) -> Probes:
        partners = None if self.partners is None else self.partners.take(picked)
        return self._replace(rows=self.rows.take(picked), partners=partners)


class Answers(NamedTuple):
    """A model's outcome for each row and, if asked for, its probability of the last label."""

    outcomes: Array
    scores: Array | None = None


class Answered(NamedTuple):
    probes: Probes
    answers: Answers
    partner_answers: Answers | None = None


class Rule:
    """A new kind of rule defines `probes` and `wrong`. Everything downstream follows from those.

    Attributes:
        condition: The condition that it turns on, if it has one. Diagnosis reads its thresholds.
        uses_scores: Whether to ask the model for scores as well as labels.
    """

    condition: Condition | None = None
    uses_scores = False

    def __init__(self, text: str, *reads: Expression) -> None:
        """`text` must tell this rule from every other."""
        self.text, self.variables = text, merge_variables(reads)

    @property
    def demand(self) -> str:
        """What it asks, beyond what its condition says. Baselines are tied to the two."""
        return self.text

    def check(self, name: str, policy: Policy) -> None:
        """Raise ValueError if the rule cannot be tested in this problem."""

    def probes(self, name: str, draws: Draws, size: SpecificRows) -> Iterator[tuple[str, Probes]]:
        """Its "specific" set of about `size` rows, then any of "near", "real" and "edges"."""
        raise NotImplementedError

    def wrong(self, answered: Answered) -> Array:
        """The rows on which the model violates the rule."""
        raise NotImplementedError

    def judged(self, answered: Answered) -> Array:
        """The rows that count. They include all the wrong ones."""
        return np.ones(len(answered.probes.rows), bool)

    def expected(self, rows: Rows) -> Array:
        """The outcome that it demands of each row, or UNKNOWN."""
        return np.full(len(rows), UNKNOWN, np.int8)

    def score(self, answered: Answered) -> AnyScore:
        judged, wrong = self.judged(answered), self.wrong(answered)
        return Tally(rows=int(judged.sum()), violations=int(wrong.sum()))

    def __repr__(self) -> str:
        return self.text
