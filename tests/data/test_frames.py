"""A model sees the user's own kind of frame, and the rules read it as the user would."""

import datetime
from decimal import Decimal
from functools import reduce
from operator import and_

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb
from tests.data.columns import FRAMES, TYPES, cells_of, drawn_cells, holds, types_of
from xaibench.data.frames import user_frame

EVERY_TYPE = [(library, name) for library, types in TYPES.items() for name in types]
ROWS = 120
age = xb.Integer("age", 0, 100)
ADULT = xb.Problem({"adult": age >= 18})


@pytest.mark.parametrize(("library", "type_name"), EVERY_TYPE)
def test_a_column_keeps_its_type_and_a_sound_model_is_never_wrong(library, type_name):
    rng, (kind, build) = np.random.default_rng(0), TYPES[library][type_name]
    cells, spare = (drawn_cells(library, type_name, ROWS, rng) for _ in range(2))
    frame = FRAMES[library]({"spare": build(spare), "x": build(cells), "age": np.arange(ROWS)})
    problem = xb.Problem({"rule": kind.rule(kind.declare("x")), "adult": age >= 18})

    def sound(rows):
        assert types_of(rows) == types_of(frame)
        passing = [bool(holds(kind, cell)) for cell in cells_of(rows, "x")]
        return passing & (np.array(rows["age"]) >= 18)

    plan = xb.plan(problem, background=frame, rows=200)
    answers = pd.Series(sound(without_ids(plan.rows)), cells_of(plan.rows, "probe_id"))
    assert len(plan.failures(answers)) == 0
    result = plan.score(answers, explain=False)
    assert result.general.rows == sum(c is not None or i < 18 for i, c in enumerate(cells))
    assert result.edges["rule"].rows > 0

    X, y = xb.training_set(problem, 60, background=frame)
    assert sound(X).tolist() == y.tolist() == problem.label(X).tolist()
    assert xb.coverage(problem, X, y).contradictions == 0

    encoded = problem.encoder().transform(frame)
    assert np.isnan(encoded[:, 0]).tolist() == [cell is None for cell in cells]

    inferred = (
        xb.Problem({"rule": kind.rule(xb.variables(frame).x)})
        if type_name != "whole text"
        else None
    )
    if inferred:
        assert cells_of(inferred.label(frame).to_frame(), "label") == [
            holds(kind, c) for c in cells
        ]


def without_ids(rows):
    return (
        rows.drop(columns="probe_id") if isinstance(rows, pd.DataFrame) else rows.drop(["probe_id"])
    )


