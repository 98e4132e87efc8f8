"""Why a condition was not learned: how little the training rows say about it."""

from dataclasses import replace
from typing import Any

import numpy as np

from xaibench.data.reading import read_labelled
from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Coverage, Evidence, Value
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.logic.policy import REFUSED
from xaibench.rules.problem import Problem

LISTED_ROWS = 10


def coverage(problem: Problem, X: Any, y: Any) -> Coverage:
    """Per condition, the rows that it alone decides and the score of a model that ignores it.

    Also lists, by index, the rows whose labels contradict the rules.
    """
    rows, labels = read_labelled(problem, (X, y))
    found = coverage_of(rows, labels, listed=None)
    assert rows.base.frame is not None
    index = rows.base.frame.index_labels(np.array(found.contradicting_rows, np.intp))
    return replace(
        found, contradicting_rows=tuple(i if isinstance(i, Value) else str(i) for i in index)
    )


def summarise(found: Coverage) -> Coverage:
    return replace(found, contradicting_rows=found.contradicting_rows[:LISTED_ROWS])


def coverage_of(rows: Rows, labels: Array, listed: int | None = LISTED_ROWS) -> Coverage:
    """The first `listed` contradicting rows are given by their positions."""
    policy, truths, decided = rows.policy, rows.truths(), rows.outcomes
    known = decided != UNKNOWN
    count = int(np.count_nonzero(known))
    if not count:
        raise ValueError("the rules give an outcome to no row of the training data")
    conditions = {}
    for name in policy.conditions:
        ignoring = max(
            (policy.decide_if(name, truth, truths) for truth in policy.ways_to_ignore(name)),
            key=lambda answers: np.count_nonzero(answers == labels),
        )
        accuracy = float(np.count_nonzero(known & (ignoring == labels)) / count)
        decides = int(np.count_nonzero(known & (ignoring != decided)))
        conditions[name] = Evidence(decides, accuracy if policy.gives_labels else None)
    demanded = known if policy.gives_labels else decided == REFUSED
    contradicting = np.flatnonzero(demanded & (decided != labels))
    return Coverage(
        count,
        len(rows) - count,
        conditions,
        len(contradicting),
        tuple(contradicting[:listed].tolist()),
    )
