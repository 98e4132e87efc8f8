"""Train an estimator on generated rows, and measure what it learned."""

import time
from dataclasses import replace
from typing import Any

from xaibench.data.draws import Draws
from xaibench.data.reading import label_series
from xaibench.data.recipes import DEFAULT_RECIPE, PAPER_ROWS
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.diagnosis.causes import coverage_of
from xaibench.evaluation.plan import Plan
from xaibench.evaluation.result import Result
from xaibench.models.model import Model
from xaibench.models.training import fit, fresh_copy, require_unfitted
from xaibench.rules.problem import Problem, draws_for


def evaluate(
    problem: Problem,
    estimator: Any,
    *,
    rows: int = PAPER_ROWS,
    negatives: str = DEFAULT_RECIPE,
    noise: float = 0.0,
    specific_rows: SpecificRows = STABLE_ROWS,
    background: Any = None,
    explain: bool = True,
    seed: int = 0,
) -> Result:
    """Fit a clone of `estimator`, then score it in general and on each rule alone.

    Args:
        rows: Training rows. The general set has as many, and at least 10,000.
        negatives: The recipe for refused rows: "at-least-one", "only-one" or "all".
        noise: The share of training rows that get one variable changed and keep their label.
        specific_rows: Rows per specific set, or "exhaustive" for each assignment once.
        background: Real rows. Half surround the training rows, and half are tested on.
        explain: False leaves out the findings: counterexamples, boundaries and accounts.
        seed: Fixes every draw, and each `random_state` that the estimator leaves unset.
    """
    draws = draws_for(problem, seed, background)
    return train_and_score(
        problem, draws, estimator, rows, negatives, noise, specific_rows, explain=explain
    )[0]


def train_and_score(
    problem: Problem,
    draws: Draws,
    estimator: Any,
    rows: int,
    negatives: str,
    noise: float,
    specific_rows: SpecificRows,
    *,
    explain: bool = True,
    specific_only: bool = False,
) -> tuple[Result, Model]:
    """`evaluate`, with the fitted model too."""
    started = time.perf_counter()
    require_unfitted(estimator)
    unfitted = fresh_copy(estimator, draws.stream("model"))
    for_training, for_testing = draws.for_training_and_testing()
    training, outcomes = for_training.training(rows, negatives, noise)
    general = for_testing.general(max(rows, STABLE_ROWS), negatives)
    plan = Plan(problem, for_testing, general, specific_rows, specific_only=specific_only)

    frame, labels = training.frame(), label_series(problem.labels, outcomes)
    fit_started = time.perf_counter()
    model = Model.of(fit(unfitted, frame, labels))
    fit_seconds = time.perf_counter() - fit_started
    del frame

    settings: dict[str, Any] = {
        "method": "evaluate",
        "rows": int(rows),
        "negatives": str(negatives),
        "noise": float(noise),
    }
    result = plan.ask(model, explain=explain)
    return replace(
        result,
        coverage=coverage_of(training, outcomes),
        settings=result.settings | settings,
        fit_seconds=fit_seconds,
        seconds=time.perf_counter() - started,
    ), model
