from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb

TORT = xb.catalog.tort()
age, region = xb.Integer("age", 0, 100), xb.Category("region", ["n", "s"])
LOCAL = xb.Problem({"adult": age >= 18, "north": region == "n", "ok": xb.Boolean("ok")})


def test_boosting_learns_welfare_from_its_own_mistakes():
    problem = xb.catalog.welfare()
    estimator = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.3)
    repaired = xb.repair(problem, estimator, rows=2_400, progress=False)
    assert len(repaired.X) == 2_400
    assert xb.coverage(problem, repaired.X, repaired.y).contradictions == 0
    assert repaired.before.gap > 0.4
    assert min(score.followed for score in repaired.after.places.values()) > 0.99
    assert repaired.helped
    assert set(repaired.overlap.values()) == {0}


def test_a_model_that_draws_no_sharp_line_gets_rows_a_margin_from_it(capsys):
    x, y = xb.Real("x", 100, 200), xb.Real("y", 100, 200)
    problem = xb.Problem({"x": x >= 130, "y": y >= 140})
    estimator = make_pipeline(problem.encoder(), SVC(C=10))
    repaired = xb.repair(problem, estimator, rows=300)
    assert "no sharp line" in capsys.readouterr().err
    accepted = repaired.X[repaired.y]
    assert min(accepted.x.min() - 130, accepted.y.min() - 140) > 3
    assert min(repaired.after.ranking.values()) > 0.97


def test_several_outcomes():
    adult, north = LOCAL.conditions["adult"], LOCAL.conditions["north"]
    problem = xb.Problem(
        {"adult": adult, "north": north},
        decision={"decline": ~adult, "refer": ~north},
        otherwise="approve",
    )
    table = pd.DataFrame(
        {
            "age": ["< 18", "-", "-"],
            "region": ["-", "s", "-"],
            "to": ["decline", "refer", "approve"],
        }
    )
    table = xb.from_table(table, outcome="to", variables=[age, region], hit_policy="first")
    for each in (problem, table):
        estimator = make_pipeline(each.encoder(), DecisionTreeClassifier())
        repaired = xb.repair(each, estimator, rows=60, progress=False)
        assert repaired.y.tolist() == problem.label(repaired.X).tolist()
        assert not any(score.errors for score in repaired.after.places.values())
        rows = pd.DataFrame({"age": [17, 18, 18], "region": ["s", "s", "n"]})
        assert repaired.guard.predict(rows).tolist() == ["decline", "refer", "approve"]
        assert repaired.guard.decided_by(rows).nunique() > 1


def test_counterexamples_feed_the_next_fit_until_the_model_is_proved(capsys):
    pytest.importorskip("ortools")
    x, y, z = (xb.Integer(name, 0, 49) for name in "xyz")
    problem = xb.Problem({"x": x >= 7, "y": (y <= 40) & (y != 13), "z": (z >= 30) | (x >= 45)})
    every = pd.DataFrame(product(range(50), repeat=3), columns=list("xyz"))
    for seed in range(3):
        repaired = xb.repair(problem, DecisionTreeClassifier(), rows=200, prove=True, seed=seed)
        assert repaired.proof.status == "proved"
        assert (repaired.model.predict(every) == problem.label(every)).all()
    assert "proof 1: 150 new rows, refuted" in capsys.readouterr().err


def test_a_proof_that_the_budget_cannot_reach_is_of_the_returned_model():
    repaired = xb.repair(TORT, DummyClassifier(), rows=60, prove=True, progress=False)
    assert (repaired.proof.status, len(repaired.X)) == ("refuted", 60)
    rows, labels = repaired.proof.counterexamples()
    assert (repaired.model.predict(rows) != labels).all()
    assert "The proof's verdict: refuted" in str(repaired)


@pytest.mark.parametrize("rows", [60, 61, 203])
def test_it_spends_the_budget_in_ten_fits_and_reports_overlap(rows, capsys):
    fits = []

    class Counting(xb.Tree):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    estimator = Counting()
    repaired = xb.repair(TORT, estimator, rows=rows)
    assert len(fits) <= 10
    assert fits[0] == fits[-1] == rows
    assert len(repaired.X) in (fits[1:-1] if "is kept" in capsys.readouterr().err else [rows])
    assert not hasattr(estimator, "classes_")
    tested, _ = xb.specific_set(TORT, "cause")
    seen = set(repaired.X.itertuples(index=False))
    shared = np.mean([row in seen for row in tested.itertuples(index=False)])
    assert repaired.overlap["cause"] == pytest.approx(shared)
    assert xb.audit(TORT, repaired.model).scores == repaired.after.scores


def test_a_last_fit_that_goes_astray_gives_way_to_an_earlier_one(capsys):
    class Unlucky(xb.Tree):
        def fit(self, X, y):
            return super().fit(X, np.roll(y, 1) if len(X) == 400 else y)

    repaired = xb.repair(TORT, Unlucky(), rows=400)
    assert "is kept" in capsys.readouterr().err
    assert repaired.after.specific[repaired.after.worst].balanced_accuracy > 0.95
    assert repaired.after.settings["rows"] == len(repaired.X) == len(repaired.y) < 400
    assert repaired.model.estimator_.tree_.weighted_n_node_samples[0] == len(repaired.X)


def test_it_shows_progress_and_says_when_it_did_not_help(capsys):
    repaired = xb.repair(TORT, DummyClassifier(), rows=100)
    assert not repaired.helped
    assert "Repair did not help" in str(repaired)
    assert "repair 8/8" in capsys.readouterr().err


def test_it_adds_to_the_users_rows_and_changes_none():
    rng = np.random.default_rng(0)
    real = pd.DataFrame(
        {
            "extra": rng.random(900),
            "ok": (rng.random(900) < 0.7) * 1.0,
            "region": pd.Categorical(rng.choice(["n", "s"], 900)),
            "age": rng.integers(18, 90, 900),
        }
    )
    X, held_out = real[:600].copy(), real[600:]
    y = (X.region == "n") & (X.ok == 1)
    X.loc[0, "ok"] = np.nan
    untouched = X.copy()
    model = HistGradientBoostingClassifier(max_iter=30)
    with pytest.raises(ValueError, match=r"undeclared columns \['extra'\]"):
        xb.repair(LOCAL, model, rows=400, training=(X, y))
    repaired = xb.repair(LOCAL, model, rows=400, training=(X, y), background=held_out)
    assert X.equals(untouched)
    assert len(repaired.X) == 1_000
    assert repaired.X[:600].astype(X.dtypes).equals(X)
    assert set(repaired.X.extra) == set(X.extra)
    assert repaired.before.coverage.conditions["adult"].decides == 0
    assert (repaired.before.gap, repaired.after.gap) == pytest.approx((0.5, 0), abs=0.02)


def test_bad_input():
    with pytest.raises(ValueError, match=r"rows=20 is too few for 5 condition.*at least 60"):
        xb.repair(TORT, xb.Tree(), rows=20)
    with pytest.raises(TypeError, match="cannot be refitted"):
        xb.repair(TORT, lambda X: X.dmg, rows=100)
    with pytest.raises(ValueError, match="y holds the unknown label 'y'"):
        X, _ = xb.training_set(LOCAL, 50)
        xb.repair(
            LOCAL, make_pipeline(LOCAL.encoder(), xb.Tree()), rows=99, training=(X, ["y"] * 50)
        )
