"""Put a fitted model through the general set and every specific set."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from xaibench.data.dataset import Dataset
from xaibench.data.source import Source
from xaibench.data.specific import SpecificRows
from xaibench.diagnosis.accounts import accounts
from xaibench.diagnosis.counterexamples import counterexamples
from xaibench.diagnosis.findings import Finding
from xaibench.diagnosis.responses import response
from xaibench.diagnosis.thresholds import boundaries
from xaibench.evaluation.calling import describe, predictor, rounds_of
from xaibench.evaluation.provenance import versions
from xaibench.evaluation.result import Result
from xaibench.rules.expressions import Array
from xaibench.rules.scores import AnyScore, Confusion, Fraction, Refusals


def score_model(
    model: Any, source: Source, general: Dataset, specific_rows: SpecificRows, explain: bool
) -> Result:
    """One specific set is in memory at a time."""
    started = time.perf_counter()
    problem, predict = source.problem, predictor(model)
    general_score = score(
        general, predict(general), len(general) if source.background else None, general=True
    )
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
        stream_key=problem.identity,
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


def score(
    rows: Dataset, answers: Array, background_rows: int | None = None, general: bool = False
) -> AnyScore:
    counts = np.bincount(2 * rows.accepted + answers, minlength=4).tolist()
    if not rows.problem.sufficient:
        breaches, accepted = Fraction(counts[1], sum(counts[:2])), counts[1] + counts[3]
        return Refusals(
            rows=len(rows),
            background_rows=background_rows,
            breaches=breaches,
            accepted=accepted if general else None,
        )
    share = rows.natural_share
    return Confusion(
        rows=len(rows),
        background_rows=background_rows,
        confusion=(tuple(counts[:2]), tuple(counts[2:])),
        natural_shares=None if share is None else (1 - share, share),
    )
