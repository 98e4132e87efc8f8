"""The rules that turn on a condition: one that decides, one that is necessary, and `when`."""

from collections.abc import Iterator

import numpy as np

from xaibench.data.background import Focus
from xaibench.data.brinks import Brinks
from xaibench.data.draws import Draws, size_of
from xaibench.data.edges import edge_rows
from xaibench.data.rows import Rows, concatenate
from xaibench.data.specific import SpecificRows
from xaibench.data.twins import nearest, twins
from xaibench.logic.expressions import UNKNOWN, Array, Condition
from xaibench.logic.formulas import Formula, every
from xaibench.logic.policy import REFUSED, Label, Policy
from xaibench.rules import EDGES, NEAR, REAL, SPECIFIC
from xaibench.rules.rule import Answered, Probes, Rule
from xaibench.rules.scores import AnyScore, Confusion, Fraction, Refusals

NEAR_SHARE, FEWEST_NEAR = 0.2, 200


class Conditional(Rule):
    """Tested on the rows where its condition is at stake."""

    condition: Condition
    edge_repeats = 2

    def __init__(self, condition: Condition, text: str | None = None) -> None:
        super().__init__(text or condition.text, condition)
        self.condition = condition

    def focus(self, name: str, policy: Policy) -> Focus:
        return Focus.on_decision(policy, name)

    def at_stake(self, name: str, rows: Rows) -> Array:
        """The rows whose outcome is known, and which it decides or settles whatever else holds."""
        policy, truths = rows.policy, rows.truths()
        stake = policy.turns_on(name, truths) & (truths[name] != UNKNOWN)
        for truth in policy.settling_truths(name):
            stake = stake | (truths[name] == truth)
        return np.asarray(stake & (policy.decide(truths) != UNKNOWN) & np.ones(len(rows), bool))

    def pool(self, name: str, draws: Draws, size: SpecificRows) -> tuple[Rows, Probes]:
        """Rows on which the condition matters, with both its truths; and the specific set."""
        rows = draws.both_truths(self.focus(name, draws.policy), size)
        return rows, self.built(name, rows)

    def built(self, name: str, rows: Rows) -> Probes:
        """A test set from rows that were made for it."""
        return Probes(rows.take(self.at_stake(name, rows)))

    def probes(self, name: str, draws: Draws, size: SpecificRows) -> Iterator[tuple[str, Probes]]:
        pool, specific = self.pool(name, draws, size)
        yield SPECIFIC, specific
        focus, rng = self.focus(name, draws.policy), draws.stream("brinks", name)
        if (real := draws.background) is not None:
            yield REAL, Probes(real.take(self.at_stake(name, real)))
            # A formula's threshold lies where the real values of its other variables put it.
            real = draws.ordinary(size)
            if len(real := real.take(focus.matters(real))):
                pool = concatenate([pool, real.sample(len(pool), rng)])
        brinks = Brinks(focus, pool, rng)
        notes = tuple(
            f"{name}: no row was found on which `{atom.text}` tips the outcome, so it is untested"
            for atom in brinks.untested
        )
        near = brinks.near(max(FEWEST_NEAR, int(NEAR_SHARE * size_of(size))))
        yield NEAR, self.built(name, near)._replace(notes=notes)
        yield EDGES, self.built(name, edge_rows(brinks, self.edge_repeats))._replace(ranked=True)

    def wrong(self, answered: Answered) -> Array:
        return np.asarray(answered.answers.outcomes != self.expected(answered.probes.rows))

    def twins(self, name: str, rows: Rows, rng: np.random.Generator) -> tuple[Rows, Array]:
        """For one of the decision's conditions: each row's closest twin, and which have one."""
        twin, paired = twins(rows, name, rng)
        return nearest(rows, twin, name, rng), paired


class Deciding(Conditional):
    """One of the conditions that together give every row its outcome."""

    demand = "decides"

    def check(self, name: str, policy: Policy) -> None:
        events = [policy.deciding_event(name, code) for code in range(len(policy.labels))]
        complaint = f"condition {name!r} can never decide: it alone changes the outcome of no row"
        require_possible(policy, events, complaint, needed=2)

    def pool(self, name: str, draws: Draws, size: SpecificRows) -> tuple[Rows, Probes]:
        rows, natural_shares = draws.deciding(name, size)
        return rows, Probes(rows, natural_shares=natural_shares)

    def expected(self, rows: Rows) -> Array:
        return rows.outcomes

    def score(self, answered: Answered) -> AnyScore:
        return confusion(answered)