INDEXES = [
    pd.RangeIndex(ROWS),
    pd.RangeIndex(ROWS)[::-1],
    pd.Index([7] * ROWS, name="x0"),
    pd.Index([f"id{i}" for i in range(ROWS)]),
    pd.date_range("2020-01-01", periods=ROWS),
    pd.MultiIndex.from_product([range(ROWS // 2), ["a", "b"]]),
]


@st.composite
def mixed_frames(draw):
    """A frame, the kind of each of its declared columns, and their plain cells."""
    library = draw(st.sampled_from(list(TYPES)))
    names = draw(st.lists(st.sampled_from(list(TYPES[library])), min_size=1, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    share = draw(st.sampled_from([0, 0.05, 0.15]))
    kinds, plain, columns = {}, {}, {"luck": rng.random(ROWS * 5)}
    for number, name in enumerate(names):
        kinds[f"x{number}"], build = TYPES[library][name]
        plain[f"x{number}"] = drawn_cells(library, name, ROWS * 5, rng, share)
        columns[f"x{number}"] = build(plain[f"x{number}"])
    frame = FRAMES[library]({name: columns[name] for name in draw(st.permutations(list(columns)))})
    if library == "pandas":
        frame.index = draw(st.sampled_from(INDEXES)).repeat(5)
        frame[draw(st.sampled_from([0, 1.5, ("a", "b"), "self"]))] = 1
    return frame, kinds, plain


@given(mixed_frames(), st.booleans())
def test_real_breaches_equal_a_plain_pandas_count(drawn, sufficient):
    frame, kinds, plain = drawn
    rules = {name: kind.rule(kind.declare(name)) for name, kind in kinds.items()}
    problem = xb.Problem(rules, sufficient=sufficient)

    def lucky(rows):
        assert types_of(rows) == types_of(frame)
        return np.array(rows["luck"]) < 0.7

    result = xb.audit(problem, lucky, background=frame, rows=50)
    truths = pd.DataFrame({n: [holds(k, c) for c in plain[n]] for n, k in kinds.items()})
    truths = truths.astype("boolean")
    for name in kinds:
        assert result.real[name].false_accepts == (~truths[name] & lucky(frame)).sum()
    expected = reduce(and_, (truths[name] for name in kinds))
    labels = problem.label(frame).astype("boolean")
    assert (
        labels.tolist()
        == (expected if sufficient else expected.mask(expected.fillna(True))).tolist()
    )


def people(library, **columns):
    return FRAMES[library]({"age": np.arange(ROWS) % 60, **columns})


def rows_asked(problem, frame):
    return without_ids(xb.plan(problem, background=frame, rows=100).rows)


@pytest.mark.parametrize("library", FRAMES)
def test_evaluate_and_repair_train_on_the_users_kind_of_frame(library):
    frame, seen = people(library, job=["none", "full"] * 60), []

    def spy(rows):
        seen.append(types_of(rows))
        return rows

    tree = make_pipeline(FunctionTransformer(spy), ADULT.encoder(), DecisionTreeClassifier())
    result = xb.evaluate(ADULT, tree, rows=1_000, specific_rows=100, background=frame)
    assert result.general.accuracy == 1
    own = frame, ADULT.label(frame)
    repaired = xb.repair(ADULT, tree, rows=20, training=own, background=frame, progress=False)
    assert all(types == types_of(frame) for types in [*seen, types_of(repaired.X)])


@pytest.mark.parametrize(
    ("library", "column", "listed"),
    [
        ("pandas", pd.Categorical(["b", "a"] * 60, ["b", "a"]), lambda c: c.cat.categories),
        (
            "polars",
            pl.Series(["b", "a"] * 60, dtype=pl.Enum(["b", "a"])),
            lambda c: c.dtype.categories,
        ),
        (
            "arrow",
            pa.array(["b", "a"] * 60).dictionary_encode(),
            lambda c: c.combine_chunks().dictionary.to_pylist(),
        ),
    ],
)
def test_a_new_category_comes_after_the_users_own(library, column, listed):
    problem = xb.Problem({"kind": xb.Category("kind", ["c", "a", "b"]) != "a"})
    rows = rows_asked(problem, people(library, kind=column))
    assert list(listed(rows["kind"])) == ["b", "a", "c"]
    assert set(cells_of(rows, "kind")) == {"a", "b", "c"}


def test_a_category_is_not_wrapped_around_to_fit_a_narrow_type():
    problem = xb.Problem({"code": xb.Category("code", [1, 2, 300]) != 2})
    frame = people("pandas", code=np.array([1, 2] * 60, np.int8))
    assert set(rows_asked(problem, frame).code) == {1, 2, 300}


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("cells", [[True, False], [1, 0], [None, None]])
def test_empty_cells_are_made_in_any_column_that_is_declared_to_have_them(library, cells):
    flag = xb.Boolean("flag", missing=True)
    problem = xb.Problem({"flag": flag.notna() & flag})
    rows = rows_asked(problem, people(library, flag=cells * 60))
    assert set(cells_of(rows, "flag")) == {True, False, None}


@pytest.mark.parametrize(
    ("library", "type_name"), [("pandas", "decimal arrow"), ("polars", "decimal")]
)
def test_a_decimal_is_tested_one_cent_either_side_of_a_threshold(library, type_name):
    frame = people(library, x=TYPES[library][type_name][1]([0.1, 1.9] * 60))
    problem = xb.Problem({"rule": xb.Real("x", 0, 9_000) > 0.29})
    for threshold in ("0.28", "0.29", "0.30"):
        result = xb.audit(
            problem,
            lambda rows, t=threshold: [cell > Decimal(t) for cell in cells_of(rows, "x")],
            background=frame,
            rows=50,
        )
        assert (result.edges["rule"].errors == 0) == (threshold == "0.29")


def test_a_cell_whose_value_stays_is_not_rewritten():
    moment, opened = "2021-03-28 12:00:00.123456789", xb.Date("opened", "2020-01-01", "2022-01-01")
    frame = people("pandas", opened=[moment, " "] * 60, debt=["007", "1e1"] * 60)
    problem = xb.Problem({"a": opened >= "2021-01-01", "b": xb.Integer("debt", 0, 20) < 9})
    rows = rows_asked(problem, frame)
    assert set(rows.opened.str[10:]) == {"", moment[10:], " 00:00:00.000000000"}
    assert set(rows.debt[rows.opened.str.contains("00:00:00")]) == {"007"}


@pytest.mark.parametrize("library", FRAMES)
def test_undeclared_columns_of_any_type_ride_along(library):
    odd = {
        "tags": [[1, 2], [], [3]] * 40,
        "record": [{"a": 1}, {"a": 2}] * 60,
        "raw": [b"\xff", None] * 60,
        "wait": [datetime.timedelta(1), None] * 60,
        "time": [datetime.time(1), None] * 60,
        "nothing": [None] * ROWS,
        "big": [2**62 + 1, 2**62 + 2] * 60,
    }
    frame = people(library, **odd)
    result = xb.audit(ADULT, lambda rows: np.array(rows["age"]) >= 17, background=frame, rows=99)
    assert result.real["adult"].false_accepts == 2
    assert types_of(rows_asked(ADULT, frame)) == types_of(frame)


@pytest.mark.parametrize(
    ("library", "cells"),
    [("pandas", ["1", " ", None]), ("polars", [1.0, np.nan, None]), ("arrow", [1.0, np.nan, None])],
)
def test_rows_that_differ_only_in_how_a_cell_is_empty_get_their_own_answers(library, cells):
    frame = FRAMES[library]({"age": [10, 30] * 60, "debt": cells * 40})
    problem = xb.Problem({"adult": age >= 18, "low": xb.Real("debt", 0, 9) < 5})

    def accepts_nulls(rows):
        return [cell is None for cell in cells_of(rows, "debt")]

    result = xb.audit(problem, accepts_nulls, background=frame, rows=50, explain=False)
    assert result.real["adult"].false_accepts == 20


def adult(rows):
    return rows.age >= 18


@pytest.mark.parametrize(
    ("model", "in_doubt"),
    [
        (lambda rows: adult(rows.sort_values("age")), False),
        (lambda rows: adult(rows.set_index("id")), False),
        (lambda rows: adult(rows.set_index(["id", "age"], drop=False)), False),
        (lambda rows: adult(rows.set_index("id").sort_index()), True),
        (lambda rows: adult(rows.set_index("id").sort_values("age")), True),
        (lambda rows: adult(rows.set_index("age", drop=False)), True),
        (lambda rows: adult(rows).set_axis(rows.id.to_numpy()), True),
    ],
)
def test_answers_are_put_in_order_or_refused(model, in_doubt):
    frame = people("pandas", id=np.random.default_rng(0).permutation(ROWS))
    if in_doubt:
        with pytest.raises(ValueError, match="order in doubt"):
            xb.Model(model).answer_frame(ADULT, frame)
    else:
        assert (xb.Model(model).answer_frame(ADULT, frame).outcomes == adult(frame)).all()


def test_training_labels_follow_their_index_or_are_refused():
    frame = people("pandas").sample(frac=1, random_state=0)
    for labels in (
        adult(frame),
        adult(frame).sample(frac=1, random_state=1),
        adult(frame).to_numpy(),
    ):
        assert xb.coverage(ADULT, frame, labels).contradictions == 0
    for labels in (adult(frame).sort_index(), adult(frame).reset_index(drop=True)):
        with pytest.raises(ValueError, match="order is in doubt"):
            xb.coverage(ADULT, frame, labels)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([3, 9], xb.Integer("x", 3, 9)),
        ([3, 9, None], xb.Integer("x", 3, 9, missing=True)),
        ([3.0, 9.0], xb.Real("x", 3, 9)),
        ([3.0, 9.0, np.inf, None], xb.Real("x", 3, 9, missing=True)),
        ([0, 1], xb.Boolean("x")),
        ([True, None], xb.Boolean("x", missing=True)),
        (["b", " ", "a"], xb.Category("x", ["a", "b"], missing=True)),
        (["2021-05-01", "2020-02-29"], xb.Date("x", "2020-02-29", "2021-05-01")),
        ([1, 1], "fewer than two values"),
        ([None, None], "has no values"),
        ([[1], [2]], "lists or records"),
        ([*map(str, range(50)), "?"], r"numbers, and text such as '\?'"),
    ],
)
@pytest.mark.parametrize("library", FRAMES)
def test_variables_are_read_off_a_frame(library, cells, expected):
    frame = FRAMES[library]({"x": cells * 1_500})
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            xb.variables(frame)["x"]
    else:
        found = xb.variables(frame).x
        assert repr(found) == repr(expected)
        assert found.read(user_frame(frame, "").series("x")).shape == (len(frame),)
