"""Attributions held against the true reasons."""

from typing import NamedTuple

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.rules.scores import Fraction, Reasons

TIE = 1e-9  # As a share of a row's largest attribution. Rounding must not break a tie.


class Explained(NamedTuple):
    """Tables with a row per explained row, and a column per feature.

    Attributes:
        on_rules: The attributions with the rules themselves as the model, where there are any.
    """

    attributions: Array
    on_rules: Array | None
    reasons: Array

    def take(self, picked: Array) -> Explained:
        on_rules = None if self.on_rules is None else self.on_rules[picked]
        return Explained(self.attributions[picked], on_rules, self.reasons[picked])

    def marks(self, attributions: Array) -> Array:
        """Per row, the chance that its top reason is true, if a tie is broken blindly."""
        top = top_reasons(attributions)
        return np.asarray((top & self.reasons).sum(axis=1) / top.sum(axis=1))

    def weight_on(self, features: Array) -> float | None:
        """The mean share of a row's attributions, by size, that these features get."""
        sizes = np.abs(self.attributions[self.attributions.any(axis=1)])
        return (
            float(np.mean(sizes[:, features].sum(axis=1) / sizes.sum(axis=1)))
            if len(sizes)
            else None
        )

    def score(self, refused: Fraction, irrelevant: Array) -> Reasons:
        marks = self.marks(self.attributions)
        on_rules = None if self.on_rules is None else self.marks(self.on_rules)
        return Reasons(
            rows=len(marks),
            refused=refused,
            right=float(marks.sum()),
            right_by_chance=float(self.reasons.mean(axis=1).sum()),
            right_on_rules=None if on_rules is None else float(on_rules.sum()),
            explainers_fault=(
                None if on_rules is None else float((1 - np.maximum(marks, on_rules)).sum())
            ),
            irrelevant_weight=self.weight_on(irrelevant),
        )


def top_reasons(attributions: Array) -> Array:
    """Per row, the features that push hardest toward refusal: one, or all that tie."""
    slack = TIE * np.abs(attributions).max(axis=1, keepdims=True)
    return np.asarray(attributions <= attributions.min(axis=1, keepdims=True) + slack)
