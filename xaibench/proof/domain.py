"""The rows that a proof speaks of. A row is a point: one position on each axis."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.frames import UserFrame
from xaibench.data.reading import read_rows
from xaibench.data.rows import Base, Rows
from xaibench.logic.expressions import Array, IsEmpty, Variable, always
from xaibench.logic.variables import Boolean, Category, Date, Integer, Number, Real
from xaibench.proof.axes import FEW_VALUES, Axis
from xaibench.rules.problem import Problem

ANY_NUMBER = 1e15
REAL_POINTS = 5_000
# Stands for the columns that no kind of variable describes. Its value is a background row.
BACKGROUND_ROW = Integer("(background row)", 0, 2**31)


class Domain:
    """The declared values, widened to hold every background row.

    Args:
        read: The columns that the model reads. No other undeclared one matters.
        looked_up: Columns whose values the model takes as names. An undeclared one of these
            takes only the values that the background has.
    """

    def __init__(
        self,
        policy: Problem,
        background: Rows | None,
        read: Collection[Any],
        looked_up: Collection[Any],
    ) -> None:
        self.policy, self.background = policy, background
        self._frame = frame = background.base.frame if background is not None else None
        self._real = {} if background is None else dict(background.base.columns)
        asked = _asked_if_empty(policy)
        self.axes = [self._declared(v, name in asked) for name, v in policy.variables.items()]
        self._carried: list[Any] = []
        if background is not None and frame is not None:
            for name in filter(read.__contains__, background.base.undeclared):
                if axis := self._undeclared(frame, name, name in looked_up):
                    self.axes.append(axis)
                else:
                    self._carried.append(name)
            if self._carried:
                ids = frame.row_ids(self._carried)
                _, first, same = np.unique(ids, return_index=True, return_inverse=True)
                self._real[BACKGROUND_ROW.name] = first[same]
                self.axes.append(Axis.listing(BACKGROUND_ROW, np.sort(first), missing=False))
        self.index = {axis.name: i for i, axis in enumerate(self.axes)}

    @cached_property
    def real_points(self) -> Array:
        """The first few thousand."""
        if self.background is None:
            return np.empty((0, len(self.axes)), np.int64)
        return self.points(self.background.head(REAL_POINTS))

    def points(self, rows: Rows) -> Array:
        """The nearest points to rows that were made from this policy and background."""
        declared = self.policy.variables
        return np.column_stack(
            [
                a.positions(rows[a.name] if a.name in declared else self._real[a.name][rows.origin])
                for a in self.axes
            ]
        )

    def for_rules(self, points: Array) -> Rows:
        """Rows with the declared columns only, which cost little to make."""
        declared = self.axes[: len(self.policy.variables)]
        return Base(self.policy, _stored(declared, points)).rows

    def rows(self, points: Array) -> Rows:
        """Rows for a model. With a background, the rules then read what its types made of them."""
        if self._frame is None:
            return self.for_rules(points)
        stored = _stored(self.axes, points)
        origin = stored.pop(BACKGROUND_ROW.name, np.zeros(len(points), np.intp))
        changed = {axis.variable: stored[axis.name] for axis in self.axes if axis.name in stored}
        return read_rows(self.policy, self._frame.take(origin, changed), "background")

    def stated(self) -> dict[str, str]:
        """In words, for each column."""
        said = {
            axis.name: str(axis) + " (undeclared)" * (axis.name not in self.policy.variables)
            for axis in self.axes
            if axis.variable is not BACKGROUND_ROW
        }
        return said | dict.fromkeys(map(str, self._carried), "as in a background row (undeclared)")

    def _declared(self, variable: Variable, asked_if_empty: bool) -> Axis:
        real = self._real.get(variable.name, np.empty(0))
        empty = variable.is_empty(real)
        missing = variable.missing or asked_if_empty or bool(empty.any())
        if not isinstance(variable, Number):
            return Axis.counting(variable, int(variable.size), missing)
        own_type = self._frame is not None and not isinstance(variable, Date)
        dtype = self._frame.number_type(variable.name) if self._frame and own_type else float
        finite = real[np.isfinite(real)].astype(float)
        ends = float(finite.min(initial=variable.low)), float(finite.max(initial=variable.high))
        return Axis.between(variable, ends, ends, np.dtype(dtype), missing)

    def _undeclared(self, frame: UserFrame, name: Any, looked_up: bool) -> Axis | None:
        cells = frame.series(name)
        filled, missing = cells.dropna(), bool(cells.hasnans)
        if not isinstance(name, str) or not name.strip() or filled.empty:
            return None
        variable: Variable
        if cells.dtype.kind == "b":
            variable = Boolean(name)
            self._real[name] = variable.read(cells)
            return Axis.counting(variable, 2, missing)
        if cells.dtype.kind in "iuf":
            variable = Real(name, -ANY_NUMBER, ANY_NUMBER)
            self._real[name] = real = variable.read(cells)
            if not len(finite := real[np.isfinite(real)]):
                return None
            if looked_up:
                return Axis.listing(variable, np.unique(finite), missing)
            usual = float(finite.min()), float(finite.max())
            ends = min(usual[0], -ANY_NUMBER), max(usual[1], ANY_NUMBER)
            return Axis.between(variable, ends, usual, frame.number_type(name), missing)
        if pd.api.types.infer_dtype(filled.astype(object)) not in ("string", "integer"):
            return None
        if not 2 <= len(values := sorted(filled.unique())) <= FEW_VALUES:
            return None
        variable = Category(name, values)
        self._real[name] = variable.read(cells)
        return Axis.counting(variable, len(values), missing)


def _asked_if_empty(problem: Problem) -> set[str]:
    """Without their empty cells, the part of a rule that speaks of those would be proved idly."""
    return {
        name
        for condition in problem.every_condition
        for atom in condition.atoms
        if isinstance(atom, IsEmpty)
        for name, variable in atom.variables.items()
        if condition.key != always(variable).key
    }


def _stored(axes: Sequence[Axis], points: Array) -> dict[str, Array]:
    return {axis.name: axis.values(points[:, i]) for i, axis in enumerate(axes)}
