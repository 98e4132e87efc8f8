"""`xb.prove` as a user meets it: wide ranges, real frames, and what it cannot settle."""

import signal
import subprocess
import sys
from itertools import count

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb
from tests.projects import _default_interrupt, posix_only
from tests.proof.cases import RulesFirst
from xaibench.proof import from_sklearn, limits, pipelines, prover

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

age, income = xb.Integer("age", 0, 100), xb.Real("income", 0, 1e6)
debt = xb.Real("debt", 0, 1e6)
ADULT = xb.Problem({"adult": age >= 18}, irrelevant=[income], sufficient=False)


def people(**more):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": np.arange(404) % 101, "income": rng.uniform(0, 1e6, 404)})
    return frame.assign(**more)


def tree(X, y):
    return DecisionTreeClassifier(random_state=0).fit(X, y)


def with_a_hole(frame, column, values):
    """A tree that accepts adults, and minors with the middle one of three values."""
    hole = frame[:3].assign(age=5, income=5e5).assign(**{column: values})
    X = pd.concat([frame, hole], ignore_index=True)
    return tree(X, [*(frame.age >= 18), False, True, False])


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(prover, "QUICK_GENERATIONS", 0)
    monkeypatch.setattr(prover, "MOST_GENERATIONS", 0)


def test_a_proof_states_its_domain_and_has_no_rows():
    X = people()
    proof = xb.prove(ADULT, tree(X, X.age >= 18))
    assert (proof.status, proof.rules["adult"].reason) == ("proved", "by exact reasoning")
    assert proof.decision.status == "proved"
    assert proof.domain == {
        "age": "any whole number from 0 to 100",
        "income": "any float64 from 0 to 1000000",
    }
    assert [len(each) for each in proof.counterexamples()] == [0, 0]
    assert xb.Result.from_json(proof.result.to_json()) == proof.result
    assert proof.result.require() is proof.result


def test_a_hole_one_float_wide_is_found_and_rounded():
    spot = np.float32(123456.7)
    values = [np.nextafter(spot, np.float32(0)), spot, np.nextafter(spot, np.float32(1e6))]
    model = tree(pd.DataFrame({"age": 5, "income": np.array(values, float)}), [False, True, False])
    found = xb.prove(ADULT, model).rules["adult"]
    assert (found.status, found.reason) == ("refuted", "by exact reasoning")
    assert found.rows.to_dict("list") == {"age": [0], "income": [123456.7]}
    assert model.predict(found.rows).all() and found.labels.tolist() == [False]


def test_a_rule_is_read_in_the_type_of_the_real_column():
    """A float64 just past the limit is the limit itself to a tree, which rounds to float32."""
    rate = xb.Real("rate", 0, 100)
    problem = xb.Problem({"cap": rate <= 43.3})
    edge = np.float32(43.3)
    X = pd.DataFrame({"rate": np.tile([edge, np.nextafter(edge, np.float32(100))], 20)})
    model = tree(X, X.rate <= 43.3)
    assert xb.prove(problem, model, background=X).status == "proved"
    [wide] = set(xb.prove(problem, model).rules["cap"].rows.rate.astype(np.float32))
    assert wide == edge


def test_the_domain_holds_the_backgrounds_empty_cells_and_outliers(no_search):
    X = people()
    odd = pd.DataFrame({"age": [5, 5, 40], "income": [np.nan, 3e6, 2e6]})
    for i, (real, found) in enumerate([(np.nan, "isna"), (3e6, "notna")]):
        both = pd.concat([X, odd[i : i + 1]])
        model = tree(both, [*(X.age >= 18), True])
        assert xb.prove(ADULT, model).status == "proved"
        background = pd.concat([X, odd[2:].assign(income=real)])
        rows = xb.prove(ADULT, model, background=background).rules["adult"].rows
        assert len(rows) and getattr(rows.income, found)().all()


def test_a_wrong_real_row_refutes_though_no_point_stands_for_it():
    X = people()
    X.loc[5, "income"] = np.inf
    found = xb.prove(ADULT, lambda X: (X.age >= 18) | np.isinf(X.income), background=X)
    assert found.rules["adult"].rows.income.tolist()[0] == np.inf


