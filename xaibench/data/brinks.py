"""The near and edge sets: rows where one atom of a condition is about to tip the outcome.

Every atom gets rows on which it alone tips the condition, so no branch of a rule is drowned by
another. The rules label each row afterwards. A badly placed row can be wasted, but never wrong.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xaibench.data.background import Focus
from xaibench.data.crossings import crossings, cuts_in_range, either_side, in_doubt, rounded
from xaibench.data.rows import Rows, concatenate
from xaibench.data.sampling import draw
from xaibench.logic.expressions import (
    Array,
    Comparison,
    Condition,
    IsEmpty,
    Membership,
    Values,
    Variable,
)
from xaibench.logic.formulas import every, some
from xaibench.logic.variables import Number

BRINK_ROWS = 600
FEWEST_STARTS = 12
MOST_EDGES = 20_000
MOST_GROUPINGS = 30
MOST_VALUES = 500
ZERO_DECADES = 3  # A threshold of zero has no scale, so it gets those from 1 to 1,000.


class Brink(NamedTuple):
    """Rows on which an atom tips the outcome. For a number, `at` is where, along `variable`."""

    atom: Condition
    rows: Rows
    variable: Number | None = None
    at: Array = np.empty(0)


class Brinks:
    """Built from a pool of rows on which the condition matters.

    Attributes:
        untested: The atoms that tip it on no row that could be found.
    """

    def __init__(self, focus: Focus, pool: Rows, rng: np.random.Generator) -> None:
        self._focus, self._rng, self._policy = focus, rng, pool.policy
        pool = pool.sample(len(pool), rng)
        self._pool = pool.take(np.argsort(_turn_in_group(pool), kind="stable"))
        self._values = Values(self._pool)
        self._by_atom = [self._brinks_of(atom) for atom in focus.condition.atoms]
        self.untested = [
            a for a, found in zip(focus.condition.atoms, self._by_atom, strict=True) if not found
        ]
        self._by_atom = list(filter(None, self._by_atom))
        nearby = map(self._policy.conditions.get, self._policy.readers(focus.condition.variables))
        self._nearby_atoms = [
            a for c in (focus.condition, *nearby) if c is not None for a in c.atoms
        ]

    def near(self, count: int) -> Rows:
        """An equal part of `count` for each atom, on both sides of it."""
        parts = [
            self._around(brink, max(4, count // (len(self._by_atom) * len(brinks))))
            for brinks in self._by_atom
            for brink in brinks
        ]
        rows = concatenate(parts) if parts else self._pool.head(count)
        return rows.take(self._focus.matters(rows) & ~in_doubt(self._nearby_atoms, rows))

    def edges(self, repeats: int) -> Rows:
        """Exact values, each on `repeats` rows of every group. The most telling come first."""
        parts, turns = [], []

        def cross(starts: Rows, variable: Variable, values: Array, pace: float) -> None:
            """`values` has a row per value, and a column per start or one for all."""
            room = max(2, MOST_EDGES // (len(values) * len(self._focus.condition.atoms)))
            values = np.broadcast_to(values, (len(values), len(starts)))[:, :room]
            picked = np.tile(np.arange(values.shape[1]), len(values))
            kept = _in_range(variable, values.ravel())
            parts.append(
                starts.take(picked[kept]).with_values({variable.name: values.ravel()[kept]})
            )
            turns.append(picked[kept] * pace)

        for brink in (brink for brinks in self._by_atom for brink in brinks):
            picked = _covering(brink.rows, repeats)
            starts = brink.rows.take(picked)
            if brink.variable is not None:
                cuts = cuts_in_range(brink.atom, brink.variable)
                spots = np.array(cuts)[:, None] if cuts else brink.at[picked][None]
                cross(
                    starts,
                    brink.variable,
                    np.concatenate(either_side(brink.variable, spots, starts)),
                    1,
                )
            for variable in brink.atom.variables.values():
                if brink.variable is None or variable is brink.variable:
                    cross(starts, variable, _landmarks(variable, brink.atom)[:, None], 1.5)
        ordinary = self._pool.take(_covering(self._pool, repeats))
        for variable in self._focus.condition.variables.values() if self._by_atom[1:] else ():
            if isinstance(variable, Number):
                cross(ordinary, variable, _landmarks(variable)[:, None], 3)
        parts += self._elsewhere()
        turns += [np.arange(len(part)) * 4.0 + 4 for part in parts[len(turns) :]]
        rows = concatenate(parts or [ordinary])
        rows = rows.take(np.argsort(np.concatenate(turns), kind="stable")) if turns else rows
        first = np.sort(np.unique(rows.hashes(), return_index=True)[1])
        return rows.take(first[~in_doubt(self._nearby_atoms, rows)[first]])

    def _elsewhere(self) -> list[Rows]:
        """Generated rows with the other variables at their landmarks. Real rows bring their own."""
        if self._pool.base.frame is not None:
            return []
        starts, parts = self._pool.head(FEWEST_STARTS), []
        numbers = [v for v in self._policy.irrelevant if isinstance(v, Number)]
        for i in range(3 if numbers else 0):
            marks = {v.name: np.full(len(starts), np.resize(_landmarks(v), 3)[i]) for v in numbers}
            parts.append(starts.with_values(marks))
        for v in self._policy.variables.values():
            if v.missing and v.name not in self._focus.condition.variables:
                parts.append(starts.with_values({v.name: np.full(len(starts), v.empty)}))
        return parts

    def _brinks_of(self, atom: Condition) -> list[Brink]:
        tips = self._pool.take(self._tips(atom, self._values, len(self._pool)))
        numbers = [v for v in atom.variables.values() if isinstance(v, Number)]
        numbers = [] if isinstance(atom, IsEmpty) else numbers
        found = self._placed(atom, numbers, tips)
        if sum(len(brink.rows) for brink in found) < min(
            BRINK_ROWS // 6, len(self._pool) // 20 + 1
        ):
            tips = concatenate([tips.head(BRINK_ROWS // 6), *self._drawn_for(atom, numbers)])
            found = self._placed(atom, numbers, tips)
        if not found and numbers and atom.cuts is None:
            return self._placed(atom, [], tips)  # No single number moves it.
        return found

    def _tips(self, atom: Condition, values: Values, rows: int) -> Array:
        if_true, if_false = (
            values.assuming({atom: t})[self._focus.condition] for t in (True, False)
        )
        return np.broadcast_to(if_true != if_false, rows)

    def _placed(self, atom: Condition, numbers: list[Number], rows: Rows) -> list[Brink]:
        rows = rows.head(max(BRINK_ROWS, len(atom.cuts or ())))
        if not numbers:
            return [Brink(atom, rows)] if len(rows) else []
        if len(rows) and len(atom.cuts or ()) > len(rows):
            rows = rows.sample(len(atom.cuts or ()), self._rng)
        if len(numbers) > 1:
            # With round numbers in the other columns, a formula's threshold can be met exactly.
            plain = {
                v.name: rounded(rows[v.name].astype(float), 2).clip(v.low, v.high) for v in numbers
            }
            rows = concatenate(
                [rows.with_values(plain).head(BRINK_ROWS // 2), rows.head(BRINK_ROWS // 2)]
            )
        brinks = []
        for variable in numbers if len(rows) else ():
            at = crossings(atom, variable, rows, self._rng)
            found = ~np.isnan(at)
            placed, at = rows.take(found).with_values({variable.name: at[found]}), at[found]
            values = Values(placed)
            kept = np.flatnonzero(
                self._focus.matters(placed) & self._tips(atom, values, len(placed))
            )
            if isinstance(atom, Comparison):
                inexact = (values[atom.left] != values[atom.right]) | in_doubt([atom], placed)
                kept = kept[np.argsort(inexact[kept], kind="stable")]
            if len(kept):
                brinks.append(Brink(atom, placed.take(kept), variable, at[kept]))
        return brinks

    def _drawn_for(self, atom: Condition, numbers: list[Number]) -> list[Rows]:
        """Rows for an atom that seldom tips the pool's. Linked variables are drawn to fit."""
        space, condition = self._policy.space, self._focus.condition
        if_false, if_true = (space.sides_if(condition, atom, truth) for truth in (False, True))
        tips = some(every(if_true.true, if_false.false), every(if_true.false, if_false.true))
        wanted = list(space.sides(atom))
        if numbers and atom.cuts is not None:
            [variable], cuts = numbers, cuts_in_range(atom, numbers[0])
            wanted = [
                space.sides(variable.isin(cuts if variable.size == np.inf else np.rint(cuts))).true
            ]
        events = [
            e for each in wanted if space.is_possible(e := every(self._focus.context, tips, each))
        ]
        if not events:
            return []
        which = np.arange(min(BRINK_ROWS, len(self._pool))) % len(events)
        drawn = draw(space, events, which, self._rng, space.bits(condition.variables))
        rows = self._pool.head(len(which)).with_values(drawn)
        return [rows.take(self._focus.matters(rows))]

    def _around(self, brink: Brink, count: int) -> Rows:
        picked = np.resize(self._rng.permutation(len(brink.rows)), count)
        rows, variable, space = brink.rows.take(picked), brink.variable, self._policy.space
        upward = self._rng.permutation(count) % 2
        if variable is None:
            events = list(filter(space.is_possible, space.sides(brink.atom)))
            names = space.bits(brink.atom.variables)
            return rows.with_values(draw(space, events, upward % len(events), self._rng, names))
        at = brink.at[picked]
        scale = variable.scale_at(at)
        scale = np.where(scale, scale, 10 ** self._rng.uniform(0, ZERO_DECADES, count))
        reach = np.where(
            upward, np.minimum(scale, variable.high - at), -np.minimum(scale, at - variable.low)
        )
        if isinstance(brink.atom, Membership) or getattr(brink.atom, "symbol", "") in ("==", "!="):
            reach *= self._rng.random(count) < 0.5
        spots = at + reach * self._rng.random(count)
        if variable.size != np.inf:
            spots = np.where(upward & (reach > 0), np.ceil(spots), np.floor(spots))
        return rows.with_values({variable.name: spots})


