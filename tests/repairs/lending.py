"""Made-up applications whose labels follow a risk that the rules do not know."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import xaibench as xb

debt, late = xb.Real("debt", 0, 100), xb.Integer("late", 0, 9)
income, sex = xb.Real("income", 0, 100), xb.Category("sex", ["f", "m"])
LABELS = ("refused", "approved")
KNOCK_OUTS = {"affordable": debt <= 60, "punctual": late <= 2}
POLICY = xb.Problem(KNOCK_OUTS, sufficient=False, labels=LABELS)


def applications(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "risk": rng.normal(size=rows).astype("float32"),
            "sex": pd.Categorical(rng.choice(["f", "m"], rows), ["m", "f"]),
            "income": rng.uniform(0, 100, rows),
            "debt": np.where(rng.random(rows) < 0.1, np.nan, 100 * rng.beta(3, 5, rows)),
            "late": rng.poisson(0.8, rows).astype("int16"),
        },
        index=rng.permutation(rows) + 1_000,
    )
    merit = 1 - 3 * X.risk + X.income / 50 - (X.sex == "f") + rng.normal(size=rows)
    return X, (merit > 1).map({False: "refused", True: "approved"})


def booster(**settings):
    return HistGradientBoostingClassifier(
        **{"max_iter": 20, "learning_rate": 0.3, "max_leaf_nodes": 8} | settings
    )
