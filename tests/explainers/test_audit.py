"""Audits of explainers whose score is known in advance. None of them needs the explain extra."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xaibench as xb
from tests.projects import UPDATE
from xaibench.explainers import explainer as explainers
from xaibench.explainers.reasons import true_reasons

WELFARE = xb.catalog.welfare()
age, job = xb.Integer("age", 0, 100), xb.Category("job", ["none", "clerk", "cook"])
RULES = {"adult": age >= 18, "working": job != "none"}
LOANS = xb.Problem(RULES, irrelevant=[xb.Real("shoe", 30, 50), xb.Boolean("cat")])


def truthful(problem):
    return lambda model, rows: -1.0 * true_reasons(problem, rows)


def blaming(*names):
    return lambda model, rows: np.tile(-1.0 * pd.Index(rows.columns).isin(names), (len(rows), 1))


def by_swapping(model, rows):
    """How the answer changes when a cell gets a good value. Only this one asks the model."""
    good = {"age": 40, "job": "cook", "shoe": 40.0, "cat": False}
    now = np.asarray(model(rows), float)
    return pd.DataFrame({n: now - model(rows.assign(**{n: good[n]})) for n in rows.columns})


def followed(result, test_set="specific"):
    return {name: score.followed for name, score in getattr(result, test_set).items()}


def audit(explainer, model=LOANS.label, **arguments):
    return xb.audit_explainer(LOANS, model, explainer, **arguments)


def test_true_reasons_score_100_and_an_idle_column_0():
    right = xb.audit_explainer(WELFARE, WELFARE.label, truthful(WELFARE))
    wrong = xb.audit_explainer(WELFARE, WELFARE.label, blaming("noise_7"))
    assert len(right.places) == len(wrong.places) == 7
    assert {(s.rows, s.followed, s.irrelevant_weight) for s in right.places.values()} == {
        (50, 1, 0)
    }
    assert {(s.rows, s.followed, s.irrelevant_weight) for s in wrong.places.values()} == {
        (50, 0, 1)
    }
    assert "spouse: refused for is_spouse=0, but it blames noise_7" in wrong.notes
    right.require(floor=1)
    with pytest.raises(AssertionError, match=r"spouse: true top reasons 0\.00% is below"):
        wrong.require(floor=0.5)


def test_a_random_explainer_scores_chance():
    tort = xb.catalog.tort()
    result = xb.audit_explainer(
        tort,
        tort.label,
        lambda _, rows: np.random.default_rng(1).normal(size=rows.shape),
        rows=2_000,
    )
    assert result.specific["damage"].chance == pytest.approx(1 / 10)
    assert result.specific["imputable"].chance == pytest.approx(3 / 10)
    for score in result.places.values():
        assert score.followed == pytest.approx(score.chance, abs=0.035)


def test_ties_earn_only_chance():
    assert followed(audit(blaming())) == {"adult": 1 / 4, "working": 1 / 4}
    assert followed(audit(blaming("age", "shoe"))) == {"adult": 1 / 2, "working": 0}
    assert audit(blaming()).specific["adult"].irrelevant_weight is None
    rounded = audit(lambda _, rows: np.tile([-0.1 - 0.2, 0, -0.3, 0], (len(rows), 1)))
    assert rounded.specific["adult"].followed == 1 / 2


def test_a_flipped_sign_gets_a_hint():
    flipped = audit(lambda model, rows: -by_swapping(model, rows))
    assert followed(flipped) == {"adult": 0, "working": 0}
    assert "is the sign flipped?" in flipped.notes[0]
    assert "flipped" not in repr(audit(by_swapping)) + repr(audit(blaming("shoe")))


def test_what_is_wrong_only_with_the_model_is_the_models_fault():
    def also_by_shoe(rows):
        return LOANS.label(rows) & (rows.shoe < 45)

    score = audit(by_swapping, also_by_shoe).specific["adult"]
    assert (score.on_rules, score.explainers_fault) == (1, 0)
    assert score.models_fault == score.rows - score.right > 0


def test_what_is_wrong_on_the_rules_too_is_the_explainers_fault():
    def blind_to_age(model, rows):
        return by_swapping(model, rows).assign(age=1.0)

    result = audit(blind_to_age)
    adult, working = result.specific.values()
    assert (adult.on_rules, adult.explainers_fault, adult.models_fault) == (0, 50, 0)
    assert (working.on_rules, working.explainers_fault, working.models_fault) == (1, 0, 0)
    assert audit(blind_to_age, blame=False).specific["adult"].models_fault is None


def test_nobody_is_blamed_where_the_rules_were_not_explained():
    def needs_the_inside(model, rows):
        return blaming("shoe")(model.__self__, rows)

    for explainer, cause in (
        (needs_the_inside, "AttributeError"),
        (blaming("shoe"), "never called"),
    ):
        result = audit(explainer)
        assert result.specific["adult"].explainers_fault is None
        assert cause in result.notes[-1]


def test_a_rule_that_the_model_never_enforces_has_no_score():
    result = audit(truthful(LOANS), lambda rows: rows.age >= 18)
    assert followed(result) == {"adult": 1, "working": None}
    assert "working: no score, since the model refuses none of" in repr(result)
    with pytest.raises(AssertionError, match="working: no row could test it"):
        result.require(floor=0)
    assert set(followed(audit(truthful(LOANS), lambda rows: rows.age >= 0)).values()) == {None}


GATED = """
def test_reasons(rationale):
    def explainer(model, rows):
        sign = float(os.environ.get("SIGN", -1))
        return pd.DataFrame({"age": sign * (rows.age < 18), "local": -1.0 * ~rows.local})

    rationale.audit_explainer(LOANS, lends_from(AGE), explainer, rows=10)
