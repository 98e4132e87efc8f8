"""Attributions as explainers return them, checked and summed back to the user's own columns."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.data.reading import in_row_order
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import Subject
from xaibench.logic.expressions import Array
from xaibench.logic.variables import Category
from xaibench.models.adaptor import is_pipeline

EMPTY_MARKS = ("nan", "None", "infrequent_sklearn")


def read_attributions(returned: Any, subject: Subject, sheet: Sheet, rows: Any) -> Array:
    """A frame or a `shap.Explanation` is read by its names, and an array by its width."""
    names = getattr(returned, "feature_names", None)
    if isinstance(nw.from_native(returned, eager_only=True, pass_through=True), nw.DataFrame):
        if isinstance(returned, pd.DataFrame) and len(returned) == len(rows):
            returned = in_row_order(returned, user_frame(rows, "the rows"))
        table = user_frame(returned, "the explainer's answer")
        numbered = table.columns == list(range(len(table.columns)))
        names, returned = None if numbered else table.columns, nw.from_native(returned).to_numpy()
    try:
        values = np.asarray(
            returned.values if hasattr(returned, "feature_names") else returned, float
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"the explainer must return a table of numbers: {error}") from error

    given = user_frame(rows, "the rows").columns
    if names is None:
        encoded = (
            encoded_names(subject.estimator, given) if values.shape[1:] != (len(given),) else None
        )
        names = encoded or given
    if values.shape != (len(rows), len(names)):
        hint = " Keep only the accepting class" * (values.ndim == 3)
        raise ValueError(
            f"the explainer returned shape {values.shape} for {len(rows):,} rows of {len(given)} "
            f"columns; it needs one attribution per row and column.{hint}"
        )
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(
            f"the explainer returned NaN or infinity for {bad.any(axis=1).sum():,} of "
            f"{len(values):,} rows, as in column {names[bad.any(axis=0).argmax()]!r}"
        )
    owners = [owner_of(name, sheet) for name in names]
    if unknown := [name for name, owner in zip(names, owners, strict=True) if owner is None]:
        raise ValueError(
            f"the explainer returned the unknown column {unknown[0]!r}. Name each after a column "
            f"of the rows, or after one and its value: the columns are {given}"
        )
    if missing := [name for name in given if name not in owners]:
        raise ValueError(f"the explainer returned nothing for the columns {missing}")
    return summed(values, owners, sheet)


def summed(values: Array, owners: Sequence[Any], sheet: Sheet) -> Array:
    """A column per feature. One that owns none of the values gets 0."""
    total = np.zeros((len(values), len(sheet.features)))
    for owner, column in zip(owners, values.T, strict=True):
        total[:, sheet.features.index(owner)] += column
    return total


def encoded_names(estimator: Any, columns: list[Any]) -> list[Any] | None:
    """What a pipeline calls the columns that reach its last step, if it can say."""
    if not is_pipeline(estimator) or len(estimator) < 2:
        return None
    try:
        return list(estimator[:-1].get_feature_names_out(columns))
    except AttributeError, ValueError:
        return None


def owner_of(name: Any, sheet: Sheet) -> Any:
    """The feature behind a name such as `job`, `job_clerk` or `onehot__job_clerk`, or None."""
    if name in sheet.features:
        return name
    text = str(name).removeprefix("missingindicator_")
    for feature in sorted(sheet.features, key=lambda feature: -len(str(feature))):
        value = text.removeprefix(f"{feature}_")
        if text == str(feature) or (value != text and value in _spelled_values(feature, sheet)):
            return feature
    return owner_of(text.partition("__")[2], sheet) if "__" in text else None


def _spelled_values(feature: Any, sheet: Sheet) -> set[str]:
    cells, variable = sheet.frame.series(feature), sheet.variables.get(feature)
    declared = variable.values if isinstance(variable, Category) else ()
    return set(map(str, (*declared, *cells.unique(), *EMPTY_MARKS)))
