"""Exact reasons, against listing every set of values."""

import re
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xaibench as xb
from tests.strategies import problems
from xaibench.explainers import reach, reasons
from xaibench.explainers.reasons import true_reasons


def brute_force(row, table, outcomes, outcome):
    """The union of the minimal sets of this row's values that leave only this outcome."""
    same = {
        name: (table[name] == row[name]) | (table[name].isna() & pd.isna(row[name]))
        for name in table
    }
    same = {name: mask.to_numpy(bool) for name, mask in same.items()}
    minimal = []
    for size in range(len(same) + 1):
        for kept in map(set, combinations(same, size)):
            agree = np.logical_and.reduce([np.ones(len(table), bool), *(same[n] for n in kept)])
            if (outcomes[agree] == outcome).all() and not any(m <= kept for m in minimal):
                minimal.append(kept)
    return set().union(*minimal)


def named(problem, frame):
    found = true_reasons(problem, pd.DataFrame(frame))
    return [set(found.columns[row]) for row in found.to_numpy()]


def assert_agrees(problem, table, outcomes, picked):
    rows = table.iloc[picked]
    for found, row, outcome in zip(
        named(problem, rows), rows.to_dict("records"), outcomes[picked], strict=True
    ):
        # A value is only ever changed to an empty cell where a rule asks about that.
        filled = [
            n for n in table if pd.notna(row[n]) and not re.search(rf"{n}\.\w+na", repr(problem))
        ]
        open_to = table[filled].notna().all(axis=1).to_numpy()
        wanted = brute_force(row, table[open_to], outcomes[open_to], outcome)
        assert found == (set() if outcome is None else wanted)


@settings(max_examples=100)
@given(problems(), st.integers(0, 2**16))
def test_reasons_agree_with_brute_force(truth, seed):
    table = pd.DataFrame(truth.rows)
    outcomes = np.array([truth.accepts(row) for row in truth.rows])
    assert_agrees(truth.problem, table, outcomes, np.random.default_rng(seed).choice(len(table), 8))


def test_tort_whose_conditions_share_a_variable():
    tort = xb.catalog.tort()
    table = pd.DataFrame(product([False, True], repeat=10), columns=list(tort.variables))
    t = table
    liable = t.dmg & t.cau & (t.vun | (t.vst | t.vrt) & ~t.jus) & (t.ift | t.ila | t.ico)
    assert_agrees(tort, table, (liable & (~t.vst | t.prp)).to_numpy(), np.arange(1023, 700, -23))


x, y = xb.Integer("x", 0, 3, missing=True), xb.Integer("y", 0, 2, missing=True)
flag = xb.Boolean("flag", missing=True)
WITH_EMPTY_CELLS = {
    "comparisons": xb.Problem({"x": x >= 2, "either": (y < 2) | flag}),
    "empty is a breach": xb.Problem({"x": x.notna() & (x <= y), "flag": flag | y.isna()}),
    "a count": xb.Problem({"two": xb.exactly(2, [x > 0, y == 1, flag, x < 3])}),
    "a table": xb.from_table(
        pd.DataFrame(
            [["< 2", "0", "-", "no"], ["< 2", "> 0", "-", "no"], [">= 2", "-", "true", "yes"]],
            columns=["x", "y", "flag", "loan"],
        ),
        outcome="loan",
        variables=[x, y, flag],
    ),
    "necessary": xb.Problem({"x": x >= 1, "no": xb.when(flag & (y > 0), False)}, sufficient=False),
    "three outcomes": xb.Problem(
        {"x": x >= 2, "other": flag ^ (y > 0)},
        decision={"decline": ~(x >= 2), "refer": flag ^ (y > 0)},
        otherwise="approve",
    ),
}


@pytest.mark.parametrize("problem", WITH_EMPTY_CELLS.values(), ids=WITH_EMPTY_CELLS)
def test_every_row_with_empty_cells(problem):
    cells = product([0, 1, 2, 3, None], [0, 1, 2, None], [0, 1, None])
    table = pd.DataFrame(cells, columns=["x", "y", "flag"], dtype=float)
    outcomes = problem.label(table).to_numpy(object, na_value=None)
    assert_agrees(problem, table, outcomes, np.arange(len(table)))


