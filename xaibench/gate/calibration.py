"""Bands from the spread of one case's Results over seeds."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.gate.bands import Band, Entry, Key, Setup, figures, places_of
from xaibench.rules import EDGES, GENERAL, REAL
from xaibench.rules.scores import Metric

FALSE_ALARM = 0.0005  # Per figure and side, if seeds vary normally.
SMALLEST_MARGIN = 0.5
CLEAR_OF_CHANCE = 5.0
DISAGREEMENT = 25.0
# The slack for a rule that the model does not follow perfectly.
MORE_ERRORS, MOST_FOR_ERRORS = 0.5, 2.0  # Half as many errors again, up to so many points.
SWINGS = 4  # Or so many times the range of its specific set over the seeds, up to the same.
ONE_EDGE = 15.0  # A threshold has about seven edge values, and the rows of each turn together.
SPARE_REAL_ROWS = 2


class CalibrationError(ValueError):
    """No baseline can describe these Results."""


class Calibration(NamedTuple):
    """`notes` says what the entry does not guard."""

    entry: Entry
    notes: list[str]


def calibrate(results: Sequence[Result]) -> Calibration:
    first, seeds = results[0], [figures(result) for result in results]
    if any(result.identity != first.identity for result in results):
        raise CalibrationError("the problem differs from seed to seed")
    if any(each.keys() != seeds[0].keys() for each in seeds):
        raise CalibrationError("the test sets differ from seed to seed")
    bands: dict[Key, Band | None] = dict.fromkeys(seeds[0])
    at_chance, unsteady = [], []
    for key, (metric, _) in seeds[0].items():
        place = key[0]
        values = [value for each in seeds if (value := each[key][1]) is not None]
        if len(values) < 2:
            continue
        band = band_over_seeds(values, metric, _least_margin(results, place, metric, fmean(values)))
        if band.low > 0 or (metric.direction == "steady" and band.high < 100):
            bands[key] = band
        elif max(values) - min(values) > DISAGREEMENT:
            # On a handful of rows, a sound model's score swings that far too.
            if place.test_set not in (REAL, EDGES):
                raise CalibrationError(
                    f"the seeds disagree so much on {place} that no band could fail. Their "
                    f"{metric.name} is {', '.join(f'{value:.2f}' for value in values)}%"
                )
            unsteady.append(key)
            continue
        held = place.test_set not in (GENERAL, EDGES) and metric == first.places[place].metric
        if held and band.low <= 100 * metric.chance:
            at_chance.append(key)
    notes = []
    if at_chance:
        notes.append(
            f"recorded at chance: {places_of(at_chance, len(at_chance))}. "
            "A model that ignores the rule passes there"
        )
    if unsteady:
        notes.append(f"no band on {places_of(unsteady)}: the seeds disagree too much")
    return Calibration(Entry.of(first.identity, bands, Setup.least_of(results)), notes)


def _least_margin(results: Sequence[Result], place: Place, metric: Metric, mean: float) -> float:
    """A learned model's scores move in steps and have a long tail, which ten seeds seldom show.

    A rule that was never broken gets no slack for that: one wrong row at a threshold is then news.
    """
    flawless = not any(s.errors for each in results for s in each.scores_of(place.rule).values())
    if metric.direction == "steady" or (flawless and place.rule != GENERAL):
        return SMALLEST_MARGIN
    slack = max(MORE_ERRORS * (100 - mean), SWINGS * _swing(results, place.rule))
    margins = [SMALLEST_MARGIN, min(slack, MOST_FOR_ERRORS)]
    if place.test_set == EDGES:
        margins.append(ONE_EDGE)
    classes = [each.whole for each in results[0].places[place].mistakes if each.whole]
    if place.test_set == REAL and classes:
        margins.append(SPARE_REAL_ROWS * 100 / (len(classes) * min(classes)))
    return max(margins)


def _swing(results: Sequence[Result], rule: str) -> float:
    """In points. A rule's largest set shows that it is unsteady, where a small one may not."""
    shares = [each.specific[rule].followed for each in results if rule in each.specific]
    known = [100 * share for share in shares if share is not None]
    return max(known, default=0) - min(known, default=0)


def band_over_seeds(
    values: Sequence[float], metric: Metric, least_margin: float = SMALLEST_MARGIN
) -> Band:
    """A prediction interval for one more seed."""
    count, centre, lowest = len(values), fmean(values), min(values)
    spread = -stdtrit(count - 1, FALSE_ALARM) * stdev(values) * math.sqrt(1 + 1 / count)
    margin = max(spread, least_margin)
    low = max(centre - margin, lowest_limit(lowest, 100 * metric.chance))
    if metric.direction == "steady":
        low = max(low, lowest / 4)  # However rare acceptance is, its end must show.
    return rounded_band(min(low, lowest), centre, max(centre + margin, *values))


def lowest_limit(worst_seen: float, chance: float) -> float:
    """However much the seeds vary, losing what all of them learned must fail."""
    if worst_seen > chance + CLEAR_OF_CHANCE:
        return chance + (worst_seen - chance) / 4
    return -math.inf


def rounded_band(low: float, centre: float, high: float) -> Band:
    """Rounded outwards, and cut to the scores that there can be."""
    low, high = math.floor(100 * max(low, 0)) / 100, math.ceil(100 * min(high, 100)) / 100
    return Band(low, round(float(centre), 2), high)
