"""Three-valued logic, against SQLite's."""

import sqlite3
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import xaibench as xb

x, y = xb.Integer("x", 0, 2, missing=True), xb.Integer("y", 0, 2, missing=True)
b, k = xb.Boolean("b", missing=True), xb.Category("k", ["p", "q"], missing=True)
VALUES = {"x": [0, 1, 2, None], "y": [0, 1, 2, None], "b": [0, 1, None], "k": ["p", "q", None]}
ROWS = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
ATOMS = [
    (x >= 1, "x >= 1"),
    (x != y, "x != y"),
    (y.isin([0, 2]), "y IN (0, 2)"),
    (b, "b = 1"),
    (k != "p", "k != 'p'"),
    (x.isna(), "x IS NULL"),
    (k.notna(), "k IS NOT NULL"),
    (b + (y > 0) >= 1, "b + (y > 0) >= 1"),
    (xb.predicate(lambda x, b: b & (x == 1), x, b), "x + 3 * b = 4"),
]


def joins(parts):
    (p, P), (q, Q), (r, R) = ((condition, f"({sql})") for condition, sql in parts)
    return st.sampled_from(
        [
            (p & q, f"{P} AND {Q}"),
            (p | ~q, f"{P} OR NOT {Q}"),
            (p ^ q, f"{P} != {Q}"),
            (xb.at_least(2, [p, q, r]), f"{P} AND {Q} OR {P} AND {R} OR {Q} AND {R}"),
        ]
    )


rules = st.recursive(
    st.sampled_from(ATOMS), lambda s: st.tuples(s, s, s).flatmap(joins), max_leaves=6
)


def problem_and_truth(rule):
    condition, sql = rule
    with sqlite3.connect(":memory:") as database:
        ROWS.to_sql("t", database)
        truth = [cell for (cell,) in database.execute(f"SELECT {sql} FROM t")]
    database.close()
    assume({0, 1} <= set(truth))
    return xb.Problem({"c": condition}), pd.Series(truth, dtype="boolean")


@given(rules)
def test_labels_are_sqls(rule):
    problem, truth = problem_and_truth(rule)
    assert problem.label(ROWS).astype("boolean").equals(truth.rename("label"))


@given(rules)
def test_generated_rows_have_empty_cells_at_their_stated_share(rule):
    problem, truth = problem_and_truth(rule)
    X, labels = xb.training_set(problem, 20_000)
    names = list(X.columns)

    def spelled(frame):
        numbers = frame[names].astype({name: float if name != "k" else object for name in names})
        return list(numbers.fillna(-1).itertuples(index=False, name=None))

    weights = np.prod([np.where(ROWS[n].isna(), 0.1, 0.9 / (len(VALUES[n]) - 1)) for n in names], 0)
    for outcome in (False, True):
        expected = Counter()
        for row, weight, true in zip(
            spelled(ROWS), weights, truth.eq(outcome).fillna(False), strict=True
        ):
            expected[row] += weight * true
        expected, counts = +expected, Counter(spelled(X[labels == outcome]))
        assert counts.keys() <= expected.keys()
        if len(expected) > 1:
            shares = np.array(list(expected.values())) / expected.total()
            assert stats.chisquare([counts[row] for row in expected], shares * 10_000).pvalue > 1e-6


@pytest.mark.parametrize("missing", [False, True])
def test_notna_makes_an_empty_cell_a_breach(missing):
    dti = xb.Real("dti", 0, 60, missing=missing)
    problem = xb.Problem({"dti": dti.notna() & (dti <= 43)})
    xb.audit(problem, lambda X: X.dti <= 43).require(floor=1)
    assert xb.audit(problem, lambda X: ~(X.dti > 43)).edges["dti"].false_accepts


def test_a_minor_with_no_income_is_tested_without_a_background():
    age, income = xb.Integer("age", 0, 100), xb.Real("income", 0, 1e5, missing=True)
    problem = xb.Problem({"adult": age >= 18, "earns": income >= 1e4})
    result = xb.audit(problem, lambda X: X.income.isna() | ((X.age >= 18) & (X.income >= 1e4)))
    assert result.edges["adult"].false_accepts
    assert not result.edges["earns"].errors


@pytest.mark.parametrize("variable", [xb.Integer("asked", 0, 1), xb.Boolean("asked")], ids=repr)
def test_an_empty_cell_that_only_a_rule_asks_for_reaches_the_model_as_nan(variable):
    problem = xb.Problem({"rule": variable.notna() & (xb.Integer("n", 0, 9) > 3)})
    seen = []

    def model(X):
        seen.extend(X.asked.astype(float))
        return X.asked.notna() & (X.n > 3)

    xb.audit(problem, model, explain=False)
    assert np.array_equal(np.unique(seen), [0, 1, np.nan], equal_nan=True)
