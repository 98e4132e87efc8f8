"""Rows built on existing ones, so that a model is probed near its own data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xaibench.data.rows import Rows, concatenate
from xaibench.data.sampling import draw
from xaibench.data.specific import Balanced
from xaibench.logic.expressions import UNKNOWN, Array, Condition
from xaibench.logic.formulas import TRUE, Formula, every
from xaibench.logic.policy import Policy

MIN_ROWS = 20
TRIES = 8
WORTH_REPEATING = 0.02


class Focus(NamedTuple):
    """The condition under test.

    Attributes:
        matters: On which rows its truth makes a difference to what a model should answer.
        context: The same as an event, to draw such rows.
    """

    name: str
    condition: Condition
    matters: Callable[[Rows], Array]
    context: Formula

    @classmethod
    def on_decision(cls, policy: Policy, name: str) -> Focus:
        """For one of the conditions that make the decision."""

        def matters(rows: Rows) -> Array:
            return np.broadcast_to(policy.turns_on(name, rows.truths()), len(rows))

        return cls(name, policy.conditions[name], matters, policy.turning_event(name))

    @classmethod
    def alone(cls, name: str, condition: Condition) -> Focus:
        return cls(name, condition, lambda rows: np.ones(len(rows), bool), TRUE)


def require_enough(rows: Rows, described: str) -> Rows:
    if len(rows) < MIN_ROWS:
        raise ValueError(f"too few {described}: {len(rows)}; {MIN_ROWS} are needed")
    return rows


def usable_rows(background: Rows, name: str) -> Rows:
    """The rows on which some values of this condition's variables could let it decide."""
    policy = background.policy
    truths = background.truths() | dict.fromkeys(
        policy.neighbours(name), np.array(UNKNOWN, np.int8)
    )
    if_true, if_false = (policy.decide_if(name, truth, truths) for truth in (True, False))
    usable = np.broadcast_to((if_true != if_false) | (if_true == UNKNOWN), len(background))
    if usable.sum() < MIN_ROWS:
        raise ValueError(
            f"too few usable background rows for condition {name!r}: it can decide on "
            f"{usable.sum()} of {len(background):,}, and {MIN_ROWS} are needed"
        )
    return background.take(usable)


def redrawn(
    rows: Rows, focus: Focus, truth: bool, count: int, rng: np.random.Generator
) -> tuple[Rows, float]:
    """Rows whose focus has this truth and matters, and the share of tries that gave one.

    Only the focus's own variables are drawn anew. Where other conditions share those and nearly
    always stand in the way, their variables are drawn too.
    """
    space, own = rows.policy.space, focus.condition.variables
    event = space.sides(focus.condition)[truth]
    parts: list[Rows] = []
    tried, size, share = 0, count, 0.0
    for attempt in range(TRIES):
        drawn = draw(space, [event], np.zeros(size, np.intp), rng, space.bits(own))
        proposed = rows.sample(size, rng).with_values(drawn)
        parts.append(
            proposed.take(focus.matters(proposed) & (focus.condition.evaluate(proposed) == truth))
        )
        tried, found = tried + size, sum(map(len, parts))
        share = found / tried if len(drawn) == len(own) else share
        if found >= count:
            break
        wider = every(event, focus.context)
        if not attempt and share < WORTH_REPEATING and space.is_possible(wider):
            event = wider
        else:
            size = min(8 * count, int(1.1 * (count - found) * tried / max(found, 1)) + 10)
    if not found:
        kind = "generated" if rows.base.frame is None else "background"
        raise ValueError(
            f"on the {kind} rows, {focus.name!r} ({focus.condition.text}) never matters "
            f"while it is {str(truth).lower()}. Can the types of its columns hold such values?"
        )
    return concatenate(parts).head(count), max(share, 1 / tried)


def balanced_rows(usable: Rows, focus: Focus, count: int, rng: np.random.Generator) -> Balanced:
    """Usable rows with the condition's variables redrawn, half to each truth."""
    policy = usable.policy
    chances = policy.space.shares(policy.space.sides(focus.condition))
    sides, weights = [], []
    for truth in (False, True):
        side, kept_share = redrawn(usable, focus, truth, -(-count // 2), rng)
        sides.append(side)
        weights.append(np.full(len(side), kept_share * chances[truth] / len(side)))
    both = concatenate(sides)
    known = both.outcomes != UNKNOWN
    both, weight, outcomes = both.take(known), np.concatenate(weights)[known], both.outcomes[known]
    # Where both truths lead to one outcome, as under xor, thin the rarer to stay uniform.
    heaviest = np.array(
        [weight[outcomes == code].max(initial=0) for code in range(len(policy.labels))]
    )
    if np.count_nonzero(heaviest) < 2:
        raise ValueError(f"on the background rows, condition {focus.name!r} gives only one outcome")
    natural = np.bincount(outcomes, weight, len(policy.labels)) / weight.sum()
    return Balanced(
        both.take(rng.random(len(both)) * heaviest[outcomes] <= weight), tuple(natural.tolist())
    )
