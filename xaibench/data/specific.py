"""Specific sets: the rows on which one condition alone decides the outcome."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from xaibench.data.dataset import Dataset, checked_rows, complete
from xaibench.data.sampling import draw
from xaibench.rules import logic
from xaibench.rules.expressions import Array, Columns, merge_variables
from xaibench.rules.logic import Formula
from xaibench.rules.problem import Problem
from xaibench.rules.space import MAX_ENUMERATION, assignments, connected, enumerate_rows

SpecificRows = int | Literal["exhaustive"]
STABLE_ROWS = 10_000  # A standard error of at most half a point.


class Enumeration(NamedTuple):
    """Per outcome: the table's rows that give it, and what the other variables must then meet."""

    table: Columns
    rows: list[Array]
    events: list[Formula]


def specific_set(
    problem: Problem, name: str, rows: SpecificRows, rng: np.random.Generator
) -> Dataset:
    """Half of `rows` per outcome; where the assignments fit, each equally often instead.

    With "exhaustive", each assignment appears once, as in the paper.
    """
    check_specific_rows(problem, name, rows)
    events = [problem.deciding(name, outcome) for outcome in (False, True)]
    refused, accepted = map(problem.space.chance, events)
    half = 1 if rows == "exhaustive" else -(-rows // 2)
    listed = _enumerate(problem, name, MAX_ENUMERATION if rows == "exhaustive" else rows)
    if listed:
        picks = [np.tile(each, -(-half // len(each))) for each in listed.rows]
        columns = draw(problem, listed.events, np.repeat([0, 1], list(map(len, picks))), rng)
        picked = np.concatenate(picks)
        columns |= {variable: values[picked] for variable, values in listed.table.items()}
    else:
        columns = draw(problem, events, np.repeat([0, 1], half), rng)
    return replace(complete(problem, columns, rng), natural_share=accepted / (accepted + refused))


def check_specific_rows(problem: Problem, name: str, rows: SpecificRows) -> None:
    if name not in problem.conditions:
        raise ValueError(f"no condition is named {name!r}; there are {list(problem.conditions)}")
    if rows != "exhaustive":
        checked_rows("specific_rows", rows, problem, minimum=10)
    elif not _enumerate(problem, name, MAX_ENUMERATION):
        raise ValueError(
            f"an exhaustive set for {name!r} is past the limit of {MAX_ENUMERATION:,} "
            "assignments. Give a number of rows, and it is sampled"
        )


def _enumerate(problem: Problem, name: str, limit: int) -> Enumeration | None:
    """List the variables that this condition is linked to or, failing that, all of them."""
    own = problem.conditions[name].variables.keys()
    scopes = map(merge_variables, connected(problem.conditions.values()))
    for scope in (next(s for s in scopes if own <= s.keys()), problem.rule_variables):
        if assignments(scope.values()) > min(limit, MAX_ENUMERATION):
            return None
        table = enumerate_rows(list(scope.values()))
        groups = [g.truths_on(table) for g in problem.space.groups if g.variables[0].name in scope]
        where = {leaf: rows for group in groups for leaf, rows in group.rows_where.items()}
        truths = logic.Truths(sum(where), where, groups[0].all_rows)
        ways = [
            (rest, rows)
            for outcome in (False, True)
            for rest, rows in logic.split(problem.deciding(name, outcome), truths).items()
            if problem.space.chance(rest)
        ]
        # With several ways to an outcome, equal repeats would not be a uniform draw.
        if len(ways) == 2:
            return Enumeration(
                table, [logic.positions(rows) for _, rows in ways], [rest for rest, _ in ways]
            )
    return None
