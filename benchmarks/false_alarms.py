"""How often a retrained model fails its own baseline: python -m benchmarks.false_alarms.

Each case is recorded on ten seeds, as --xai-update does, and then judged on the other seeds. That
is repeated with each ten as the recorded ones.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from tabulate import tabulate

import xaibench as xb
from examples.loans import loans
from xaibench.evaluation.requirements import Requirements
from xaibench.gate.calibration import CalibrationError, calibrate
from xaibench.gate.verdict import judge
from xaibench.plugin.threads import one_thread

RECORDED = 10
HELD_OUT, _ = loans.applications(3_000, seed=1_000)
SUFFICIENT = xb.Problem(loans.RULES.conditions, labels=loans.RULES.labels)
LEARNED = xb.Problem(
    {name: rule for name, rule in loans.RULES.conditions.items() if name != "adult"},
    sufficient=False,
    labels=loans.RULES.labels,
)


def _audit(problem: xb.Problem, seed: int, background: Any) -> xb.Result:
    model = loans.estimator(seed).fit(*loans.applications(5_000, seed))
    return xb.audit(problem, model, background=background, explain=False, seed=seed)


def _evaluate(problem: xb.Problem, estimator: Any, rows: int, seed: int) -> xb.Result:
    return xb.evaluate(problem, estimator, rows=rows, explain=False, seed=seed)


FOREST = make_pipeline(SUFFICIENT.encoder(), RandomForestClassifier(20))
CASES: dict[str, Callable[[int], xb.Result]] = {
    "loans without the age rule, boosting, real rows": lambda seed: _audit(LEARNED, seed, HELD_OUT),
    "the same, with new real rows each time": lambda seed: _audit(
        LEARNED, seed, loans.applications(3_000, 2_000 + seed)[0]
    ),
    "all four loan rules, boosting, real rows": lambda seed: _audit(loans.RULES, seed, HELD_OUT),
    "loans, a forest on 5,000 generated rows": lambda s: _evaluate(SUFFICIENT, FOREST, 5_000, s),
    "welfare, boosting on 2,400 generated rows": lambda seed: _evaluate(
        xb.catalog.welfare(), HistGradientBoostingClassifier(), 2_400, seed
    ),
}


def alarms(results: list[xb.Result]) -> list[object]:
    """The updates that succeed, the runs that then fail, and the sets on which they do."""
    recorded = failed = judged = 0
    places: Counter[str] = Counter()
    for start in range(0, len(results) - RECORDED + 1, RECORDED):
        try:
            entry = calibrate(results[start : start + RECORDED]).entry
        except CalibrationError as error:
            print(error)
            continue
        recorded += 1
        for result in results[:start] + results[start + RECORDED :]:
            failures = judge(result, entry, Requirements()).failures
            judged, failed = judged + 1, failed + bool(failures)
            places.update({failure.partition(":")[0] for failure in failures})
    return [
        f"{recorded} of {len(results) // RECORDED}",
        f"{failed} of {judged} ({failed / max(judged, 1):.1%})",
        ", ".join(f"{place} {count}" for place, count in places.most_common(3)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.seeds)
    with one_thread():
        rows = [[name, *alarms(list(map(case, seeds)))] for name, case in CASES.items()]
    print(tabulate(rows, ["case", "updates recorded", "false alarms", "mostly on"], "github"))
