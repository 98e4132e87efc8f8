"""Confirm before failing: a figure outside its band must stay outside on further seeds.

A model that is broken misses on every seed. A sound one that was unlucky comes back, so a band
need only hold a case's usual scores, and not its rare ones.
"""

from collections.abc import Callable, Sequence

from xaibench.evaluation.result import Result
from xaibench.gate.bands import Reading, figures

FURTHER_SEEDS = 7

Retrain = Callable[[int], Result]
"""The same case, on the seed that it is given."""


def confirmed(misses: Sequence[Reading], seed: int, retrain: Retrain) -> list[Reading]:
    """The misses that every further seed repeats. Training stops as soon as none is left."""
    standing = list(misses)
    for further in range(seed + 1, seed + 1 + FURTHER_SEEDS):
        if not standing:
            break
        again = retrain(further)
        standing = [miss for miss in standing if _repeats(miss, again)]
    return standing


def _repeats(miss: Reading, again: Result) -> bool:
    """A seed that lacks the figure does not excuse it."""
    _, value = figures(again).get((miss.place, miss.metric.name), (None, None))
    return value is None or miss.band.side(value) == miss.band.side(miss.value)
