"""Rows where one atom of a condition is about to tip the outcome, and the near set around them.

Every atom gets rows on which it alone tips the condition, so no branch of a rule is drowned by
another. The rules label each row afterwards. A badly placed row can be wasted, but never wrong.
"""

from typing import NamedTuple

import numpy as np

from xaibench.data.background import Focus
from xaibench.data.crossings import crossings, cuts_in_range, in_doubt, rounded
from xaibench.data.rows import Rows, concatenate
from xaibench.data.sampling import draw
from xaibench.logic.expressions import (
    Array,
    Comparison,
    Condition,
    IsEmpty,
    Membership,
    Values,
)
from xaibench.logic.formulas import every, some
from xaibench.logic.variables import Number

BRINK_ROWS = 600
MOST_GROUPINGS = 30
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
        by_atom: The brinks of each atom that has any.
        untested: The atoms that tip it on no row that could be found.
    """

    def __init__(self, focus: Focus, pool: Rows, rng: np.random.Generator) -> None:
        self._focus, self._rng, self._policy = focus, rng, pool.policy
        self.condition = focus.condition
        pool = pool.sample(len(pool), rng)
        self.pool = pool.take(np.argsort(turn_in_group(pool), kind="stable"))
        self._values = Values(self.pool)
        self.by_atom = [self._brinks_of(atom) for atom in focus.condition.atoms]
        self.untested = [
            a for a, found in zip(focus.condition.atoms, self.by_atom, strict=True) if not found
        ]
        self.by_atom = list(filter(None, self.by_atom))
        nearby = map(self._policy.conditions.get, self._policy.readers(focus.condition.variables))
        self._nearby_atoms = [
            a for c in (focus.condition, *nearby) if c is not None for a in c.atoms
        ]

    def near(self, count: int) -> Rows:
        """An equal part of `count` for each atom, on both sides of it."""
        parts = [
            self._around(brink, max(4, count // (len(self.by_atom) * len(brinks))))
            for brinks in self.by_atom
            for brink in brinks
        ]
        rows = concatenate(parts) if parts else self.pool.head(count)
        return rows.take(self._focus.matters(rows) & ~self.in_doubt(rows))

    def in_doubt(self, rows: Rows) -> Array:
        return in_doubt(self._nearby_atoms, rows)

    def _brinks_of(self, atom: Condition) -> list[Brink]:
        tips = self.pool.take(self._tips(atom, self._values, len(self.pool)))
        numbers = [v for v in atom.variables.values() if isinstance(v, Number)]
        numbers = [] if isinstance(atom, IsEmpty) else numbers
        found = self._placed(atom, numbers, tips)
        if sum(len(brink.rows) for brink in found) < min(BRINK_ROWS // 6, len(self.pool) // 20 + 1):
            tips = concatenate([tips.head(BRINK_ROWS // 6), *self._drawn_for(atom, numbers)])
            found = self._placed(atom, numbers, tips)
        if not found and numbers and atom.cuts is None:
            return self._placed(atom, [], tips)  # No single number moves it.
        return found

    def _tips(self, atom: Condition, values: Values, rows: int) -> Array:
        if_true, if_false = (values.assuming({atom: t})[self.condition] for t in (True, False))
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
        space, condition = self._policy.space, self.condition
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
        which = np.arange(min(BRINK_ROWS, len(self.pool))) % len(events)
        drawn = draw(space, events, which, self._rng, space.bits(condition.variables))
        rows = self.pool.head(len(which)).with_values(drawn)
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


def turn_in_group(rows: Rows) -> Array:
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
