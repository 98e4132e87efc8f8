"""Loan models, and the rules that each is asked about.

Every model learns from the loans, with a lender's knock-out rules written into the labels. Whether
it then keeps a rule on every row is the question.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from xgboost import XGBClassifier

import xaibench as xb

LIMITS = {"DEBTINC": 43, "DELINQ": 2, "NINQ": 5, "DEROG": 2}
LOAN_TO_VALUE = 0.9
TWINS = 400
CATEGORIES = {"REASON": 2, "JOB": 6}
# For made-up loans: a column's median, the spread of its logarithm, and its share of empties.
AMOUNTS = {"LOAN": (16e3, 0.6, 0), "MORTDUE": (65e3, 0.6, 0.09), "VALUE": (9e4, 0.5, 0.02)}
AMOUNTS |= {"YOJ": (7, 0.8, 0.09), "CLAGE": (170, 0.5, 0.05), "DEBTINC": (33, 0.2, 0.2)}
COUNTS = {"DEROG": 0.3, "DELINQ": 0.5, "NINQ": 1.2, "CLNO": 21}


class Query(NamedTuple):
    """The model must refuse each row that is `above` all these limits, or else keep a `kind`."""

    name: str
    cutoff: float = 0.5
    above: tuple[tuple[str, float], ...] = ()
    kind: str = "box"
    column: str = ""


def _breach(*names: str, cutoff: float = 0.5) -> Query:
    """A whole unit past each limit. Closer than that, nearly every model would be refuted."""
    above = tuple((name, LIMITS[name] + 1) for name in names)
    return Query(f"{'+'.join(names)} at {cutoff}", cutoff, above)


QUERIES = [
    _breach("DEBTINC"),
    _breach("DELINQ"),
    _breach("NINQ", cutoff=0.9),
    _breach("DEROG", cutoff=0.9),
    _breach("DEBTINC", "NINQ"),
    _breach("DELINQ", "DEROG"),
    Query("LOAN over VALUE", 0.99, kind="linear"),
    Query("CLNO decreasing", kind="decreasing", column="CLNO"),
    Query("REASON invariant", kind="invariant", column="REASON"),
]


def estimators() -> Iterator[tuple[str, bool, Any]]:
    """A name, whether it gets empty cells and categories as they are, and the estimator."""
    same = {"random_state": 0, "n_jobs": 1}
    xgboost, lightgbm = same | {"enable_categorical": True}, same | {"verbose": -1}
    falling = {"CLNO": -1}
    yield "XGBoost 100", False, XGBClassifier(**xgboost)
    yield "LightGBM 100", True, LGBMClassifier(**lightgbm)
    yield "forest 100", False, RandomForestClassifier(max_depth=8, **same)
    hist = {"early_stopping": False, "monotonic_cst": falling, "random_state": 0}
    yield "histogram 200", True, HistGradientBoostingClassifier(max_iter=200, **hist)
    slow = {"n_estimators": 300, "learning_rate": 0.1}
    yield "boosting 300", False, GradientBoostingClassifier(max_depth=4, random_state=0, **slow)
    yield "XGBoost 300", True, XGBClassifier(monotone_constraints=falling, **slow, **xgboost)
    yield "LightGBM 300", False, LGBMClassifier(**slow, **lightgbm)
    slower = {"n_estimators": 500, "learning_rate": 0.05}
    yield "XGBoost 500", False, XGBClassifier(monotone_constraints=falling, **slower, **xgboost)
    yield "LightGBM 500", True, LGBMClassifier(**slower, **lightgbm)


def loans(path: str | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows and whether each is accepted, from a CSV with the columns of HMEQ or else made up."""
    rng = np.random.default_rng(0)
    frame = pd.read_csv(path) if path else _made_up(rng)
    good = frame.pop("BAD").to_numpy() == 0
    twins = []
    for name in [*LIMITS, "LOAN"]:
        rows = frame[good].sample(TWINS, random_state=rng)
        if name == "LOAN":
            rows[name] = (rows["VALUE"] * rng.uniform(LOAN_TO_VALUE, 1.5, TWINS)).fillna(rows[name])
        else:
            past = rng.exponential(LIMITS[name] / 4, TWINS)
            rows[name] = LIMITS[name] + (np.ceil(past) if name in COUNTS else past)
        twins.append(rows)
    frame = pd.concat([frame, *twins], ignore_index=True)
    breaks = (frame[list(LIMITS)] > pd.Series(LIMITS)).any(axis=1)
    breaks |= frame["LOAN"] > LOAN_TO_VALUE * frame["VALUE"]
    numbers = frame.drop(columns=list(CATEGORIES)).astype(np.float32)
    frame = pd.concat([frame[list(CATEGORIES)].astype("category"), numbers], axis=1)
    return frame, np.append(good, np.ones(TWINS * len(twins), bool)) & ~breaks.to_numpy()


def filled(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers only, as Veritas needs: codes for categories, and medians in empty cells."""
    coded = frame.assign(**{name: frame[name].cat.codes for name in CATEGORIES})
    return coded.fillna(coded.median()).astype(np.float32)


def problem_for(query: Query, frame: pd.DataFrame) -> xb.Problem:
    v: dict[str, Any] = {
        name: xb.Category(name, list(cells.cat.categories), missing=cells.hasnans)
        if cells.dtype == "category"
        else xb.Real(name, float(cells.min()), float(cells.max()), missing=cells.hasnans)
        for name, cells in frame.items()
    }
    if query.kind == "box":
        rule = xb.at_least(1, [v[name] <= limit for name, limit in query.above])
    elif query.kind == "linear":
        rule = v["LOAN"] <= v["VALUE"]
    else:
        rule = getattr(xb, query.kind)(v[query.column])
    others = [variable for name, variable in v.items() if name not in rule.variables]
    return xb.Problem({"rule": rule}, sufficient=False, irrelevant=others)


def _made_up(rng: np.random.Generator, rows: int = 5_960) -> pd.DataFrame:
    frame = pd.DataFrame({n: rng.choice(list("abcdef")[:k], rows) for n, k in CATEGORIES.items()})
    for name, (median, spread, empty) in AMOUNTS.items():
        drawn = median * rng.lognormal(0, spread, rows)
        frame[name] = np.where(rng.random(rows) < empty, np.nan, drawn)
    for name, mean in COUNTS.items():
        frame[name] = rng.negative_binomial(1, 1 / (1 + mean), rows)
    risk = 0.7 * frame["DELINQ"] + 0.6 * frame["DEROG"] + 0.2 * frame["NINQ"]
    risk += 2.5 * frame["DEBTINC"].isna() - frame["CLAGE"].fillna(100) / 150
    return frame.assign(BAD=(risk + rng.logistic(-2, 0.7, rows) > 0).astype(int))
