"""The generated sets as DataFrames, for any model in any language."""

from __future__ import annotations

from typing import Any

import pandas as pd

from xaibench.data.background import Background
from xaibench.data.recipes import DEFAULT_RECIPE, PAPER_ROWS, require_labels
from xaibench.data.source import Source
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.rules.problem import Problem


def training_set(
    problem: Problem,
    rows: int = PAPER_ROWS,
    *,
    negatives: str = DEFAULT_RECIPE,
    noise: float = 0.0,
    background: pd.DataFrame | None = None,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.Series[Any]]:
    """Rows and labels to train on, half of them accepted. See `evaluate` for the arguments."""
    source = Source(problem, seed, Background.read(problem, background))
    dataset = source.training(rows, negatives, noise)
    return dataset.frame(), dataset.labels()


def specific_set(
    problem: Problem,
    name: str,
    rows: SpecificRows = STABLE_ROWS,
    *,
    background: pd.DataFrame | None = None,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.Series[Any]]:
    """The rows on which one condition alone decides, and their labels.

    The outcomes are about equally frequent. `y.attrs["natural_share"]` is the share of accepted
    rows that plain accuracy assumes.
    """
    source = Source(problem, seed, Background.read(problem, background))
    require_labels(problem)
    dataset = source.specific(name, rows)
    labels = dataset.labels()
    labels.attrs["natural_share"] = dataset.natural_share
    return dataset.frame(), labels