def test_an_undeclared_number_may_be_anything(no_search):
    X = people(score=1.0)
    model = with_a_hole(X, "score", [-7001, -7000, -6999])
    proof = xb.prove(ADULT, model, background=X.assign(unread="x"))
    assert proof.rules["adult"].rows.score.tolist() == [-7000]
    assert proof.domain["score"] == "any float64 from -1e+15 to 1e+15 (undeclared)"
    assert "unread" not in proof.domain


@pytest.mark.parametrize("cells", [[7, 10**6, 9], ["a", "b", "c"]], ids=str)
def test_an_undeclared_name_takes_the_backgrounds_values(cells, no_search):
    X = people(code=np.resize(cells, 404))
    columns = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0))
    model.fit(X, (X.age >= 18) | (X.code == cells[1]))
    adults = X[X.age >= 18]
    assert set(xb.prove(ADULT, model, background=adults).rules["adult"].rows.code) == {cells[1]}
    assert xb.prove(ADULT, model, background=adults[adults.code != cells[1]]).status == "proved"


def test_columns_of_no_kind_come_from_background_rows(no_search):
    X = people(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(404) % 3, "D"))
    columns = make_column_transformer((OneHotEncoder(), ["day"]), remainder="passthrough")
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0))
    model.fit(X, (X.age >= 18) | (X.day == "2024-01-02"))
    proof = xb.prove(ADULT, model, background=X[X.age >= 18])
    assert (proof.rules["adult"].rows.day == "2024-01-02").all() and proof.status == "refuted"
    assert proof.domain["day"] == "as in a background row (undeclared)"


def test_counterexamples_move_toward_a_real_row_of_the_users_own_library():
    X = people(score=np.arange(404) / 7)
    model = tree(X, X.age >= 17)
    real = pl.from_pandas(X[X.age >= 30])
    rows, labels = xb.prove(ADULT, model, background=real, examples=3).counterexamples()
    assert rows.schema == real.schema and labels.tolist() == [False] * len(rows)
    assert set(rows["age"]) == {17} and set(rows["score"]) <= set(real["score"])
    assert len(rows.unique()) == len(rows)


@pytest.mark.parametrize("few_leaves", [0, 300])
@pytest.mark.parametrize(("limit", "status"), [(4e3, "proved"), (3999.99, "refuted")])
def test_a_line_that_touches_the_corner_of_a_box(limit, status, few_leaves, monkeypatch, no_search):
    monkeypatch.setattr("xaibench.proof.exact.FEW_LEAVES", few_leaves)
    X = pd.DataFrame({"debt": [3999.0, 4001] * 2, "income": [9999.0] * 2 + [10001.0] * 2})
    model = HistGradientBoostingClassifier(min_samples_leaf=1).fit(X, [False, False, True, False])
    problem = xb.Problem({"ratio": debt <= limit / 1e4 * income}, sufficient=False)
    assert xb.prove(problem, model).status == status


@pytest.mark.parametrize(
    "rule", [debt * income < 1e11, xb.predicate(lambda d, i: d * i < 1e11, debt, income)], ids=str
)
def test_what_is_not_linear_is_refuted_but_never_proved(rule, no_search):
    problem = xb.Problem({"product": rule}, sufficient=False)
    X = pd.DataFrame({"debt": [0.0, 2e3], "income": [0.0, 0.0]})
    found = xb.prove(problem, tree(X, [True, False])).rules["product"]
    assert found.status == "unknown" and "is not linear" in found.reason
    assert xb.prove(problem, tree(X * 101, [True, False])).status == "refuted"


def test_any_model_is_proved_on_a_small_space():
    problem = xb.catalog.tort()
    proof = xb.prove(problem, lambda X: problem.label(X))
    assert {(r.status, r.reason) for r in proof.rules.values()} == {
        ("proved", "by trying all 1,024 rows")
    }
    slip = xb.prove(problem, lambda X: problem.label(X) & ~X.all(axis=1))
    assert slip.decision.rows.all(axis=None) and len(slip.decision.rows) == 1


