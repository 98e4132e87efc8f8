"""One explainer on one model: from picked rows to attributions, beside the true reasons."""

from typing import Any

import numpy as np

from xaibench.data.draws import Draws
from xaibench.data.frames import user_frame
from xaibench.data.rows import Rows, concatenate
from xaibench.explainers.explainer import Explainer
from xaibench.explainers.marking import Explained
from xaibench.explainers.reasons import Reasoner
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import RulesAsModel, trained
from xaibench.logic.expressions import Array
from xaibench.models.model import Model
from xaibench.rules.problem import Problem

ORDINARY_ROWS = 10_000


class Examination:
    """
    Args:
        ordinary: The rows that SHAP and LIME compare a row with.

    Attributes:
        features: The columns that the model or a rule reads.
        method: How the model was explained, once it has been.
        notes: What the attributions so far cannot show.
    """

    def __init__(
        self, problem: Problem, model: Model, explainer: Explainer, draws: Draws, ordinary: Rows
    ) -> None:
        self._problem, self._model, self._explainer = problem, model, explainer
        rng = draws.stream("explainer")
        self._seed = int(rng.integers(2**31))
        self._ordinary = ordinary.sample(min(len(ordinary), ORDINARY_ROWS), rng)
        columns = user_frame(ordinary.head(1).frame(), "the rows").columns
        self._trained = trained(problem, model, columns)
        self.features = list(dict.fromkeys([*self._trained.reads, *problem.rule_variables]))
        self.irrelevant = ~self.among(problem.rule_variables)
        self.method: str = explainer.name
        self.notes: list[str] = []

    def among(self, names: Any) -> Array:
        """A mask over the features."""
        return np.array([feature in names for feature in self.features])

    def explain(self, rows: Rows, *, blame: bool) -> Explained:
        """With `blame`, the rules themselves are explained too."""
        reasons = np.zeros((len(rows), len(self.features)), bool)
        if not len(rows):
            return Explained(np.zeros(reasons.shape), None, reasons)
        reasoner, problem = Reasoner(self._problem, rows), self._problem
        reasons[:, list(map(self.features.index, problem.rule_variables))] = reasoner.reasons()
        frame = self._model.frame(concatenate([rows, self._ordinary]))
        sheet = Sheet(frame, len(rows), self.features, problem.variables)
        attributions, self.method = self._explainer.explain(
            self._trained, sheet, self._trained.reads, self._seed
        )
        return Explained(attributions, self._on_rules(sheet) if blame else None, reasons)

    def _on_rules(self, sheet: Sheet) -> Array | None:
        rules = RulesAsModel(self._problem, answers_with_scores=self._model.has_scores)
        try:
            attributions, _ = self._explainer.explain(
                rules.subject, sheet, self.features, self._seed
            )
        except Exception as error:
            if not self._explainer.function:
                raise
            # It may well need the inside of a trained model. No score rests on this part.
            cause = f"raised {error!r}"
        else:
            if rules.asked:
                return attributions
            cause = "never called it"
        self.notes.append(
            f"whose fault is unknown: given the rules as a model, the explainer {cause}"
        )
        return None
