"""Cells as people and spreadsheets write them, and the tables that must be refused."""

import datetime
import io
import re
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

import xaibench as xb

AGE, RATE = xb.Integer("x", -5, 200_000), xb.Real("x", -5, 5_000)
JOB = xb.Category("x", ["self-employed", "café owner", "< 1 year", "O'Brien", "a, b", "nothing"])
GRADE, FLAG = xb.Category("x", [1, 2, 100, 200]), xb.Boolean("x")
DAY = xb.Date("x", "2020-01-01", "2026-01-01")
DAYS = ["2023-12-31", "2024-01-01", "2024-01-02"]


def one_cell(cell, variable):
    frame = pd.DataFrame({"x": pd.Series([cell], dtype=object), "hit": [True]})
    return xb.from_table(frame, outcome="hit", variables=[variable], otherwise=False)


def table(rows, variables=None, columns=("age", "out"), **options):
    variables = variables or [xb.Integer("age", 0, 100)]
    frame = pd.DataFrame(rows, columns=list(columns))
    return xb.from_table(frame, outcome="out", variables=variables, **options)


def labels_of(problem, **columns):
    return problem.label(pd.DataFrame(columns)).astype(object).fillna("none").tolist()


@pytest.mark.parametrize(
    ("cell", "variable", "inside", "outside"),
    [
        ("< 18", AGE, [17], [18]),
        ("  ≥\N{NO-BREAK SPACE}18 ", AGE, [18], [17]),
        ("≤18", AGE, [18], [19]),
        ("≠ 18", AGE, [17, 19], [18]),
        ("]18..65[", AGE, [19, 64], [18, 65]),
        ("( 18 .. 65 ]", AGE, [19, 65], [18, 66]),
        ("< \N{MINUS SIGN}1", AGE, [-2], [-1]),
        ("1,5", AGE, [1, 5], [2, 15]),
        ("100, 200", AGE, [100, 200], [100_200]),
        ("NOT(<3, [5..6])", AGE, [3, 4, 7], [2, 5, 6]),
        (18, AGE, [18], [17, 19]),
        (np.float64(18), AGE, [18], [17, 19]),
        (1.234, RATE, [1.234], [1234]),
        ("[.5..1e1)", RATE, [0.5, 9.9], [0.4, 10]),
        ("> 7.125", RATE, [7.2], [7.125]),
        ("self-employed", JOB, ["self-employed"], ["nothing"]),
        ("nothing", JOB, ["nothing"], ["self-employed"]),
        ("< 1 year", JOB, ["< 1 year"], ["nothing"]),
        ("a, b", JOB, ["a, b"], ["nothing"]),
        ("O'Brien , café owner", JOB, ["O'Brien", "café owner"], ["nothing"]),
        (unicodedata.normalize("NFD", "café owner"), JOB, ["café owner"], ["nothing"]),
        ("“a, b”, „nothing“, 'café owner'", JOB, ["a, b", "nothing", "café owner"], ["O'Brien"]),
        ('not("nothing")', JOB, ["a, b"], ["nothing"]),
        ("100,200", GRADE, [100, 200], [1]),
        (2.0, GRADE, [2], [1]),
        (True, FLAG, [True], [False]),
        (0.0, FLAG, [False], [True]),
        (" TRUE", FLAG, [True], [False]),
        ("not(yes)", FLAG, [False], [True]),
        ("> 2024-01-01", DAY, DAYS[2:], DAYS[:2]),
        ('[date("2024-01-01")..date("2024-01-02"))', DAY, DAYS[1:2], DAYS[::2]),
        (datetime.datetime(2024, 1, 1), DAY, DAYS[1:2], DAYS[::2]),
    ],
    ids=repr,
)
def test_a_cell_means_what_it_says(cell, variable, inside, outside):
    found = labels_of(one_cell(cell, variable), x=inside + outside)
    assert found == [True] * len(inside) + [False] * len(outside)


