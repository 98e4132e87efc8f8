"""The second ledger: how well a model predicts real labels that it was not trained on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.models.model import Model
from xaibench.repairs.history import History
from xaibench.rules.rule import Answers
from xaibench.text import percent

FOLDS = 3
TOLERATED_LOSS, TOLERATED_SHIFT = 0.01, 0.03


@dataclass(frozen=True)
class Skill:
    """Accepting is the last label. A figure is None where the model or the labels cannot give it.

    Attributes:
        real_acceptance_rate: The labels' own.
    """

    rows: int
    auc: float | None
    accuracy: float
    acceptance_rate: float | None
    real_acceptance_rate: float | None

    def losses_since(self, before: Skill) -> list[str]:
        """What got worse by more than is tolerated, in words."""
        losses = []
        if before.auc is not None and (self.auc or 0) < before.auc - TOLERATED_LOSS:
            losses.append(f"AUC fell from {before.auc:.3f} to {self.auc or 0:.3f}")
        if self.accuracy < before.accuracy - TOLERATED_LOSS:
            old, new = percent(before.accuracy), percent(self.accuracy)
            losses.append(f"accuracy fell from {old}% to {new}%")
        if self._stray > before._stray + TOLERATED_SHIFT:
            old, new = percent(before.acceptance_rate), percent(self.acceptance_rate)
            losses.append(f"the acceptance rate went from {old}% to {new}%")
        return losses

    @property
    def _stray(self) -> float:
        return abs((self.acceptance_rate or 0) - (self.real_acceptance_rate or 0))


def skill_on(held_out: History, model: Model) -> Skill:
    fair = held_out.fair
    return _skill(held_out, fair, model.answer(held_out.rows.take(fair), scores=True))


def cross_validated(
    history: History, fitted_on: Callable[[Array], Model], rng: np.random.Generator
) -> Skill:
    """Each row is answered by a model that `fitted_on` trains without it."""
    shuffled = rng.permutation(len(history.rows))
    by_label = shuffled[np.argsort(history.corrected[shuffled], kind="stable")]
    folds, fair = np.argsort(by_label) % FOLDS, history.fair
    asked, answers = [], []
    for fold in np.unique(folds[fair]):
        asked.append(np.flatnonzero(fair & (folds == fold)))
        answers.append(fitted_on(folds != fold).answer(history.rows.take(asked[-1]), scores=True))
    scores = [each.scores for each in answers if each.scores is not None]
    outcomes = np.concatenate([each.outcomes for each in answers])
    joined = Answers(outcomes, np.concatenate(scores) if scores else None)
    return _skill(history, np.concatenate(asked), joined)


def _skill(history: History, picked: Array, answers: Answers) -> Skill:
    from sklearn.metrics import roc_auc_score  # scikit-learn takes a second to import.

    real, last = history.outcomes[picked], len(history.problem.labels) - 1
    accepted, ordered = real == last, history.problem.ordered
    ranked = answers.scores is not None and accepted.any() and not accepted.all()
    return Skill(
        rows=len(real),
        auc=float(roc_auc_score(accepted, answers.scores)) if ranked else None,
        accuracy=float(np.mean(answers.outcomes == real)),
        acceptance_rate=float(np.mean(answers.outcomes == last)) if ordered else None,
        real_acceptance_rate=float(accepted.mean()) if ordered else None,
    )
