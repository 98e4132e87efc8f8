"""What an explainer is pointed at: the trained model, or the rules themselves as a model."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from xaibench.data.reading import read_rows
from xaibench.explainers.refusals import refused_by_rules
from xaibench.logic.expressions import Array
from xaibench.models.model import Model
from xaibench.rules.problem import Problem


class Subject(NamedTuple):
    """
    Attributes:
        given: What a user's own explainer receives as its model.
        estimator: The library's object, in which TreeSHAP looks for trees.
        reads: The columns that it looks at.
        acceptance: From a frame of those, the probability of acceptance, or else 0 and 1.
    """

    given: Any
    estimator: Any
    reads: list[Any]
    acceptance: Callable[[Any], Array]


def trained(problem: Problem, model: Model, columns: list[Any]) -> Subject:
    scorer = copy(model)
    if model.has_scores:
        scorer.cutoff = 0.5  # With any cut-off, the model is not asked for its labels as well.

    def acceptance(frame: Any) -> Array:
        outcomes, scores = scorer.answer_frame(problem, frame, scores=True)
        return outcomes.astype(float) if scores is None else scores

    return Subject(model.model, model.estimator, model.columns_among(columns), acceptance)


class RulesAsModel:
    """A classifier and a function, which accepts every row that no rule refuses.

    Attributes:
        asked: Whether anything has called it. An explainer that did not has not explained it.
    """

    def __init__(self, problem: Problem, answers_with_scores: bool) -> None:
        self._problem, self._answers_with_scores = problem, answers_with_scores
        self.classes_, self.asked = np.array(problem.labels), False

    @property
    def subject(self) -> Subject:
        return Subject(self, None, list(self._problem.rule_variables), self._acceptance)

    def predict_proba(self, frame: Any) -> Array:
        accepted = self._acceptance(frame)
        return np.column_stack([1 - accepted, accepted])

    def predict(self, frame: Any) -> Array:
        return self.classes_.take(self._acceptance(frame).astype(int))

    def __call__(self, frame: Any) -> Array:
        return self._acceptance(frame) if self._answers_with_scores else self.predict(frame)

    def _acceptance(self, frame: Any) -> Array:
        self.asked, problem = True, self._problem
        rows = read_rows(problem, frame, "the explainer's frame", problem.rule_variables)
        return 1.0 - refused_by_rules(problem, rows)
