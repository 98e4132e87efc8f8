"""Fitting and calling users' models, with errors that say what went wrong."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.dataset import Dataset
from xaibench.data.reading import read_labels, require_columns
from xaibench.rules.expressions import Array

Predict = Callable[[Dataset], Array]
"""Whether a model accepts each row."""

NEEDS_NUMBERS = re.compile(r"convert|categor|dtype|numeric", re.IGNORECASE)


def predictor(model: Any) -> Predict:
    """Call a fitted estimator, or a function from a DataFrame to labels."""
    call = getattr(model, "predict", model)
    if isinstance(model, type) or not callable(call):
        raise TypeError(f"the model must be a fitted estimator or a function, not {model!r}")
    fitted_on = getattr(getattr(call, "__self__", model), "feature_names_in_", None)

    def predict(rows: Dataset) -> Array:
        frame = rows.frame()
        if fitted_on is not None and list(fitted_on) != list(frame.columns):
            require_columns(
                list(fitted_on),
                frame,
                "neither the problem nor a background has the model's column",
            )
            frame = frame[list(fitted_on)]
        with _suggesting_the_encoder(frame):
            answers = call(frame)
        if isinstance(answers, pd.Series | pd.DataFrame):
            answers = _in_row_order(answers)
        return read_labels(rows.problem, answers, len(rows), "the model returned")

    return predict


def _in_row_order(answers: pd.Series[Any] | pd.DataFrame) -> pd.Series[Any] | pd.DataFrame:
    """Answers that were sorted or regrouped still carry their rows' numbers."""
    numbered = answers.index.is_unique and answers.index.isin(range(len(answers))).all()
    return answers.sort_index() if numbered else answers


def require_column_names(model: Any) -> None:
    """A model fitted on bare arrays would silently read our columns in its own order."""
    owner = getattr(model, "__self__", model)
    if hasattr(owner, "n_features_in_") and not hasattr(owner, "feature_names_in_"):
        raise ValueError(
            f"{describe(owner)} was fitted without column names, so its column order is unknown. "
            "Fit it on a DataFrame, or audit a function that picks and encodes the columns: "
            "lambda rows: model.predict(rows[names].to_numpy())"
        )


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


def fit(model: Any, frame: pd.DataFrame, labels: pd.Series[Any]) -> None:
    with _suggesting_the_encoder(frame):
        model.fit(frame, labels)


def rounds_of(model: Any) -> int | None:
    rounds = getattr(_last_step(model), "n_iter_", None)
    return None if rounds is None else int(np.max(rounds))


def describe(model: Any) -> str:
    last = _last_step(model)
    return getattr(last, "__qualname__", type(last).__name__).split("<locals>.")[-1]


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if type(model).__name__ == "Pipeline" else model


@contextmanager
def _suggesting_the_encoder(frame: pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        text = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
        if not text or not NEEDS_NUMBERS.search(str(error)):
            raise
        raise ValueError(
            f"the model seems to need numbers, but the columns {text} hold categories or text. "
            f"Use make_pipeline(problem.encoder(), model). The model said: {error}"
        ) from error
