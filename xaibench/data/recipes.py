"""Training and general sets: each outcome equally often, with refusals by one of three recipes."""

from typing import Protocol, runtime_checkable

import numpy as np

from xaibench.checks import share
from xaibench.data.rows import Rows, checked_rows, generated
from xaibench.data.sampling import draw
from xaibench.logic.formulas import Formula, every
from xaibench.logic.policy import ACCEPTED, Policy

RECIPES = ("at-least-one", "only-one", "all")
DEFAULT_RECIPE = RECIPES[0]
PAPER_ROWS = 150_000


@runtime_checkable
class DrawsItself(Protocol):
    """A policy whose events are too entangled to count, and which has a quicker way to them."""

    def own_recipe(self, rows: int, rng: np.random.Generator) -> Rows: ...


def recipe_rows(policy: Policy, rows: int, negatives: str, rng: np.random.Generator) -> Rows:
    """Rows in random order. Each outcome's kinds of row share its part equally."""
    rows = checked_rows("rows", rows, policy, minimum=max(10, 2 * len(policy.conditions)))
    if isinstance(policy, DrawsItself):
        if negatives != DEFAULT_RECIPE:
            raise ValueError(f"this problem has one recipe, so negatives cannot be {negatives!r}")
        return policy.own_recipe(rows, rng)
    outcomes = [kinds for kinds in _kinds_of_row(policy, negatives) if kinds]
    counts = [
        count
        for kinds, part in zip(outcomes, equal_parts(rows, len(outcomes)), strict=True)
        for count in equal_parts(part, len(kinds))
    ]
    which = np.repeat(np.arange(len(counts)), counts)
    rng.shuffle(which)
    events = [event for kinds in outcomes for event in kinds]
    return generated(policy, draw(policy.space, events, which, rng), rng)


def require_labels(policy: Policy) -> None:
    if not policy.gives_labels:
        raise ValueError(
            "these rules do not give every row a label, as with sufficient=False, "
            "so the problem can only be audited: use xb.audit"
        )


def equal_parts(total: int, parts: int) -> list[int]:
    return [total // parts + (i < total % parts) for i in range(parts)]


def _kinds_of_row(policy: Policy, negatives: str) -> list[list[Formula]]:
    """Per outcome, from the last to the first."""
    if negatives not in RECIPES:
        raise ValueError(f"negatives must be one of {RECIPES}, not {negatives!r}")
    possible = policy.space.is_possible
    if negatives == "only-one":
        others = [
            list(
                filter(possible, (policy.deciding_event(name, code) for name in policy.conditions))
            )
            for code in reversed(range(len(policy.labels) - 1))
        ]
        return [policy.ways_to(len(policy.labels) - 1), *others]
    if not policy.is_conjunction:
        if negatives == "all":
            raise ValueError("negatives='all' needs a decision that all conditions hold")
        return [policy.ways_to(code) for code in reversed(range(len(policy.labels)))]
    broken = [sides.false for sides in policy.sides.values()]
    if negatives == "all":
        broken = [every(*broken)]
        if not possible(broken[0]):
            raise ValueError(f"negatives='all', but no row fails all of {list(policy.conditions)}")
    return [[policy.outcome_event(ACCEPTED)], broken]


def add_noise(rows: Rows, noise: float, rng: np.random.Generator) -> Rows:
    """Change one of the rules' variables in this share of the rows."""
    count = round(share("noise", noise) * len(rows))
    if not count:
        return rows
    variables = rows.policy.rule_variables.values()
    noisy = rng.permutation(len(rows))[:count]
    changed = rng.integers(len(variables), size=count)
    columns = {}
    for number, variable in enumerate(variables):
        picked = noisy[changed == number]
        values = columns[variable.name] = rows[variable.name].copy()
        values[picked] = variable.draw_other(values[picked], rng)
    return rows.with_values(columns)
