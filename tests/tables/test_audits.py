"""A table through each way of testing a model."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb

ROWS = pd.DataFrame(
    [["< 18", "-", "decline"], ["-", "< 0.3", "approve"], ["< 65", "[0.3..0.5]", "refer"]],
    index=["minor", "safe", "stretched"],
    columns=["age", "ratio", "decision"],
)
TABLE = xb.from_table(
    ROWS,
    outcome="decision",
    variables=[xb.Integer("age", 0, 100), xb.Real("ratio", 0, 1)],
    hit_policy="first",
    otherwise="decline",
    irrelevant=[xb.Category("branch", ["north", "south"])],
    labels=("decline", "refer", "approve"),
)


def model(X, adult=18, safe=0.3):
    cases = [X.age < adult, X.ratio < safe, (X.age < 65) & (X.ratio <= 0.5)]
    return np.select(cases, ["decline", "approve", "refer"], "decline")


def real_rows(count=500):
    rng = np.random.default_rng(0)
    columns = {"age": rng.integers(10, 110, count), "ratio": rng.random(count, np.float32)}
    frame = pd.DataFrame(columns).assign(branch=rng.choice(["north", "south"], count), own=1)
    return frame.assign(ratio=frame.ratio.mask(frame.index % 10 == 0))


def test_a_moved_threshold_is_blamed_on_its_row_and_located():
    result = xb.audit(TABLE, lambda X: model(X, adult=12), rows=2_000)
    assert result.weakest.rule == "minor"
    [boundary] = result.findings["minor"].boundaries
    assert (boundary.rule, boundary.learned) == (18, 12)
    for example in result.findings["minor"].counterexamples:
        assert (12 <= example.row["age"] < 18, example.twin) == (True, {"age": 18})
    with pytest.raises(AssertionError, match="minor"):
        result.require(floor=0.95)


def test_half_of_a_rows_set_is_inside_and_uniform_there():
    X, y = xb.specific_set(TABLE, "stretched", 4_000)
    inside = X[y == "refer"]
    assert (y == model(X)).all()
    assert len(inside) == 2_000
    assert inside.age.mean() == pytest.approx(41, abs=1)
    assert inside.ratio.mean() == pytest.approx(0.4, abs=0.005)
    across = X[y != "refer"]
    assert ((across.age >= 65) ^ (across.ratio > 0.5)).all()


def test_each_real_row_with_a_label_counts_for_the_one_row_that_decides_it():
    real, seen = real_rows(), []

    def watched(X):
        seen.append(X.dtypes)
        return model(X)

    result = xb.audit(TABLE, watched, background=real, rows=200)
    assert all(dtypes.equals(real.dtypes) for dtypes in seen)
    assert not any(score.errors for score in result.places.values())
    assert result.real["minor"].rows == (real.age < 18).sum()
    assert result.background.unknown == ((real.age >= 18) & real.ratio.isna()).sum()
    assert sum(score.rows for score in result.real.values()) == 500 - result.background.unknown


def test_a_small_budget_still_finds_an_error_of_one_step():
    asked = []

    def counted(X):
        asked.append(len(X))
        return model(X, safe=0.300_000_1)

    result = xb.audit(TABLE, counted, budget=400)
    assert sum(asked) <= 400
    assert result.edges["safe"].errors


def test_a_plan_made_from_a_pickled_table_scores_as_an_audit():
    rows = xb.plan(TABLE, rows=200).rows
    answers = pd.Series(model(rows, adult=16), index=rows.probe_id)
    planned = xb.plan(pickle.loads(pickle.dumps(TABLE)), rows=200)
    audited = xb.audit(TABLE, lambda X: model(X, adult=16), rows=200)
    assert planned.score(answers).places == audited.places
    assert set(planned.failures(answers).age) == {16, 17}


def test_training_rows_have_each_outcome_equally_often():
    X, y = xb.training_set(TABLE, 1_200)
    assert (y == model(X)).all()
    assert y.value_counts().tolist() == [400, 400, 400]
    assert xb.coverage(TABLE, X, y).conditions["otherwise"].decides == 200
    with pytest.raises(ValueError, match="one recipe"):
        xb.training_set(TABLE, 1_200, negatives="all")


def test_a_tree_learns_the_table():
    tree = make_pipeline(TABLE.encoder(), DecisionTreeClassifier())
    result = xb.evaluate(TABLE, tree, rows=2_000, specific_rows=300)
    assert min(result.ranking.values()) > 0.97


def test_a_row_that_decides_only_in_a_corner_is_tested_there():
    inputs = xb.booleans("p", 30)
    rows = [{p.name: True, "out": "no"} for p in inputs] + [{"out": "yes"}]
    table = xb.from_table(pd.DataFrame(rows), outcome="out", variables=inputs, hit_policy="first")
    result = xb.audit(table, lambda X: ["no"] * len(X), rows=100, explain=False)
    assert result.specific["row 31"].followed == 0


def test_an_audit_says_what_the_table_leaves_untested():
    frame = pd.DataFrame({"age": ["< 18", "> 18", "30"], "ok": [False, True, False]})
    table = xb.from_table(
        frame, outcome="ok", variables=xb.variables(real_rows()), hit_policy="first"
    )
    gap, idle = xb.audit(table, lambda X: X.age > 18, rows=100).notes
    assert gap.startswith("no row matches where age is 18, as in age=18")
    assert idle.startswith("row 3 never decides: age=30 goes to row 2")


def test_the_example_passes_and_fails_without_its_policy_rows(tmp_path):
    root = Path(__file__).parents[2]
    project = shutil.copytree(root / "examples/underwriting", tmp_path / "project")
    source = (project / "test_underwriting.py").read_text("utf-8")
    (project / "test_history.py").write_text(source.replace("X, y = with_policy", "# "))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-rfp", "--xai-report=report"],
        capture_output=True,
        text=True,
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(root)},
    )
    assert "PASSED test_underwriting.py::test_the_model_follows_every_row" in done.stdout
    assert "FAILED test_history.py::test_the_model_follows_every_row" in done.stdout
    assert "minor: balanced accuracy" in done.stdout
    assert "poor credit" in (project / "report/report.html").read_text("utf-8")


def test_a_gap_of_many_categories_is_told_in_a_line():
    frame = pd.DataFrame({"code": [1, 2], "ok": [False, True]})
    [gap] = xb.from_table(frame, outcome="ok", variables=[xb.Category("code", range(900))]).gaps
    assert gap.cells["code"].endswith("898, 899")
    assert len(str(gap)) < 150
