"""Test a model that is already trained."""

import time
from dataclasses import replace
from typing import Any

import pandas as pd

from xaibench.data.background import Background
from xaibench.data.reading import Labelled
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.data.source import Source
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.diagnosis.causes import coverage, summarise
from xaibench.evaluation.calling import predictor, require_column_names
from xaibench.evaluation.result import Result
from xaibench.evaluation.scoring import score_model
from xaibench.rules.problem import Problem


def audit(
    problem: Problem,
    model: Any,
    *,
    background: pd.DataFrame | None = None,
    training: Labelled | None = None,
    rows: int = STABLE_ROWS,
    specific_rows: SpecificRows | None = None,
    explain: bool = True,
    seed: int = 0,
) -> Result:
    """Score a fitted estimator, or a function from a DataFrame to labels.

    Args:
        background: Real rows. They are the general set, and supply every column of a specific
            set but the condition's own.
        training: The pair (X, y) that the model learned from, to show the cause beside each gap.
        rows: Rows per generated test set.
        specific_rows: Another size for the specific sets, or "exhaustive".
        explain: False leaves out the findings: counterexamples, boundaries and accounts.
        seed: Fixes every draw.
    """
    started = time.perf_counter()
    source = Source(problem, seed, Background.read(problem, background))
    require_column_names(model)
    covered = None if training is None else summarise(coverage(problem, *training))
    general = source.general(rows, DEFAULT_RECIPE)
    if not problem.sufficient:
        # Only a row that the model accepts can show whether breaking a condition changes its mind.
        left_out = source.background.left_out if source.background else 0
        accepted = general.take(predictor(model)(general))
        source = Source(
            problem, seed, Background(accepted, left_out, "rows that the model accepts")
        )
    result = score_model(model, source, general, specific_rows or rows, explain)
    return replace(
        result,
        coverage=covered,
        settings={"method": "audit", "rows": len(general), **result.settings},
        seconds=time.perf_counter() - started,
    )
