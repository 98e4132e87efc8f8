"""Run a case of the explanations experiment."""

import time
from dataclasses import replace
from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from xaibench.data.reading import label_series
from xaibench.data.specific import STABLE_ROWS
from xaibench.evaluation.plan import Plan
from xaibench.evaluation.result import Result
from xaibench.explainers.examination import Examination
from xaibench.explainers.explainer import Explainer
from xaibench.explainers.refusals import Refusals
from xaibench.models.model import Model
from xaibench.models.training import fit, fresh_copy
from xaibench.models.tree import Tree
from xaibench.paper.explanations import WEIGHT, ExplainerCase
from xaibench.rules import GENERAL
from xaibench.rules.problem import Problem, draws_for
from xaibench.rules.scores import BALANCED_ACCURACY

EXPLAINED_ROWS = 100


def run_explainer_case(case: ExplainerCase, seed: int, estimator: Any = None) -> Result:
    """The general score is the explainer's, on ordinary rows. The specific ones are the model's."""
    started, problem = time.perf_counter(), case.problem()
    draws, explainer = draws_for(problem, seed), Explainer(case.explainer)
    estimator = _own_model(case, problem) if estimator is None else estimator
    training, outcomes = draws.training(case.unsound.rows, case.recipe)
    labels = label_series(problem.labels, outcomes)
    model = Model.of(fit(fresh_copy(estimator, draws.stream("model")), training.frame(), labels))
    ordinary = draws.general(STABLE_ROWS, case.unsound.recipe)
    plan = Plan(problem, draws, ordinary, STABLE_ROWS, specific_only=True)
    tested = plan.ask(model, explain=False)

    picked = Refusals(problem, model, draws, EXPLAINED_ROWS).among(ordinary)
    examination = Examination(problem, model, explainer, draws, ordinary)
    explained = examination.explain(picked.rows, blame=True)
    weights = {
        name: weight
        for name, condition in problem.conditions.items()
        if (weight := explained.weight_on(examination.among(condition.variables))) is not None
    }
    accuracy = tested.general.metrics[BALANCED_ACCURACY]
    return replace(
        tested,
        case=case.id,
        model=f"{examination.method} of {model.name}",
        general=explained.score(picked.refused, examination.irrelevant),
        extra={BALANCED_ACCURACY: {GENERAL: accuracy}, WEIGHT: weights},
        versions=tested.versions | explainer.versions,
        seconds=time.perf_counter() - started,
    )


def _own_model(case: ExplainerCase, problem: Problem) -> Any:
    if case.unsound.model == "tree":
        return Tree()
    # With its defaults, boosting learns welfare's `distance` on some seeds only, from any recipe.
    boosting = HistGradientBoostingClassifier(
        learning_rate=0.3, max_iter=200, max_features=0.3, early_stopping=False
    )
    return make_pipeline(problem.encoder(), boosting)
