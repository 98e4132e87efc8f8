"""Fitting a plan's test sets into a budget of rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from xaibench.checks import whole_number
from xaibench.evaluation.scorecard import Place
from xaibench.logic.expressions import Array
from xaibench.rules import EDGES, GENERAL, NEAR, REAL, SPECIFIC
from xaibench.rules.rule import Probes

# An exact value finds what no random row does, so edges get the most.
SHARES = {EDGES: 0.45, NEAR: 0.17, SPECIFIC: 0.15, REAL: 0.15, GENERAL: 0.08}
FOR_DIAGNOSIS = 0.05
FEWEST_ROWS = 10


def within_budget(
    sets: Mapping[Place, Probes], budget: int, rng: np.random.Generator
) -> dict[Place, Probes]:
    """Each set grows at its own pace until the budget is spent. A shared row counts once."""
    room = int(whole_number("budget", budget, minimum=1) * (1 - FOR_DIAGNOSIS))
    rules = len({place.rule for place in sets}) - 1
    ranked, hashes, turns = [], [], []
    for place, probes in sets.items():
        order = np.arange(len(probes.rows)) if probes.ranked else _order(place, probes, rng)
        probes = probes.take(order[:room])
        pace = SHARES[place.test_set] * (rules if place.rule == GENERAL else 1)
        turn = np.maximum(np.arange(len(probes.rows)) + 1 - FEWEST_ROWS, 0) / pace
        ranked.append((place, probes, turn))
        for rows in probes.asked:
            hashes.append(rows.hashes())
            turns.append(turn)
    first_needed = pd.Series(np.concatenate(turns)).groupby(np.concatenate(hashes)).min().to_numpy()
    if (fewest := np.count_nonzero(first_needed == 0)) > room:
        raise ValueError(
            f"budget={budget} is too small for {rules} rule(s): {FEWEST_ROWS} rows in each test "
            f"set take a budget of {int(fewest / (1 - FOR_DIAGNOSIS)) + 1:,}"
        )
    stop = np.partition(first_needed, room)[room] if len(first_needed) > room else np.inf
    return {place: probes.take(turn < stop) for place, probes, turn in ranked}


def _order(place: Place, probes: Probes, rng: np.random.Generator) -> Array:
    """At random, but with a rule's outcomes in turn, so that a rare one is not left out."""
    order = rng.permutation(len(probes.rows))
    if place.rule == GENERAL or not probes.rows.policy.gives_labels:
        return order
    outcomes = pd.Series(probes.rows.outcomes[order])
    return np.asarray(
        order[np.argsort(outcomes.groupby(outcomes).cumcount().to_numpy(), kind="stable")]
    )
