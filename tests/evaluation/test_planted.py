"""No model that breaks a rule passes, however wide the ranges; and no sound one fails."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xaibench as xb
from benchmarks.planted.faults import faults

STATES = [f"s{i}" for i in range(40)]


def is_red(problem, model, floor=1, **arguments):
    try:
        xb.audit(problem, model, rows=2_000, explain=False, **arguments).require(floor=floor)
    except AssertionError:
        return True
    return False


@settings(max_examples=24)
@given(st.integers(0, 10**6), st.integers(0, 2), st.sampled_from([10, 1_000, 10**6]))
def test_a_wider_range_or_an_outlier_turns_no_red_to_green(seed, kind, factor):
    fault = next(islice(faults(seed), kind, None))
    real = fault.policy.realistic(500, np.random.default_rng(seed))
    outlier = pd.concat([real, real.head(1).assign(**{n: 10**9 for n in real if n[0] == "x"})])
    narrow, wide = fault.policy.problem(), fault.policy.problem(widened=factor)
    assert is_red(narrow, fault.model)
    assert is_red(wide, fault.model)
    assert is_red(narrow, fault.model, background=outlier)
    assert not is_red(wide, fault.policy.accepts, background=outlier)


@given(
    st.integers(1, 900_000),  # The range must stay within 2**53.
    st.sampled_from([0.5, 0.75, 1.3, 2, 10]),
    st.integers(1, 9),
    st.booleans(),
)
def test_a_gross_fault_fails_a_tolerant_limit_in_any_range(threshold, error, decades, whole):
    x = (xb.Integer if whole else xb.Real)("x", 0, 10 * threshold * 10**decades)
    problem = xb.Problem({"enough": x >= 10 * threshold})
    assert is_red(problem, lambda X: X.x >= 10 * threshold * error, floor=0.95)


def test_edges_count_only_against_a_limit_of_no_tolerance():
    problem = xb.Problem({"low": xb.Real("x", 0, 10) < 4})
    result = xb.audit(problem, lambda X: X.x <= 4).require(floor=0.999)
    assert "puts exactly 4 on the wrong side" in str(result)
    for limits in ({"floor": 1}, {"max_false_accepts": 0, "min_general": 0.9}):
        with pytest.raises(AssertionError, match=r"^low \(edges\): "):
            result.require(**limits)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("factor", [0.3, 0.43, 0.57])
def test_another_spelling_of_a_formula_is_sound_and_another_strictness_is_not(factor, dtype):
    debt, income = xb.Real("debt", 0, 1e5), xb.Real("income", 1, 1e6)
    real = pd.DataFrame(
        np.random.default_rng(0).uniform(1e3, 5e4, (500, 2)), columns=["debt", "income"]
    )
    real = real.astype(dtype)
    for rule in (debt <= factor * income, debt / income <= factor):
        problem = xb.Problem({"solvent": rule})
        assert not is_red(problem, lambda X: X.debt / X.income <= factor, background=real)
        assert not is_red(problem, lambda X: X.debt <= X.income * factor, background=real)
        assert is_red(problem, lambda X: X.debt < X.income * factor, background=real)


def test_a_threshold_is_tested_where_another_rule_leaves_little_room():
    debt, income = xb.Real("debt", 0, 1e9), xb.Real("income", 0, 1e9)
    problem = xb.Problem({"floor": income >= 15_000, "ratio": debt <= 0.4 * income})
    result = xb.audit(problem, lambda X: (X.income >= 20_000) & (X.debt <= 0.4 * X.income))
    assert result.near["floor"].false_reject_rate == pytest.approx(1 / 3, abs=0.1)
    assert result.findings["floor"].boundaries[0].learned == 20_000


def test_a_predicates_boundary_is_found_without_reading_it():
    x = xb.Real("x", 0, 1e6)
    problem = xb.Problem({"big": xb.predicate(lambda x: np.sqrt(x) >= 100, x)})
    assert is_red(problem, lambda X: X.x >= 10_000.01)
    assert not is_red(problem, lambda X: X.x >= 10_000)


def test_a_branch_that_no_row_can_test_is_named():
    age = xb.Integer("age", 0, 100)
    result = xb.audit(xb.Problem({"old": (age >= 65) | (age == 120)}), lambda X: X.age >= 65)
    assert "`age == 120` tips the outcome, so it is untested" in str(result)


@pytest.fixture
def real():
    rng = np.random.default_rng(0)
    dti = np.where(rng.random(3_000) < 0.3, np.nan, rng.normal(35, 8, 3_000).round())
    return pd.DataFrame(
        {"age": rng.integers(14, 70, 3_000), "dti": dti, "state": rng.choice(STATES, 3_000)}
    )


RULES = {"adult": xb.Integer("age", 14, 60) >= 18, "dti": xb.Real("dti", 0, 50) <= 43}


def test_a_failure_counts_real_rows_whatever_else_is_empty_or_out_of_range(real):
    def lax(X):
        return X.dti.isna() | ((X.age >= 18) & ((X.dti <= 43) | (X.dti > 50)))

    result = xb.audit(xb.Problem(RULES, sufficient=False), lax, background=real)
    minors, over = real.age < 18, real.dti > 43
    assert result.real["adult"].breaches == ((minors & lax(real)).sum(), minors.sum())
    assert result.real["dti"].breaches == ((over & lax(real)).sum(), over.sum())
    assert result.background.outside == {"age": (real.age > 60).sum(), "dti": (real.dti > 50).sum()}
    assert (
        result.background.unknown
        == result.background.unknown_accepted
        == (real.dti.isna() & ~minors).sum()
    )
    with pytest.raises(
        AssertionError,
        match=rf"dti \(real\).*\({(over & lax(real)).sum()} of {over.sum()} real rows",
    ):
        result.require(max_false_accepts=0.05)


def test_a_fault_in_one_group_is_caught_and_named(real):
    def model(X):
        return (X.age >= 18) & (X.dti <= np.where(X.state == "s7", 48, 43))

    result = xb.audit(xb.Problem(RULES), model, background=real)
    [found] = result.findings["dti"].slices
    assert str(found).startswith(f"all {found.errors} errors have state = s7")
    rng = np.random.default_rng(0)
    noisy = xb.audit(
        xb.Problem(RULES),
        lambda X: model(X.assign(state="")) ^ (rng.random(len(X)) < 0.05),
        background=real,
    )
    assert not any(finding.slices for finding in noisy.findings.values())


@pytest.mark.parametrize("sufficient", [True, False])
def test_a_boundary_is_bisected_and_printed_however_slight(sufficient):
    problem = xb.Problem({"enough": xb.Real("income", 0, 1e9) >= 15_000}, sufficient=sufficient)
    result = xb.audit(problem, lambda X: X.income >= 14_987.6)
    assert "income: switches at 14987.6; the rule says 15000" in str(result)
    assert result.findings["enough"].counterexamples[0].twin == {"income": 15_000}


def test_swapped_labels_are_hinted_at(real):
    for sufficient in (True, False):
        problem = xb.Problem(RULES, sufficient=sufficient)
        assert "swapped" in str(
            xb.audit(problem, lambda X: ~((X.age >= 18) & (X.dti <= 43)), background=real)
        )
        assert "swapped" not in str(xb.audit(problem, lambda X: X.age >= 18, background=real))


def test_one_outcome_in_the_background_cannot_meet_min_general(real):
    minors = real[real.age < 18]
    result = xb.audit(xb.Problem({"adult": RULES["adult"]}), lambda X: X.age < 0, background=minors)
    with pytest.raises(AssertionError, match="do not have two outcomes"):
        result.require(max_false_accepts=0, min_general=0.99)
