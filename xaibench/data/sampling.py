"""Uniform draws among the rows on which an event holds.

A row is filled in group by group. Each way to fill a group is taken in proportion to the number
of whole rows that it leads to. For "at least 2 of a, b, c", which 4 of 8 rows meet:

    a = 0 leaves "b and c", with 1 row:  taken 1 time in 4.  Then b = 1, and c = 1.
    a = 1 leaves "b or c", with 3 rows:  taken 3 times in 4. Then b = 0 one time in 3, and so on.

Every row comes 1 time in 4, and no draw is wasted, however rare the event. What cannot be counted
goes to `logic/tangles.py`.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.counting import Branch, Counter, Group
from xaibench.logic.expressions import Array
from xaibench.logic.formulas import Formula
from xaibench.logic.space import Factor, Space


def draw(
    space: Space,
    events: Sequence[Formula],
    which: Array,
    rng: np.random.Generator,
    variables: int | None = None,
) -> dict[str, Array]:
    """Draw so that `events[which[i]]` holds on row i. Each event must be possible.

    With a bit set of `variables`, only they are drawn, and those that the events tie to them.
    """
    wanted = (1 << len(space.variables)) - 1 if variables is None else variables
    columns: dict[str, Array] = {}
    steps: list[tuple[Group, _Progress]] = []
    which = which.astype(np.intp, copy=False)
    for factor in space.factors(events, wanted):
        if not factor.variables & wanted:
            continue
        if counter := space.counter(factor):
            progress = _Progress(counter, factor.events, which)
            steps += [(group, progress) for group in counter.groups]
        else:
            columns |= _uncounted(space, factor, which, rng)
    for group, progress in sorted(steps, key=lambda s: space.bits([s[0].variables[0].name])):
        columns |= progress.fill(group, rng)
    return columns


class _Progress:
    """What is left of one factor's event, on each row."""

    def __init__(self, counter: Counter, events: Sequence[Formula], which: Array) -> None:
        self._counter, self._events, self._which = counter, events, which

    def fill(self, group: Group, rng: np.random.Generator) -> dict[str, Array]:
        events, state = _distinct(self._events, self._which)
        options = [self._branches(event, group) for event in events]
        width = max(map(len, options))
        chosen = _choose(options, width, state, rng)
        padded = [each[min(i, len(each) - 1)] for each in options for i in range(width)]
        if group is self._counter.groups[-1]:
            del self._which
        else:
            self._events, self._which = [branch.rest for branch in padded], chosen
        return _look_up(group, padded, chosen, rng)

    def _branches(self, event: Formula, group: Group) -> list[Branch]:
        branches = self._counter.branches(event, group)
        if group.size == 2 and branches[0].rows == 0b11 and not group.cells:
            # With one value per branch, a Boolean needs no second draw.
            return [branches[0]._replace(rows=rows) for rows in (0b01, 0b10)]
        return branches


def _distinct(events: Sequence[Formula], which: Array) -> tuple[list[Formula], Array]:
    numbers: dict[Formula, int] = {}
    renumbered = np.take([numbers.setdefault(event, len(numbers)) for event in events], which)
    return list(numbers), renumbered


def _choose(
    options: list[list[Branch]], width: int, state: Array, rng: np.random.Generator
) -> Array:
    """Each row's branch, numbered state * width + choice."""
    bounds = np.full((width - 1, len(options)), np.inf, np.float32)
    for i, branches in enumerate(options):
        *sums, total = accumulate(branch.chance for branch in branches)
        bounds[: len(sums), i] = [partial / total for partial in sums]
    chosen = state * width
    if width > 1:
        uniform = rng.random(len(state), np.float32)
        for bound in bounds:
            chosen += uniform >= bound.take(state)
    return chosen


def _look_up(
    group: Group, branches: list[Branch], chosen: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """One of the table's rows from each row's branch."""
    if not group.cells and all(branch.rows.bit_count() == 1 for branch in branches):
        only = group.table_rows(np.array([b.rows.bit_length() - 1 for b in branches]), rng)
        return {name: values.take(chosen) for name, values in only.items()}
    members = {rows: formulas.positions(rows) for rows in dict.fromkeys(b.rows for b in branches)}
    listed = list(members.values())
    own = np.take([list(members).index(branch.rows) for branch in branches], chosen)
    uniform = rng.random(len(chosen))
    counts = np.array(list(map(len, listed)))
    ends = counts.cumsum()
    if group.cells:
        shares = [group.weights[rows].cumsum() / group.weights[rows].sum() for rows in listed]
        bounds = np.concatenate([i + each for i, each in enumerate(shares)])
        picked = np.searchsorted(bounds, own + uniform).clip((ends - counts)[own], ends[own] - 1)
    else:
        picked = (ends - counts)[own] + (uniform * counts[own]).astype(np.intp)
    return group.table_rows(np.concatenate(listed).take(picked), rng)


def _uncounted(
    space: Space, factor: Factor, which: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """Event by event, since one alone often comes apart into factors that can be counted."""
    events, state = _distinct(factor.events, which)
    if len(events) == 1:
        return space.tangle(factor.variables, events[0]).draw(len(which), rng)
    parts = [
        draw(space, [event], np.zeros(count, np.intp), rng, factor.variables)
        for event, count in zip(events, np.bincount(state), strict=False)
        if count
    ]
    back = np.empty(len(state), np.intp)
    back[np.argsort(state.astype(np.uint16), kind="stable")] = np.arange(len(state))
    return {name: np.concatenate([part[name] for part in parts])[back] for name in parts[0]}
