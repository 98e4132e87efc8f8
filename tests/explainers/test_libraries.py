"""The real shap and lime, on models whose reasons are known."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import xaibench as xb
from xaibench.explainers.explainer import Explainer
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import Subject

shap = pytest.importorskip("shap", reason="shap is in the explain extra")
lime = pytest.importorskip("lime.lime_tabular", reason="lime is in the explain extra")

age, job = xb.Integer("age", 0, 100), xb.Category("job", ["clerk", "none", "cook"])
RULES = {"adult": age >= 25, "working": job != "none"}
LOANS = xb.Problem(RULES, irrelevant=[xb.Real("shoe", 30, 50)])
X, y = xb.training_set(LOANS, 600)


def encoded(*steps):
    return make_pipeline(LOANS.encoder(), *steps)


def one_hot(last):
    steps = (OneHotEncoder(), ["job"])
    return make_pipeline(make_column_transformer(steps, remainder="passthrough"), last)


def lightgbm():
    return LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)


def catboost():
    classifier = pytest.importorskip("catboost").CatBoostClassifier
    return classifier(20, cat_features=["job"], verbose=0, allow_writing_files=False)


MODELS = {
    "tree": ("TreeSHAP", lambda: encoded(xb.Tree()).fit(X, y)),
    "forest": ("TreeSHAP", lambda: one_hot(RandomForestClassifier(10, random_state=0)).fit(X, y)),
    "boosting": (
        "TreeSHAP",
        lambda: encoded(HistGradientBoostingClassifier(max_iter=20)).fit(X, y),
    ),
    "lightgbm": ("TreeSHAP", lambda: lightgbm().fit(X, y)),
    "booster": ("TreeSHAP", lambda: xb.Model(lightgbm().fit(X, y).booster_, cutoff=0.7)),
    "xgboost": (
        "TreeSHAP",
        lambda: XGBClassifier(n_estimators=9, enable_categorical=True).fit(X, y),
    ),
    "catboost": ("TreeSHAP", lambda: catboost().fit(X, y)),
    "class 1 refuses": (
        "TreeSHAP",
        lambda: xb.Model(lightgbm().fit(X, 1 - y), classes=[True, False]),
    ),
    "misread by shap": (
        "KernelSHAP",
        lambda: HistGradientBoostingClassifier(max_iter=20).fit(X, y),
    ),
    "mixed columns": ("KernelSHAP", lambda: encoded(PCA(), xb.Tree()).fit(X, y)),
    "linear": ("KernelSHAP", lambda: encoded(LogisticRegression(C=100)).fit(X, y)),
    "function": ("KernelSHAP", lambda: LOANS.label),
}


@pytest.mark.parametrize(("method", "make"), MODELS.values(), ids=MODELS)
def test_shap_finds_the_reasons_of_a_sound_model(method, make):
    result = xb.audit_explainer(LOANS, make(), "shap", rows=10)
    assert result.settings["explainer"] == method
    assert [(s.followed, s.on_rules) for s in result.specific.values()] == [(1, 1), (1, 1)]


def test_a_wide_model_gets_permutations_which_give_idle_columns_nothing():
    wide = xb.Problem(RULES, irrelevant=xb.booleans("idle", 20))
    result = xb.audit_explainer(wide, wide.label, "shap", rows=3)
    assert result.model.startswith("permutation SHAP")
    assert {(s.followed, s.irrelevant_weight) for s in result.places.values()} == {(1, 0)}


def test_a_function_may_return_shaps_own_explanation():
    result = xb.audit_explainer(
        LOANS, lightgbm().fit(X, y), lambda m, rows: shap.Explainer(m)(rows)
    )
    result.require(floor=1)
    assert result.specific["adult"].on_rules is None


def test_lime_misses_a_rule_that_no_single_column_shows():
    welfare = xb.catalog.welfare()
    rules = {name: welfare.conditions[name] for name in ("spouse", "capital", "distance")}
    problem = xb.Problem(rules, irrelevant=welfare.irrelevant[:6])
    spouse, _, distance = xb.audit_explainer(
        problem, problem.label, "lime", rows=10
    ).specific.values()
    assert spouse.followed == 1
    assert distance.followed < 0.6
    assert (distance.explainers_fault, distance.models_fault) == (distance.errors, 0)


@pytest.mark.parametrize("explainer", ["shap", "lime"])
def test_one_seed_gives_one_result(explainer):
    problem = xb.Problem(RULES, irrelevant=xb.booleans("idle", 9))
    model = make_pipeline(problem.encoder(), LogisticRegression()).fit(
        *xb.training_set(problem, 99)
    )
    first, again, other = (
        xb.audit_explainer(problem, model, explainer, rows=2, seed=seed).places
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("explainer", ["shap", "lime"])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_model_sees_its_own_types_with_empty_cells_and_undeclared_columns(explainer, library):
    rng = np.random.default_rng(0)
    real = library(
        pd.DataFrame(
            {
                "age": np.where(rng.random(400) < 0.1, np.nan, rng.integers(15, 55, 400)),
                "job": rng.choice(job.values, 400),
                "kids": pd.array(rng.choice([0, 1, 2, None], 400), "Int64"),
                "rooms": rng.integers(1, 9, 400).astype(np.int16),
                "pay": rng.random(400).astype(np.float32),
                "town": pd.Categorical(rng.choice(["b", "a", None], 400), ["b", "a"]),
                "since": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(999, size=400), "D"),
            }
        )
    )

    def types(rows):
        return type(rows), list(rows.schema.types if library is pa.table else rows.dtypes)

    def model(rows):
        assert types(rows) == types(real)
        return ~(np.asarray(rows["age"]) < 25) & (np.asarray(rows["job"]) != "none")

    problem = xb.Problem(RULES, sufficient=False)
    result = xb.audit_explainer(problem, model, explainer, background=real, rows=3)
    assert [(s.followed, s.chance) for s in result.real.values()] == [(1, pytest.approx(1 / 7))] * 2


def test_a_rule_on_a_column_that_the_model_lacks_is_never_its_reason():
    model = lightgbm().fit(X[["age", "shoe"]], y & (X.shoe > 35))
    for explainer in ("shap", "lime"):
        result = xb.audit_explainer(LOANS, model, explainer, rows=5)
        assert result.specific["working"].followed == 0
        assert result.specific["working"].models_fault == 5


@pytest.mark.parametrize("explainer", ["shap", "lime"])
def test_an_empty_cell_or_a_date_can_be_the_reason(explainer):
    pay = xb.Real("pay", 0, 9, missing=True)
    since = xb.Date("since", "2020-01-01", "2024-01-01", missing=True)
    rules = {"known": pay.notna(), "settled": since < "2023-01-01"}
    problem = xb.Problem(rules, sufficient=False, irrelevant=[age])

    def model(rows):
        return rows.pay.notna() & ~(rows.since >= "2023-01-01")

    xb.audit_explainer(problem, model, explainer, rows=5).require(floor=1)


def test_lime_gives_what_the_library_gives_when_called_directly():
    rows = X[["age", "shoe"]].astype(float) + 0.5

    def acceptance(matrix):
        return np.sin(np.asarray(matrix) / 9).sum(axis=1)

    sheet = Sheet(rows, 3, list(rows), {})
    subject = Subject(None, None, list(rows), acceptance)
    ours, _ = Explainer("lime").explain(subject, sheet, list(rows), seed=7)
    direct = lime.LimeTabularExplainer(rows[3:].to_numpy(), mode="regression", random_state=7)
    for row, weights in zip(rows.to_numpy(), ours, strict=False):
        theirs = dict(direct.explain_instance(row, acceptance).as_map()[1])
        assert weights == pytest.approx([theirs[0], theirs[1]])
