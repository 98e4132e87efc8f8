"""Bands from the spread of one case's Results over seeds."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from scipy import stats

from xaibench.gate.entries import Band, Entry
from xaibench.evaluation.result import Result

FALSE_ALARM = 0.0005  # Per figure and side, if seeds vary normally.
SMALLEST_MARGIN = 0.5
CHANCE = 50.0
CLEAR_OF_BLIND = 5.0


def calibrate(results: Sequence[Result]) -> Entry:
    first = results[0]
    if any(result.identity != first.identity for result in results):
        raise ValueError("the problem differs from seed to seed, so no baseline can describe it")
    sets = {}
    for name, score in first.scores.items():
        numbers: list[float] = []
        for metric in score.metrics:
            values = [100 * result.scores[name].metrics[metric] for result in results]
            numbers += band_over_seeds(values, blind=CHANCE if "balanced" in metric else 0.0)
        sets[name] = tuple(numbers)
    return Entry(first.identity, sets)


def band_over_seeds(values: Sequence[float], blind: float) -> Band:
    """A prediction interval for one more seed. `blind` is what ignoring the rule would score."""
    count, centre = len(values), fmean(values)
    margin = stats.t.isf(FALSE_ALARM, count - 1) * stdev(values) * math.sqrt(1 + 1 / count)
    margin = short_of_blind(centre, margin, min(values), blind)
    low, high = min(centre - margin, *values), max(centre + margin, *values)
    return rounded_band((low + high) / 2, (high - low) / 2)


def short_of_blind(centre: float, margin: float, lowest: float, blind: float) -> float:
    """However much the seeds vary, losing what all of them learned must fail."""
    if lowest > blind + CLEAR_OF_BLIND:
        return min(margin, centre - (3 * blind + lowest) / 4)
    return margin


def rounded_band(centre: float, margin: float) -> Band:
    return Band(round(float(centre), 2), math.ceil(10 * max(margin + 0.005, SMALLEST_MARGIN)) / 10)
