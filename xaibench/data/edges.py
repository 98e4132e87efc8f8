"""Edge sets: exact values that no random draw would hit, each tried in every group of rows."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from xaibench.data.brinks import Brink, Brinks, turn_in_group
from xaibench.data.crossings import cuts_in_range, either_side
from xaibench.data.rows import Rows, concatenate
from xaibench.logic.expressions import Array, Condition, IsEmpty, Variable
from xaibench.logic.variables import Number

FEWEST_STARTS, STARTS_PER_REPEAT = 12, 6
MOST_ROWS = 20_000
MOST_VALUES = 500
MOST_CROSSED = 8


class _Part(NamedTuple):
    """`turns` says how soon each row is wanted, where a budget cannot have them all."""

    rows: Rows
    turns: Array

    def later(self, factor: float) -> _Part:
        return _Part(self.rows, (self.turns + 1) * factor - 1)


def edge_rows(brinks: Brinks, repeats: int) -> Rows:
    """Each value on `repeats` rows of every group. The most telling rows come first."""
    listed = [brink for found in brinks.by_atom for brink in found]
    room = MOST_ROWS // max(1, len(listed))
    parts, sides = [], []
    for brink in listed:
        picked = _covering(brink.rows, repeats)
        starts = _starts(brink.rows, picked)
        own = list(_across(brink, picked, room))
        parts += own
        sides.append(own[0])
        if brink.variable is not None:
            parts.append(
                _tried(starts, brink.variable, _landmarks(brink.variable), room).later(1.5)
            )

    # A model's special case for one value can hide behind any other part of the rule.
    numbers = [v for v in brinks.condition.variables.values() if isinstance(v, Number)]
    pairs = product(zip(listed[:MOST_CROSSED], sides, strict=False), numbers[:MOST_CROSSED])
    for (brink, side), variable in pairs:
        if variable.name not in brink.atom.variables:
            early = side.turns <= max(FEWEST_STARTS, side.turns.max(initial=0)) / 2
            starts = _Part(side.rows.take(early), side.turns[early])
            parts.append(_tried(starts, variable, _landmarks(variable), room // 4).later(4))

    parts += _elsewhere(brinks.condition, _starts(brinks.pool, _covering(brinks.pool, repeats)))
    rows = _in_turn(parts)
    first = np.sort(np.unique(rows.hashes(), return_index=True)[1])
    return rows.take(first[~brinks.in_doubt(rows)[first]])


def at_landmarks(pool: Rows, variables: list[Variable], repeats: int = 4) -> Rows:
    """Rows of every group, with one of these variables at a range end, at zero, or at any value."""
    starts = _starts(pool, _covering(pool, repeats))
    return _in_turn([_tried(starts, v, _landmarks(v), MOST_ROWS) for v in variables])


def _across(brink: Brink, picked: Array, room: int) -> Iterator[_Part]:
    """On each threshold and a step either side; or, with no threshold, on each value."""
    starts = _starts(brink.rows, picked)
    if brink.variable is None:
        for variable in brink.atom.variables.values():
            yield _tried(starts, variable, _landmarks(variable, brink.atom), room)
        return
    cuts = cuts_in_range(brink.atom, brink.variable)
    spots = np.array(cuts)[:, None] if cuts else brink.at[picked][None]
    yield _tried(
        starts,
        brink.variable,
        np.concatenate(either_side(brink.variable, spots, starts.rows)),
        room,
    )


def _elsewhere(condition: Condition, starts: _Part) -> Iterator[_Part]:
    """A form full of zeros; and other variables at their landmarks, unless rows are real."""
    rows, policy = starts.rows, starts.rows.policy
    linked = [condition, *(policy.conditions[name] for name in policy.readers(condition.variables))]
    numbers = [v for each in linked for v in each.variables.values() if isinstance(v, Number)]
    blank = {v.name: np.full(len(rows), np.clip(0.0, v.low, v.high)) for v in numbers}
    yield _Part(rows.with_values(blank), starts.turns).later(4)
    if rows.base.frame is not None:
        return
    rows = rows.head(FEWEST_STARTS)
    few = _Part(rows, starts.turns[: len(rows)]).later(8)
    numbers = [v for v in policy.irrelevant if isinstance(v, Number)]
    for mark in ("low", "high") if numbers else ():
        yield few._replace(
            rows=rows.with_values({v.name: np.full(len(rows), getattr(v, mark)) for v in numbers})
        )
    for v in policy.variables.values():
        if v.missing and v.name not in condition.variables:
            yield few._replace(rows=rows.with_values({v.name: np.full(len(rows), v.empty)}))


def _tried(starts: _Part, variable: Variable, values: Array, room: int) -> _Part:
    """Each start with each value in range. `values` has a column per start, or one for all."""
    width = min(len(starts.rows), max(2, room // len(values)))
    cells = np.broadcast_to(values, (len(values), len(starts.rows)))[:, :width].ravel()
    picked = np.tile(np.arange(width), len(values))
    if isinstance(variable, Number):
        kept = ~((cells < variable.low) | (cells > variable.high))
        cells, picked = cells[kept], picked[kept]
    return _Part(starts.rows.take(picked).with_values({variable.name: cells}), starts.turns[picked])


def _starts(rows: Rows, picked: Array) -> _Part:
    return _Part(rows.take(picked), np.arange(len(picked)))


def _in_turn(parts: list[_Part]) -> Rows:
    order = np.argsort(np.concatenate([part.turns for part in parts]), kind="stable")
    return concatenate(part.rows for part in parts).take(order)


def _covering(rows: Rows, repeats: int) -> Array:
    turns = turn_in_group(rows)
    return np.argsort(turns, kind="stable")[
        : max(STARTS_PER_REPEAT * repeats, int(np.sum(turns < repeats)))
    ]


def _landmarks(variable: Variable, atom: Condition | None = None) -> Array:
    """Range ends and zero, or each value; and the empty cell, if allowed or asked about."""
    if isinstance(variable, Number):
        values = np.unique([variable.low, variable.high, np.clip(0.0, variable.low, variable.high)])
    else:
        listed = np.array(getattr(atom, "listed", ()), int)
        values = variable.at(np.union1d(np.arange(min(variable.size, MOST_VALUES)), listed))
    if variable.missing or isinstance(atom, IsEmpty):
        values = np.append(values, variable.empty)
    return values[:, None]
