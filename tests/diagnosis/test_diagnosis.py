"""Causes, and accounts of what a model does instead."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import xaibench as xb
from tests.strategies import problems

WELFARE = xb.catalog.welfare()


def welfare(drop=None, women=60, years=4, capital=3_000):
    def model(X):
        truths = {
            "pension_age": X.age >= np.where(X.gender == "f", women, 65),
            "contributions": (X.filter(like="paid") == "yes").sum(axis=1) >= years,
            "spouse": X.is_spouse,
            "present": ~X.is_absent,
            "capital": X.capital_resources <= capital,
            "distance": (X.distance_to_hospital < 50) == (X.patient_type == "in"),
        }
        return np.all([truth for name, truth in truths.items() if name != drop], axis=0)

    return model


def faults(problem, model):
    accounts = {name: f.account for name, f in xb.audit(problem, model).findings.items()}
    return {n: a.text for n, a in accounts.items() if a and a.kind not in ("rule", "elsewhere")}


@pytest.mark.parametrize("name", WELFARE.conditions)
def test_a_dropped_condition_is_named(name):
    assert faults(WELFARE, welfare(drop=name)) == {name: f"acts as if `{name}` were dropped"}


@pytest.mark.parametrize(
    ("fault", "name", "text"),
    [
        ({"women": 57}, "pension_age", "switches at `age` = 57; the rule says 60"),
        ({"years": 3}, "contributions", "accepts 3 of 5; the rule says 4"),
        ({"years": 5}, "contributions", "accepts 5 of 5; the rule says 4"),
        (
            {"capital": 3_500},
            "capital",
            "switches at `capital_resources` = 3500; the rule says 3000",
        ),
        ({"capital": 200}, "capital", "switches at `capital_resources` = 200; the rule says 3000"),
    ],
)
def test_a_shifted_threshold_or_count_is_named(fault, name, text):
    assert faults(WELFARE, welfare(**fault)) == {name: text}


def test_several_faults_are_told_apart():
    found = faults(WELFARE, welfare(drop="spouse", years=5, capital=2_000))
    assert found.keys() == {"spouse", "contributions", "capital"}


def test_a_dropped_alternative_is_named():
    a, b = xb.Integer("a", 0, 9) > 4, xb.exactly(2, xb.booleans("b", 4))
    either = xb.Problem({"a": a, "b": b}, decision=a | b)
    assert faults(either, lambda X: X.a > 4) == {"b": "acts as if `b` were dropped"}
    assert faults(either, lambda X: (X.a > 4) | (X.filter(like="b").sum(axis=1) == 3)) == {
        "b": "accepts exactly 3 of 4; the rule says exactly 2"
    }


def test_a_right_model_has_no_fault_even_with_random_slips():
    rng = np.random.default_rng(0)
    assert faults(WELFARE, welfare()) == {}
    assert faults(WELFARE, lambda X: welfare()(X) ^ (rng.random(len(X)) < 0.03)) == {}


def test_it_says_so_when_nothing_simple_fits():
    found = faults(WELFARE, lambda X: X.noise_1 > 50)
    assert found == dict.fromkeys(WELFARE.conditions, "no simple account fits")


@given(problems(conjunction=True))
def test_coverage_matches_brute_force(truth):
    X = pd.DataFrame(truth.rows).rename(index=lambda i: f"r{i}")
    y = [truth.accepts(row) for row in truth.rows]
    y[-1] = not y[-1]
    found = xb.coverage(truth.problem, X, y)
    assert found.contradicting_rows == (X.index[-1],)
    for name, evidence in found.conditions.items():
        ignoring = np.array([truth.accepts(row, **{name: True}) for row in truth.rows])
        alone = [row for row in truth.rows if truth.decides(name, row) and not truth.accepts(row)]
        assert evidence.decides == len(alone)
        assert evidence.accuracy_if_ignored == pytest.approx(np.mean(ignoring == y))


def test_the_cause_stands_beside_the_gap():
    X, y = xb.training_set(WELFARE, 2_400)
    result = xb.audit(WELFARE, welfare(drop="distance"), training=(X, y), rows=500)
    alone = int((welfare(drop="distance")(X) != y).sum())
    assert f"it alone decides {alone} of 2,400 training rows" in str(result)
