import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xaibench as xb
from tests.strategies import problems

age, gender = xb.Integer("age", 0, 100), xb.Category("gender", ["f", "m"])
income, debt = xb.Real("income", 1e4, 2e5), xb.Real("debt", 0, 1e5)
RULES = {"old": (age >= 65) | ((gender == "f") & (age >= 60)), "solvent": debt <= 0.4 * income}
LOAN = xb.Problem(RULES, irrelevant=[xb.Integer("branch", 1, 50)])


def old(X):
    return (X.age >= 65) | ((X.gender == "f") & (X.age >= 60))


def rule(X):
    return old(X) & (X.debt <= 0.4 * X.income)


@given(problems())
def test_a_model_that_is_the_rule_is_perfect(truth):
    result = xb.audit(truth.problem, truth.model(), rows=200)
    assert {(s.accuracy, s.balanced_accuracy) for s in result.scores.values()} == {(1, 1)}
    assert result.gap == 0
    assert not any(f.counterexamples or f.account for f in result.findings.values())


@given(problems(conjunction=True))
def test_in_a_conjunction_only_the_dropped_condition_fails(truth):
    result = xb.audit(truth.problem, truth.model(c0=True), rows=200, explain=False)
    scores = {name: score.balanced_accuracy for name, score in result.specific.items()}
    assert scores == dict.fromkeys(truth.conditions, 1.0) | {"c0": 0.5}


@given(problems(), st.booleans())
def test_a_dropped_condition_fails_the_sets_that_brute_force_names(truth, stuck):
    result = xb.audit(truth.problem, truth.model(c0=stuck), rows=2_000, explain=False)
    wrong = [row for row in truth.rows if truth.accepts(row, c0=stuck) != truth.accepts(row)]
    named = {name for name in truth.conditions if any(truth.decides(name, row) for row in wrong)}
    assert "c0" in named
    assert {n for n, score in result.specific.items() if score.balanced_accuracy < 1} == named


@given(problems(), st.booleans())
def test_counterexamples_are_true_twins(truth, stuck):
    def answers(X):  # By lookup, since accounts probe many rows.
        return [known[row] for row in X.itertuples(index=False, name=None)]

    known = {tuple(row.values()): truth.accepts(row, c0=stuck) for row in truth.rows}
    for name, finding in xb.audit(truth.problem, answers, rows=200).findings.items():
        for pair in filter(lambda pair: pair.twin, finding.counterexamples):
            rows = (pair.row, pair.row | pair.twin)
            assert pair.rule_says == tuple(map(truth.accepts, rows))
            assert pair.model_says == tuple(truth.accepts(row, c0=stuck) for row in rows)
            assert pair.rule_says[0] == pair.model_says[0] ^ True == pair.rule_says[1] ^ True
            assert pair.twin.keys() <= set(finding.variables)
            before, after = map(truth.truths, rows)
            assert {n for n in before if before[n] != after[n]} == {name, *pair.also_changed}


def test_scores_match_scikit_learn():
    def model(X):
        return (X.age >= 55) & (X.branch > 5)

    X, y = xb.specific_set(LOAN, "old", seed=2)
    score = xb.audit(LOAN, model, seed=2).specific["old"]
    _, false_accepts, false_rejects, _ = metrics.confusion_matrix(y, model(X)).ravel()
    natural = np.where(y, 77 / 202 / y.sum(), 125 / 202 / (~y).sum())
    assert (score.rows, score.false_accepts, score.false_rejects) == (
        len(X),
        false_accepts,
        false_rejects,
    )
    assert score.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, model(X)))
    assert score.accuracy == pytest.approx(
        metrics.accuracy_score(y, model(X), sample_weight=natural)
    )


def test_learned_boundaries_stand_beside_the_rules():
    def shifted(X):
        return (X.age >= np.where(X.gender == "f", 67, 57)) & (X.debt <= 0.45 * X.income)

    findings = xb.audit(LOAN, shifted).findings
    assert [str(b) for name in RULES for b in findings[name].boundaries] == [
        "age where gender=m: switches at 57; the rule says 65",
        "age where gender=f: switches at 67; the rule says 60",
        "debt / income: switches at 0.45; the rule says 0.4",
    ]
    right = xb.audit(LOAN, rule).findings
    assert all(b.learned == b.rule for name in RULES for b in right[name].boundaries)
    assert xb.audit(LOAN, old).findings["solvent"].boundaries[0].learned is None


def test_a_response_keeps_the_rules_step_sharp():
    response = xb.audit(LOAN, old).findings["solvent"].response
    [curve] = response.curves
    assert response.axis == "debt / income"
    assert curve.rule == tuple(float(x <= 0.4) for x in curve.x)
    assert set(curve.model) == {1}


@pytest.mark.parametrize("seed", range(3))
def test_no_point_of_a_response_rests_on_a_few_rows(seed):
    def coin(X):
        return np.random.default_rng(0).random(len(X)) < 0.5

    [curve] = xb.audit(LOAN, coin, seed=seed).findings["solvent"].response.curves
    assert curve.model == pytest.approx([0.5] * len(curve.x), abs=0.12)


