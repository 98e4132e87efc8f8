"""The rule's thresholds, and where a model really switches."""

import math
from dataclasses import dataclass, replace

import numpy as np

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Boundary
from xaibench.diagnosis.inquiries import Inquiry, together
from xaibench.logic.expressions import (
    COMPARISONS,
    MIRRORED,
    UNKNOWN,
    Arithmetic,
    Array,
    Comparison,
    Condition,
    Constant,
    Quantity,
    Values,
)
from xaibench.logic.variables import Date, Number

POINTS, ROUNDS = 17, 5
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

    @property
    def rises(self) -> bool:
        return self.symbol in (">", ">=")

    @property
    def in_days(self) -> bool:
        return isinstance(self.quantity, Date)

    def gap(self, amounts: Array, truth: Array) -> tuple[float, float] | None:
        """The two amounts that best part the rows on which the inequality seems to hold."""
        return _step(amounts, truth if self.rises else ~truth)

    def separating(self, low: float, high: float) -> float:
        """The rule's own value if it parts two amounts, or else the roundest that does."""
        low, high = float(low), float(high)
        if self.value in (low, high) or np.float32(self.value).item() not in (low, high):
            own = self.value
        else:  # A float32 column meets the rule at the float32 nearest to it.
            own = np.float32(self.value).item()
        if self.holds(low, own) != self.holds(high, own):
            return self.value
        largest = math.ceil(math.log10(max(abs(low), abs(high), 1e-300)))
        roundest = (
            round((low + high) / 2, digits) + 0.0 for digits in range(-largest, 18 - largest)
        )
        ends = [end for end in (low, high) if end.is_integer() and high - low == 1]
        candidates = (*ends, *roundest, low, high)
        return next((v for v in candidates if self.holds(low, v) != self.holds(high, v)), low)


def threshold_of(part: Condition) -> Threshold | None:
    if not isinstance(part, Comparison) or part.symbol in ("==", "!="):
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
    return [found for part in condition.atoms if (found := threshold_of(part))]


def boundaries(condition: Condition, rows: Rows, wrong: Array) -> Inquiry[tuple[Boundary, ...]]:
    """Fit a step to each threshold's rows, then bisect between the two rows either side of it."""
    values = Values(rows)
    thresholds, truth = thresholds_in(condition), values[condition] == 1
    # A rule that speaks of one side only has a boundary only where the model oversteps it.
    one_sided = bool(truth.all() or not truth.any())
    searches, described = [], []
    for threshold in thresholds if wrong.any() or not one_sided else ():
        at_threshold, flips = _crossing(condition, threshold, thresholds, values)
        amounts = values[threshold.quantity]
        # Rows past a further threshold, such as the far end of a range, say nothing of this one.
        holds = threshold.holds(amounts, threshold.value)
        near = np.flatnonzero(flips & ((truth == at_threshold) == holds) & np.isfinite(amounts))
        if not len(near):
            continue
        gap = threshold.gap(amounts[near], (holds ^ wrong)[near])
        if gap is None and one_sided and wrong[near].mean() < 0.5:
            continue
        where = " ".join(
            f"{variable.name}={variable.plain(stored[0])}"
            for variable in condition.variables.values()
            if variable.name not in threshold.quantity.variables
            and np.ptp((stored := values[variable][near]).astype(float)) == 0
        )
        ends = [near[np.argmax(amounts[near] == end)] for end in gap or ()]
        searches.append(_bisected(threshold, rows.take(np.array(ends, np.intp))))
        described.append(
            Boundary(threshold.quantity.text, where, threshold.value, None, threshold.in_days)
        )
    learned = yield from together(searches)
    return tuple(
        dict.fromkeys(
            replace(d, learned=value) for d, value in zip(described, learned, strict=True)
        )
    )


def _bisected(threshold: Threshold, ends: Rows) -> Inquiry[float | None]:
    """Where the model switches between two rows, with all else as in the one it lets pass."""
    if not len(ends):
        return None
    gap = tuple(threshold.quantity.evaluate(ends).tolist())
    spans = {name: ends[name].astype(float) for name in threshold.quantity.variables}
    line = ends.take(np.full(POINTS, int(threshold.rises)))
    numbers = all(isinstance(v, Number) for v in threshold.quantity.variables.values())
    for _ in range(ROUNDS if numbers else 0):
        if threshold.separating(*gap) == threshold.value or gap[1] - gap[0] <= 1e-8 * abs(gap[1]):
            break
        line = line.with_values(
            {name: np.linspace(span[0], span[1], POINTS) for name, span in spans.items()}
        )
        amounts = threshold.quantity.evaluate(line)
        if len(np.unique(amounts)) < 3:
            break
        [answers] = yield [line]
        switches = np.flatnonzero(np.diff(answers.outcomes))
        if len(switches) != 1 or (answers.outcomes == UNKNOWN).any():
            break
        pair = slice(switches[0], switches[0] + 2)
        gap = tuple(sorted(amounts[pair].tolist()))
        spans = {name: line[name][pair].astype(float) for name in spans}
    return threshold.separating(*gap)


def _crossing(
    condition: Condition, threshold: Threshold, thresholds: list[Threshold], values: Values
) -> tuple[Array, Array]:
    """The condition's truth just inside the threshold, and the rows that stepping out flips.

    The quantity moves in every comparison that reads it: for a man, 60 is no pension age.
    """
    below, above = np.nextafter(threshold.value, [-np.inf, np.inf])
    alike = [other for other in thresholds if other.quantity.key == threshold.quantity.key]
    inside, outside = (
        {other.part: other.holds(side, other.value) for other in alike}
        for side in ((above, below) if threshold.rises else (below, above))
    )
    truth, stepped_out, part_off = (
        values.assuming(given)[condition] == 1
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
