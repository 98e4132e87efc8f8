"""`when`, paired rules, several outcomes, dates, and a kind of rule defined right here."""

import datetime
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb

age, score = xb.Integer("age", 0, 100), xb.Integer("score", 300, 850)
income, sex = xb.Real("income", 0, 2e5), xb.Category("sex", ["f", "m"])
POLICY = xb.Problem(
    {
        "adult": age >= 18,
        "prime": xb.when((score >= 800) & (age >= 18), True),
        "income": xb.increasing(income),
        "blind": xb.invariant(sex),
    },
    sufficient=False,
)


def sound(X):
    return (X.age >= 18) & ((X.score >= 800) | (X.score + X.income / 500 > 700))


@pytest.fixture
def real():
    rng = np.random.default_rng(0)
    numbers = {"age": rng.integers(10, 80, 2_000), "score": rng.integers(300, 851, 2_000)}
    others = {"income": rng.lognormal(10.5, 0.5, 2_000), "sex": rng.choice(["f", "m"], 2_000)}
    return pd.DataFrame(numbers | others).rename(index=lambda i: f"id{i}")


def failing(result):
    return {place.rule for place, each in result.places.items() if each.errors} - {"general"}


@pytest.mark.parametrize("with_background", [False, True])
@pytest.mark.parametrize(
    ("broken", "model"),
    [
        (set(), sound),
        ({"adult"}, lambda X: sound(X.assign(age=X.age + 1))),
        ({"prime"}, lambda X: sound(X) & (X.score != 800)),
        ({"income"}, lambda X: sound(X) & ~(X.income.between(5e4, 6e4) & (X.score < 800))),
        ({"blind"}, lambda X: sound(X.assign(income=X.income * np.where(X.sex == "f", 0.9, 1)))),
    ],
)
def test_each_kind_fails_for_its_own_fault_alone(real, with_background, broken, model):
    result = xb.audit(POLICY, model, background=real if with_background else None)
    assert failing(result) == broken
    assert xb.Result.from_json(result.to_json()) == result


def test_real_pairs_are_counted_as_pandas_counts_them_and_shown(real):
    def biased(X):
        return X.score + 40 * (X.sex == "m") > 600

    result = xb.audit(xb.Problem({"blind": xb.invariant(sex)}), biased, background=real)
    flipped = real.assign(sex=real.sex.map({"f": "m", "m": "f"}))
    assert result.real["blind"].rows == len(real)
    assert result.real["blind"].errors == (biased(real) != biased(flipped)).sum()
    pair = result.findings["blind"].counterexamples[0]
    assert pair.row["sex"] == real.sex[pair.background_index] != pair.twin["sex"]
    assert pair.model_says[0] != pair.model_says[1]


def test_scores_show_a_move_that_decisions_do_not(real):
    X = real[["income", "score"]]
    y = np.random.default_rng(0).random(len(X)) < 0.9
    problem = xb.Problem({"more": xb.increasing(income)}, irrelevant=[score])
    moves = []
    for constraint in (0, 1):
        model = HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[constraint, 0]).fit(X, y)
        result = xb.audit(problem, model, background=X).require(floor=1)
        moves.append(result.real["more"].largest_move)
    assert moves[0] > 0.01
    assert moves[1] == 0


def test_decreasing_is_the_mirror_and_ignores_empty_cells(real):
    real.loc[::3, "income"] = np.nan
    problem = xb.Problem({"less": xb.decreasing(income)})
    assert not failing(xb.audit(problem, lambda X: X.income < 4e4, background=real))
    assert failing(xb.audit(problem, lambda X: X.income > 4e4, background=real))


def test_label_says_only_what_the_rules_say(real):
    real.loc["id0", ["age", "score"]] = np.nan, 820
    labels = POLICY.label(real)
    assert labels.index.equals(real.index)
    assert labels.eq(False).fillna(False).tolist() == (real.age < 18).tolist()
    assert labels.fillna(False).tolist() == ((real.age >= 18) & (real.score >= 800)).tolist()


adult, secured = age >= 18, xb.Boolean("secured")
THREE = {"decision": {"decline": ~adult, "refer": ~secured}, "otherwise": "approve"}
LOANS = xb.Problem({"adult": adult, "secured": secured}, **THREE)


def test_three_outcomes_are_scored_as_scikit_learn_scores_them():
    def model(X):
        return np.select([X.age < 21, ~X.secured], ["decline", "refer"], "approve")

    X, y = xb.specific_set(LOANS, "adult")
    found = xb.audit(LOANS, model).specific["adult"]
    assert (y == np.select([X.age < 18, ~X.secured], ["decline", "refer"], "approve")).all()
    assert np.array_equal(found.confusion, confusion_matrix(y, model(X), labels=LOANS.labels))
    assert found.followed == pytest.approx(balanced_accuracy_score(y, model(X)))
    assert found.metric.chance == pytest.approx(1 / 3)
    X, y = xb.specific_set(LOANS, "secured")
    assert (X.age >= 18).all()
    assert set(y) == {"refer", "approve"}