def at_landmarks(pool: Rows, variables: list[Variable], repeats: int = 4) -> Rows:
    """Rows of every group, with one of these variables at a range end, at zero, or at any value."""
    starts = pool.take(_covering(pool, repeats))
    parts, turns = [], []
    for variable in variables:
        values = _landmarks(variable)
        picked = np.arange(min(len(starts), max(2, MOST_EDGES // len(values)))).repeat(len(values))
        parts.append(
            starts.take(picked).with_values({variable.name: np.resize(values, len(picked))})
        )
        turns.append(picked)
    return concatenate(parts).take(np.argsort(np.concatenate(turns), kind="stable"))


def _turn_in_group(rows: Rows) -> Array:
    """Per row, how many earlier rows its least seen group has. Those with 0 cover every group."""
    turns = np.arange(len(rows))
    groupings = rows.base.groupings
    for name in sorted(groupings, key=lambda name: -len(groupings[name].labels))[:MOST_GROUPINGS]:
        if grouping := rows.grouping(name):
            counts = np.bincount(grouping.codes)
            order = np.argsort(grouping.codes, kind="stable")
            within = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
            turns[order] = np.minimum(turns[order], within)
    return turns


def _covering(rows: Rows, repeats: int) -> Array:
    turns = _turn_in_group(rows)
    return np.argsort(turns, kind="stable")[: max(FEWEST_STARTS, np.count_nonzero(turns < repeats))]


def _landmarks(variable: Variable, atom: Condition | None = None) -> Array:
    """Range ends and zero, or each value; and the empty cell, if allowed or asked about."""
    if isinstance(variable, Number):
        values = np.unique([variable.low, variable.high, np.clip(0.0, variable.low, variable.high)])
    else:
        listed = np.array(getattr(atom, "listed", ()), int)
        values = variable.at(np.union1d(np.arange(min(variable.size, MOST_VALUES)), listed))
    return (
        np.append(values, variable.empty)
        if variable.missing or isinstance(atom, IsEmpty)
        else values
    )


def _in_range(variable: Variable, values: Array) -> Array:
    if not isinstance(variable, Number):
        return np.ones(len(values), bool)
    return np.asarray(~((values < variable.low) | (values > variable.high)))
