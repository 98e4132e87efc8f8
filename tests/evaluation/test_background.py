import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import xaibench as xb

age, resident = xb.Integer("age", 0, 100), xb.Boolean("resident")
employed = xb.Category("employed", ["no", "yes"])
RULES = {"adult": age >= 18, "resident": resident, "employed": employed == "yes"}
PROBLEM, POLICY = xb.Problem(RULES), xb.Problem({"adult": age >= 18}, sufficient=False)


def rule(X):
    return (X.age >= 18) & X.resident & (X.employed == "yes")


@pytest.fixture
def real():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "score": rng.normal(size=1_000),
            "age": rng.integers(15, 80, 1_000),
            "resident": rng.random(1_000) < 0.9,
            "employed": rng.choice(["no", "yes"], 1_000),
        },
        index=[f"id{i}" for i in range(1_000)],
    )


def test_real_rows_supply_all_but_the_variables_under_test(real):
    untouched = real.copy()
    X, y = xb.specific_set(PROBLEM, "adult", background=real)
    usable = real[real.resident & (real.employed == "yes")]
    assert list(X.columns) == list(real.columns)
    assert set(X.score) == set(usable.score)
    assert (y == (X.age >= 18)).all()
    assert (X.age.min(), X.age.max()) == (0, 100)
    result = xb.audit(PROBLEM, rule, background=real)
    assert result.specific["adult"].background_rows == len(usable)
    assert result.general.rows == len(real)
    assert real.equals(untouched)


def test_a_shortcut_through_an_undeclared_column_is_caught(real):
    real["score"] = (real.age >= 18) * 1.0
    result = xb.audit(PROBLEM, lambda X: rule(X.assign(age=18 * X.score)), background=real)
    assert result.general.accuracy == 1
    assert result.specific["adult"].balanced_accuracy == pytest.approx(0.5, abs=0.01)
    assert result.findings["adult"].counterexamples[0].background_index in real.index


@pytest.mark.parametrize(
    "saved",
    [
        lambda X: X[X.columns[::-1]],
        lambda X: X.astype({"age": float, "resident": int, "employed": "category"}),
        lambda X: X.astype({"age": object, "resident": object, "employed": object}),
        lambda X: X.astype({"employed": pd.CategoricalDtype(["yes", "maybe", "no"])}),
        lambda X: X.convert_dtypes(),
        lambda X: X.set_axis([0] * len(X)),
        lambda X: X.assign(note=None, label=1),
    ],
)
def test_the_same_rows_in_other_types_give_the_same_scores(real, saved):
    def model(X):
        return rule(X.assign(age=X.age + 3))

    expected = xb.audit(PROBLEM, model, background=real, rows=500).scores
    assert xb.audit(PROBLEM, model, background=saved(real), rows=500).scores == expected


def test_only_rows_whose_outcome_is_unknown_are_left_out(real):
    real = real.astype({"age": float})
    real.iloc[:3, 1], real.iloc[2:5, 3], real.iloc[9, 0] = np.nan, " ", np.nan
    result = xb.audit(PROBLEM, rule, background=real)
    open_rows = real[:5].query("resident and employed != 'no' and not age < 18")
    assert result.background_left_out == len(open_rows) == 1_000 - result.general.rows == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X.replace("yes", "Yes "), "column 'employed' holds 'Yes ' at index 'id"),
        (lambda X: X.rename(columns={"age": "Age "}), r"column 'age' \(there is 'Age '\)"),
        (lambda X: X.assign(age=X.age + 0.5), "not a whole number"),
        (lambda X: X.assign(age="1,200"), "'1,200' .* not a number"),
        (lambda X: X.assign(resident="no"), "'resident' holds 'no'"),
        (lambda X: X.assign(resident=False), "too few usable .* 'adult': it can decide on 0 of"),
        (lambda X: X.head(5), "too few background rows: 5"),
        (lambda X: X.head(0), "too few background rows: 0"),
        (lambda X: pd.concat([X, X.age], axis=1), r"more than one column named \['age'\]"),
        (lambda X: X.to_numpy(), "must be a pandas DataFrame"),
    ],
)
def test_bad_backgrounds_name_the_cause(real, spoil, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xb.audit(PROBLEM, rule, background=spoil(real))


def test_evaluate_trains_and_tests_on_different_background_rows(real):
    seen, real["employed"] = {}, real.employed.astype("category")

    class Spy(HistGradientBoostingClassifier):
        def fit(self, X, y):
            seen["fit"], seen["predict"] = set(X.score), set()
            return super().fit(X, y)

        def predict(self, X):
            seen["predict"] |= set(X.score)
            return super().predict(X)

    assert xb.evaluate(PROBLEM, Spy(max_iter=20), rows=2_000, background=real).gap < 0.05
    assert seen["fit"].isdisjoint(seen["predict"])


def test_necessary_conditions_give_only_false_accept_rates(real):
    def lax(X):
        return (X.score > 0) & ((X.age >= 18) | (X.score > 1))

    result = xb.audit(POLICY, lax, background=real)
    accepted, score = real[lax(real)], result.specific["adult"]
    assert score.background_rows == len(accepted)
    assert score.false_accept_rate == pytest.approx((accepted.score > 1).mean(), abs=0.01)
    assert result.general.false_accepts == (accepted.age < 18).sum()
    assert (score.accuracy, score.false_rejects, result.gap) == (None, None, None)
    assert result.findings["adult"].counterexamples[0].rule_says == (False, None)
    assert "still accepts" in str(result)
    strict = xb.audit(POLICY, lambda X: lax(X) & (X.age >= 21), background=real)
    assert strict.specific["adult"].false_accepts == 0


def test_necessary_conditions_invent_no_labels(real):
    with pytest.raises(ValueError, match="too few rows that the model accepts"):
        xb.audit(POLICY, lambda X: X.age < 0, background=real)
    for call in (
        lambda: xb.training_set(POLICY),
        lambda: xb.specific_set(POLICY, "adult"),
        lambda: xb.evaluate(POLICY, xb.Tree()),
    ):
        with pytest.raises(ValueError, match="can only be audited"):
            call()