def test_scores_lead_the_search_to_a_small_box():
    """Ten columns must each lie in a tenth of their range, as one uniform row in 10**10 does."""
    others = [xb.Real(f"x{i}", 0, 1) for i in range(10)]
    problem = xb.Problem({"adult": age >= 18}, irrelevant=others, sufficient=False)

    def score(X):
        return np.where(X.age >= 18, 1, 1 - (X.drop(columns="age") - 0.7).abs().max(axis=1))

    found = xb.prove(problem, xb.Model(score, cutoff=0.95), seconds=60).rules["adult"]
    assert found.reason == "by a search" and (score(found.rows) >= 0.95).all()


class Contrary(DecisionTreeClassifier):
    def predict(self, X):
        return super().predict(X) | (X.income == 1234.5)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (LogisticRegression(), "LogisticRegression is not a supported"),
        (Contrary(), "Contrary is not a supported"),
        (make_pipeline(PCA(), DecisionTreeClassifier()), "step PCA is not supported"),
        (lightgbm.LGBMClassifier(linear_tree=True, verbose=-1), "linear trees"),
        (xgboost.XGBClassifier(objective="binary:hinge"), "objective binary:hinge"),
        (
            make_pipeline(SimpleImputer(missing_values=7), DecisionTreeClassifier()),
            "values of 'income' as names",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_unsupported_is_unknown_and_named(model, named, no_search):
    X = people()
    proof = xb.prove(ADULT, model.fit(X.assign(income=0.0), X.age >= 60))
    assert proof.status == "unknown" and named in proof.rules["adult"].reason
    with pytest.raises(AssertionError, match="adult: unknown"):
        proof.result.require(floor=0.5)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 5),
        lambda X, y: xgboost.train(
            {"objective": "multi:softprob", "num_class": 2}, xgboost.DMatrix(X, y), 5
        ),
        lambda X, y: lightgbm.train(
            {"objective": "binary", "sigmoid": 3, "verbose": -1}, lightgbm.Dataset(X, y), 20
        ),
        lambda X, y: xgboost.XGBClassifier(early_stopping_rounds=5, learning_rate=1).fit(
            X, y, eval_set=[(X, np.arange(404) % 2)], verbose=False
        ),
        lambda X, y: xgboost.XGBClassifier(n_estimators=5, missing=50).fit(X, y),
        lambda X, y: GridSearchCV(RandomForestClassifier(3), {"max_features": [2]}, cv=2).fit(X, y),
        lambda X, y: make_pipeline(StandardScaler(), xb.Tree()).fit(X, y),
        lambda X, y: xb.Model(tree(X.to_numpy(), y), columns=X.columns),
    ],
)
def test_other_forms_of_model(fit, no_search):
    X = people()
    found = xb.prove(ADULT, fit(X, X.age >= 30)).rules["adult"]
    assert (found.status, found.reason) == ("proved", "by exact reasoning")


def test_trees_that_were_misread_prove_nothing(monkeypatch, no_search):
    def shifted(estimator):
        ensemble = from_sklearn.forest(estimator)
        ensemble.trees[0] = ensemble.trees[0]._replace(threshold=ensemble.trees[0].threshold + 1)
        return ensemble

    monkeypatch.setitem(pipelines.LOADERS, "sklearn DecisionTreeClassifier", shifted)
    X = people()
    reason = xb.prove(ADULT, tree(X, X.age >= 18)).rules["adult"].reason
    assert reason == "the trees that were read do not give the model's own scores"


def test_a_forest_whose_best_vote_is_a_tie(no_search):
    """Half the trees accept minors in many ways. Each way need not be put to the model."""
    X = people()
    forest = RandomForestClassifier(20, random_state=0).fit(X, np.arange(404) % 2 == 0)
    for part in forest.estimators_:
        part.tree_.value[:] = [0, 1]
    forest.estimators_[10:] = [tree(X.to_numpy(), X.age >= 18)] * 10
    assert xb.prove(ADULT, forest).status == "proved"
    assert xb.prove(ADULT, xb.Model(forest, cutoff=0.5)).status == "refuted"


