import joblib
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaibench as xb
from tests.repairs.lending import LABELS, applications, booster, income, late, sex

TRAINING, HELD_OUT = applications(600, seed=0), applications(300, seed=1)
PAIRED = {"income helps": xb.increasing(income), "blind": xb.invariant(sex)}


def repair(estimator, rules=PAIRED, labels=LABELS):
    pairs = {
        name: (X, y.map(dict(zip(LABELS, labels, strict=True))))
        for name, (X, y) in {"training": TRAINING, "held_out": HELD_OUT}.items()
    }
    problem = xb.Problem(rules, labels=labels, sufficient=False)
    return xb.repair(problem, estimator, rows=100, progress=False, **pairs)


def errors(result, rule):
    return sum(score.errors for score in result.scores_of(rule).values())


def encoded(model):
    columns = (OneHotEncoder(), ["sex"]), (StandardScaler(), ["risk", "income"])
    return make_pipeline(make_column_transformer(*columns), model)


ESTIMATORS = {
    "scikit-learn": booster,
    "pipeline": lambda: encoded(booster()),
    "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=20, n_jobs=1),
    "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMClassifier(
        n_estimators=20, n_jobs=1, verbose=-1
    ),
    "catboost": lambda: pytest.importorskip("catboost").CatBoostClassifier(
        iterations=40, learning_rate=0.5, thread_count=1, verbose=0
    ),
}


@pytest.mark.parametrize("labels", [LABELS, (0, 1)], ids=["accepted sorts first", "and last"])
@pytest.mark.parametrize("library", ESTIMATORS)
def test_a_constraint_and_a_hidden_column_leave_no_violation(library, labels):
    estimator = ESTIMATORS[library]()
    settings = repr(estimator.get_params())
    repaired = repair(estimator, labels=labels)
    for rule in PAIRED:
        assert errors(repaired.before, rule) > 0 == errors(repaired.after, rule)
    assert repaired.X.equals(TRAINING[0].reset_index(drop=True))
    assert repr(estimator.get_params()) == settings
    poor, rich = (repaired.model.predict(HELD_OUT[0].assign(income=x)) for x in (0.0, 100.0))
    assert np.mean(rich == labels[1]) > np.mean(poor == labels[1])


def test_the_users_own_constraints_stay():
    repaired = repair(booster(monotonic_cst={"late": 1}))
    assert repaired.model.monotonic_cst == [0, 0, -1, 0, 1]


def test_it_says_where_there_is_no_cure(tmp_path):
    repaired = repair(encoded(LogisticRegression()), PAIRED | {"odd": xb.decreasing(late)})
    assert "odd: no cure: LogisticRegression has no monotone constraint" in str(repaired)
    assert errors(repaired.before, "blind") > 0 == errors(repaired.after, "blind")
    joblib.dump(repaired.model, tmp_path / "model")
    loaded, X = joblib.load(tmp_path / "model"), HELD_OUT[0]
    assert (loaded.predict_proba(X) == repaired.model.predict_proba(X.assign(sex="f"))).all()


def test_a_column_that_another_rule_needs_is_not_hidden():
    repaired = repair(booster(), {"punctual": late <= 2, "blind": xb.invariant(late)})
    assert repaired.cures == {"blind": "no cure: late cannot be hidden, since punctual needs it"}