def test_both_ends_of_a_range_get_their_own_boundary():
    problem = xb.Problem({"working": (age > 17) & (age < 65)})
    found = xb.audit(problem, lambda X: (X.age > 20) & (X.age < 71)).findings["working"].boundaries
    assert [(b.rule, b.learned) for b in found] == [(17, 20), (65, 71)]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda X: rule(X)[1:], r"shape \(\d+,\) for [\d,]+ rows"),
        (lambda X: True, r"shape \(\)"),
        (lambda X: np.where(X.age > 50, np.nan, 1), "NaN"),
        (lambda X: X.age / 101, "probabilities"),
        (lambda X: np.ones((len(X), 2)), "probabilities"),
        (lambda X: np.where(rule(X), "yes", "no"), "unknown label '(yes|no)'"),
        (lambda X: np.where(rule(X), 1, -1), "unknown label -1"),
        (lambda X: X.to_numpy(float), r"\['gender'\] hold categories"),
        (LogisticRegression().fit(np.eye(5), [0, 1, 0, 1, 0]), "without column names"),
        (DummyClassifier().fit(pd.DataFrame({"Age": [1, 2]}), [0, 1]), r"'Age' \(there is 'age'\)"),
        ("model.pkl", "fitted estimator or a function"),
    ],
)
def test_bad_models_name_the_cause(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xb.audit(LOAN, model)


@pytest.mark.parametrize(
    "model",
    [
        lambda X: rule(X).astype(float),
        lambda X: rule(X).to_frame(),
        lambda X: rule(X).astype("boolean"),
        lambda X: rule(X.sort_values("age")),
        lambda X: (rule(X), X.pop("age"))[0],
    ],
)
def test_right_answers_count_in_any_container(model):
    assert xb.audit(LOAN, model, rows=200).specific["old"].accuracy == 1


def test_column_order_does_not_matter():
    X, y = xb.training_set(LOAN, 2_000)
    model = HistGradientBoostingClassifier(max_iter=20).fit(X[X.columns[::-1]], y)
    by_hand = xb.audit(LOAN, lambda rows: model.predict(rows[X.columns[::-1]]), explain=False)
    assert xb.audit(LOAN, model, explain=False).scores == by_hand.scores
    assert xb.audit(LOAN, model.predict, explain=False).scores == by_hand.scores


def test_users_name_their_labels():
    problem = xb.Problem(RULES, labels=("refused", "approved"))
    assert set(xb.training_set(problem, 50)[1]) == {"refused", "approved"}
    result = xb.audit(problem, lambda X: np.where(old(X), "approved", "refused"))
    assert result.specific["old"].accuracy == 1
    assert result.findings["solvent"].counterexamples[0].rule_says == ("refused", "approved")


def test_evaluate_is_seeded_and_leaves_the_estimator_alone():
    estimator = make_pipeline(LOAN.encoder(), RandomForestClassifier(5))
    first, again, other = (xb.evaluate(LOAN, estimator, rows=300, seed=s) for s in (1, 1, 2))
    assert first.scores == again.scores != other.scores
    assert estimator[-1].random_state is None
    assert not hasattr(estimator[-1], "classes_")
    assert (first.model, first.seed, first.settings["rows"]) == ("RandomForestClassifier", 1, 300)


def test_the_paradox():
    problem = xb.Problem(
        {"parity": xb.parity(xb.booleans("p", 6)), "most": xb.at_least(3, xb.booleans("m", 5))}
    )
    result = xb.evaluate(problem, xb.Network(), rows=20_000, negatives="all")
    assert result.general.accuracy > 0.999
    assert (result.worst, result.gap) == ("parity", pytest.approx(0.5, abs=0.01))
    assert 10 < result.rounds < 2000


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LogisticRegression(), r"\['gender'\] hold categories.*problem.encoder"),
        (LogisticRegression, "pass an instance"),
        (rule, "cannot be refitted"),
        (FrozenEstimator(DummyClassifier().fit([[0], [1]], [0, 1])), "cannot be refitted"),
    ],
)
def test_bad_estimators_name_the_cause(estimator, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xb.evaluate(LOAN, estimator, rows=100)


def test_bad_sizes_are_refused_before_training():
    class Untouchable(DummyClassifier):
        def fit(self, X, y):
            pytest.fail("training began")

    with pytest.raises(ValueError, match="'solvent' is past the limit"):
        xb.evaluate(LOAN, Untouchable(), rows=100, specific_rows="exhaustive")


def test_numpy_names_and_numbers_still_turn_into_json():
    name, low, high = np.str_("x"), np.int64(0), np.int64(9)
    problem = xb.Problem({name: xb.Integer(name, low, high) > np.float32(4)}, name=name)
    arguments = {
        "rows": 11 * high,
        "specific_rows": 11 * high,
        "noise": np.float64(0.1),
        "seed": high,
    }
    result = xb.evaluate(problem, DummyClassifier(), negatives=np.str_("all"), **arguments)
    assert xb.Result.from_json(result.to_json()) == result


def test_a_result_prints_and_converts():
    result = xb.audit(xb.Problem({"<b>old</b>": RULES["old"], "s": RULES["solvent"]}), old)
    assert xb.Result.from_json(result.to_json()) == result
    assert result.to_frame().loc["s", "gap"] == result.gap
    assert "acts as if `s` were dropped" in str(result)
    assert "&lt;b&gt;old" in result._repr_html_()
    assert "<b>old" not in result._repr_html_()
