"""What the three classifiers share: checks on rows, labels and parameters, and prediction."""

import math
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

Rows = NDArray[np.bool_] | NDArray[np.float32]


class BinaryClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of numeric rows into two classes. Subclasses see bool or float32 arrays."""

    classes_: NDArray[Any]
    _learned: ClassVar[str]  # the attribute that only a completed fit sets

    @abstractmethod
    def _positive_probability(self, X: Rows) -> NDArray[np.floating]:
        """The probability of `classes_[1]` for each row."""

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The probability of each class in `classes_`, for each row."""
        positive = self._checked_probability(X).astype(np.float64)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The more probable class for each row; on a tie, the first."""
        positive = self._checked_probability(X) > 0.5
        return self.classes_.take(positive.view(np.uint8))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _checked_probability(self, X: ArrayLike) -> NDArray[np.floating]:
        check_is_fitted(self, self._learned)
        return self._positive_probability(self._check_rows(X, reset=False))

    def _check_training_set(self, X: ArrayLike, y: ArrayLike) -> tuple[Rows, NDArray[np.bool_]]:
        """Record the columns and classes. Returns the rows, and which are of `classes_[1]`."""
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        rows = self._check_rows(X, reset=True)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(rows, labels)
        if labels.dtype != bool:
            assert_all_finite(labels, input_name="y")
            check_classification_targets(labels)
        classes = np.unique(labels)
        if len(classes) != 2:
            found = "one class" if len(classes) == 1 else f"{len(classes)} classes"
            raise ValueError(f"Only binary classification is supported. {name} got {found} in y.")
        self.classes_ = classes
        return rows, labels == classes[1]

    def _check_rows(self, X: ArrayLike, *, reset: bool) -> Rows:
        dtypes = list(X.dtypes.items()) if isinstance(X, pd.DataFrame) else []
        if others := [column for column, dtype in dtypes if dtype.kind not in "biuf"]:
            raise ValueError(
                f"{type(self).__name__} needs numbers, but these columns are not numeric: "
                f"{others}. Encode them first: make_pipeline(problem.encoder(), model)."
            )
        rows: Rows
        if dtypes and all(dtype == np.bool_ for _, dtype in dtypes) and np.size(X):
            # scikit-learn would convert a frame of Booleans to floats, at four times the size.
            validate_data(self, X, reset=reset, skip_check_array=True)
            return np.asarray(X, dtype=np.bool_)
        dtype = np.bool_ if isinstance(X, np.ndarray) and X.dtype == bool else np.float32
        rows = validate_data(self, X, reset=reset, dtype=dtype)
        if rows.dtype != bool and _is_zero_or_one(rows[0]) and _is_zero_or_one(rows):
            return rows.astype(np.bool_, order="F")
        return rows


def _is_zero_or_one(values: NDArray[Any]) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def check_count(name: str, value: object) -> None:
    """Raise unless the parameter is a whole number, 1 or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more; got {value!r}")


def check_positive(name: str, value: object) -> None:
    """Raise unless the parameter is a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0; got {value!r}")