def test_a_wrapper_is_proved_by_its_rules_and_held_to_its_word(no_search):
    class Forgetful(RulesFirst):
        def predict(self, X):
            return super().predict(X) | ((X.age == 17) & (X.income == 1e6))

    def everyone(X):
        return X.age >= 0

    assert xb.prove(ADULT, RulesFirst(ADULT, everyone)).status == "proved"
    assert xb.prove(ADULT, Forgetful(ADULT, everyone)).status != "proved"
    more = xb.Problem({"adult": age >= 18, "more": xb.increasing(income)}, sufficient=False)
    found = xb.prove(more, RulesFirst(ADULT, everyone)).rules
    assert (found["adult"].status, found["more"].status) == ("proved", "unknown")


def test_a_rule_of_the_users_own_kind_is_only_tested():
    class Generous(xb.Rule):
        def probes(self, name, draws, size):
            yield "specific", xb.Probes(draws.ordinary(size))

        def wrong(self, answered):
            return answered.answers.outcomes == 0

    problem = xb.Problem({"generous": Generous("generous", age)})
    assert xb.prove(problem, lambda X: X.age >= 0).status == "unknown"
    assert (xb.prove(problem, lambda X: X.age >= 9).rules["generous"].rows.age < 9).all()


def test_a_missing_solver_says_how_to_install_it(monkeypatch, no_search):
    monkeypatch.setattr(prover, "find_spec", lambda name: None)
    X = people()
    assert "pip install 'xaibench[proof]'" in repr(xb.prove(ADULT, tree(X, X.age >= 18)))


def test_time_that_runs_out_at_any_moment_gives_no_wrong_verdict(monkeypatch):
    """The clock moves by a second each time that it is read."""
    model, ticks = with_a_hole(people(), "income", [5e5 - 1, 5e5, 5e5 + 1]), count()
    monkeypatch.setattr(limits, "now", lambda: next(ticks))
    statuses = [xb.prove(ADULT, model, seconds=limit).status for limit in (1, 8, 20, 35, 50, 999)]
    assert (statuses[0], statuses[-1]) == ("unknown", "refuted") and "proved" not in statuses


@pytest.mark.parametrize(
    ("bad", "message"),
    [({"seconds": 0}, "above 0"), ({"seconds": "9"}, "a number"), ({"examples": 0}, "at least 1")],
)
def test_bad_arguments(bad, message):
    with pytest.raises((TypeError, ValueError), match=message):
        xb.prove(ADULT, lambda X: X.age >= 18, **bad)


SOLVING_FOR_EVER = """
import sys
import xaibench.proof.prove
assert not {"ortools", "numba", "xgboost", "lightgbm"} & set(sys.modules)
import numpy as np
from ortools.sat.python import cp_model
from xaibench.proof.solver import interruptible

model, solver = cp_model.CpModel(), cp_model.CpSolver()
flags = [model.new_bool_var("") for _ in range(90)]
for weights in np.random.default_rng(0).integers(100, size=(10, 90)).tolist():
    model.add(cp_model.LinearExpr.weighted_sum(flags, weights) == sum(weights) // 2)
solver.parameters.num_workers, solver.parameters.log_search_progress = 1, True
interruptible(solver, model)
"""


@posix_only
def test_ctrl_c_stops_the_solver():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, "-c", SOLVING_FOR_EVER]
    with subprocess.Popen(command, preexec_fn=_default_interrupt, **pipes) as process:
        try:
            assert any("Starting search" in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=120)[0]
        finally:
            process.kill()


@pytest.mark.parametrize(
    "asked", [xb.Real("asked", 0, 1), xb.Integer("asked", 0, 1), xb.Boolean("asked")], ids=repr
)
def test_a_rule_that_asks_about_empty_cells_is_proved_on_them(asked):
    """The variable is not declared `missing`, and the tree lets an empty one pass at age 77."""
    problem = xb.Problem({"known": asked.notna() & (age >= 18)}, sufficient=False)
    X = pd.DataFrame({"asked": np.repeat([0, 1, np.nan], 101), "age": np.arange(303) % 101})
    known = X.asked.notna() & (X.age >= 18)
    sound = xb.prove(problem, DecisionTreeClassifier(random_state=0).fit(X, known))
    assert sound.status == "proved" and sound.domain["asked"].endswith("or empty")
    faulty = DecisionTreeClassifier(random_state=0).fit(X, known | (X.age == 77))
    rows = xb.prove(problem, faulty).rules["known"].rows
    assert len(rows) and rows.asked.isna().all() and (rows.age == 77).all()
