import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.base import clone

import xaibench as xb
from tests.strategies import problems

age, income, debt = xb.Integer("age", 0, 100), xb.Real("income", 1, 9), xb.Real("debt", 0, 5)
gender, flag = xb.Category("gender", ["f", "m"]), xb.Boolean("flag")
three = xb.booleans("b", 3)


@given(problems())
def test_chances_match_a_count_of_every_row(truth):
    problem, rows = truth.problem, truth.rows
    assert problem.space.chance(problem.outcome_event(1)) == pytest.approx(
        np.mean([truth.accepts(row) for row in rows])
    )
    for name in truth.conditions:
        chance = sum(
            problem.space.chance(problem.deciding_event(name, side)) for side in (False, True)
        )
        assert chance == pytest.approx(np.mean([truth.decides(name, row) for row in rows]))


BAD = [
    (lambda: xb.at_least(4, three), "m = 4 is above n = 3"),
    (lambda: xb.exactly(4, three), "can never be true"),
    (lambda: xb.at_least(0, three), "can never be false"),
    (lambda: xb.exactly(-1, three), "at least 0"),
    (lambda: xb.parity([]), "at least one"),
    (lambda: xb.parity([age]), "counts Booleans or conditions"),
    (lambda: (age > 1) and flag, r"Write & \| ~"),
    (lambda: flag or flag, r"Write & \| ~"),
    (lambda: 18 <= age <= 65, "chained comparison"),
    (lambda: gender in ["f"], "isin"),
    (lambda: age >= 18 & flag, "brackets"),
    (lambda: flag & age, "brackets"),
    (lambda: age == "old", "must be a number"),
    (lambda: age > float("nan"), "must be finite"),
    (lambda: gender == "F", "'F' is not a value of 'gender'"),
    (lambda: gender > "f", "has no order"),
    (lambda: xb.Integer("n", 5, 5), "low < high"),
    (lambda: xb.Integer("n", 0, 1.5), "whole number"),
    (lambda: xb.Category("c", "yes"), "must be a list"),
    (lambda: xb.Category("c", ["a", "a"]), "all different"),
    (lambda: (age > 1) & (xb.Integer("age", 0, 99) > 2), "two different variables are named 'age'"),
    (lambda: xb.Problem({"a": age > 1}, irrelevant=[xb.Real("age", 0, 1)]), "two different"),
    (lambda: xb.Problem({"a": age > 1}, irrelevant=[age]), "listed as irrelevant"),
    (lambda: xb.Problem({"a": age > 100}), "'a' .* can never be true"),
    (lambda: xb.Problem({"a": flag | ~flag}), "'a' .* can never be false"),
    (lambda: xb.Problem({"a": debt * income > 46}), "'a' .* never be true, .* a search found none"),
    (lambda: xb.Problem({"f": flag, "a": age > 60, "b": age < 18}), r"\['a', 'b'\] contradict"),
    (lambda: xb.Problem({"adult": age >= 18, "old": age >= 60}), "'adult' can never decide"),
    (lambda: xb.Problem({"a": age > 1, "f": flag}, decision=flag), "'a' can never decide"),
    (lambda: xb.Problem({"f": flag}, decision=flag & (age > 1)), "uses `age > 1`"),
    (lambda: xb.Problem({"general": flag}), "not 'general'"),
    (lambda: xb.Problem({"a": age}), "'a' is not a condition"),
    (lambda: xb.Problem([flag]), "must be a dict"),
    (lambda: xb.Problem({"f": flag}, labels=("no", "no")), "two different"),
    (lambda: xb.Problem({"p": xb.parity(xb.booleans("p", 251))}), "250 variables"),
    (lambda: xb.Problem({"p": xb.predicate(lambda a: a * 2, age)}), "one Boolean per row"),
    (lambda: xb.Problem({"p": xb.predicate(lambda a: 1 < a < 5, age)}), "whole NumPy arrays"),
]


@pytest.mark.parametrize(("build", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_rules_name_the_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_a_repr_reads_like_the_rule():
    assert (
        repr((age >= 65) | ((gender == "f") & ~flag)) == "(age >= 65) | ((gender == 'f') & ~flag)"
    )
    assert repr(np.float64(0.4) * income >= debt) == "0.4 * income >= debt"
    assert repr(age) == "Integer('age', 0, 100)"


def test_a_decision_may_spell_its_conditions_again():
    problem = xb.Problem({"old": age >= 65, "flag": flag}, decision=(age >= 65) | flag)
    X, y = xb.training_set(problem, 500)
    assert (y == ((X.age >= 65) | X.flag)).all()


def test_two_lambdas_on_one_variable_stay_apart():
    low, even = xb.predicate(lambda a: a < 50, age), xb.predicate(lambda a: a % 2 == 0, age)
    X, y = xb.training_set(xb.Problem({"low": low, "even": even}), 500)
    assert (y == ((X.age < 50) & (X.age % 2 == 0))).all()


def test_categories_compare_by_value():
    home, work = xb.Category("home", ["a", "b", "c"]), xb.Category("work", ["c", "a"])
    X, y = xb.training_set(xb.Problem({"moves": home != work}), 500)
    assert (y == (X.home.astype(str) != X.work.astype(str))).all()


def test_the_encoder_scales_by_declared_range_in_any_column_order():
    colour = xb.Category("colour", ["r", "g", "b"])
    problem = xb.Problem({"c": (age > 5) & (gender == "f")}, irrelevant=[colour, flag, income])
    row = {"income": 3, "flag": 1, "colour": "g", "gender": "m", "age": 25, "note": "x"}
    encoder = clone(problem.encoder())
    assert encoder.fit_transform(pd.DataFrame([row])).tolist() == [[0.25, 1, 0, 1, 0, 1, 0.25]]
    assert list(encoder.get_feature_names_out())[1:3] == ["gender_m", "colour_r"]
