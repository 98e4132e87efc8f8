"""Users' DataFrames and labels, checked and turned into the problem's terms."""

from __future__ import annotations

from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.dataset import Dataset
from xaibench.rules.expressions import Array
from xaibench.rules.problem import Problem

Labelled = tuple[pd.DataFrame, Any]


def read_rows(problem: Problem, frame: pd.DataFrame, role: str) -> Dataset:
    """The rows that have no empty declared cell, labelled by the rules."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"{role} must be a pandas DataFrame, not {type(frame).__name__}")
    if frame.columns.has_duplicates:
        repeated = list(frame.columns[frame.columns.duplicated()])
        raise ValueError(f"{role} has more than one column named {repeated}")
    require_columns(list(problem.variables), frame, f"{role} lacks the declared column")
    empty = np.logical_or.reduce([_is_empty(frame[name]) for name in problem.variables])
    origin = np.flatnonzero(~empty)
    columns = {name: v.read(frame[name].iloc[origin]) for name, v in problem.variables.items()}
    accepted = problem.decide(problem.truths(columns))
    return Dataset(problem, columns, accepted, source=frame, origin=origin)


def read_labelled(problem: Problem, training: Labelled) -> tuple[Dataset, Array]:
    """The usable rows of a pair (X, y), and whether y accepts each row of X."""
    if not isinstance(training, tuple | list) or len(training) != 2:
        raise TypeError("training must be a pair (X, y)")
    frame, labels = training
    rows = read_rows(problem, frame, "the training data")
    if not len(rows):
        raise ValueError("the training data has no row without an empty declared cell")
    return rows, read_labels(problem, labels, len(frame), "y holds")


def with_declared_types(problem: Problem, frame: pd.DataFrame) -> pd.DataFrame:
    """A copy with every row, in which declared columns are typed as in generated rows."""
    typed = frame.reset_index(drop=True)
    for name, variable in problem.variables.items():
        cells = typed[name][~_is_empty(typed[name])]
        column = pd.Series(variable.show(variable.read(cells)), cells.index)
        if len(cells) < len(typed) and column.dtype == bool:
            column = column.astype(float)
        typed[name] = column.reindex(typed.index)
    return typed


def read_labels(problem: Problem, labels: Any, rows: int, subject: str) -> Array:
    """Whether each label is the accepting one. `subject` starts the error messages."""
    values = np.asarray(labels)
    if values.shape == (rows, 2):
        raise ValueError(f"{subject} two columns, like probabilities; it needs one label per row")
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{subject} shape {values.shape} for {rows:,} rows; it needs one label per row"
        )
    values = values.ravel()
    if (missing := pd.isna(values)).any():
        raise ValueError(f"{subject} NaN or None for {missing.sum():,} of {len(values):,} rows")
    refused, accepted = (np.asarray(values == label) for label in problem.labels)
    if (unknown := ~(refused | accepted)).any():
        example = values[unknown][:1].tolist()[0]
        if isinstance(example, float) and not example.is_integer():
            raise ValueError(
                f"{subject} probabilities or scores, such as {example:.3g}; "
                f"turn them into the labels {problem.labels}"
            )
        raise ValueError(
            f"{subject} the unknown label {example!r}; the problem's are {problem.labels}. "
            "Name your own with Problem(..., labels=(refused, accepted))"
        )
    return accepted


def require_columns(names: list[Any], frame: pd.DataFrame, complaint: str) -> None:
    missing = [name for name in names if name not in frame.columns]
    if missing:
        present = {str(column).lower(): column for column in frame.columns if column not in names}
        close = get_close_matches(str(missing[0]).lower(), present, n=1)
        hint = f" (there is {present[close[0]]!r})" if close else ""
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        raise ValueError(f"{complaint} {missing[0]!r}{hint}{more}")


def _is_empty(cells: pd.Series[Any]) -> Array:
    empty = cells.isna().to_numpy()
    if cells.dtype.kind in "biuf":
        return empty
    blanks = [value for value in cells.unique() if isinstance(value, str) and not value.strip()]
    return np.asarray(empty | cells.isin(blanks).to_numpy())