def test_a_grid_finds_the_same_reasons_as_listing_every_value(monkeypatch):
    debt, income, loan = (xb.Integer(name, 0, 30) for name in ("debt", "income", "loan"))
    rules = {"band": (debt <= 0.4 * income) & (debt >= 0.3 * income), "floor": income >= 12}
    problem = xb.Problem(rules | {"loan": (loan <= 2 * income) | (loan == debt)})
    table = pd.DataFrame(product(range(31), repeat=3), columns=["debt", "income", "loan"])
    monkeypatch.setattr(reach, "MAX_LISTED", 10)
    monkeypatch.setattr(reach, "GRID", 9**3)
    picked = np.random.default_rng(0).choice(len(table), 150)
    assert_agrees(problem, table, problem.label(table).to_numpy(), picked)


def test_a_missed_payment_is_a_reason_and_a_paid_year_is_not():
    welfare = xb.catalog.welfare()
    rows, labels = xb.training_set(welfare, 20)
    row = rows[labels].head(1).copy()
    for year in range(1, 6):
        row[f"paid_contribution_{year}"] = "no" if year in (2, 5) else "yes"
    assert named(welfare, row) == [{"paid_contribution_2", "paid_contribution_5"}]


def test_gender_is_a_reason_only_between_the_two_pension_ages():
    age, gender = xb.Real("age", 0, 100), xb.Category("gender", ["f", "m"])
    problem = xb.Problem({"old": (age >= 65) | ((gender == "f") & (age >= 60))})
    rows = {"age": [59.99, 60, 64.99, 65], "gender": "m"}
    assert named(problem, rows) == [{"age"}, {"age", "gender"}, {"age", "gender"}, {"age"}]


def test_income_is_no_reason_where_no_income_would_do():
    debt, income = xb.Real("debt", 0, 1e6), xb.Real("income", 0, 1e5)
    problem = xb.Problem({"ratio": debt <= 0.4 * income})
    rows = {"debt": [40_000.0, 40_001.0], "income": [5e4, 5e4]}
    assert named(problem, rows) == [{"debt", "income"}, {"debt"}]


def test_an_empty_cell_that_was_not_declared_is_no_reason():
    problem = xb.Problem(
        {"adult": xb.Integer("age", 0, 99) >= 18, "paid": xb.Real("pay", 0, 9) > 1}
    )
    assert named(problem, {"age": [9, 30], "pay": np.nan, "id": 1}) == [{"age"}, set()]


def test_a_float32_column_rounds_as_it_does_for_the_rules():
    problem = xb.Problem({"low": xb.Real("rate", 0, 1) <= 0.3, "ok": xb.Boolean("ok")})
    assert named(problem, {"rate": np.float32([0.3]), "ok": False}) == [{"ok"}]


def test_a_count_with_billions_of_minimal_sets():
    parts = xb.booleans("b", 60)
    row = {part.name: [i < 15] for i, part in enumerate(parts)}
    problem = xb.Problem({"half": xb.at_least(30, parts)})
    assert named(problem, row) == [{part.name for part in parts[15:]}]


def test_rules_that_are_too_entangled_are_refused(monkeypatch):
    parts = xb.booleans("b", 9)
    row = {part.name: [False] for part in parts}
    with pytest.raises(ValueError, match=r"out of reach for `.*>= 3`.*xb\.at_least"):
        named(xb.Problem({"sum": sum(parts) >= 3}), row)
    monkeypatch.setattr(reasons, "MAX_STATES", 10)
    with pytest.raises(ValueError, match="share too many variables"):
        named(xb.Problem({"count": xb.at_least(4, parts)}), row)


def test_a_grid_that_finds_no_other_outcome_is_an_error(monkeypatch):
    problem = xb.Problem({"close": abs(xb.Real("x", 0, 1) - 0.3) < 0.01})
    assert named(problem, {"x": [0.9]}) == [{"x"}]
    monkeypatch.setattr(reach, "GRID", 2)
    with pytest.raises(ValueError, match=r"a search among the values of \['x'\] found none"):
        named(problem, {"x": [0.9]})


def test_an_input_on_which_a_table_only_splits_is_no_reason():
    assert named(WITH_EMPTY_CELLS["a table"], {"x": [1], "y": 0, "flag": True}) == [{"x"}]
