"""A lender's decision table, and a model that learns it from past applications."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import xaibench as xb

JOBS = ["salaried", "self-employed", "retired", "unemployed"]
POLICY = xb.from_table(
    pd.read_csv(Path(__file__).with_name("policy.csv"), index_col="rule", keep_default_na=False),
    outcome="decision",
    variables=[
        xb.Integer("age", 16, 90),
        xb.Integer("score", 300, 850),
        xb.Real("debt ratio", 0, 1),
        xb.Category("employment", JOBS),
    ],
    hit_policy="first",
    labels=("decline", "refer", "approve"),
    name="underwriting",
)


def applications(rows: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Made-up history, in place of your own. Every minor in it is unemployed."""
    rng = np.random.default_rng(seed)
    ages = rng.triangular(16, 35, 90, rows).astype(int)
    jobs = np.where(ages < 18, "unemployed", rng.choice(JOBS, rows, p=[0.6, 0.2, 0.1, 0.1]))
    X = pd.DataFrame(
        {
            "age": ages,
            "score": rng.normal(690, 70, rows).clip(300, 850).astype(int),
            "debt ratio": rng.beta(3, 6, rows),
            "employment": pd.Categorical(jobs, JOBS),
        }
    )
    return X, POLICY.label(X)


def trained(X: pd.DataFrame, y: pd.Series, seed: int) -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(max_iter=30, random_state=seed).fit(X, y)


def with_policy_rows(X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """The history, and rows drawn from every row of the table."""
    more_X, more_y = xb.training_set(POLICY, 4_000, seed=seed)
    return pd.concat([X, more_X], ignore_index=True), pd.concat([y, more_y], ignore_index=True)
