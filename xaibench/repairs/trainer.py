"""Fits of the user's estimator, on their own rows and on added ones."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaibench.data.draws import Draws
from xaibench.data.frames import stacked
from xaibench.data.reading import label_series
from xaibench.data.rows import Rows
from xaibench.logic.expressions import Array
from xaibench.models.model import Model
from xaibench.models.training import fit, fresh_copy
from xaibench.repairs.cures import Cures
from xaibench.repairs.history import History
from xaibench.rules.problem import Problem


class Fit(NamedTuple):
    """A model, the rows that were added for it, and all that it was trained on.

    Attributes:
        start: Which of several seeds it began from.
    """

    model: Model
    added: list[Rows]
    X: Any
    y: pd.Series[Any]
    start: int = 0


class Trainer:
    """Fits with the same `start` begin from the same seed.

    Attributes:
        first: The estimator as it is, fitted on the user's rows or else on `unrepaired`.
    """

    def __init__(
        self,
        problem: Problem,
        estimator: Any,
        draws: Draws,
        cutoff: float | None,
        history: History | None,
        unrepaired: list[Rows],
    ) -> None:
        self._problem, self._estimator, self._draws = problem, estimator, draws
        self._cutoff, self._history = cutoff, history
        self.first = self.unrepaired(unrepaired)
        self.cures = Cures(problem, self._fresh(0), self.first.X, self.first.y)

    def unrepaired(self, added: list[Rows], kept: Array | None = None) -> Fit:
        """`kept` marks the rows of the history to train on."""
        X, y = self._data(added, kept, corrected=False)
        return Fit(self._asked(fit(self._fresh(0), stacked([X]), y.copy())), added, X, y)

    def repaired(self, added: list[Rows], kept: Array | None = None, start: int = 0) -> Fit:
        """With the cures, and with the rules' label wherever they give one."""
        X, y = self._data(added, kept, corrected=True)
        unfitted, shown = self._fresh(start), self.cures.blanked(stacked([X]))
        self.cures.constrain(unfitted, shown, y)
        fitted = fit(unfitted, shown, y.copy())
        return Fit(self._asked(self.cures.blind(fitted)), added, X, y, start)

    def _fresh(self, start: int) -> Any:
        return fresh_copy(self._estimator, self._draws.stream("model", start))

    def _asked(self, fitted: Any) -> Model:
        return Model(fitted, cutoff=self._cutoff)

    def _data(
        self, added: list[Rows], kept: Array | None, corrected: bool
    ) -> tuple[Any, pd.Series[Any]]:
        history = self._history
        parts = [(rows, self._problem.demanded(rows)) for rows in added]
        if history:
            parts.insert(0, (history.rows, history.corrected if corrected else history.outcomes))
        if history and kept is not None:
            # A row built on one that is left out would give that row away.
            own = history.rows.base
            masks = [kept[r.origin] if r.base is own else np.ones(len(r), bool) for r, _ in parts]
            parts = [
                (rows.take(m), codes[m]) for (rows, codes), m in zip(parts, masks, strict=True)
            ]
        X = stacked([rows.frame() for rows, _ in parts if len(rows)])
        y = label_series(self._problem.labels, np.concatenate([codes for _, codes in parts]))
        if history and history.label_type.kind in "biuf":
            y = y.astype(history.label_type)
        return X, y
