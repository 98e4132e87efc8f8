"""Run a benchmark case."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from xaibench.data.draws import Draws
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.evaluation.evaluate import train_and_score
from xaibench.evaluation.result import Result
from xaibench.models.model import Model
from xaibench.models.network import Network
from xaibench.models.tree import Tree
from xaibench.paper.cases import REPAIR, WRONG_LABELS, Case, Term
from xaibench.repairs.repair import repair
from xaibench.rules import GENERAL
from xaibench.rules.problem import Problem, draws_for


def run_case(case: Case, seed: int, estimator: Any = None) -> Result:
    """With an estimator, it takes the place of the case's own model."""
    problem = case.problem()
    if estimator is None:
        estimator = built_in_model(case.model, problem)
    if case.recipe == REPAIR:
        repaired = repair(problem, estimator, rows=case.rows, seed=seed, progress=False)
        return replace(repaired.after, case=case.id, near={}, edges={})
    draws = draws_for(problem, seed)
    specific_rows: SpecificRows = "exhaustive" if case.exhaustive else STABLE_ROWS
    noise = (case.noise or 0) / 100
    result, model = train_and_score(
        problem, draws, estimator, case.rows, case.recipe, noise, specific_rows, specific_only=True
    )
    if case.recipe == "all" and case.exhaustive:
        result = replace(result, extra={WRONG_LABELS: _as_published(case, draws, model, result)})
    return replace(result, case=case.id)


def built_in_model(name: str, problem: Problem) -> Any:
    if name == "tree":
        return Tree()
    if name == "network":
        return Network()
    # Each of these imports takes a moment, and most runs need none of them.
    if name == "torch":
        from xaibench.models.torch_adapter import TorchClassifier, paper_module

        return TorchClassifier(paper_module, epochs=15, learning_rate=0.02)
    if name == "boosting":
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier()
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline

    # The network of Steging, Renooij and Verheij (2021).
    mlp = MLPClassifier((12,), activation="logistic", batch_size=50, max_iter=50_000)
    return make_pipeline(problem.encoder(), mlp)


@cache
def warm_up(model: str) -> None:
    """Keep imports and compilation out of the time recorded for a process's first case."""
    if model != "mlp":
        run_case(Case(model, (Term("m_of_n", 2, 2),), rows=50, exhaustive=False), seed=0)


def _as_published(case: Case, draws: Draws, model: Model, result: Result) -> dict[str, float]:
    """Accuracy against the wrong labels that the paper's Tables 1 and 2 are consistent with.

    Where parity comes first, the second condition reads the row's first columns, not its own.
    """
    accuracies = {name: score.metrics["accuracy"] for name, score in result.scores.items()}
    first, second = case.terms
    if first.kind != "parity":
        return accuracies
    problem = draws.policy
    leading: list[Any] = list(problem.variables.values())[: second.n]
    mislabel = problem.conditions[first.kind] & second.over(leading)
    for name in accuracies.keys() - {GENERAL}:
        rows = draws.deciding(name, "exhaustive").rows
        accuracies[name] = float(np.mean(model.answer(rows).outcomes == mislabel.evaluate(rows)))
    return accuracies
