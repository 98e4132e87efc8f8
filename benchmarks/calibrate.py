"""Write the suite's bands: python -m benchmarks.calibrate [REFERENCE].

A paper case's bands are centred on the reference run. Their margins come from how far like cases
moved when a sample of them ran on other seeds. The few other cases run on ten seeds each.
"""

import argparse
from math import comb
from pathlib import Path

import numpy as np

from benchmarks.sampling import families, results_of, sample_of
from xaibench.evaluation.result import Result
from xaibench.gate import baselines
from xaibench.gate.bands import Band, Entry, Setup, figures
from xaibench.gate.calibration import (
    CLEAR_OF_CHANCE,
    SMALLEST_MARGIN,
    calibrate,
    lowest_limit,
    rounded_band,
)
from xaibench.paper.cases import Case, Term
from xaibench.paper.grids import EXPERIMENTS, PAPER_EXPERIMENTS, cases
from xaibench.reports.results import merge

HERE = Path(__file__).parent
SEEDS = range(10)
CHANCE = 50.0
# With these, under 1% of the sample's runs fall outside bands made from the other runs.
NEIGHBOURS, NEAREST = 40, 10
SAFETY = 2.0
PAST_ANY_SEEN = 10.0
LEARNED = 90.0  # Below it, a band that stops short of chance may also stop short of 100.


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
    for experiment in EXPERIMENTS:
        entries: dict[Case, Entry] = {}
        if experiment in PAPER_EXPERIMENTS:
            for family in families(experiment):
                sample = results_of(sample_of(experiment, family))
                entries |= family_bands(family, [reference[case.id] for case in family], sample)
        else:
            for case in cases(experiment, "full"):
                entries[case] = calibrate(results_of([(case, seed) for seed in SEEDS])).entry
        path = HERE / f"test_{experiment}.baseline.json"
        keyed = {f"test_{experiment}[{case.id}]": entry for case, entry in entries.items()}
        print(
            baselines.describe_update(path, baselines.update(path, keyed), keyed).partition("\n")[0]
        )


def family_bands(
    family: list[Case], reference: list[Result], sample: list[Result]
) -> dict[Case, Entry]:
    position = {case.id: i for i, case in enumerate(family)}
    sampled = np.array([position[result.case] for result in sample])
    centres = np.array([_figures(result) for result in reference])
    others = np.array([_figures(result) for result in sample])
    both = np.array([others, centres[sampled]])
    traits = np.array([_traits(*each) for each in zip(family, centres, strict=True)])
    traits = traits / np.maximum(traits.std(axis=0), 0.3)
    shapes = traits[:, : -len(reference[0].scores)]
    # A small sample has no run near most cases. The reference has, at its own seed.
    thin = len(sample) <= NEIGHBOURS < len(family)

    entries = {}
    for case, result, centre, own in zip(family, reference, centres, traits, strict=True):
        like = both[:, _nearest(traits[sampled], own, NEIGHBOURS)]
        lowest = np.minimum(like[:, :NEAREST].min(axis=(0, 1)), centre)
        if thin:
            alike = centres[_nearest(shapes, shapes[position[case.id]], NEAREST)].min(axis=0)
            unprotected = (centre > LEARNED) & (lowest <= CHANCE + CLEAR_OF_CHANCE)
            lowest = np.where(unprotected, np.minimum(alike, centre), lowest)
        bands = dict(zip(figures(result), _bands(centre, like, lowest), strict=True))
        entries[case] = Entry.of(case.problem().identity, bands, Setup.least_of([result]))
    return entries


def _nearest(points: np.ndarray, own: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(np.linalg.norm(points - own, axis=1), kind="stable")[:count]


def _bands(centre: np.ndarray, like: np.ndarray, lowest: np.ndarray) -> list[Band]:
    """`like` is indexed by run (other seed, reference), neighbour (nearest first) and figure."""
    margins = np.minimum(
        SAFETY * np.ptp(like, axis=0).max(axis=0),
        np.abs(like - centre).max(axis=(0, 1)) + PAST_ANY_SEEN,
    )
    # However much like cases vary, a constant model must fail on the general set.
    if (lead := abs(centre[0] - CHANCE)) > 2 * CLEAR_OF_CHANCE:
        margins[:2] = np.minimum(margins[:2], lead - CLEAR_OF_CHANCE)
    return [
        rounded_band(max(c - margin, lowest_limit(low, CHANCE)), c, c + margin)
        for c, margin, low in zip(centre, np.maximum(margins, SMALLEST_MARGIN), lowest, strict=True)
    ]


def _figures(result: Result) -> list[float]:
    return [value for _, value in figures(result).values()]


def _traits(case: Case, scores: np.ndarray) -> list[float]:
    """What makes two cases alike: their sizes, how rare their conditions are, noise, and scores."""
    shapes = [trait for term in case.terms for trait in (term.n, _log_odds(term))]
    return [*shapes, case.noise or 0, *np.log(100.1 - scores[1::2])]


def _log_odds(term: Term) -> float:
    if term.kind == "parity":
        return 0.0
    counts = [term.m] if term.kind == "exact" else range(term.m, term.n + 1)
    true = sum(comb(term.n, count) for count in counts)
    return float(np.log(true / (2**term.n - true)))


if __name__ == "__main__":
    main()