"""


def test_a_baseline_holds_an_explainer_and_cannot_hold_a_rule_without_a_score(project):
    project.write(GATED)
    assert "adult: no row could test it" in project.run(*UPDATE, AGE="0").output
    assert not project.baseline.exists()
    assert project.run(*UPDATE).status == project.run("--xai-report=out").status == 0
    assert "% by chance" in project.read("out/report.html")
    for change, complaint in (
        ({"AGE": "0"}, "no row could"),
        ({"SIGN": "1"}, "true top reasons 0"),
    ):
        ended = project.run("--xai-report=out", **change)
        assert (ended.status, project.report()) == (1, 1)
        assert f"adult: {complaint}" in ended.output


def test_one_seed_gives_one_result_and_the_global_stream_is_left_alone():
    def noisy(model, rows):
        return np.random.normal(size=rows.shape)  # noqa: NPY002

    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (audit(noisy, seed=seed) for seed in (1, 1, 2))
    assert (first.places, first.notes) == (again.places, again.notes)
    assert first.places != other.places
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    assert xb.Result.from_json(first.to_json()) == first


def applicants():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "cat": rng.random(600) < 0.5,
            "age": np.where(rng.random(600) < 0.1, np.nan, rng.integers(10, 60, 600)),
            "job": rng.choice(["none", "clerk", "cook"], 600),
            "shoe": rng.uniform(30, 50, 600),
        },
        index=range(1_000, 1_600),
    )


def test_a_necessary_rule_is_tested_where_the_refusal_turns_on_it():
    rules = {"adult": age >= 18, "idle": xb.when(job == "none", False), "up": xb.increasing(age)}
    problem, real = xb.Problem(rules, sufficient=False), applicants()

    def model(rows):  # A cat is a reason of its own, which the rules allow.
        return ~(rows.age < 18) & (rows.job != "none") & ~rows.cat

    result = xb.audit_explainer(problem, model, by_swapping, background=real, rows=600)
    assert followed(result) == followed(result, "real") == {"adult": 1, "idle": 1}
    assert result.real["adult"].rows == ((real.age < 18) & (real.job != "none") & ~real.cat).sum()
    assert result.real["idle"].rows == (~(real.age < 18) & (real.job == "none") & ~real.cat).sum()
    assert "['up']" in result.notes[-1]


def test_a_table_is_tested_on_its_rows_that_refuse():
    rows = {"minor": ["< 18", "-", "no"], "fine": ["-", '"clerk","cook"', "yes"]}
    table = xb.from_table(
        pd.DataFrame(rows, index=["age", "job", "loan"]).T,
        outcome="loan",
        variables=[age, job],
        hit_policy="first",
        otherwise="no",
        labels=("no", "yes"),
    )
    for explainer, wanted in ((truthful(table), (1, 1)), (blaming("age"), (1, 0))):
        result = xb.audit_explainer(table, table.label, explainer)
        assert followed(result) == dict(zip(("minor", "otherwise"), wanted, strict=True))


def test_an_example_names_its_real_row():
    real, problem = applicants(), xb.Problem(RULES)
    result = xb.audit_explainer(
        problem, lambda r: (r.age >= 18) & (r.job != "none"), blaming("shoe"), background=real
    )
    example = next(note for note in result.notes if note.startswith("adult (real): refused"))
    row = int(example.partition("background row ")[2].partition(")")[0])
    assert f"age={real.age[row]:.0f} " in example
    assert result.real["adult"].irrelevant_weight == 1


def test_a_function_gets_the_users_own_kind_of_frame():
    def explainer(model, rows):
        return rows.select(age=-1.0 * (pl.col("age") < 18), job=-0.5, shoe=0, cat=0).fill_null(0)

    def model(rows):
        return ((rows["age"] >= 18) & (rows["job"] != "none")).fill_null(False).to_numpy()

    result = audit(explainer, model, background=pl.from_pandas(applicants()))
    assert followed(result) == followed(result, "real") == {"adult": 1, "working": 1}


ENCODED = ["age", "job_none", "job_clerk", "job_cook", "shoe", "cat"]


@pytest.mark.parametrize("names", [None, ENCODED, [f"step__{name}" for name in ENCODED]])
def test_encoded_columns_are_summed_back(names):
    def explainer(model, rows):  # Alone, no part of job outweighs shoe.
        values = np.tile([0, -2, -2, 0.5, -3, 0], (len(rows), 1))
        return values if names is None else pd.DataFrame(values, columns=names)

    model = make_pipeline(LOANS.encoder(), LogisticRegression()).fit(*xb.training_set(LOANS, 300))
    assert followed(audit(explainer, model)) == {"adult": 0, "working": 1}


def test_a_frame_is_read_by_its_names_and_row_numbers():
    result = audit(lambda model, rows: by_swapping(model, rows).iloc[::-1, ::-1])
    assert followed(result) == {"adult": 1, "working": 1}


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda a: a.to_numpy()[:, :3], r"shape \(150, 3\) for 150 rows of 4 columns"),
        (lambda a: a.head(5), r"shape \(5, 4\) for 150 rows"),
        (lambda a: a.age, r"shape \(150,\)"),
        (lambda a: np.dstack([a, a]), "Keep only the accepting class"),
        (lambda a: None, r"shape \(\)"),
        (
            lambda a: a.assign(shoe=np.nan),
            "NaN or infinity for 150 of 150 rows, as in column 'shoe'",
        ),
        (lambda a: a.assign(job="high"), "a table of numbers"),
        (lambda a: a.assign(job_title=0), "unknown column 'job_title'"),
        (lambda a: a.drop(columns="cat"), r"nothing for the columns \['cat'\]"),
    ],
)
def test_bad_attributions_are_refused(spoil, complaint):
    with pytest.raises(ValueError, match=complaint):
        audit(lambda model, rows: spoil(by_swapping(model, rows)))


def test_what_cannot_be_audited_is_refused(monkeypatch):
    with pytest.raises(ValueError, match=r"one of \('shap', 'lime'\), or a function"):
        audit("anchors")
    with pytest.raises(ValueError, match="rows=0 is too few"):
        audit(by_swapping, rows=0)
    cases = {"decline": ~RULES["adult"], "refer": ~RULES["working"]}
    for problem, complaint in (
        (xb.Problem(RULES, decision=cases, otherwise="approve"), "must be two, in a known order"),
        (xb.Problem({"up": xb.increasing(age)}), r"none of the rules \['up'\] refuses a row"),
    ):
        with pytest.raises(ValueError, match=complaint):
            xb.audit_explainer(problem, LOANS.label, by_swapping)
    monkeypatch.setattr(explainers, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"lime is not installed: .*xaibench\[explain\]"):
        audit("lime")