@pytest.mark.parametrize(
    ("cell", "variable", "cause"),
    [
        ("1,000", AGE, "1,000 is ambiguous"),
        (">= 15,000", RATE, "15,000 is ambiguous"),
        ("< 1,5", RATE, "1,5 is ambiguous"),
        ("< 1.500", RATE, "Write 1500 or 1.5000"),
        ("[0...5]", RATE, "three dots"),
        ("[65..18]", AGE, "starts above its end"),
        ("18-25", AGE, "not a plain number"),
        ("<= 40%", RATE, "not a plain number"),
        ("1 000", AGE, "not a plain number"),
        ("inf", RATE, "not a plain number"),
        ('"18"', AGE, "not a plain number"),
        ("> limit + 1", AGE, "expressions are not read"),
        ("? > 3", AGE, "not a unary test"),
        (">= 18 and < 65", AGE, "not a unary test"),
        ("[18..65", AGE, "not a unary test"),
        ("1, 2,", AGE, "not a unary test"),
        ("1, " * 10_000, AGE, "limit of 20,000 characters"),
        (1.5, AGE, "whole numbers"),
        (True, AGE, "not a value of"),
        (datetime.date(2024, 5, 1), AGE, "not a value of"),
        ("Nothing", JOB, "not one of"),
        ("> nothing", JOB, "no order"),
        ("a, b", xb.Category("x", ["a", "b", "a, b"]), "ambiguous"),
        ("-", xb.Category("x", ["+", "-"]), "ambiguous"),
        (None, xb.Category("x", ["None", "Some"]), "keep_default_na=False"),
        ("maybe", FLAG, "not true or false"),
        (2, FLAG, "not a value of"),
        ("01/02/2024", DAY, "not a date"),
        (45_356, DAY, "not a value of"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_cell_is_named_with_its_cause(cell, variable, cause):
    with pytest.raises(ValueError, match=f"^row 1, column 'x': .*{re.escape(cause)}"):
        one_cell(cell, variable)


def test_a_cell_is_never_executed(tmp_path):
    for variable in (AGE, JOB, FLAG, DAY):
        with pytest.raises(ValueError, match="row 1, column 'x'"):
            one_cell(f"open({str(tmp_path / 'made')!r}, 'w')", variable)
    assert not list(tmp_path.iterdir())


def test_a_workbook_reads_as_the_plain_table():
    variables = [xb.Integer("age", 0, 100), xb.Boolean("owner")]
    book = openpyxl.Workbook()
    for row in (
        [" owner", None, "age ", "out"],
        [None, None, " <18", " “no” "],
        [],
        [True, None, 18, "yes"],
        [" ", None, " ", " "],
        [False, None, "\N{EN DASH}", "no"],
    ):
        book.active.append(row)
    book.save(saved := io.BytesIO())
    options = {"hit_policy": "first", "variables": variables}
    plain = [["< 18", "-", "no"], ["18", "true", "yes"], ["-", "false", "no"]]
    assert (
        xb.from_table(pd.read_excel(saved), outcome="out", **options).identity
        == table(plain, columns=["age", "owner", "out"], **options).identity
    )


def test_the_order_of_columns_is_no_part_of_the_meaning():
    variables = [xb.Integer("age", 0, 100), xb.Boolean("owner")]
    frame = pd.DataFrame({"age": ["< 18"], "owner": ["true"], "out": ["no"]})
    first, second = (
        xb.from_table(each, outcome="out", variables=variables, otherwise="yes")
        for each in (frame, frame.iloc[:, ::-1])
    )
    assert first.identity == second.identity


def test_identity_follows_meaning_and_not_spelling():
    def identity(cell, outcome="b", hit_policy="first"):
        return table(
            [["< 10", "a"], [cell, outcome], ["> 90", "c"]], hit_policy=hit_policy
        ).identity

    assert identity("[18..65)") == identity("(17..64]")
    others = identity("[18..65]"), identity("[18..65)", "d"), identity("[18..65)", "b", "unique")
    assert len({identity("[18..65)"), *others}) == 4


def test_a_float32_column_meets_a_threshold_as_in_pandas():
    column = pd.Series([0.3, 0.1, 0.7, np.inf], dtype="float32")
    for cell, truth in {
        "<= 0.3": column <= 0.3,
        "0.1": column == 0.1,
        "< 0.7": column < 0.7,
    }.items():
        assert labels_of(one_cell(cell, RATE), x=column) == truth.tolist()


def test_an_empty_input_matches_a_dash_and_leaves_a_comparison_open():
    rows = [["< 18", "-", "no"], ["-", "false", "no"], ["-", "-", "yes"]]
    variables = [xb.Integer("age", 0, 100), xb.Boolean("owner")]
    read = table(rows, variables, ["age", "owner", "out"], hit_policy="first")
    found = labels_of(read, age=[10, None, None, 30], owner=[None, False, True, None])
    assert found == ["no", "no", "none", "none"]


def test_a_column_that_names_null_settles_empty_inputs():
    rows, age = [["< 18", "no"], ["null", "ask"], [">= 18", "yes"]], [17, None, 18]
    read = table(rows, [xb.Integer("age", 0, 100, missing=True)])
    assert labels_of(read, age=age) == ["no", "ask", "yes"]
    result = xb.audit(read, lambda X: np.where(X.age < 18, "no", "yes"), rows=100)
    assert result.specific["row 2"].confusion[read.labels.index("ask")][2] == 50
    # Nothing generates an empty age here, but a real row can have one.
    assert labels_of(table(rows), age=age) == ["no", "ask", "yes"]
    assert [idle.row for idle in table(rows).idle_rows] == ["row 2"]


TWO = [["< 18", "no"], [">= 18", "yes"]]


@pytest.mark.parametrize(
    ("rows", "options", "complaint"),
    [
        ([["<= 18", "a"], [">= 18", "b"]], {}, "row 1 and row 2 both match age=18.*'unique'"),
        ([["<= 18", "a"], [">= 18", "b"]], {"hit_policy": "ANY"}, "'a' and 'b'.*'any'"),
        ([["> 90", "a"], ["< 9, 150", "b"]], {}, "both match age=150"),
        (TWO, {"hit_policy": "collect"}, "COLLECT takes several rows"),
        (TWO, {"hit_policy": "rule_order"}, "RULE ORDER takes several rows"),
        (TWO, {"hit_policy": "last"}, "must be one of"),
        (TWO, {"hit_policy": "priority"}, "list the outcomes"),
        (TWO, {"hit_policy": "priority", "priority": ["no"]}, "row 2, column 'out'.*not in prio"),
        (TWO, {"labels": ("no", "maybe")}, "row 2: the outcome 'yes' is not one of the labels"),
        (TWO, {"columns": ["years", "out"]}, "column 'years' is not in variables"),
        (TWO, {"columns": ["age", "Out"]}, r"no outcome column 'out' \(there is 'Out'\)"),
        (TWO, {"variables": [xb.Integer("age", 0, 99), FLAG]}, "no column for the variable 'x'"),
        (TWO, {"irrelevant": [xb.Integer("age", 0, 100)]}, "listed as irrelevant"),
        ([*TWO, ["> 200", None]], {}, "row 3, column 'out'.*no outcome"),
        ([*TWO, ["> 200", 0.5]], {}, "row 3, column 'out'.*whole number"),
        ([*TWO, ["> 200", "#REF!"]], {}, "row 3, column 'out'"),
        ([*TWO, ["> 200", 1]], {}, "row 3 gives 1 and row 1 gives 'no'"),
        *(
            ([*TWO, ["> 200", slip]], {}, "Spell outcomes in one way")
            for slip in ("Yes", "yes.", "\N{FULLWIDTH LATIN SMALL LETTER Y}es")
        ),
        ([["< 18", "no"], [">= 18", "no"]], {}, "every row of the table gives 'no'"),
        ([["-", "no"], ["1", "yes"]], {"hit_policy": "first"}, "fewer than two.*row 2 never"),
        ([], {}, "1 to 300 rows, not 0"),
        (TWO * 151, {}, "1 to 300 rows, not 302"),
        (
            [["-", "no"], [np.nan, "ask"]],
            {"variables": [xb.Integer("age", 0, 100, missing=True)]},
            "row 2, column 'age'.*reads 'null'",
        ),
    ],
)
def test_a_bad_table_is_refused(rows, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        table(rows, **options)


def test_a_search_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr("xaibench.tables.boxes.MAX_STEPS", 10)
    with pytest.raises(ValueError, match="too many ways to search in 10 steps"):
        table([[f"< {n}", n % 2] for n in range(1, 20)], hit_policy="first")
