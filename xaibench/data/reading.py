"""Users' frames and labels, checked and turned into the problem's terms."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.frames import UserFrame, user_frame
from xaibench.data.rows import Base, Rows
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.logic.policy import Label, Policy

ROUNDING = 1e-6

Labelled = tuple[Any, Any]
"""A frame X, and its labels y."""


def read_rows(policy: Policy, frame: Any, role: str, names: Iterable[str] | None = None) -> Rows:
    """Every row as it is, with its empty cells and any number outside its declared range."""
    own = user_frame(frame, role)
    names = list(names or policy.variables)
    require_columns(names, own.columns, f"{role} lacks the declared column")
    columns = {name: policy.variables[name].read(own.series(name)) for name in names}
    return Base(policy, columns, own).rows


def read_labelled(policy: Policy, training: Labelled) -> tuple[Rows, Array]:
    """The rows of a pair (X, y), and the outcome that y gives each."""
    if not isinstance(training, tuple | list) or len(training) != 2:
        raise TypeError("training must be a pair (X, y)")
    frame, labels = training
    rows = read_rows(policy, frame, "the training data")
    if not len(rows):
        raise ValueError("the training data has no rows")
    if isinstance(frame, pd.DataFrame) and isinstance(labels, pd.Series | pd.DataFrame):
        labels = _aligned(labels, frame.index)
    return rows, read_labels(policy.labels, labels, len(rows), "y holds")


def _aligned(labels: Any, index: pd.Index[Any]) -> Any:
    """Labels that carry the frame's index follow it. Others go by position, as in scikit-learn."""
    if labels.index.equals(index) or not labels.index.isin(index).all():
        return labels
    # Sorted by the shuffled frame's index, or numbered anew in its order? They look the same.
    numbered = labels.index.equals(pd.RangeIndex(len(labels)))
    if numbered or labels.index.has_duplicates or index.has_duplicates or len(labels) != len(index):
        raise ValueError(
            "y has the index of X in another order or with repeats, so its order is in doubt. "
            "Give it the same index as X, or pass y.to_numpy()"
        )
    return labels.loc[index]


def in_row_order(answers: Any, asked: UserFrame) -> Any:
    """A model's pandas answers may be indexed by row number in any order, or by a column."""
    if not isinstance(answers, pd.Series | pd.DataFrame) or len(answers) != len(asked):
        return answers
    index, numbers = answers.index, pd.RangeIndex(len(answers))
    by_column = index.name in asked.columns
    if index.equals(numbers) and not by_column:
        return answers
    if index.is_unique:
        by_number = index.names == [None] and index.dtype.kind in "iu" and index.isin(numbers).all()
        levels = [index.get_level_values(level).to_numpy(object) for level in range(index.nlevels)]
        in_place = all(_is_a_column(level, asked) for level in levels)
        if by_number != in_place:
            return answers if in_place else answers.sort_index()
    raise ValueError(
        "the model's answers have an index that leaves their order in doubt. Keep the index of "
        "the rows that it was given, or return an array in their order"
    )


def _is_a_column(values: Array, frame: UserFrame) -> bool:
    cells = pd.Index(values, dtype=object)
    return any(cells.equals(pd.Index(frame.series(name), dtype=object)) for name in frame.columns)


def read_probabilities(scores: Any, rows: int) -> Array:
    """A model's scores as a table: a column per class, or a single column."""
    table = np.asarray(scores)
    if table.ndim not in (1, 2) or len(table) != rows:
        raise ValueError(f"the model returned scores of shape {table.shape} for {rows:,} rows")
    if (missing := pd.isna(table)).any():
        raise ValueError(f"the model returned NaN or None for {missing.sum():,} scores")
    if table.dtype == object:
        table = np.array(table.tolist())
    if table.dtype.kind != "f":
        raise ValueError(
            f"a cut-off needs scores, and the model returned labels such as {table.item(0)!r}"
        )
    if (outside := (table < -ROUNDING) | (table > 1 + ROUNDING)).any():
        raise ValueError(
            f"the model's scores must be probabilities, from 0 to 1, not {table[outside][0]:.3g}"
        )
    return table.reshape(rows, -1)


def read_labels(known: Sequence[Label], labels: Any, rows: int, subject: str) -> Array:
    """Each label's position among the known ones. `subject` starts the error messages."""
    values = np.asarray(labels)
    if values.shape == (rows, len(known)):
        raise ValueError(
            f"{subject} {len(known)} columns, like probabilities; it needs one label per row"
        )
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{subject} shape {values.shape} for {rows:,} rows; it needs one label per row"
        )
    values = values.ravel()
    if (missing := pd.isna(values)).any():
        raise ValueError(f"{subject} NaN or None for {missing.sum():,} of {len(values):,} rows")
    codes = np.full(rows, UNKNOWN, np.int8)
    for code, label in enumerate(known):
        codes += np.asarray(values == label).view(np.int8) * np.int8(code + 1)
    if (unknown := codes == UNKNOWN).any():
        example = values[unknown][:1].tolist()[0]
        if isinstance(example, float) and not example.is_integer():
            raise ValueError(
                f"{subject} probabilities or scores, such as {example:.3g}; turn them into the "
                f"labels {tuple(known)}, or give a cut-off: xb.Model(model, cutoff=0.5)"
            )
        raise ValueError(
            f"{subject} the unknown label {example!r}; the problem's are {tuple(known)}. "
            "Name your own with Problem(..., labels=(refused, accepted))"
        )
    return codes


def label_series(known: Sequence[Label], outcomes: Array) -> pd.Series[Any]:
    """An unknown outcome is an empty cell."""
    labels = pd.Series(np.take(known, outcomes), name="label")
    if not (unknown := outcomes == UNKNOWN).any():
        return labels
    return labels.convert_dtypes().mask(unknown)


def require_columns(names: Sequence[Any], columns: Sequence[Any], complaint: str) -> None:
    if missing := [name for name in names if name not in columns]:
        present = {str(column).lower(): column for column in columns if column not in names}
        close = get_close_matches(str(missing[0]).lower(), present, n=1)
        hint = f" (there is {present[close[0]]!r})" if close else ""
        hint = hint or f" (the columns begin {list(columns)[:5]})"
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        raise ValueError(f"{complaint} {missing[0]!r}{hint}{more}")
