"""Labels of any kind, for the estimators that take only the numbers 0, 1, 2 and so on."""

from typing import Any

import numpy as np

from xaibench.logic.expressions import Array


class Relabelled:
    """A fitted estimator whose class `i` stands for the label `classes_[i]`."""

    def __init__(self, estimator: Any, classes: Array) -> None:
        self.estimator_, self.classes_ = estimator, classes

    def predict(self, X: Any) -> Array:
        return self.classes_.take(np.asarray(self.estimator_.predict(X), np.intp))

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(self.estimator_.predict_proba(X))

    def __repr__(self) -> str:
        return f"Relabelled({self.estimator_!r}, {self.classes_.tolist()})"
