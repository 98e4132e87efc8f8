"""What rows cannot teach: a monotone constraint, and a hidden column."""

from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from xaibench.data.frames import stacked, user_frame
from xaibench.data.reading import read_rows
from xaibench.data.rows import Rows
from xaibench.logic.expressions import Array, Variable
from xaibench.models.adaptor import is_from, is_pipeline
from xaibench.models.model import Model, describe, last_step
from xaibench.proof.limits import Undecided
from xaibench.proof.pipelines import Parts
from xaibench.rules.paired import Invariant, Monotone
from xaibench.rules.problem import Problem


class Cures:
    """The cures that an estimator has for a problem's monotonicity and invariance rules.

    Args:
        unfitted, X, y: The estimator and some training rows, to see what its last step is given.

    Attributes:
        notes: Per such rule, what is done about it, or why nothing is.
    """

    def __init__(self, problem: Problem, unfitted: Any, X: Any, y: Any) -> None:
        self._problem, self._last = problem, last_step(unfitted)
        self._parameter, self._given = _parameter_of(self._last), user_frame(X, "X").columns
        self._hidden: dict[Variable, Array] = {}
        self._signs: dict[str, int] = {}
        self.notes: dict[str, str] = {}
        for name, rule in problem.rules.items():
            if isinstance(rule, Monotone):
                self.notes[name] = self._constrain(rule, unfitted, X, y)
            elif isinstance(rule, Invariant):
                self.notes[name] = self._hide(rule, read_rows(problem, X, "X"))

    def constrain(self, unfitted: Any, X: Any, y: Any) -> None:
        """Anew for every fit: an encoder's width, and so each position, depends on the rows."""
        if self._signs and self._parameter:
            last, columns = last_step(unfitted), _last_steps_columns(unfitted, X, y)
            own = _by_position(last.get_params().get(self._parameter), columns)
            signs = [self._signs.get(name, own.get(i, 0)) for i, name in enumerate(columns)]
            last.set_params(
                **{self._parameter: tuple(signs) if is_from("xgboost", last) else signs}
            )

    def blanked(self, frame: Any) -> Any:
        return _blanked(frame, self._hidden) if self._hidden else frame

    def blind(self, fitted: Any) -> Any:
        """Trees never split on a column that was constant, so they need no wrapper."""
        if not self._hidden:
            return fitted
        with suppress(Undecided):
            parts = Parts(Model(fitted).estimator, self._given)
            if parts.looked_up.isdisjoint(variable.name for variable in self._hidden):
                return fitted
        return Blind(fitted, self._hidden)

    def _constrain(self, rule: Monotone, unfitted: Any, X: Any, y: Any) -> str:
        name, labels = rule.variable.name, self._problem.labels
        if not self._parameter:
            return f"no cure: {describe(self._last)} has no monotone constraint"
        if len(labels) > 2:
            return "no cure: a monotone constraint cannot order more than two outcomes"
        # A ColumnTransformer puts the name of its part before a column's.
        found = [c for c in _last_steps_columns(unfitted, X, y) if f"__{c}".endswith(f"__{name}")]
        if len(found) != 1:
            return f"no cure: no one input of {describe(self._last)} is named after {name}"
        # Every library constrains the probability of the label that sorts last.
        self._signs[found[0]] = rule.sign if labels[-1] == max(labels) else -rule.sign
        return f"{self._parameter} is set for {name}"

    def _hide(self, rule: Invariant, rows: Rows) -> str:
        for name, other in self._problem.rules.items():
            if other.condition is not None and (read := rule.variables.keys() & other.variables):
                return f"no cure: {min(read)} cannot be hidden, since {name} needs it"
        for name, variable in rule.variables.items():
            self._hidden[variable] = rows[name][[variable.is_empty(rows[name]).argmin()]]
        return f"the model is not shown {', '.join(rule.variables)}"


class Blind:
    """A fitted model that gets one fixed value in some columns, as it did in training.

    The columns stay in place, so a pipeline that names them still works.
    """

    def __init__(self, estimator: Any, hidden: Mapping[Variable, Array]) -> None:
        self.estimator_, self.classes_ = estimator, estimator.classes_
        self._hidden = list(hidden.items())
        if hasattr(estimator, "predict_proba"):
            self.predict_proba = self._predict_proba

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(self._shown(X))

    def _predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(self._shown(X))

    def _shown(self, X: Any) -> Any:
        frame = user_frame(_blanked(X, dict(self._hidden)), "X")
        return frame.select(Model.of(self.estimator_).columns_among(frame.columns))

    def __repr__(self) -> str:
        return f"Blind({self.estimator_!r}, {[variable.name for variable, _ in self._hidden]})"


def _blanked(frame: Any, hidden: Mapping[Variable, Array]) -> Any:
    own = user_frame(frame, "X")
    return own.take(np.arange(len(own)), {v: value.repeat(len(own)) for v, value in hidden.items()})


def _parameter_of(estimator: Any) -> str | None:
    if any(is_from(library, estimator) for library in ("xgboost", "lightgbm", "catboost")):
        return "monotone_constraints"
    return "monotonic_cst" if hasattr(estimator, "monotonic_cst") else None


def _last_steps_columns(unfitted: Any, X: Any, y: Any) -> list[str]:
    """Empty if some step of a pipeline does not name its outputs."""
    columns, X = user_frame(X, "X").columns, stacked([X])
    while is_pipeline(unfitted):
        *steps, (_, unfitted) = unfitted.steps
        for step in (deepcopy(step) for _, step in steps if step not in (None, "passthrough")):
            if not hasattr(step, "get_feature_names_out"):
                return []
            X = step.fit_transform(X, y)
            columns = list(step.get_feature_names_out(columns))
    return list(map(str, columns))


def _by_position(given: Any, columns: list[str]) -> dict[int, int]:
    """The user's own constraints: by name, by position, or a list, which may be written as text."""
    given = literal_eval(given) if isinstance(given, str) else given
    if isinstance(given, Mapping):
        return {columns.index(k) if isinstance(k, str) else k: sign for k, sign in given.items()}
    return {} if given is None else dict(enumerate(np.ravel(given).tolist()))
