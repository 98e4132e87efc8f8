"""Train an estimator on generated rows, and measure what it learned."""

import time
from dataclasses import replace
from typing import Any

import pandas as pd

from xaibench.data.background import Background
from xaibench.data.recipes import DEFAULT_RECIPE, PAPER_ROWS
from xaibench.data.source import Source
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.diagnosis.causes import summarised_coverage
from xaibench.evaluation.calling import fit, fresh_copy
from xaibench.evaluation.result import Result
from xaibench.evaluation.scoring import score_model
from xaibench.rules.problem import Problem


def evaluate(
    problem: Problem,
    estimator: Any,
    *,
    rows: int = PAPER_ROWS,
    negatives: str = DEFAULT_RECIPE,
    noise: float = 0.0,
    specific_rows: SpecificRows = STABLE_ROWS,
    background: pd.DataFrame | None = None,
    explain: bool = True,
    seed: int = 0,
) -> Result:
    """Fit a clone of `estimator`, then score it in general and on each condition alone.

    Args:
        rows: Training rows. The general set has as many, and at least 10,000.
        negatives: The recipe for refused rows: "at-least-one", "only-one" or "all".
        noise: The share of training rows that get one variable changed and keep their label.
        specific_rows: Rows per specific set, or "exhaustive" for each assignment once.
        background: Real rows. Half surround the training rows, and half are tested on.
        explain: False leaves out the findings: counterexamples, boundaries and accounts.
        seed: Fixes every draw, and each `random_state` that the estimator leaves unset.
    """
    source = Source(problem, seed, Background.read(problem, background))
    return train_and_score(source, estimator, rows, negatives, noise, specific_rows, explain)[0]


def train_and_score(
    source: Source,
    estimator: Any,
    rows: int,
    negatives: str,
    noise: float,
    specific_rows: SpecificRows,
    explain: bool = True,
) -> tuple[Result, Any]:
    """`evaluate`, with the fitted model too."""
    started = time.perf_counter()
    model = fresh_copy(estimator, source.stream("model"))
    for_training, for_testing = source.for_training_and_testing()
    training = for_training.training(rows, negatives, noise)
    for name in source.problem.conditions:
        for_testing.check_specific(name, specific_rows)

    frame, labels = training.frame(), training.labels()
    fit_started = time.perf_counter()
    fit(model, frame, labels)
    fit_seconds = time.perf_counter() - fit_started
    coverage = summarised_coverage(training, training.accepted)
    del training, frame

    general = for_testing.general(max(rows, STABLE_ROWS), negatives)
    result = score_model(model, for_testing, general, specific_rows, explain)
    settings = {"rows": int(rows), "negatives": str(negatives), "noise": float(noise)}
    return replace(
        result,
        coverage=coverage,
        settings={"method": "evaluate", **settings, **result.settings},  # type: ignore[dict-item]
        fit_seconds=fit_seconds,
        seconds=time.perf_counter() - started,
    ), model
