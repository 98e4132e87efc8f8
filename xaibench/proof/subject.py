"""The model under proof, seen from inside: a wrapper's rules, a pipeline's steps, the trees.

A wrapper in which rules decide where they can, and another model elsewhere, says so by a method
`rules_and_model()`. It returns a Problem, whose `label` the wrapper gives wherever that is not
empty, and the fitted model that answers the other rows.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.data.rows import Rows
from xaibench.logic.expressions import Array
from xaibench.models.adaptor import Estimator
from xaibench.models.boosters import Boosted
from xaibench.models.libraries import adaptor_for
from xaibench.models.model import Model
from xaibench.proof.limits import Undecided
from xaibench.proof.pipelines import Parts
from xaibench.rules.problem import Problem


class Subject:
    """Making one never fails for want of support: `parts` and `check_guard` say what is lacking.

    Attributes:
        guard: The rules that decide first, if the model is a wrapper.
        inner: The model that decides otherwise.
        columns: Those that the model reads.
        looked_up: Those whose values it takes as names, so that their order means nothing.
    """

    def __init__(self, problem: Problem, model: Model, background: Rows | None) -> None:
        self._problem, self._outer = problem, model
        self.guard: Problem | None = None
        self.inner = model
        if hasattr(model.estimator, "rules_and_model"):
            guard, inner = model.estimator.rules_and_model()
            if _can_guard(guard, problem) and not (model.cutoff == 0 or model.classes):
                self.guard, self.inner = guard, Model.of(inner)
                if model.cutoff is not None:
                    own = self.inner
                    self.inner = Model(
                        own.model, cutoff=model.cutoff, columns=own.columns, classes=own.classes
                    )
        frame = background.base.frame if background is not None else None
        available = frame.columns if frame is not None else list(problem.variables)
        self.columns = model.columns_among(available)
        self._inner_columns = self.inner.columns_among(available)
        self._adaptor = adaptor_for(self.inner.estimator, self.inner.columns, self.inner.classes)
        self.looked_up: set[Any] = set()
        if frame is not None and isinstance(frame.native, pd.DataFrame):
            self.looked_up |= set(frame.native.select_dtypes("category")) & {*self._inner_columns}
        with suppress(Undecided):
            self.looked_up |= self._named_values(self.parts())

    def parts(self) -> Parts:
        """Raises Undecided, naming a step or an estimator that is not supported."""
        return Parts(self.inner.estimator, self._inner_columns)

    def prepared(self, rows: Rows) -> Any:
        """The rows as the last estimator is given them."""
        assert isinstance(self._adaptor, Estimator)
        frame = user_frame(self.inner.frame(rows), "the rows").select(self._inner_columns)
        return self.parts().prepared(self._adaptor.inputs(frame))

    def class_outcomes(self, count: int) -> Array:
        assert isinstance(self._adaptor, Estimator)
        own = self._adaptor.classes or list(range(count))
        if len(own) != count:
            raise Undecided("the model was fitted on a single class")
        return self.inner.class_outcomes(self._problem, own)

    def check_guard(self, rows: Rows) -> None:
        """A wrapper must do what it says that it does."""
        if self.guard is None:
            return
        labels = self.guard.label(rows.frame())
        expected = self.inner.answer(rows).outcomes.copy()
        for code, label in enumerate(self._problem.labels):
            expected[labels.isin([label]).to_numpy()] = code
        if not np.array_equal(expected, self._outer.answer(rows).outcomes):
            raise Undecided(f"{self._outer.name} does not answer as its rules and its model do")

    def _named_values(self, parts: Parts) -> set[Any]:
        if parts.steps:
            return parts.looked_up
        last = adaptor_for(parts.last, None, None)
        if isinstance(last, Boosted):
            return {self._inner_columns[i] for i in last.categorical()}
        flags = getattr(parts.last, "is_categorical_", None)
        return set() if flags is None else {self._inner_columns[i] for i in np.flatnonzero(flags)}


def _can_guard(guard: Problem, problem: Problem) -> bool:
    """Whether its rules can be read in the problem's terms."""
    return set(guard.labels) <= set(problem.labels) and all(
        type(own := problem.variables.get(name)) is type(variable)
        and getattr(own, "values", None) == getattr(variable, "values", None)
        for name, variable in guard.rule_variables.items()
    )
