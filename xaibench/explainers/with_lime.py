"""Attributions from the lime library, with its defaults: quartiles, and 5,000 samples a row."""

from typing import Any

import numpy as np
from lime.lime_tabular import LimeTabularExplainer  # type: ignore[import-untyped,unused-ignore]

from xaibench.explainers.columns import summed
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import Subject
from xaibench.logic.expressions import Array


def explain(subject: Subject, sheet: Sheet) -> tuple[Array, str]:
    """The attributions, and the method's name."""
    columns = [Column(sheet, name) for name in sheet.features]
    marked = [column for column in columns if column.empty.any()]
    matrix = np.column_stack([*(c.values for c in columns), *(c.empty for c in marked)])
    categorical = [column.numbers is None for column in columns] + [True] * len(marked)
    explainer = LimeTabularExplainer(
        matrix[sheet.ordinary],
        mode="regression",
        categorical_features=np.flatnonzero(categorical).tolist(),
        feature_selection="none",
    )

    def acceptance(samples: Array) -> Array:
        marks = dict(zip(marked, samples.T[len(columns) :] == 1, strict=True))
        cells = {
            column.name: column.cells(values, marks.get(column))
            for column, values in zip(columns, samples.T, strict=False)
            if column.name in subject.reads
        }
        return subject.acceptance(sheet.joined(cells))

    weights = np.zeros((len(sheet.explained), matrix.shape[1]))
    for row in sheet.explained:
        for position, weight in explainer.explain_instance(matrix[row], acceptance).as_map()[1]:
            weights[row, position] = weight
    for position, column in enumerate(columns):
        weights[column.empty[sheet.explained], position] = 0  # That was a stand-in's weight.
    return summed(weights, [column.name for column in columns + marked], sheet), "LIME"


class Column:
    """One column as LIME takes it: categories, or numbers that it may vary freely.

    LIME takes no empty number. So it gets a stand-in, and a second column that marks such cells.

    Attributes:
        numbers: None for categories, whose values are the positions of rows that have them.
        empty: The rows that have a stand-in.
    """

    def __init__(self, sheet: Sheet, name: Any) -> None:
        self._sheet, self.name, alike = sheet, name, sheet.first_alike(name)
        self.numbers = sheet.numbers(name) if len(np.unique(alike)) > 2 else None
        self.values = alike.astype(float) if self.numbers is None else self.numbers.copy()
        self.empty = np.isnan(self.values)
        if self.numbers is None:
            return
        filled = np.flatnonzero(~self.empty)
        # From the end, where the ordinary rows are, so that their quartiles stay about the same.
        self.values[self.empty] = np.resize(self.values[filled[::-1]], self.empty.sum())
        self._whole = bool((self.values == np.rint(self.values)).all())
        self._holds_numbers = sheet.frame.series(name).dtype.kind in "iuf"
        self._by_size = filled[np.argsort(self.values[filled])]

    def cells(self, samples: Array, empty: Array | None) -> Any:
        """LIME's samples in the column's own type."""
        if self.numbers is None:
            return self._sheet.cells(self.name, samples.astype(np.intp))
        if self._holds_numbers:
            numbers = np.rint(samples) if self._whole else samples
            numbers = numbers if empty is None else np.where(empty, np.nan, numbers)
            return self._sheet.new_cells(self.name, numbers)
        # A date, or a number in words: the next real cell will do.
        ranks = np.searchsorted(self.values[self._by_size[:-1]], samples)
        positions = self._by_size[ranks]
        if empty is not None:
            positions[empty] = self.empty.argmax()
        return self._sheet.cells(self.name, positions)
