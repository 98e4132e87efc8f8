"""A decision table from a DataFrame, with its cells as a spreadsheet gives them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.data.inference import by_name
from xaibench.data.reading import require_columns
from xaibench.logic.expressions import Variable
from xaibench.logic.policy import Label
from xaibench.tables.entries import (
    OTHERWISE,
    Written,
    check_size,
    checked_hit_policy,
    entries_of,
    read_outcome,
    reading,
)
from xaibench.tables.table import Table

LOST_WORDS = ("None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan")
"""By default, pandas reads these as empty cells."""


def from_table(
    frame: Any,
    *,
    outcome: str,
    variables: Iterable[Variable],
    hit_policy: str = "unique",
    priority: Sequence[Label] | None = None,
    otherwise: Label | None = None,
    irrelevant: Iterable[Variable] = (),
    labels: tuple[Label, ...] | None = None,
    name: str | None = None,
) -> Table:
    """A Problem with one rule per row. Cells are DMN unary tests, such as `< 18` and `"a","b"`.

    Args:
        frame: A column per input, and one of outcomes. An index of words names the rows.
        outcome: The name of the column of outcomes.
        variables: One for each input column: a list, or `xb.variables(data)`.
        hit_policy: Where several rows match: "unique" forbids it, "first" takes the first, "any"
            needs them to agree, and "priority" takes the outcome that is first in `priority`.
        otherwise: The outcome where no row matches. Without it, such inputs get no label.
        irrelevant: Variables that the model sees and the table does not use.
        labels: The outcomes from worst to best.
    """
    hit_policy = checked_hit_policy(hit_policy)
    if (hit_policy == "priority") != isinstance(priority, list | tuple):
        raise ValueError(
            "hit_policy='priority' and priority=[...] go together: list the outcomes, "
            "with the one that wins first"
        )
    columns, index = _columns(frame)
    require_columns([outcome], list(columns), "the table has no outcome column")
    filled = [n for n in range(len(index)) if not all(_is_blank(c[n]) for c in columns.values())]
    results = columns.pop(outcome)
    irrelevant = list(irrelevant)
    inputs = _inputs(columns, variables, by_name(irrelevant))
    check_size(len(filled), len(inputs))
    rows, written = _row_names([index[n] for n in filled]), []
    for variable in inputs:
        _refuse_lost_words(
            variable, {r: columns[variable.name][n] for r, n in zip(rows, filled, strict=True)}
        )
    for row, n in zip(rows, filled, strict=True):
        with reading(row, outcome, results[n]):
            label = _label(results[n], labels)
            if priority is not None and label not in priority:
                raise ValueError(f"it is not in priority={priority}")
        cells = [columns[variable.name][n] for variable in inputs]
        written.append(Written(row, cells, label, (priority.index(label),) if priority else ()))
    entries = entries_of(written, inputs, hit_policy, otherwise, bare_words=True)
    return Table(entries, inputs, hit_policy, irrelevant, labels, name or outcome)


def _columns(frame: Any) -> tuple[dict[str, list[Any]], list[Any]]:
    """Python values by header, with None for an empty cell; and the index."""
    own, columns = user_frame(frame, "the table"), {}
    for header in own.columns:
        if (name := str(header).strip()) in columns:
            raise ValueError(f"the table has more than one column named {name!r}")
        cells = own.series(header)
        if cells.dtype == np.float32:  # Through its own text, a float32's 0.3 stays 0.3.
            cells = cells.astype(str).astype(float)
        columns[name] = [
            None if empty else cell.item() if isinstance(cell, np.number | np.bool_) else cell
            for cell, empty in zip(cells.astype(object), pd.isna(cells), strict=True)
        ]
    return columns, own.index_labels(np.arange(len(own)))


def _inputs(columns: dict[str, list[Any]], variables: Any, irrelevant: Any) -> list[Variable]:
    declared, inputs = by_name(variables), []
    for name, cells in columns.items():
        try:
            inputs.append(declared[name])
        except KeyError:
            if not all(map(_is_blank, cells)):
                raise ValueError(
                    f"the table's column {name!r} is not in variables. Declare it, or drop it "
                    "if it is no input"
                ) from None
    if isinstance(declared, Mapping):
        listed = [name for name in declared if name not in irrelevant]
        require_columns(listed, list(columns), "the table has no column for the variable")
    return inputs


def _row_names(index: list[Any]) -> list[str]:
    if not all(isinstance(label, str) for label in index):
        return [f"row {number + 1}" for number in range(len(index))]
    names = [label.strip() for label in index]
    for number, name in enumerate(names):
        if name in (*names[:number], OTHERWISE):
            raise ValueError(f"the index names the table's rows, and {name!r} is already taken")
    return names


def _label(cell: Any, labels: Any) -> Label:
    # A spreadsheet cannot tell the word 1 from the number.
    named = {str(label): label for label in labels} if isinstance(labels, list | tuple) else {}
    if isinstance(cell, str) and cell.strip() in named:
        return named[cell.strip()]  # type: ignore[no-any-return]
    label = read_outcome("" if cell is None else cell, bare_words=True)
    return named.get(str(label), label)  # type: ignore[no-any-return]


def _refuse_lost_words(variable: Variable, cells: dict[str, Any]) -> None:
    """An empty cell matches anything, unless it may have held a word that pandas took for none."""
    lost = [word for word in LOST_WORDS if word in getattr(variable, "codes", ())]
    if variable.missing and "-" in cells.values():
        lost.append("null")
    if lost and (empty := [row for row, cell in cells.items() if cell is None]):
        raise ValueError(
            f"{empty[0]}, column {variable.name!r}: an empty cell is ambiguous, since pandas also "
            f"reads {lost[0]!r} as one. Read the file with keep_default_na=False, or write -"
        )


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
