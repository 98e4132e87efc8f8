"""Fitting a fresh copy of a user's estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from xaibench.models.model import describe, suggesting_the_encoder


def fresh_copy(estimator: Any, rng: np.random.Generator) -> Any:
    """An unfitted clone, with every unset `random_state` set."""
    from sklearn.base import clone  # Audits of functions should not wait for scikit-learn.

    if isinstance(estimator, type):
        raise TypeError(f"pass an instance, {estimator.__name__}(), and not the class")
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        raise TypeError(
            f"{describe(estimator)} cannot be refitted: it is not a scikit-learn estimator. "
            "Use xb.audit for a trained model or a function"
        )
    model = clone(estimator)
    if model is estimator:
        raise TypeError(f"{describe(estimator)} cannot be refitted: it is frozen. Use xb.audit")
    parameters = model.get_params(deep=True)
    for name in sorted(parameters):
        if name.split("__")[-1] == "random_state" and parameters[name] is None:
            model.set_params(**{name: int(rng.integers(2**31))})
    return model


def require_unfitted(estimator: Any) -> None:
    """A fresh copy could pass where the user's own model would not."""
    if not isinstance(estimator, type) and hasattr(estimator, "classes_"):
        raise ValueError(
            f"{describe(estimator)} is already fitted, and evaluate would test a copy that is "
            "trained anew, so it cannot be refitted here. Use xb.audit to test this very model"
        )


def fit(model: Any, frame: Any, labels: pd.Series[Any]) -> Any:
    with suggesting_the_encoder(frame):
        model.fit(frame, labels)
    return model
