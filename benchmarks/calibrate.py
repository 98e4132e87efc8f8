"""Write the suite's bands: python -m benchmarks.calibrate [REFERENCE].

A paper case's bands are centred on the reference run. Their margins come from how far like cases
moved when a sample of them ran on other seeds. The few other cases run on ten seeds each.
"""

import argparse
from math import comb
from pathlib import Path

import numpy as np

from benchmarks.sampling import families, results_of, sample_of
from xaibench.gate import store
from xaibench.gate.calibration import (
    CHANCE,
    CLEAR_OF_BLIND,
    calibrate,
    rounded_band,
    short_of_blind,
)
from xaibench.gate.changes import describe_update
from xaibench.gate.entries import Band, Entry
from xaibench.catalog.cases import Case, Term
from xaibench.catalog.grids import EXPERIMENTS, PAPER_EXPERIMENTS, cases
from xaibench.evaluation.result import Result
from xaibench.reports.merging import merge

HERE = Path(__file__).parent
SEEDS = range(10)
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
                entries[case] = calibrate(results_of([(case, seed) for seed in SEEDS]))
        path = HERE / f"test_{experiment}.baseline.json"
        keyed = {f"test_{experiment}[{case.id}]": entry for case, entry in entries.items()}
        print(describe_update(path, store.update(path, keyed), keyed).partition("\n")[0])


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
            unprotected = (centre > LEARNED) & (lowest <= CHANCE + CLEAR_OF_BLIND)
            lowest = np.where(unprotected, np.minimum(alike, centre), lowest)
        bands = _bands(centre, like, lowest)
        pairs = zip(result.scores, bands[::2], bands[1::2], strict=True)
        entries[case] = Entry(result.identity, {name: (*a, *b) for name, a, b in pairs})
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
    if (lead := abs(centre[0] - CHANCE)) > 2 * CLEAR_OF_BLIND:
        margins[:2] = np.minimum(margins[:2], lead - CLEAR_OF_BLIND)
    return [
        rounded_band(c, short_of_blind(c, margin, low, CHANCE))
        for c, margin, low in zip(centre, margins, lowest, strict=True)
    ]


def _figures(result: Result) -> list[float]:
    return [100 * value for score in result.scores.values() for value in score.metrics.values()]


def _traits(case: Case, figures: np.ndarray) -> list[float]:
    """What makes two cases alike: their sizes, how rare their conditions are, noise, and scores."""
    shapes = [trait for term in case.terms for trait in (term.n, _log_odds(term))]
    return [*shapes, case.noise or 0, *np.log(100.1 - figures[1::2])]


def _log_odds(term: Term) -> float:
    if term.kind == "parity":
        return 0.0
    counts = [term.m] if term.kind == "exact" else range(term.m, term.n + 1)
    true = sum(comb(term.n, count) for count in counts)
    return float(np.log(true / (2**term.n - true)))


if __name__ == "__main__":
    main()
