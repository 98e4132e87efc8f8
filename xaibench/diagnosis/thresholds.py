"""The rule's thresholds, and where a model really switches."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from xaibench.data.dataset import Dataset
from xaibench.diagnosis.findings import Boundary
from xaibench.rules.expressions import (
    COMPARISONS,
    Arithmetic,
    Array,
    Columns,
    Comparison,
    Condition,
    Constant,
    Quantity,
)
from xaibench.rules.variables import Number

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
SMALLEST_JUMP = 0.25
SMALLEST_Z = 5.0


@dataclass(frozen=True, eq=False)
class Threshold:
    """An inequality, read as `quantity symbol value`."""

    part: Condition
    quantity: Quantity
    symbol: str
    value: float

    def holds(self, amounts: Array | float, value: float) -> Array:
        return np.asarray(COMPARISONS[self.symbol](amounts, value))

    def learned(self, amounts: Array, truth: Array) -> float | None:
        """The value that best separates the rows on which the inequality seems to hold."""
        gap = _step(amounts, truth if self.symbol in (">", ">=") else ~truth)
        if gap is None:
            return None
        low, high = gap
        largest = math.ceil(math.log10(max(abs(low), abs(high))))
        roundest = (
            round((low + high) / 2, digits) + 0.0 for digits in range(-largest, 18 - largest)
        )
        ends = [end for end in gap if end.is_integer() and high - low == 1]
        return next(
            value
            for value in (self.value, *ends, *roundest, low, high)
            if self.holds(low, value) != self.holds(high, value)
        )


def threshold_of(part: Condition) -> Threshold | None:
    if not isinstance(part, Comparison) or part.symbol not in MIRRORED:
        return None
    readings = [
        (part.left, part.symbol, part.right),
        (part.right, MIRRORED[part.symbol], part.left),
    ]
    for left, symbol, right in readings:
        if isinstance(right, Constant):
            return Threshold(part, left, symbol, right.value)
    for left, symbol, right in readings:
        if isinstance(right, Arithmetic) and right.symbol == "*":
            # debt <= 0.4 * income is a threshold on debt / income.
            for factor, base in (right.operands, right.operands[::-1]):
                if isinstance(factor, Constant) and isinstance(base, Number) and base.low >= 0:
                    return Threshold(part, left / base, symbol, factor.value)
    return Threshold(part, part.left - part.right, part.symbol, 0.0)


def thresholds_in(condition: Condition) -> list[Threshold]:
    return [found for part in condition.walk() if (found := threshold_of(part))]


def boundaries(rows: Dataset, answers: Array, name: str) -> tuple[Boundary, ...]:
    """Fit each threshold on the rows that crossing it would flip."""
    condition = rows.problem.conditions[name]
    thresholds = thresholds_in(condition)
    if not thresholds or not rows.problem.sufficient:
        return ()
    truth = condition.evaluate(rows.columns)
    believed = truth ^ (answers != rows.accepted)
    found = []
    for threshold in thresholds:
        at_threshold, flips = _crossing(condition, threshold, thresholds, rows.columns)
        amounts = threshold.quantity.evaluate(rows.columns)
        # Rows past a further threshold, such as the far end of a range, say nothing of this one.
        near = flips & ((truth == at_threshold) == threshold.holds(amounts, threshold.value))
        if near.any():
            learned = threshold.learned(amounts[near], (believed == at_threshold)[near])
            where = " ".join(
                f"{variable.name}={variable.plain(values[0])}"
                for variable in condition.variables.values()
                if variable.name not in threshold.quantity.variables
                and np.ptp((values := rows.columns[variable.name][near]).astype(float)) == 0
            )
            found.append(Boundary(threshold.quantity.text, where, threshold.value, learned))
    return tuple(dict.fromkeys(found))


def _crossing(
    condition: Condition, threshold: Threshold, thresholds: list[Threshold], columns: Columns
) -> tuple[Array, Array]:
    """The condition's truth just inside the threshold, and the rows that stepping out flips.

    The quantity moves in every comparison that reads it: for a man, 60 is no pension age.
    """
    below, above = np.nextafter(threshold.value, [-np.inf, np.inf])
    alike = [other for other in thresholds if other.quantity.key == threshold.quantity.key]
    inside, outside = (
        {other.part: other.holds(side, other.value) for other in alike}
        for side in ((above, below) if threshold.symbol in (">", ">=") else (below, above))
    )
    truth, stepped_out, part_off = (
        condition.evaluate_with(columns, given)
        for given in (inside, outside, inside | {threshold.part: np.asarray(False)})
    )
    return truth, (truth != stepped_out) & (truth != part_off)


def _step(amounts: Array, raised: Array) -> tuple[float, float] | None:
    """The neighbouring amounts between which a least-squares step rises, if it clearly does."""
    finite = np.isfinite(amounts)
    levels, level_of = np.unique(amounts[finite], return_inverse=True)
    if len(levels) < 2:
        return None
    rows, ones = np.bincount(level_of).cumsum(), np.bincount(level_of, raised[finite]).cumsum()
    below, above = rows[:-1], rows[-1] - rows[:-1]
    jump = (ones[-1] - ones[:-1]) / above - ones[:-1] / below
    strength = jump * np.sqrt(below * above / rows[-1])
    best = int(strength.argmax())
    share = ones[-1] / rows[-1]
    if jump[best] < SMALLEST_JUMP or strength[best] < SMALLEST_Z * math.sqrt(share * (1 - share)):
        return None
    return float(levels[best]), float(levels[best + 1])
