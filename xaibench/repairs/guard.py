"""`Guard`: the rules decide where they can, and a model decides the rest."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from xaibench.data.frames import stacked, user_frame
from xaibench.data.reading import label_series, read_labelled, read_rows
from xaibench.data.rows import Rows
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.models.adaptor import parts
from xaibench.models.libraries import is_fitted
from xaibench.models.model import Model
from xaibench.models.training import fit, fresh_copy
from xaibench.repairs.deciders import deciders
from xaibench.rules.problem import Problem


class Guard(ClassifierMixin, BaseEstimator):
    """A classifier that breaks no condition and no `when` rule, whatever its model has learned.

    Args:
        estimator: One to fit, or anything trained that `xb.audit` takes. That needs no `fit`.
        cutoff: The least probability of the accepting label at which the model accepts a row.
    """

    def __init__(self, problem: Problem, estimator: Any, *, cutoff: float | None = None) -> None:
        self.problem, self.estimator, self.cutoff = problem, estimator, cutoff

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of the estimator on these rows as they are."""
        if y is None:
            raise ValueError("Guard requires y to be passed, but the target y is None")
        rows, outcomes = read_labelled(self._problem, (X, y))
        if isinstance(self.estimator, FrozenEstimator) or not hasattr(self.estimator, "fit"):
            self.estimator_ = self.estimator
        else:
            unfitted = fresh_copy(self.estimator, np.random.default_rng(0))
            labels = label_series(self.problem.labels, outcomes)
            self.estimator_ = fit(unfitted, stacked([X]), labels)
        assert rows.base.frame is not None
        self.feature_names_in_ = np.array(rows.base.frame.columns, object)
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def predict(self, X: Any) -> Array:
        model = self.model
        outcomes, rest = self._divide(X)
        if len(rest):
            outcomes[rest.origin] = model.answer(rest).outcomes
        return np.take(self.problem.labels, outcomes)

    def _has_scores(self) -> bool:
        if isinstance(self._inner, Model):
            return self._inner.has_scores and len(self.problem.labels) == 2
        return hasattr(self._inner, "predict_proba")

    @available_if(_has_scores)
    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`. A row that the rules decide has only 0 and 1."""
        model, labels = self.model, self.problem.labels
        outcomes, rest = self._divide(X)
        table = (outcomes[:, None] == np.arange(len(labels))).astype(float)
        if len(rest) and len(labels) == 2:
            accepting = model.answer(rest, scores=True).scores
            assert accepting is not None
            table[rest.origin] = np.column_stack([1 - accepting, accepting])
        elif len(rest):
            codes = model.class_outcomes(self.problem, self._inner.classes_.tolist())
            frame = user_frame(rest.frame(), "X")
            asked = frame.select(model.columns_among(frame.columns))
            table[np.ix_(rest.origin, codes)] = self._inner.predict_proba(asked)
        return np.asarray(table[:, np.argsort(labels)])

    def decided_by(self, X: Any) -> pd.Series[Any]:
        """The name of the rule that decides each row. It is empty where the model does."""
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.Series(deciders(self.problem, self._read(X)), index, object, "decided_by")

    def rules_and_model(self) -> tuple[Problem, Model]:
        """What `xb.prove` needs to see inside."""
        return self.problem, self.model

    @property
    def model(self) -> Model:
        """What answers the rows that the rules leave open."""
        check_is_fitted(self)
        if self.cutoff is None:
            return Model.of(self._inner)
        return Model(self._inner, cutoff=self.cutoff)

    @property
    def classes_(self) -> Array:
        check_is_fitted(self)
        return np.sort(self.problem.labels)

    def __sklearn_is_fitted__(self) -> bool:
        return not hasattr(self._inner, "fit") or any(map(is_fitted, parts(self._inner)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.classifier_tags.multi_class = len(self._problem.labels) > 2
        return tags

    @property
    def _inner(self) -> Any:
        return getattr(self, "estimator_", self.estimator)

    @property
    def _problem(self) -> Problem:
        """scikit-learn lets no constructor check its arguments."""
        if not isinstance(self.problem, Problem):
            raise TypeError(f"the first argument must be an xb.Problem, not {self.problem!r}")
        return self.problem

    def _read(self, X: Any) -> Rows:
        return read_rows(self._problem, X, "X", self._problem.rule_variables)

    def _divide(self, X: Any) -> tuple[Array, Rows]:
        """The rules' outcomes, and the rows that they leave open."""
        rows = self._read(X)
        outcomes = np.array(self.problem.demanded(rows))
        return outcomes, rows.take(outcomes == UNKNOWN)
