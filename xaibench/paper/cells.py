"""Bands on the cells of the paper's tables: the mean of a family of cases.

Cases vary independently, so a mean's margin shrinks with the square root of their number. It
catches a small drift in every case that no single band would.
"""

import math
from collections import defaultdict
from statistics import fmean, stdev

from xaibench.gate.bands import Band, Reading, readings
from xaibench.paper.grids import PAPER_EXPERIMENTS, slots
from xaibench.paper.protocols import family_name
from xaibench.reports.results import Run

FEWEST_CASES = 8
FALSE_ALARM = 0.00002  # Per cell and side. A run has over a hundred cells.


def drifted_cells(run: Run) -> list[str]:
    failing = ("below",) if run.opening.model else ("below", "above")  # A user's model may improve.
    found = []
    for cell, cases in sorted(_cells(run).items()):
        if len(cases) >= FEWEST_CASES:
            mean, band = fmean(case.value for case in cases), _band_of_mean(cases)
            if band.side(mean) and not run.opening.model:
                band = _widened_for_luck(band, cases)
            if band.side(mean) in failing:
                found.append(f"table cell {cell} {band.miss(mean)}")
    return found


def _cells(run: Run) -> dict[str, list[Reading]]:
    cells = defaultdict(list)
    for record in run.records.values():
        if record.result and record.result.case and record.baseline:
            slot = slots().get(record.result.case)
            if slot and slot.experiment in PAPER_EXPERIMENTS:
                row = f"{slot.experiment}, {slot.case.model}, {family_name(slot.case.family)}"
                for reading in readings(record.result, record.baseline):
                    cells[f"{row}, {reading.place}: mean {reading.metric.name}"].append(reading)
    return cells


def _band_of_mean(cases: list[Reading]) -> Band:
    bands = [case.band for case in cases]
    centre = fmean(band.centre for band in bands)
    # The wider side, since the other may have been cut at 0, at 100 or near chance.
    margin = math.hypot(*(max(b.centre - b.low, b.high - b.centre) for b in bands)) / len(bands)
    return Band(centre - margin, centre, centre + margin)


def _widened_for_luck(band: Band, cases: list[Reading]) -> Band:
    """The suite's bands leave out a case's rare scores, and one of those can move a mean.

    So a drift must also stand out from the scatter of the cases' moves, as in a paired t-test.
    """
    from scipy.special import stdtrit  # It loads slowly, and a run at seed 0 does without.

    error = stdev(case.value - case.band.centre for case in cases) / math.sqrt(len(cases))
    margin = max(band.high - band.centre, -stdtrit(len(cases) - 1, FALSE_ALARM) * error)
    return Band(band.centre - margin, band.centre, band.centre + margin)
