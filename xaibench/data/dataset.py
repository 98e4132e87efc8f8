"""Labelled rows, and their form as a DataFrame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xaibench.rules.checks import whole_number
from xaibench.rules.expressions import Array, Columns
from xaibench.rules.problem import Problem

MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class Dataset:
    """Rows of a problem.

    Attributes:
        columns: Every declared variable.
        accepted: The label of each row.
        natural_share: The share of accepted rows that plain accuracy assumes, where the rows were
            drawn in other proportions.
        source: The user's DataFrame, where rows came from one. It gives the order of the
            columns and the values of undeclared ones.
        origin: For each row, its position in `source`.
    """

    problem: Problem
    columns: Columns
    accepted: Array
    natural_share: float | None = None
    source: pd.DataFrame | None = None
    origin: Array | None = None

    def __len__(self) -> int:
        return len(self.accepted)

    def take(self, rows: Array) -> Dataset:
        columns = {name: values[rows] for name, values in self.columns.items()}
        origin = None if self.origin is None else self.origin[rows]
        return replace(self, columns=columns, accepted=self.accepted[rows], origin=origin)

    def with_values(self, changed: Columns) -> Dataset:
        """The same rows with some columns replaced, labelled afresh."""
        columns = self.columns | changed
        accepted = self.problem.decide(self.problem.truths(columns))
        return replace(self, columns=columns, accepted=accepted)

    def frame(self) -> pd.DataFrame:
        """The rows as a model sees them. It is a copy, so a model may write to it."""
        shown = {name: v.show(self.columns[name]) for name, v in self.problem.variables.items()}
        if self.source is None or self.origin is None:
            return pd.DataFrame(shown)
        undeclared = self.source.drop(columns=list(shown), errors="ignore").take(self.origin)
        both = pd.concat([pd.DataFrame(shown), undeclared.reset_index(drop=True)], axis=1)
        return both[list(dict.fromkeys([*self.source.columns, *shown]))]

    def labels(self) -> pd.Series[Any]:
        return pd.Series(np.take(self.problem.labels, self.accepted), name="label")


def complete(problem: Problem, columns: Columns, rng: np.random.Generator) -> Dataset:
    """Label draws of the rules' variables, and add the irrelevant ones."""
    accepted = problem.decide(problem.truths(columns))
    irrelevant = {v.name: v.draw(len(accepted), rng) for v in problem.irrelevant}
    return Dataset(problem, columns | irrelevant, accepted)


def concatenate(first: Dataset, *others: Dataset) -> Dataset:
    """Join rows that share a source."""
    parts = (first, *others)
    origins = [part.origin for part in parts if part.origin is not None]
    return replace(
        first,
        columns={name: np.concatenate([p.columns[name] for p in parts]) for name in first.columns},
        accepted=np.concatenate([part.accepted for part in parts]),
        origin=np.concatenate(origins) if origins else None,
    )


def checked_rows(name: str, rows: object, problem: Problem, minimum: int) -> int:
    count = whole_number(name, rows)
    if count < minimum:
        raise ValueError(
            f"{name}={count} is too few for {len(problem.conditions)} condition(s): "
            f"ask for at least {minimum}"
        )
    if count * len(problem.variables) > MAX_CELLS:
        raise ValueError(
            f"{name}={count:,} with {len(problem.variables)} columns is past the limit of "
            f"{MAX_CELLS:,} cells in one set"
        )
    return count
