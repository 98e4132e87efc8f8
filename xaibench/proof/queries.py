"""A claim as a few yes-or-no questions. It holds just when the answer to each is no."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from xaibench.logic.formulas import FALSE, TRUE, Formula, every
from xaibench.logic.policy import REFUSED
from xaibench.proof.claims import Claim
from xaibench.proof.events import Above, Events
from xaibench.proof.forest import Forest, Lead
from xaibench.proof.limits import Undecided
from xaibench.rules.conditional import Deciding, Necessary, When
from xaibench.rules.paired import Invariant, Monotone
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Rule
from xaibench.tables.rule import RowRule


class Demand(NamedTuple):
    """That the trees give a row one of these outcomes. Every such row has these leads."""

    row: int
    outcomes: frozenset[int]
    leads: list[Lead]


class Query(NamedTuple):
    """Is there a point in the event that meets the demands?"""

    event: Formula
    demands: tuple[Demand, ...] = ()


def demanded(claim: Claim, events: Events) -> Iterator[tuple[int, Formula]]:
    """For a claim about single rows: each outcome that it demands, and where."""
    policy, rule = claim.domain.policy, claim.rule
    codes = range(len(policy.labels)) if policy.gives_labels else [REFUSED]
    if rule is None:
        yield from ((code, events.outcomes(policy)[code]) for code in codes)
    elif type(rule) is When:
        yield policy.labels.index(rule.outcome), events.sides(rule.condition).true
    elif type(rule) is RowRule:
        code = policy.labels.index(rule.outcome)
        yield code, every(events.sides(rule.condition).true, events.outcomes(policy)[code])
    elif type(rule) in (Deciding, Necessary):
        assert rule.condition is not None
        given = [events.outcomes(policy, 0, {claim.name: truth}) for truth in (False, True)]
        settling = policy.settling_truths(claim.name)
        for truth, code in product((False, True), codes):
            tips = TRUE if truth in settling else given[not truth][code].negation
            yield code, every(events.sides(rule.condition)[truth], given[truth][code], tips)
    else:
        raise unsupported(rule)


def guarded(
    guard: Problem | None, labels: tuple[object, ...], events: Events, row: int = 0
) -> tuple[list[tuple[int, Formula]], Formula]:
    """Where a wrapper's rules give each outcome, as `Problem.label` does, and where none."""
    if guard is None:
        return [], TRUE
    outcomes = events.outcomes(guard, row)
    cases = list(zip(guard.labels, outcomes, strict=True)) if guard.gives_labels else []
    for rule in guard.rules.values():
        if type(rule) is When:
            cases.append((rule.outcome, events.sides(rule.condition, row).true))
        elif type(rule) is Necessary:
            cases.append((guard.labels[REFUSED], outcomes[REFUSED]))
        elif not isinstance(rule, Deciding) and type(rule).expected is not Rule.expected:
            raise unsupported(rule)
    decided, silent = [], TRUE
    for label, event in dict.fromkeys(cases):
        decided.append((labels.index(label), every(silent, event)))
        silent = every(silent, event.negation)
    return decided, silent


def other_than(outcome: int, event: Formula, forest: Forest) -> Iterator[Query]:
    """The ways in which the trees could give another outcome: some class beats all of its own."""
    others = frozenset(forest.outcomes.tolist()) - {outcome}
    for winner, own in enumerate(forest.outcomes):
        if own != outcome:
            leads = [
                each for each in forest.leads(winner) if forest.outcomes[each.loser] == outcome
            ]
            yield Query(event, (Demand(0, others, leads),))


def pairs(claim: Claim, events: Events, guard: Problem | None, forest: Forest) -> Iterator[Query]:
    """For each two outcomes that a pair of rows must not have, the ways to get them."""
    rule, labels = claim.rule, claim.domain.policy.labels
    if type(rule) not in (Monotone, Invariant):
        raise unsupported(rule)
    ways: list[list[tuple[int, Query]]] = []
    for row in (0, 1):
        decided, silent = guarded(guard, labels, events, row)
        ways.append([(code, Query(event)) for code, event in decided])
        for winner, code in enumerate(forest.outcomes.tolist()):
            demand = Demand(row, frozenset([code]), forest.leads(winner))
            ways[row].append((code, Query(silent, (demand,))))
    # The first row gets the better outcome. For invariance, the two could as well be swapped.
    for (better, first), (worse, second) in product(*ways):
        event = every(first.event, second.event)
        if better > worse and event != FALSE:
            if isinstance(rule, Monotone):
                [twins] = events.twins[1].items()
                lower, upper = twins[:: rule.sign]
                # Within a cell, only a wrapper's own comparison of columns can tell two rows apart.
                strictly = not any(lower in r.axes.values() for _, r in events.relations(event))
                strictly &= not any(upper in r.axes.values() for _, r in events.relations(event))
                order = events.leaf(Above(upper, lower, strictly))
                event = every(event, order, events.filled(lower, upper))
            yield Query(event, first.demands + second.demands)


def unsupported(rule: Rule | None) -> Undecided:
    return Undecided(f"exact reasoning does not cover a rule of the kind {type(rule).__name__}")


def telling_changes(first: Demand, second: Demand) -> list[tuple[int, int]]:
    """For two rows to have these winners, some tree must give the first more (1) or less (-1) of
    one of these classes. Floats round, but a sum never falls when a term of it grows.
    """
    better, worse = first.leads[0].winner, second.leads[0].winner
    others = [lead.loser for lead in first.leads if lead.loser != worse]
    return [(better, 1), (worse, -1), *product(others, (1, -1))]
