"""The generated sets as DataFrames, for any model in any language."""

from typing import Any

import pandas as pd

from xaibench.data.reading import label_series
from xaibench.data.recipes import DEFAULT_RECIPE, PAPER_ROWS, require_labels
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.rules.problem import Problem, draws_for


def training_set(
    problem: Problem,
    rows: int = PAPER_ROWS,
    *,
    negatives: str = DEFAULT_RECIPE,
    noise: float = 0.0,
    background: Any = None,
    seed: int = 0,
) -> tuple[Any, pd.Series[Any]]:
    """Rows and labels to train on, each outcome equally often. See `evaluate` for the arguments."""
    drawn, outcomes = draws_for(problem, seed, background).training(rows, negatives, noise)
    return drawn.frame(), label_series(problem.labels, outcomes)


def specific_set(
    problem: Problem,
    name: str,
    rows: SpecificRows = STABLE_ROWS,
    *,
    background: Any = None,
    seed: int = 0,
) -> tuple[Any, pd.Series[Any]]:
    """The rows on which one condition alone decides, and their labels.

    The outcomes are about equally frequent. `y.attrs["natural_share"]` is the share of accepted
    rows that plain accuracy assumes.
    """
    draws = draws_for(problem, seed, background)
    require_labels(problem)
    if name not in problem.conditions:
        raise ValueError(f"no condition is named {name!r}; there are {list(problem.conditions)}")
    _, probes = next(problem.rules[name].probes(name, draws, rows))
    labels = label_series(problem.labels, probes.rows.outcomes)
    labels.attrs["natural_share"] = probes.natural_shares and probes.natural_shares[-1]
    return probes.rows.frame(), labels
