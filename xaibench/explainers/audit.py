"""Test whether the explanations of a model's refusals name the rules' own reasons."""

import time
from typing import Any

import numpy as np

from xaibench.data.rows import checked_rows, concatenate
from xaibench.data.specific import STABLE_ROWS
from xaibench.evaluation.provenance import versions
from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.evaluation.scoring import GENERAL_SET
from xaibench.explainers import remarks
from xaibench.explainers.examination import Examination
from xaibench.explainers.explainer import Explainer
from xaibench.explainers.refusals import Refusals
from xaibench.models.model import Model
from xaibench.rules import GENERAL, REAL, SPECIFIC
from xaibench.rules.problem import Problem, draws_for
from xaibench.rules.scores import AnyScore


def audit_explainer(
    problem: Problem,
    model: Any,
    explainer: Any,
    *,
    background: Any = None,
    rows: int = 50,
    blame: bool = True,
    seed: int = 0,
) -> Result:
    """Per rule, how often the top reason for a refusal is a true one.

    Args:
        explainer: "shap", "lime", or a function from (model, rows) to attributions: a column per
            feature, positive toward acceptance.
        background: Real rows. They are the general set and each rule's real set, supply the other
            columns of the specific sets, and are what SHAP and LIME compare a row with.
        rows: The most rows to explain in each set.
        blame: Whether to explain the rules themselves too, which tells whose fault an error is.
        seed: Fixes every draw, and NumPy's global stream while the explainer runs.
    """
    started = time.perf_counter()
    draws = draws_for(problem, seed, background)
    model, explainer = Model.of(model), Explainer(explainer)
    size = checked_rows("rows", rows, problem, minimum=1)
    refusals, ordinary = Refusals(problem, model, draws, size), draws.general(STABLE_ROWS)
    sets = {GENERAL_SET: refusals.among(ordinary)}
    for name in refusals.rules:
        sets |= {Place(name, test_set): picked for test_set, picked in refusals.of_rule(name)}

    examination = Examination(problem, model, explainer, draws, ordinary)
    explained = examination.explain(concatenate(each.rows for each in sets.values()), blame=blame)
    which = np.repeat(np.arange(len(sets)), [len(each.rows) for each in sets.values()])
    scores: dict[str, dict[str, AnyScore]] = {GENERAL: {}, SPECIFIC: {}, REAL: {}}
    notes = list(remarks.flipped_sign(explained))
    for number, (place, picked) in enumerate(sets.items()):
        own = explained.take(which == number)
        score = own.score(picked.refused, examination.irrelevant)
        scores[place.test_set][place.rule] = score
        notes += remarks.summary(place, score)
        if place != GENERAL_SET:
            notes += remarks.examples(place, picked.rows, own, examination.features)
    if others := [name for name in problem.rules if name not in refusals.rules]:
        notes.append(f"not tested, since they are never the one cause of a refusal: {others}")
    return Result(
        problem=problem.name,
        identity=problem.identity,
        stream_key=problem.stream_key,
        model=f"{examination.method} of {model.name}",
        seed=draws.seed,
        general=scores[GENERAL][GENERAL],
        specific=scores[SPECIFIC],
        real=scores[REAL],
        notes=(*notes, *examination.notes),
        settings={"method": "audit_explainer", "explainer": examination.method, "rows": size},
        seconds=time.perf_counter() - started,
        versions=versions() | explainer.versions,
    )
