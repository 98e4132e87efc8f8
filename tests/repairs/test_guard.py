import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import xaibench as xb
from tests.repairs.lending import KNOCK_OUTS, LABELS, POLICY, applications, booster, debt, late

X, y = applications(600, seed=0)
BREAKS = ((X.debt > 60) | (X.late > 2)).to_numpy()


@pytest.fixture(scope="module")
def guard():
    return xb.Guard(POLICY, booster()).fit(X, y)


def test_the_rules_decide_where_they_can_and_the_model_elsewhere(guard):
    alone = booster().fit(X, y)
    assert (alone.predict(X)[BREAKS] == "approved").any()
    assert guard.predict(X).tolist() == np.where(BREAKS, "refused", alone.predict(X)).tolist()
    assert guard.classes_.tolist() == ["approved", "refused"]
    expected = np.where(BREAKS[:, None], [0, 1], alone.predict_proba(X))
    assert guard.predict_proba(X) == pytest.approx(expected)
    assert not hasattr(guard.estimator, "classes_")


def test_it_names_the_deciding_rule(guard):
    named = np.select([X.debt > 60, X.late > 2], ["affordable", "punctual"], "")
    assert guard.decided_by(X).fillna("").equals(pd.Series(named, X.index, object))

    rows = pd.DataFrame({"debt": [10, 70, 10, np.nan, 10], "late": [0, 5, 5, 0, 1]})
    whole = xb.Guard(xb.Problem(KNOCK_OUTS), lambda rows: rows.late == 0)
    together = "affordable, punctual"
    assert whole.decided_by(rows).tolist() == [together, "affordable", "punctual", None, together]
    assert whole.predict(rows).tolist() == [True, False, False, True, True]
    assert not hasattr(whole, "predict_proba")


def test_several_outcomes():
    labels = ("decline", "refer", "approve")
    problem = xb.Problem({"review": xb.when(late >= 2, "refer")}, labels=labels)
    real = np.where(X.risk > 0, "decline", "approve")
    guard = xb.Guard(problem, booster()).fit(X, real)
    assert ((guard.predict(X) == "refer") == (X.late >= 2)).all()
    assert (guard.classes_[guard.predict_proba(X).argmax(axis=1)] == guard.predict(X)).all()
    assert set(guard.decided_by(X)[X.late >= 2]) == {"review"}


def test_a_trained_model_needs_no_fit_and_takes_a_cutoff():
    trained = booster().fit(X, y)
    wanted = (trained.predict_proba(X)[:, 0] >= 0.9) & ~BREAKS
    for guard in (
        xb.Guard(POLICY, trained, cutoff=0.9),
        xb.Guard(POLICY, xb.Model(trained, cutoff=0.9)),
        xb.Guard(POLICY, FrozenEstimator(trained), cutoff=0.9).fit(X[:30], y[:30]),
    ):
        assert ((guard.predict(X) == "approved") == wanted).all()


def test_the_model_sees_the_users_own_frame_and_only_the_open_rows():
    polars = pytest.importorskip("polars")
    frame, seen = polars.from_pandas(X), []
    xb.Guard(POLICY, lambda rows: seen.append(rows) or ["approved"] * len(rows)).predict(frame)
    assert seen[0].equals(frame.filter(~BREAKS))


def test_xgboost_takes_word_labels_inside_it():
    xgboost = pytest.importorskip("xgboost")
    guard = xb.Guard(POLICY, xgboost.XGBClassifier(n_estimators=10, n_jobs=1)).fit(X, y)
    assert (guard.predict(X) == y)[~BREAKS].mean() > 0.9


def test_it_survives_joblib_and_a_grid_search(guard, tmp_path):
    joblib.dump(guard, tmp_path / "guard.joblib")
    assert (joblib.load(tmp_path / "guard.joblib").predict_proba(X) == guard.predict_proba(X)).all()
    search = GridSearchCV(guard, {"estimator__max_iter": [1, 9]}, scoring="roc_auc", cv=2)
    assert search.fit(X, y).best_estimator_.estimator_.n_iter_ == 9


def test_a_proof_sees_inside_it(guard):
    pytest.importorskip("ortools")
    assert xb.prove(POLICY, guard, background=X, seconds=60).status == "proved"
    stricter = xb.Problem({"affordable": debt <= 50}, sufficient=False, labels=LABELS)
    rows = xb.prove(stricter, guard, background=X, seconds=60).rules["affordable"].rows
    assert len(rows)
    assert rows.debt.between(50, 60).all()


def test_bad_input(guard):
    with pytest.raises(NotFittedError):
        xb.Guard(POLICY, booster()).predict(X)
    with pytest.raises(ValueError, match="lacks the declared column 'debt'"):
        guard.predict(X.drop(columns="debt"))
    with pytest.raises(TypeError, match="X must be a pandas DataFrame"):
        guard.predict(X.to_numpy())
    with pytest.raises(TypeError, match=r"first argument must be an xb\.Problem"):
        xb.Guard(DummyClassifier(), POLICY).fit(X, y)


class OnArrays(xb.Guard):
    """scikit-learn's checks pass arrays, and rules need names."""

    def fit(self, X, y):
        return super().fit(pd.DataFrame(np.asarray(X)).add_prefix("x"), y)

    def predict(self, X):
        return super().predict(self._named(X))

    def predict_proba(self, X):
        return super().predict_proba(self._named(X))

    def _named(self, X):
        return pd.DataFrame(np.asarray(X), columns=getattr(self, "feature_names_in_", None))


ABOUT_ARRAYS = {
    "check_complex_data",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_estimator_sparse_tag",
    "check_estimators_empty_data_messages",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_n_features_in_after_fitting",
    "check_supervised_y_2d",
}
WITH_LABELS_OF_THEIR_OWN = {
    "check_classifier_data_not_an_array",
    "check_classifier_not_supporting_multiclass",
    "check_classifiers_classes",
    "check_classifiers_regression_target",
    "check_estimators_dtypes",
}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    rare = xb.Problem({"rare": xb.Real("x0", -999, 999) < 500}, sufficient=False, labels=(0, 1))
    results = check_estimator(OnArrays(rare, DecisionTreeClassifier(random_state=0)), on_fail=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    assert failed - ABOUT_ARRAYS - WITH_LABELS_OF_THEIR_OWN == set()
    assert sum(each["status"] == "passed" for each in results) >= 35
