"""Why a condition was not learned: how little the training rows say about it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.dataset import Dataset
from xaibench.data.reading import read_labelled
from xaibench.diagnosis.findings import Coverage, Evidence, Value
from xaibench.rules.expressions import Array
from xaibench.rules.problem import Problem

LISTED_ROWS = 10


def coverage(problem: Problem, X: pd.DataFrame, y: Any) -> Coverage:
    """Per condition, the rows that it alone decides and the score of a model that ignores it.

    Also lists, by index, the rows whose labels contradict the rules.
    """
    rows, labels = read_labelled(problem, (X, y))
    assert rows.origin is not None
    found, contradicting = _count(rows, labels[rows.origin])
    index = X.index[rows.origin[contradicting]].tolist()
    listed = tuple(label if isinstance(label, Value) else str(label) for label in index)
    return replace(found, left_out=len(X) - len(rows), contradicting_rows=listed)


def summarise(found: Coverage) -> Coverage:
    return replace(found, contradicting_rows=found.contradicting_rows[:LISTED_ROWS])


def summarised_coverage(rows: Dataset, labels: Array) -> Coverage:
    found, contradicting = _count(rows, labels)
    return replace(found, contradicting_rows=tuple(contradicting[:LISTED_ROWS].tolist()))


def _count(rows: Dataset, labels: Array) -> tuple[Coverage, Array]:
    problem = rows.problem
    truths = problem.truths(rows.columns)
    decided = problem.decide(truths)
    conditions = {}
    for name in problem.conditions:
        ignoring = max(
            (problem.decide_if(name, truth, truths) for truth in problem.ways_to_ignore(name)),
            key=lambda answers: np.count_nonzero(answers == labels),
        )
        accuracy = float(np.count_nonzero(ignoring == labels) / len(labels))
        decides = int(np.count_nonzero(ignoring != decided))
        conditions[name] = Evidence(decides, accuracy if problem.sufficient else None)
    contradicting = np.flatnonzero(decided != labels if problem.sufficient else labels & ~decided)
    return Coverage(len(rows), 0, conditions, len(contradicting), ()), contradicting
