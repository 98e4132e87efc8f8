"""The name of the rule that decides a row."""

import numpy as np

from xaibench.data.rows import Rows
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.rules.conditional import Deciding, Necessary
from xaibench.rules.problem import Problem


def deciders(problem: Problem, rows: Rows) -> Array:
    """Per row, the first rule that settles it alone. None where the rules leave the row open.

    Where it takes several conditions, as to accept a row, all of them are named.
    """
    names = np.full(len(rows), None, object)
    waiting = problem.demanded(rows) != UNKNOWN
    truths = rows.truths()
    for name, rule in problem.rules.items():
        if isinstance(rule, Deciding | Necessary):
            settles = np.isin(truths[name], problem.settling_truths(name))
        else:
            settles = rule.expected(rows) != UNKNOWN
        names[waiting & settles] = name
        waiting = waiting & ~settles
    if waiting.any():
        names[waiting] = _together(problem, rows.take(waiting))
    return names


def _together(problem: Problem, rows: Rows) -> Array:
    """The conditions on which each row's outcome turns or, if it turns on no one, all of them."""
    truths, listed = rows.truths(), np.array(list(problem.conditions))
    turns = np.column_stack(
        [np.broadcast_to(problem.turns_on(name, truths), len(rows)) for name in problem.conditions]
    )
    patterns, which = np.unique(turns, axis=0, return_inverse=True)
    joined = [", ".join(listed[each] if each.any() else listed) for each in patterns]
    return np.array(joined, object)[which.ravel()]
