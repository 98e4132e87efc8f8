"""Plans for a model that is somewhere else, and budgets for one that costs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import xaibench as xb
from xaibench.evaluation import interview

age, income, debt = xb.Integer("age", 0, 100), xb.Real("income", 0, 1e6), xb.Real("debt", 0, 1e6)
CONDITIONS = {"adult": age >= 18, "solvent": debt <= 0.4 * income, "earns": income > 15_000}
PAIRED = {"blind": xb.invariant(xb.Category("sex", ["f", "m"]))}
PROBLEMS = {
    "labels": xb.Problem(CONDITIONS),
    "necessary": xb.Problem(CONDITIONS | PAIRED, sufficient=False),
}
RULE = "(X.age >= 17) & (X.debt <= 0.4 * X.income) & (X.income >= 15_000)"


def model(X):
    return eval(RULE)


@pytest.fixture
def real():
    rng = np.random.default_rng(0)
    numbers = {
        name: rng.lognormal(mean, 0.6, 1_500).round()
        for name, mean in (("income", 10.5), ("debt", 9))
    }
    return pd.DataFrame(numbers).assign(
        age=rng.integers(14, 80, 1_500),
        sex=rng.choice(["f", "m"], 1_500),
        branch=rng.integers(5, size=1_500),
    )


def answers_to(plan):
    return model(plan.rows.set_index("probe_id"))


@pytest.mark.parametrize(("kind", "suffix"), [("labels", "csv"), ("necessary", "parquet")])
def test_a_round_trip_through_another_process_gives_the_live_scores(real, tmp_path, kind, suffix):
    rows, answers = tmp_path / f"rows.{suffix}", tmp_path / f"answers.{suffix}"
    getattr(xb.plan(PROBLEMS[kind], background=real).rows, f"to_{suffix}")(rows, index=False)
    job = (
        f"import pandas as pd; X = pd.read_{suffix}({str(rows)!r}).sample(frac=1); "
        f"X[['probe_id']].assign(answer={RULE}).to_{suffix}({str(answers)!r}, index=False)"
    )
    subprocess.run([sys.executable, "-c", job], check=True)
    scored = xb.plan(PROBLEMS[kind], background=real).score(getattr(pd, f"read_{suffix}")(answers))
    live = xb.audit(PROBLEMS[kind], model, background=real)
    assert scored.places == live.places
    assert scored.edges["earns"].errors > 0
    assert scored.findings["adult"].boundaries == live.findings["adult"].boundaries


@pytest.mark.parametrize("kind", PROBLEMS)
def test_failures_are_every_failing_row(real, kind):
    plan = xb.plan(PROBLEMS[kind], background=real, rows=500)
    answers = answers_to(plan)
    failures, result = plan.failures(answers), plan.score(answers.sample(frac=1))
    counts = failures.groupby(["probe_rule", "probe_set"]).size().to_dict()
    assert counts == {place: s.errors for place, s in result.places.items() if s.errors}
    assert ((failures.age == 17) | (failures.income == 15_000)).all()
    assert failures.probe_answer.all()
    assert not failures.probe_expected.any()
    assert (
        plan.rows.set_index("probe_id").loc[failures.probe_id, "debt"].tolist()
        == failures.debt.tolist()
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: a[3:], "missing for 3 of"),
        (lambda a: pd.concat([a, a[:2]]), "repeated for 2 of"),
        (lambda a: a.reset_index(drop=True), "order is in doubt"),
        (lambda a: a.to_numpy(), "order is in doubt"),
        (lambda a: a.astype(float).mask(a), "NaN or None"),
        (lambda a: a * 0.9, "probabilities"),
    ],
)
def test_bad_answers_name_the_cause(spoil, message):
    plan = xb.plan(PROBLEMS["labels"], rows=50)
    with pytest.raises((ValueError, TypeError), match=message):
        plan.score(spoil(answers_to(plan)))


def test_answers_to_another_plan_are_refused(real):
    answers = answers_to(xb.plan(PROBLEMS["labels"], background=real, rows=50))
    late = real.assign(branch=real.branch.where(real.index < 1_400, real.branch + 10))
    for other in (
        {"background": real, "seed": 1},
        {"background": late},
        {"background": real.assign(branch=real.branch + 1)},
    ):
        with pytest.raises(ValueError, match="a plan with another"):
            xb.plan(PROBLEMS["labels"], rows=50, **other).score(answers)


@pytest.mark.parametrize("budget", [None, 400, 2_000])
@pytest.mark.parametrize("kind", PROBLEMS)
@pytest.mark.parametrize("with_background", [False, True])
def test_no_row_is_sent_twice_or_past_the_budget(real, with_background, kind, budget):
    sent = []

    def costly(X):
        sent.append(X)
        return model(X)

    given = {"background": pd.concat([real, real]) if with_background else None, "budget": budget}
    result = xb.audit(PROBLEMS[kind], costly, **given)
    assert not pd.concat(sent).duplicated().any()
    assert len(sent) <= 8
    assert budget is None or 0.9 * budget < sum(map(len, sent)) <= budget
    assert result.edges["adult"].errors
    assert result.edges["earns"].errors
    plan = xb.plan(PROBLEMS[kind], **given)
    assert plan.score(answers_to(plan)).places == result.places


def test_a_budget_too_small_for_the_rules_or_the_limit_is_an_error():
    with pytest.raises(
        ValueError, match=r"budget=50 is too small for 3 rule.* a budget of (\d+)"
    ) as error:
        xb.audit(PROBLEMS["labels"], model, budget=50)
    result = xb.audit(PROBLEMS["labels"], model, budget=int(str(error.value).split()[-1]))
    with pytest.raises(ValueError, match=r"too few to show an error rate under 0\.01"):
        result.require(floor=0.99)


def test_an_interval_is_wilsons(real):
    score = xb.audit(PROBLEMS["necessary"], model, background=real).real["adult"]
    expected = binomtest(score.rows - score.errors, score.rows).proportion_ci(method="wilson")
    assert score.interval == pytest.approx(tuple(expected))


def test_a_model_that_reads_a_stored_prediction_is_called_out(real):
    problem = xb.Problem({"more": xb.increasing(income)} | PAIRED)
    stored = real.assign(prediction=model(real))
    for budget in (None, 500):
        result = xb.audit(problem, lambda X: X.prediction, background=stored, budget=budget)
        assert "never change with any of ['income', 'sex']" in str(result)
        assert not xb.audit(problem, model, background=stored, budget=budget).notes


def test_a_long_audit_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(interview, "QUIET_SECONDS", -1)
    xb.audit(PROBLEMS["labels"], model, rows=50, progress=False)
    assert not capsys.readouterr().err
    xb.audit(PROBLEMS["labels"], model, rows=50)
    assert "rows answered" in capsys.readouterr().err


def test_sizes_past_the_limits_are_refused_before_any_row_is_drawn():
    with pytest.raises(ValueError, match="past the limit"):
        xb.audit(PROBLEMS["labels"], model, specific_rows=20_000_000)
    wide = xb.Problem({"c": xb.Category("zip", list(range(20_000))) == 5})
    with pytest.raises(ValueError, match="'zip' alone takes 20,000 columns"):
        wide.encoder().transform(pd.DataFrame({"zip": np.zeros(100_000, int)}))
