"""A lender's rules, its past applications, and the model that it trains on them."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import xaibench as xb

age = xb.Integer("age", 16, 90)
income, debt = xb.Real("income", 10_000, 200_000), xb.Real("debt", 0, 100_000)
amount, collateral = xb.Real("amount", 5_000, 300_000), xb.Real("collateral", 10_000, 500_000)
employment = xb.Category("employment", ["salaried", "self-employed", "retired", "none"])

RULES = xb.Problem(
    {
        "adult": age >= 18,
        "solvent": debt <= 0.4 * income,
        "secured": (amount <= 0.8 * collateral) | xb.Boolean("guarantor"),
        "earning": employment != "none",
    },
    sufficient=False,  # Whoever breaks one is refused. The others may be refused too.
    labels=("refused", "approved"),
    name="loans",
)


def applications(rows: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Made-up history, in place of your own table. Nearly every minor in it also has no job."""
    rng = np.random.default_rng(seed)
    ages = rng.triangular(16, 35, 90, rows).astype(int)
    jobs = rng.choice(employment.values, rows, p=[0.6, 0.2, 0.1, 0.1])
    incomes = rng.lognormal(10.9, 0.5, rows).clip(10_000, 200_000)
    values = rng.lognormal(12, 0.5, rows).clip(10_000, 500_000)
    X = pd.DataFrame(
        {
            "age": ages,
            "employment": pd.Categorical(
                np.where((ages < 18) & (rng.random(rows) < 0.95), "none", jobs), employment.values
            ),
            "income": incomes,
            "debt": (incomes * rng.beta(2, 5, rows)).clip(0, 100_000),
            "amount": (values * rng.beta(5, 2.5, rows)).clip(5_000, 300_000),
            "collateral": values,
            "guarantor": rng.random(rows) < 0.2,
            "months_as_customer": rng.integers(0, 240, rows),  # The rules never mention it.
        }
    )
    # Underwriters also turned down newer customers, and waved a few breaches through.
    trusted = X.months_as_customer + rng.normal(0, 25, rows) > 50
    approved = trusted & (RULES.label(X).isna() | (rng.random(rows) < 0.05))
    X.loc[rng.random(rows) < 0.08, "debt"] = np.nan
    X.loc[0, "income"] = 9_999_999  # A slip of the keyboard, far outside the declared range.
    return X, approved.map({False: "refused", True: "approved"})


def estimator(seed: int | None = None) -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(random_state=seed)
