"""Uniform draws among the rows on which an event holds."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from xaibench.rules import logic
from xaibench.rules.checks import whole_number
from xaibench.rules.expressions import Array, Columns
from xaibench.rules.logic import Formula
from xaibench.rules.problem import Problem
from xaibench.rules.space import Branch, Group, Space, named_stream

MAX_REJECTED_VALUES = 10**9
BATCH_ROWS = 2**18
SMALL_TABLE = 2**16
RARE_BRANCH = 0.05


def stream(seed: int, problem: Problem, *role: object) -> np.random.Generator:
    """The generator for one use. Nothing about the model or the run goes into it."""
    return named_stream(whole_number("seed", seed, minimum=0), problem.identity, *role)


def draw(
    problem: Problem, events: Sequence[Formula], which: Array, rng: np.random.Generator
) -> Columns:
    """Draw the rules' variables, so that `events[which[i]]` holds on row i."""
    return _draw_groups(problem, problem.space.groups, events, which, rng)


def draw_condition(problem: Problem, name: str, truth: Array, rng: np.random.Generator) -> Columns:
    """Draw one condition's own variables, so that it has the given truth on each row."""
    formula = problem.formulas[name]
    own = problem.conditions[name].variables
    groups = [g for g in problem.space.groups if any(v.name in own for v in g.variables)]
    drawn = _draw_groups(problem, groups, [logic.being(False, formula), formula], truth, rng)
    return {variable: drawn[variable] for variable in own}


def _draw_groups(
    problem: Problem,
    groups: Sequence[Group],
    events: Sequence[Formula],
    which: Array,
    rng: np.random.Generator,
) -> Columns:
    columns: Columns = {}
    state = which.astype(np.intp)
    for group in groups:
        options = [_branches(problem.space, event, group) for event in events]
        width = max(map(len, options))
        chosen = _choose(options, width, state, rng)
        padded = [each[min(i, len(each) - 1)] for each in options for i in range(width)]
        if _is_quicker_to_look_up(group, padded):
            columns |= _look_up(group, padded, chosen, rng)
        else:
            columns |= _reject(problem, group, events, padded, chosen, rng)
        numbers: dict[Formula, int] = {}
        state = np.take([numbers.setdefault(b.rest, len(numbers)) for b in padded], chosen)
        events = list(numbers)
    return columns


def _branches(space: Space, event: Formula, group: Group) -> list[Branch]:
    branches = space.branches(event, group)
    if group.size == 2 and branches[0].rows == 0b11:
        # With one value per branch, a Boolean needs no second draw.
        return [branches[0]._replace(rows=rows) for rows in (0b01, 0b10)]
    return branches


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


def _is_quicker_to_look_up(group: Group, branches: list[Branch]) -> bool:
    """Listing a large table's rows pays only where rejection would be slow."""
    rarest = min(branch.rows.bit_count() for branch in branches) / group.size
    return group.tabulated and (group.size <= SMALL_TABLE or rarest < RARE_BRANCH)


def _look_up(
    group: Group, branches: list[Branch], chosen: Array, rng: np.random.Generator
) -> Columns:
    if all(branch.rows.bit_count() == 1 for branch in branches):
        only = group.table_rows(np.array([branch.rows.bit_length() - 1 for branch in branches]))
        return {name: values.take(chosen) for name, values in only.items()}
    members = {branch.rows: logic.positions(branch.rows) for branch in branches}
    starts = dict(zip(members, accumulate(map(len, members.values()), initial=0), strict=False))
    first = np.take([starts[branch.rows] for branch in branches], chosen)
    count = np.take([len(members[branch.rows]) for branch in branches], chosen)
    offset = (rng.random(len(chosen)) * count).astype(np.intp)
    return group.table_rows(np.concatenate(list(members.values())).take(first + offset))


def _reject(
    problem: Problem,
    group: Group,
    events: Sequence[Formula],
    branches: list[Branch],
    chosen: Array,
    rng: np.random.Generator,
) -> Columns:
    """Draw freely, and keep the draws that take each row's branch."""
    columns = {
        v.name: np.empty(len(chosen), v.quantile(np.zeros(1)).dtype) for v in group.variables
    }
    width = len(branches) // len(events)
    budget = MAX_REJECTED_VALUES // len(columns) + 100 * len(chosen)
    for number, event in enumerate(events):
        own = range(number * width, (number + 1) * width)
        waiting = {i: np.flatnonzero(chosen == i) for i in own}
        while waiting := {i: rows for i, rows in waiting.items() if len(rows)}:
            needed = max(
                len(rows) * group.size // branches[i].rows.bit_count()
                for i, rows in waiting.items()
            )
            if needed > budget:
                raise ValueError(_too_rare(problem, group, needed, len(chosen)))
            size = min(BATCH_ROWS, needed + needed // 16 + 32)
            budget -= size
            batch = {v.name: v.draw(size, rng) for v in group.variables}
            found = logic.split(event, group.truths_on(batch))
            for i, rows in waiting.items():
                kept = logic.positions(found.get(branches[i].rest, 0))[: len(rows)]
                for name, values in batch.items():
                    columns[name][rows[: len(kept)]] = values[kept]
                waiting[i] = rows[len(kept) :]
    return columns


def _too_rare(problem: Problem, group: Group, needed: int, rows: int) -> str:
    variables = {variable.name for variable in group.variables}
    names = [name for name, c in problem.conditions.items() if variables & c.variables.keys()]
    return (
        f"conditions {names} are too rare to sample: {rows:,} rows would take about {needed:,} "
        f"draws of {sorted(variables)}. Narrow their ranges, or ask for fewer rows"
    )
