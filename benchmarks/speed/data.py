"""Speed rows for generating rows, and for the tree."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb
from benchmarks.speed.measure import Row, best_times
from xaibench.paper.cases import Case, Term
from xaibench.paper.grids import cases

ROWS = 150_000
TREE_SAMPLE = 24


def generation() -> Iterator[Row]:
    """From declaring the problem to a labelled DataFrame."""
    case = Case("", (Term("m_of_n", 10, 5), Term("exact", 10, 3)))
    ours, peer = best_times(lambda: xb.training_set(case.problem(), ROWS), _by_rejection)
    yield Row(f"generate {ROWS:,} rows of 10 + 10", ours, "NumPy rejection sampling", peer)


def trees() -> Iterator[Row]:
    """The mean over a random sample of the pair grid."""
    grid = cases("pairs", "full", custom=True)
    sample = np.random.default_rng(0).choice(len(grid), TREE_SAMPLE, replace=False)
    ours, peer = np.mean([_tree_times(grid[i]) for i in sample], axis=0)
    yield Row(f"tree, fit and predict, mean of {TREE_SAMPLE} pairs", ours, "scikit-learn", peer)


def _tree_times(case: Case) -> tuple[float, float]:
    (X, y), (general, _) = (xb.training_set(case.problem(), seed=seed) for seed in (0, 1))
    return best_times(
        lambda: xb.Tree(random_state=0).fit(X, y).predict(general),
        lambda: DecisionTreeClassifier(random_state=0).fit(X, y).predict(general),
        repeats=1,
    )


def _by_rejection() -> pd.DataFrame:
    rng = np.random.default_rng(0)

    def block(rows: int, counts: range | list[int]) -> np.ndarray:
        kept: list[np.ndarray] = []
        while sum(map(len, kept)) < rows:
            drawn = rng.integers(2, size=(rows, 10), dtype=bool)
            kept.append(drawn[np.isin(drawn.sum(axis=1), counts)])
        return np.concatenate(kept)[:rows]

    free, not_three = range(11), [count for count in range(11) if count != 3]
    parts = [(2, range(5, 11), [3]), (4, range(5), free), (4, free, not_three)]
    rows = [np.hstack([block(ROWS // part, a), block(ROWS // part, b)]) for part, a, b in parts]
    return pd.DataFrame(np.concatenate(rows)[rng.permutation(ROWS)])
