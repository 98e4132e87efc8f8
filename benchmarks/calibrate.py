"""Write the bands of the paper's cases: python -m benchmarks.calibrate [REFERENCE].

It trains nothing. A case that misses a band is retrained before it fails, so a band need only hold
the case's usual scores. The reference run shows those: its own score, and those of like cases.
"""

import argparse
from collections import defaultdict
from math import comb
from pathlib import Path

import numpy as np

from xaibench.evaluation.result import Result
from xaibench.gate import baselines
from xaibench.gate.bands import Band, Entry, by_rule, figures
from xaibench.gate.calibration import CLEAR_OF_CHANCE, SMALLEST_MARGIN, rounded_band
from xaibench.paper.cases import Case, Term
from xaibench.paper.grids import PAPER_EXPERIMENTS, cases
from xaibench.reports.results import merge

HERE = Path(__file__).parent
CHANCE = 50.0
ALIKE, RARE = 9, 3  # Of so many like cases' scores, so many at each end are not usual.
DEVIATIONS, LARGEST_MARGIN = 2.0, 8.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", nargs="?", type=Path, default=HERE / "reference.jsonl.xz")
    source = parser.parse_args().reference
    reference = {result.case: result for result in merge([source]).results}
    wanted = [case.id for name in PAPER_EXPERIMENTS for case in cases(name, "full")]
    if missing := [key for key in wanted if key not in reference]:
        parser.error(
            f"{source} lacks {len(missing):,} of the paper's {len(wanted):,} cases, such as "
            f"{missing[0]}. Finish that run with --xai-grid=full --xai-resume"
        )
    for experiment in PAPER_EXPERIMENTS:
        entries: dict[Case, Entry] = {}
        for family in families(experiment):
            entries |= family_bands(family, [reference[case.id] for case in family])
        path = HERE / f"test_{experiment}.baseline.json"
        keyed = {f"test_{experiment}[{case.id}]": entry for case, entry in entries.items()}
        print(
            baselines.describe_update(path, baselines.update(path, keyed), keyed).partition("\n")[0]
        )


def families(experiment: str) -> list[list[Case]]:
    """The full grid's cases, grouped by model and kinds of condition."""
    grouped = defaultdict(list)
    for case in cases(experiment, "full"):
        grouped[case.model, case.family].append(case)
    return list(grouped.values())


def family_bands(family: list[Case], reference: list[Result]) -> dict[Case, Entry]:
    scores = np.array([[value for _, value in figures(result).values()] for result in reference])
    traits = _traits(family)
    entries = {}
    for case, result, centre, own in zip(family, reference, scores, traits, strict=True):
        # Rounded, so that every machine breaks ties in the same way.
        distances = np.linalg.norm(traits - own, axis=1).round(9)
        alike = scores[np.argsort(distances, kind="stable")[:ALIKE]]
        bands = dict(zip(figures(result), _bands(centre, alike), strict=True))
        # A format 1 reference has no identity. The case's id already says how it is set up.
        entries[case] = Entry(stream_key=result.stream_key, bands=by_rule(bands))
    return entries


def _bands(centre: np.ndarray, alike: np.ndarray) -> list[Band | None]:
    """`alike` has a row for each like case. The first two figures are the general set's."""
    # The case's own score may be a rare one, so the band reaches from there to the usual ones.
    usual = np.vstack([centre, np.sort(alike, axis=0)[RARE:-RARE]])
    margin = np.clip(DEVIATIONS * alike.std(axis=0), SMALLEST_MARGIN, LARGEST_MARGIN)
    low, high = usual.min(axis=0) - margin, usual.max(axis=0) + margin
    # However much like cases vary, a constant model must fail on the general set.
    if centre[0] > CHANCE + 2 * CLEAR_OF_CHANCE:
        low[:2] = np.maximum(low[:2], CHANCE + CLEAR_OF_CHANCE)
    elif centre[0] < CHANCE - 2 * CLEAR_OF_CHANCE:
        high[:2] = np.minimum(high[:2], CHANCE - CLEAR_OF_CHANCE)
    bands = map(rounded_band, low, centre, high, strict=True)
    return [None if band.admits_everything else _shortened(band) for band in bands]


def _shortened(band: Band) -> Band:
    """Most limits are 100, and a file need not say 100.0."""
    return Band(*(int(each) if each.is_integer() else each for each in band))


def _traits(family: list[Case]) -> np.ndarray:
    """What makes two cases alike: their sizes, how rare their conditions are, and noise."""
    shapes = np.array([[x for t in case.terms for x in (t.n, _log_odds(t))] for case in family])
    scaled = shapes / np.maximum(shapes.std(axis=0), 0.3)
    # Noise stays in percent, which puts every other level further off than any shape.
    return np.column_stack([scaled, [case.noise or 0 for case in family]])


def _log_odds(term: Term) -> float:
    if term.kind == "parity":
        return 0.0
    counts = [term.m] if term.kind == "exact" else range(term.m, term.n + 1)
    true = sum(comb(term.n, count) for count in counts)
    return float(np.log(true / (2**term.n - true)))


if __name__ == "__main__":
    main()