def test_the_balance_scale_is_labelled_and_learned():
    names = ["left_weight", "left_distance", "right_weight", "right_distance"]
    a, b, c, d = (xb.Integer(name, 1, 5) for name in names)
    left, right = a * b > c * d, a * b < c * d
    scale = xb.Problem(
        {"left": left, "right": right}, decision={"L": left, "R": right}, otherwise="B"
    )
    X = pd.DataFrame(product(range(1, 6), repeat=4), columns=names)
    torque = np.sign(X.left_weight * X.left_distance - X.right_weight * X.right_distance)
    assert scale.label(X).tolist() == torque.map({1: "L", -1: "R", 0: "B"}).tolist()
    assert xb.training_set(scale, 300)[1].value_counts().tolist() == [100] * 3
    xb.evaluate(scale, DecisionTreeClassifier(), rows=30_000).require(floor=1)
    assert (
        xb.evaluate(scale, DecisionTreeClassifier(max_depth=3), rows=3_000).general.accuracy < 0.8
    )


def test_outcomes_in_no_known_order_have_no_false_accepts():
    problem = xb.Problem({"adult": adult}, decision={"approve": adult}, otherwise="decline")
    result = xb.audit(problem, lambda X: np.full(len(X), "approve"), rows=100)
    assert result.specific["adult"].false_accepts is None
    with pytest.raises(AssertionError, match="no requirement covers adult"):
        result.require(max_false_accepts=0, min_general=0.1)


opened = xb.Date("opened", "2015-01-01", "2027-01-01")
applied = xb.Date("applied", datetime.date(2020, 1, 1), "2027-01-01")
DATED = xb.Problem({"recent": opened >= "2018-06-01", "settled": applied - opened >= 90})


def test_dates_compare_and_subtract_as_in_pandas():
    def model(X, day="2018-06-01", days=90):
        return (X.opened >= day) & ((X.applied - X.opened).dt.days >= days)

    X, y = xb.training_set(DATED, 1_000)
    assert (y == model(X)).all()
    assert not failing(xb.audit(DATED, model))
    assert "settled" in failing(xb.audit(DATED, lambda X: model(X, days=91)))
    late = xb.audit(DATED, lambda X: model(X, day="2018-06-02"))
    assert late.findings["recent"].counterexamples[0].row["opened"] == "2018-06-01"
    assert "switches at 2018-06-02; the rule says 2018-06-01" in str(late)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda: xb.Problem({"a": adult, "p": xb.when(score > 800, True)}),
            "'p' and .* two outcomes",
        ),
        (
            lambda: xb.Problem({"a": adult, "p": xb.when(score > 800, True)}, sufficient=False),
            "two outcomes",
        ),
        (
            lambda: xb.Problem({"p": xb.when(score > 800, True), "q": xb.when(age < 18, False)}),
            "'p' and 'q' demand",
        ),
        (lambda: xb.Problem({"p": xb.when(score > 800, "yes")}), "demands 'yes', but the labels"),
        (lambda: xb.Problem({"p": xb.when(score > 900, True)}), "never applies"),
        (lambda: xb.when(score, True), "takes a condition"),
        (lambda: xb.increasing(sex), "has no order"),
        (lambda: xb.increasing(income / 2), "takes a variable"),
        (lambda: xb.invariant(), "takes a variable"),
        (
            lambda: xb.Problem({"a": adult, "s": secured, "m": xb.increasing(age)}, **THREE),
            "worst to best",
        ),
        (
            lambda: xb.plan(xb.Problem({"a": adult, "m": xb.decreasing(age)})),
            "broken by the decision",
        ),
        (lambda: xb.Problem({"a": adult}, decision={"no": ~adult}), "needs otherwise="),
        (
            lambda: xb.Problem({"a": adult, "s": secured}, **THREE, labels=("a", "b")),
            "'decline' is not one",
        ),
        (lambda: xb.Problem({"a": adult}, labels=("a", "b", "c")), "need a dict"),
        (lambda: xb.evaluate(xb.Problem({"m": xb.increasing(age)}), xb.Tree()), "only be audited"),
        (lambda: opened >= "01/02/2024", "must be a date"),
        (lambda: opened >= 2020, "must be a date"),
    ],
)
def test_bad_rules_name_the_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


NEW_KIND = """
import os, numpy as np, xaibench as xb

class Steady(xb.Rule):
    '''Rounding a number to hundreds never changes the outcome.'''

    def __init__(self, variable):
        super().__init__(f"steady({variable.name})", variable)
        self.name = variable.name

    def probes(self, name, draws, size):
        rows = draws.ordinary(size)
        yield "specific", xb.Probes(rows, rows.with_values({self.name: rows[self.name].round(-2)}))

    def wrong(self, answered):
        return answered.answers.outcomes != answered.partner_answers.outcomes

def test_it(rationale):
    problem = xb.Problem({"rounding": Steady(xb.Real("income", 0, 1_000))})
    rationale.audit(problem, lambda X: X.income > float(os.environ["CUT"]))
"""


def test_a_new_kind_of_rule_is_scored_gated_recorded_and_reported(pytester, monkeypatch):
    pytester.makepyfile(test_new=NEW_KIND)
    monkeypatch.setenv("CUT", "450")
    assert pytester.runpytest_subprocess("--xai-update", "--xai-seeds=5").ret == 0
    assert (
        '"rounding":{"specific":{"compliance":'
        in (pytester.path / "test_new.baseline.json").read_text()
    )
    assert pytester.runpytest_subprocess().ret == 0
    monkeypatch.setenv("CUT", "500")
    worse = pytester.runpytest_subprocess("--xai-report=out")
    worse.stdout.fnmatch_lines(
        ["rounding: compliance 9*% is below its band*", "*twin with income=500*"]
    )
    for report in ("summary.md", "report.html"):
        assert "steady(income)" in (pytester.path / "out" / report).read_text("utf-8")