class Necessary(Conditional):
    """A row that breaks it must be refused. One that keeps it may be refused too.

    Only a row that the model accepts can show whether breaking the condition changes its mind.
    So each row that is made has a partner: the row that it was made from.
    """

    demand = "necessary"
    edge_repeats = 6  # Many partners will be refused.
    check = Deciding.check

    def at_stake(self, name: str, rows: Rows) -> Array:
        return np.asarray(super().at_stake(name, rows) & (rows.outcomes == REFUSED))

    def built(self, name: str, rows: Rows) -> Probes:
        rows = super().built(name, rows).rows
        return Probes(rows, rows.unchanged())

    def expected(self, rows: Rows) -> Array:
        return np.where(rows.outcomes == REFUSED, REFUSED, UNKNOWN)

    def wrong(self, answered: Answered) -> Array:
        return np.asarray(answered.answers.outcomes != REFUSED)

    def judged(self, answered: Answered) -> Array:
        if answered.partner_answers is None:
            return super().judged(answered)
        return np.asarray((answered.partner_answers.outcomes != REFUSED) | self.wrong(answered))

    def score(self, answered: Answered) -> AnyScore:
        breaches = Fraction(int(self.wrong(answered).sum()), int(self.judged(answered).sum()))
        return Refusals(rows=breaches.whole, breaches=breaches)


class When(Conditional):
    def __init__(self, condition: Condition, outcome: Label) -> None:
        if not isinstance(condition, Condition):
            raise TypeError(f"when takes a condition and then an outcome, not {condition!r}")
        self.outcome = outcome.item() if isinstance(outcome, np.generic) else outcome
        super().__init__(condition, f"when({condition.text}, {self.outcome!r})")

    @property
    def demand(self) -> str:
        return f"gives {self.outcome!r}"

    def check(self, name: str, policy: Policy) -> None:
        if self.outcome not in policy.labels:
            raise ValueError(
                f"rule {name!r} demands {self.outcome!r}, but the labels are {policy.labels}. "
                "Name your own with Problem(..., labels=...)"
            )
        for truth, event in enumerate(policy.space.sides(self.condition)):
            complaint = f"rule {name!r} ({self.text}) {'never' if truth else 'always'} applies"
            require_possible(policy, [event], complaint)

    def focus(self, name: str, policy: Policy) -> Focus:
        return Focus.alone(name, self.condition)

    def at_stake(self, name: str, rows: Rows) -> Array:
        return np.asarray(self.condition.evaluate(rows) == 1)

    def expected(self, rows: Rows) -> Array:
        code = rows.policy.labels.index(self.outcome)
        return np.where(self.condition.evaluate(rows) == 1, code, UNKNOWN)

    def clashes(self, policy: Policy, other: When | None) -> Formula:
        """The event that it and another, or else the decision, demand two outcomes of one row."""
        own = policy.space.sides(self.condition).true
        if other is not None:
            return every(own, policy.space.sides(other.condition).true)
        return every(own, policy.contrary_event(policy.labels.index(self.outcome)))


def when(condition: Condition, outcome: Label) -> Rule:
    """Every row that meets the condition must get this outcome. It says nothing of the others."""
    return When(condition, outcome)


def confusion(answered: Answered) -> Confusion:
    rows = answered.probes.rows
    size = len(rows.policy.labels)
    counts = np.bincount(
        size * rows.outcomes.astype(np.intp) + answered.answers.outcomes, minlength=size**2
    )
    return Confusion(
        rows=len(rows),
        confusion=tuple(map(tuple, counts.reshape(size, size).tolist())),
        natural_shares=answered.probes.natural_shares,
        ordered=rows.policy.ordered,
    )


def require_possible(
    policy: Policy, events: list[Formula], complaint: str, needed: int = 1
) -> None:
    """Raise unless this many of the events can happen."""
    if sum(map(policy.space.is_possible, events)) < needed:
        if not all(map(policy.space.is_counted, events)):
            complaint += ", or such rows are too rare to sample: a search found none"
        raise ValueError(complaint)
