"""Bands on the cells of the paper's tables: the mean of a family of cases.

Cases vary independently, so a mean's margin shrinks with the square root of their number. It
catches a small drift in every case that no single band would.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from xaibench.gate.entries import Band, Entry, Reading, readings
from xaibench.evaluation.result import Result

FEWEST_CASES = 8


def cell_readings(members: Iterable[tuple[str, Result, Entry]]) -> list[Reading]:
    """Each member names its table row."""
    cells = defaultdict(list)
    for row, result, entry in members:
        for reading in readings(result, entry):
            cells[f"{row}, {reading.test_set}", reading.metric].append(reading)
    return [
        Reading(
            cell,
            f"mean {metric}",
            fmean(case.value for case in cases),
            Band(
                fmean(case.band.centre for case in cases),
                math.hypot(*(case.band.margin for case in cases)) / len(cases),
            ),
        )
        for (cell, metric), cases in sorted(cells.items())
        if len(cases) >= FEWEST_CASES
    ]
