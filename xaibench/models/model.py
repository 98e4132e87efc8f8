"""`Model`: the one way to call anything that answers rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.reading import read_labels, require_columns
from xaibench.data.rows import Rows
from xaibench.rules.rule import Answers

NEEDS_NUMBERS = re.compile(r"convert|categor|dtype|numeric", re.IGNORECASE)


class Model:
    """A fitted estimator, or a function from a DataFrame to labels."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._call = getattr(model, "predict", model)
        if isinstance(model, type) or not callable(self._call):
            raise TypeError(f"the model must be a fitted estimator or a function, not {model!r}")
        owner = getattr(self._call, "__self__", model)
        self._columns = getattr(owner, "feature_names_in_", None)
        if hasattr(owner, "n_features_in_") and self._columns is None:
            raise ValueError(
                f"{describe(owner)} was fitted without column names, so its column order is "
                "unknown. Fit it on a DataFrame"
            )

    @classmethod
    def of(cls, model: Any) -> Model:
        return model if isinstance(model, Model) else cls(model)

    @property
    def name(self) -> str:
        return describe(self.model)

    @property
    def rounds(self) -> int | None:
        rounds = getattr(_last_step(self.model), "n_iter_", None)
        return None if rounds is None else int(np.max(rounds))

    def answer(self, rows: Rows, *, scores: bool = False, once: bool = False) -> Answers:
        """With `scores`, also the last label's probability, where the model has one.

        With `once`, the rows reach the model in a single call, even if that costs the scores.
        """
        frame = rows.frame()
        if self._columns is not None and list(self._columns) != list(frame.columns):
            complaint = "neither the problem nor a background has the model's column"
            require_columns(list(self._columns), list(frame.columns), complaint)
            frame = frame[list(self._columns)]
        with suggesting_the_encoder(frame):
            labels = self._call(frame)
        if isinstance(labels, pd.Series | pd.DataFrame) and len(labels) == len(rows):
            labels = _in_row_order(labels, rows)
        return Answers(read_labels(rows.policy.labels, labels, len(rows), "the model returned"))


def _in_row_order(answers: Any, rows: Rows) -> Any:
    """Answers that were sorted or regrouped still carry their rows' numbers."""
    index = answers.index
    if index.equals(pd.RangeIndex(len(index))):
        return answers
    frame = rows.frame()
    if any(np.array_equal(index, frame[name]) for name in frame.columns) and index.is_unique:
        return answers
    if index.names == [None] and index.is_unique and index.isin(range(len(index))).all():
        return answers.sort_index()
    raise ValueError(
        "the model's answers have an index that leaves their order in doubt. Keep the index of "
        "the rows that it was given, or return an array in their order"
    )


def describe(model: Any) -> str:
    last = _last_step(model)
    return getattr(last, "__qualname__", type(last).__name__).split("<locals>.")[-1]


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if type(model).__name__ == "Pipeline" else model


@contextmanager
def suggesting_the_encoder(frame: Any) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        dtypes = frame.dtypes.items() if isinstance(frame, pd.DataFrame) else ()
        text = [name for name, dtype in dtypes if dtype.kind not in "biuf"]
        if not text or not NEEDS_NUMBERS.search(str(error)):
            raise
        raise ValueError(
            f"the model seems to need numbers, but the columns {text} hold categories or text. "
            f"Use make_pipeline(problem.encoder(), model). The model said: {error}"
        ) from error
