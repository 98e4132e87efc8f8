"""Speed rows for evaluate, audit and reports, each beside the work that it cannot avoid."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier

import xaibench as xb
from benchmarks.speed.measure import Row, best_times
from xaibench.paper.cases import Case, Term
from xaibench.reports.folder import ReportFolder
from xaibench.reports.results import Record, merge

REFERENCE = Path(__file__).parents[1] / "reference.jsonl.xz"


def evaluations() -> Iterator[Row]:
    small = Case("", (Term("parity", 3), Term("exact", 4, 2))).problem()
    yield _evaluation("7 columns, 1,000 rows, tree", small, xb.Tree(), 1_000)
    boosting = HistGradientBoostingClassifier(random_state=0)
    yield _evaluation("welfare, 50,000 rows, boosting", xb.catalog.welfare(), boosting, 50_000)


def _evaluation(name: str, problem: xb.Problem, estimator: object, rows: int) -> Row:
    X, y = xb.training_set(problem, rows)
    tests = [xb.training_set(problem, max(rows, 10_000), seed=1)[0]]
    tests += [xb.specific_set(problem, condition)[0] for condition in problem.conditions]

    def bare() -> None:
        model = clone(estimator).fit(X, y)
        for frame in tests:
            model.predict(frame)

    ours, peer = best_times(lambda: xb.evaluate(problem, estimator, rows=rows), bare, repeats=2)
    return Row(f"evaluate {name}", ours, "fit and predict on ready rows", peer)


def audits() -> Iterator[Row]:
    for conditions, columns, rows in [(2, 10, 10_000), (30, 200, 10_000), (30, 200, 100_000)]:
        yield _audit(conditions, columns, rows)


def _audit(conditions: int, columns: int, rows: int) -> Row:
    """The model ignores one rule, so that every finding is worked out."""
    x = [xb.Real(f"x{i}", 1, 2) for i in range(columns)]
    rules = {f"c{i}": x[2 * i] <= 1.1 * x[2 * i + 1] for i in range(conditions)}

    def model(X: pd.DataFrame) -> np.ndarray:
        values = X.to_numpy()[:, 2 : 2 * conditions]
        return (values[:, ::2] <= 1.1 * values[:, 1::2]).all(axis=1)

    def bare() -> None:
        rng = np.random.default_rng(0)
        for _ in range(conditions + 1):
            model(pd.DataFrame(rng.uniform(1, 2, (columns, rows)).T))

    def ours() -> None:
        xb.audit(xb.Problem(rules, irrelevant=x[2 * conditions :]), model, rows=rows)

    times = best_times(ours, bare, repeats=1)
    task = f"audit {conditions} conditions, {columns} columns, {rows:,} rows a set"
    return Row(task, times[0], "as many free NumPy draws", times[1])


def reports() -> Iterator[Row]:
    """The reference run, padded to 20,000 results: every table and figure, and the page."""
    run = merge([REFERENCE])
    for i, result in enumerate(islice(cycle(run.results), 20_000 - len(run.records))):
        run.records[f"extra{i}"] = Record(f"extra{i}", result=replace(result, case=None))
    scores = [score.metrics for result in run.results for score in result.scores.values()]
    with tempfile.TemporaryDirectory() as name, closing(ReportFolder(Path(name))) as folder:
        ours, peer = best_times(
            lambda: folder.write(run),
            lambda: pd.DataFrame(scores).to_html(),
            repeats=1,
        )
    yield Row("all reports for 20,000 results", ours, "pandas to_html of the scores", peer)
