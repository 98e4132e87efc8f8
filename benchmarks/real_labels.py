"""Repair of XGBoost on a CSV file of real decisions, as means of five splits.

python -m benchmarks.real_labels loans.csv --label BAD --refused 1 --at-most DEBTINC=40 NINQ=3
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from tabulate import tabulate
from xgboost import XGBClassifier

import xaibench as xb

SPLITS, HELD_OUT_SHARE = 5, 0.3
JUST_PAST = 1.0001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--label", required=True, help="the column of labels")
    parser.add_argument("--refused", required=True, help="the label of a row to refuse")
    parser.add_argument("--at-most", required=True, nargs="+", metavar="COLUMN=LIMIT")
    parser.add_argument("--rows", type=int, default=2_400, help="the budget of the repair")
    given = parser.parse_args()

    X = pd.read_csv(given.csv)
    y = X.pop(given.label).astype(str) != given.refused
    if y.all():
        parser.error(f"no row has {given.refused!r} in column {given.label!r}")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    limits = {name: float(limit) for name, limit in (text.split("=") for text in given.at_most)}
    splits = [one_split(X, y, limits, given.rows, seed) for seed in range(SPLITS)]
    means = pd.concat(splits).groupby(level=0, sort=False).mean()
    print(tabulate(means.T, "keys", "github", floatfmt=".3f"))


def one_split(
    X: pd.DataFrame, y: pd.Series, limits: dict[str, float], rows: int, seed: int
) -> pd.DataFrame:
    v = xb.variables(X)
    rules = xb.Problem({name: v[name] <= limit for name, limit in limits.items()}, sufficient=False)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=HELD_OUT_SHARE, stratify=y, random_state=seed
    )
    estimator = XGBClassifier(enable_categorical=True, n_jobs=1, random_state=seed)
    pairs = {"training": (X_train, y_train), "held_out": (X_test, y_test)}
    repaired = xb.repair(rules, estimator, rows=rows, seed=seed, progress=False, **pairs)
    models = {
        "as trained": estimator.fit(X_train, y_train),
        "repaired": repaired.model,
        "Guard": repaired.guard,
    }
    past = {
        name: limit + 1 if isinstance(v[name], xb.Integer) else limit * JUST_PAST
        for name, limit in limits.items()
    }
    table = pd.DataFrame({n: figures(m, X_test, y_test, limits, past) for n, m in models.items()})
    table.loc["splits on which it helped, %", "repaired"] = 100 * repaired.helped
    return table.T


def figures(
    model: Any, X: pd.DataFrame, y: pd.Series, limits: dict[str, float], past: dict[str, float]
) -> dict[str, float]:
    """Worked out with pandas alone, as a check on the repair's own ledgers."""
    breaks = (X[list(limits)] > pd.Series(limits)).any(axis=1)
    accepted = np.asarray(model.predict(X), bool)
    found = {"real breaches accepted, %": 100 * accepted[breaks].mean()}
    for name, value in past.items():
        moved = X[accepted & ~breaks].assign(**{name: value})
        found[f"accepted just past {name}, %"] = 100 * model.predict(moved).mean()
    found["AUC on rows that break no rule"] = roc_auc_score(
        y[~breaks], model.predict_proba(X[~breaks])[:, 1]
    )
    found["accuracy on them, %"] = 100 * (accepted == y)[~breaks].mean()
    return found


if __name__ == "__main__":
    main()
