"""From cells to a point: one at which the atoms that run across cells have the truths wanted.

The solver knows such atoms only roughly. Here they are computed as the rules compute them. Rounding
never turns a sum or a product back, so the corners of a box bound its values exactly.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xaibench.logic.expressions import ARITHMETIC, Arithmetic, Array, Expression, Values
from xaibench.proof.axes import Axis, between
from xaibench.proof.events import Relation
from xaibench.proof.limits import Clock

MOST_BOXES, TRIES, ROUNDS = 1_024, 256, 400
Wanted = Sequence[tuple[Relation, bool]]
ByAxis = Array | Mapping[int, Array]


def witness(
    axes: Sequence[Axis],
    corners: tuple[Array, Array],
    wanted: Wanted,
    rng: np.random.Generator,
    clock: Clock,
) -> tuple[Array | None, bool]:
    """A point between the corners if one was found, and whether it is sure that there is none."""
    plain = np.array([a.positions(np.array(a.usual[:1]))[0] if a.usual else 0 for a in axes])
    read = sorted({axis for relation, _ in wanted for axis in relation.axes.values()})
    lows, highs = (plain.clip(*corners)[None] for _ in corners)
    lows[0, read], highs[0, read] = (corner[read] for corner in corners)
    sure, linear = True, all(relation.sides for relation, _ in wanted)
    for turn in range(ROUNDS if linear else 4 * len(read)):
        clock.check()
        possible = np.broadcast_to(may_hold(axes, lows.T, highs.T, wanted), len(lows))
        if not len(lows := lows[possible]):
            return None, sure
        highs = highs[possible]
        tries = np.vstack([lows, highs, _drawn(axes, read, lows, highs, rng)])
        if (found := _holds(axes, tries, wanted)).any():
            return tries[found.argmax()], False
        kept = np.flatnonzero((lows != highs).any(axis=1))
        if len(kept) > MOST_BOXES:
            kept, sure = rng.choice(kept, MOST_BOXES, replace=False), False
        lows, highs = _halved(lows[kept], highs[kept], np.roll(read, turn))
    return None, False


def _halved(lows: Array, highs: Array, order: Array) -> tuple[Array, Array]:
    """Each box in two, along the first of these axes on which it has room."""
    box, axis = np.arange(len(lows)), order[(lows != highs)[:, order].argmax(axis=1)]
    middles = between(lows[box, axis], highs[box, axis], 2)[:, 1]
    upper_lows, lower_highs = lows.copy(), highs.copy()
    upper_lows[box, axis], lower_highs[box, axis] = middles + 1, middles
    return np.vstack([lows, upper_lows]), np.vstack([lower_highs, highs])


def _drawn(
    axes: Sequence[Axis], read: list[int], lows: Array, highs: Array, rng: np.random.Generator
) -> Array:
    """Points in the boxes, many of them on a side."""
    boxes = rng.integers(len(lows), size=TRIES)
    points = lows[boxes]
    for i in read:
        low, high = (axes[i].values(side[boxes, i]).astype(float) for side in (lows, highs))
        shares = rng.uniform(-0.5, 1.5, TRIES).clip(0, 1)
        drawn = axes[i].positions(low + shares * (high - low))
        points[:, i] = drawn.clip(lows[boxes, i], highs[boxes, i])
    return np.asarray(points)


def _values(axes: Sequence[Axis], positions: ByAxis, relation: Relation) -> Values:
    return Values({name: axes[i].values(positions[i]) for name, i in relation.axes.items()})


def _holds(axes: Sequence[Axis], points: Array, wanted: Wanted) -> Array:
    found = np.ones(len(points), bool)
    for relation, truth in wanted:
        values, sides = _values(axes, points.T, relation), relation.sides
        found &= (values[sides[0]] < values[sides[1]] if sides else values[relation.atom]) == truth
    return found


def may_hold(axes: Sequence[Axis], lows: ByAxis, highs: ByAxis, wanted: Wanted) -> Array:
    """For each box, whether every linear relation by itself can have its truth there."""
    found = np.ones(1, bool)
    for relation, truth in wanted:
        if relation.sides:
            ends = _values(axes, lows, relation), _values(axes, highs, relation)
            smaller, larger = (_bounds(side, *ends) for side in relation.sides)
            found = found & (smaller[0] < larger[1] if truth else smaller[1] >= larger[0])
    return found


def _bounds(expression: Expression, lows: Values, highs: Values) -> tuple[Any, Any]:
    if not isinstance(expression, Arithmetic):
        return lows[expression], highs[expression]
    left, right = (_bounds(part, lows, highs) for part in expression.operands)
    operation, dtype = ARITHMETIC[expression.symbol], np.result_type(left[0], right[0], 0.0)
    corners = [operation(a, b, dtype=dtype) for a in left for b in right]
    return np.min(corners, axis=0), np.max(corners, axis=0)
