"""Put a fitted model through the general set and every specific set."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from xaibench.data.dataset import Dataset
from xaibench.data.source import Source
from xaibench.data.specific import SpecificRows
from xaibench.evaluation.accounts import accounts
from xaibench.evaluation.calling import describe, predictor, rounds_of
from xaibench.evaluation.counterexamples import counterexamples
from xaibench.evaluation.provenance import versions
from xaibench.evaluation.responses import response
from xaibench.evaluation.result import Finding, Result, Score
from xaibench.evaluation.thresholds import boundaries
from xaibench.rules.expressions import Array


def score_model(
    model: Any, source: Source, general: Dataset, specific_rows: SpecificRows, explain: bool
) -> Result:
    """One specific set is in memory at a time."""
    started = time.perf_counter()
    problem, predict = source.problem, predictor(model)
    general_score = score(general, predict(general), len(general) if source.background else None)
    specific, findings = {}, {}
    for name, condition in problem.conditions.items():
        rows = source.specific(name, specific_rows)
        if not problem.sufficient:
            rows = rows.take(~rows.accepted)
        answers = predict(rows)
        specific[name] = score(rows, answers, source.usable_rows(name))
        if explain:
            findings[name] = Finding(
                rule=condition.text,
                variables=tuple(condition.variables),
                counterexamples=counterexamples(
                    rows, answers, name, predict, source.stream("twins", name)
                ),
                boundaries=boundaries(rows, answers, name),
                response=response(rows, answers, name),
            )
    if explain and any(each.false_accepts or each.false_rejects for each in specific.values()):
        for name, account in accounts(source, predict).items():
            findings[name] = replace(findings[name], account=account)
    return Result(
        problem=problem.name,
        identity=problem.identity,
        model=describe(model),
        seed=int(source.seed),
        general=general_score,
        specific=specific,
        findings=findings,
        settings={
            "specific_rows": specific_rows if specific_rows == "exhaustive" else int(specific_rows)
        },
        rounds=rounds_of(model),
        seconds=time.perf_counter() - started,
        background_left_out=source.background.left_out if source.background else None,
        versions=dict(versions()),
    )


def score(rows: Dataset, answers: Array, background_rows: int | None = None) -> Score:
    positives = int(np.count_nonzero(rows.accepted))
    negatives = len(rows) - positives
    false_accepts = int(np.count_nonzero(answers & ~rows.accepted))
    accept_rate = false_accepts / negatives if negatives else None
    if not rows.problem.sufficient:
        return Score(len(rows), None, None, false_accepts, None, accept_rate, None, background_rows)

    false_rejects = int(np.count_nonzero(rows.accepted & ~answers))
    reject_rate = false_rejects / positives if positives else None
    share = positives / len(rows) if rows.natural_share is None else rows.natural_share
    rates = [rate for rate in (accept_rate, reject_rate) if rate is not None]
    return Score(
        rows=len(rows),
        accuracy=max(0.0, 1 - share * (reject_rate or 0) - (1 - share) * (accept_rate or 0)),
        balanced_accuracy=1 - sum(rates) / len(rates),
        false_accepts=false_accepts,
        false_rejects=false_rejects,
        false_accept_rate=accept_rate,
        false_reject_rate=reject_rate,
        background_rows=background_rows,
    )
