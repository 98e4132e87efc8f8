import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import xaibench as xb
from tests.repairs.lending import KNOCK_OUTS, LABELS, POLICY, applications, booster, debt, late
from xaibench.repairs.skill import Skill

X, y = TRAINING = applications(1_500, seed=0)
X_TEST, Y_TEST = HELD_OUT = applications(1_500, seed=1)


def breaks(frame):
    return ((frame.debt > 60) | (frame.late > 2)).to_numpy()


def repair(problem=POLICY, estimator=None, **arguments):
    given = {"rows": 600, "training": TRAINING, "held_out": HELD_OUT, "progress": False}
    return xb.repair(problem, booster() if estimator is None else estimator, **given | arguments)


@pytest.fixture(scope="module")
def repaired():
    return repair()


def test_necessary_rules_are_learned_at_no_cost(repaired):
    assert repaired.helped
    assert repaired.before.real["affordable"].false_accept_rate > 0.3
    assert (repaired.model.predict(X_TEST[breaks(X_TEST)]) == "refused").all()
    for just_past in ({"debt": 60.001}, {"late": 3}):
        assert (repaired.model.predict(X_TEST.assign(**just_past)) == "approved").mean() < 0.01
    assert repaired.guarded.edges["affordable"].false_accepts == 0
    assert "with Guard" in str(repaired)


def test_it_adds_only_rows_that_the_rules_label_and_lists_what_it_relabelled(repaired):
    assert all(a.equals(b) for a, b in zip(TRAINING, applications(1_500, seed=0), strict=True))
    assert repaired.X[: len(X)].equals(X.reset_index(drop=True))
    added = repaired.X[len(X) :]
    assert len(added) == 600
    assert breaks(added).all()
    assert set(repaired.y[len(X) :]) == {"refused"}
    assert repaired.y[: len(X)].tolist() == y.mask(breaks(X), "refused").tolist()
    listed = repaired.relabelled
    assert listed.index.tolist() == X.index[breaks(X) & (y == "approved")].tolist()
    assert set(zip(listed.was, listed.now, strict=True)) == {("approved", "refused")}
    assert ((listed.rule == "affordable") == (X.debt[listed.index] > 60)).all()


def test_skill_is_measured_on_held_out_rows_that_break_no_rule(repaired):
    rows, real = X_TEST[~breaks(X_TEST)], Y_TEST[~breaks(X_TEST)]
    said, skill = repaired.model.predict(rows), repaired.skill_after
    auc = roc_auc_score(real == "approved", repaired.model.predict_proba(rows)[:, 0])
    assert (skill.rows, skill.auc, skill.accuracy, skill.acceptance_rate) == pytest.approx(
        (len(rows), auc, (said == real).mean(), (said == "approved").mean())
    )


def test_the_same_seed_gives_the_same_repair(repaired):
    again = repair()
    assert again.X.equals(repaired.X)
    assert str(again) == str(repaired)


@pytest.mark.parametrize("held_out", [HELD_OUT, None], ids=["held out", "cross-validated"])
def test_a_repair_that_costs_skill_has_not_helped(held_out):
    """One split is enough for the rule or for the risk, and not for both."""
    small = booster(max_iter=1, max_leaf_nodes=2, learning_rate=1)
    problem = xb.Problem({"punctual": late <= 2}, sufficient=False, labels=LABELS)
    repaired = repair(problem, small, rows=2_000, held_out=held_out, background=X_TEST)
    assert repaired.after.ranking[repaired.after.weakest] > 0.9
    assert not repaired.helped
    assert "Repair did not help" in repaired.verdict
    assert "it cost skill on real labels: AUC fell" in repaired.verdict


def test_cross_validation_keeps_a_rows_twins_out_of_its_fold():
    fits = []

    class Watched(HistGradientBoostingClassifier):
        def fit(self, X, y):
            fits.append(set(X.risk))
            return super().fit(X, y)

    repaired = repair(estimator=Watched(max_iter=5), held_out=None, background=X_TEST)
    assert repaired.skill_after.rows == (~breaks(X)).sum()
    assert [len(each) for each in fits[-6:]] == [1_000] * 6
    assert fits[-6:-3] == fits[-3:]


@pytest.mark.parametrize(
    ("change", "loss"),
    [({"auc": 0.88}, "AUC"), ({"accuracy": 0.78}, "accuracy"), ({"acceptance_rate": 0.4}, "rate")],
)
def test_each_figure_of_skill_must_hold(change, loss):
    figures = {"rows": 9, "auc": 0.9, "accuracy": 0.8, "acceptance_rate": 0.5}
    before, after = (Skill(**f, real_acceptance_rate=0.5) for f in (figures, figures | change))
    [found] = after.losses_since(before)
    assert loss in found
    assert before.losses_since(after) == []


def test_rules_declared_sufficient_that_the_labels_contradict():
    with pytest.raises(
        ValueError, match=r"rows labelled 'refused' get 'approved'.*sufficient=False"
    ):
        repair(xb.Problem(KNOCK_OUTS, labels=LABELS))


def test_sufficient_rules_may_be_stricter_than_the_past():
    def past(frame):
        return frame, (frame.debt.fillna(0) <= 60).astype(int)

    repaired = repair(xb.Problem(KNOCK_OUTS), training=past(X), held_out=past(X_TEST))
    assert repaired.helped
    assert set(repaired.relabelled.rule) == {"punctual"}
    assert repaired.y.dtype == repaired.model.classes_.dtype == int


def test_when_and_a_cutoff():
    prime = xb.when((debt < 15) & (late == 0), "approved")
    problem = xb.Problem(KNOCK_OUTS | {"prime": prime}, sufficient=False, labels=LABELS)
    repaired = repair(problem, booster(max_iter=40), cutoff=0.8, rows=900)
    assert repaired.before.real["prime"].followed < 0.7
    assert min(repaired.after.ranking.values()) > 0.95
    assert set(repaired.relabelled.now[repaired.relabelled.rule == "prime"]) == {"approved"}
    audited = xb.audit(problem, xb.Model(repaired.model, cutoff=0.8), background=X_TEST)
    assert audited.places == repaired.after.places


def test_xgboost_keeps_accepting_real_rows_that_lie_on_a_threshold():
    """It rounds to float32, so a refused row a hair past the threshold would lie on it too."""
    xgboost = pytest.importorskip("xgboost")
    training, held_out = ((f.assign(debt=f.debt.round(-1)), v) for f, v in (TRAINING, HELD_OUT))
    estimator = xgboost.XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1)
    model = repair(estimator=estimator, training=training, held_out=held_out).model
    good = X_TEST[(X_TEST.risk < -1) & (X_TEST.late == 0)]
    assert (model.predict(good.assign(debt=60.0)) == "approved").mean() > 0.95
    assert (model.predict(good.assign(debt=60.01)) == "refused").all()


def test_a_polars_frame_stays_one():
    polars = pytest.importorskip("polars")
    training, held_out = ((polars.from_pandas(f), v.to_numpy()) for f, v in (TRAINING, HELD_OUT))
    repaired = repair(training=training, held_out=held_out)
    assert repaired.X.schema == training[0].schema
    assert repaired.helped


def test_a_declared_category_that_the_rows_lack_keeps_the_column_a_category():
    sex = xb.Category("sex", ["f", "m", "none"])
    repaired = repair(xb.Problem({"person": sex != "none"}, sufficient=False, labels=LABELS))
    assert repaired.X.sex.cat.categories.tolist() == ["m", "f", "none"]
    assert repaired.after.specific["person"].false_accepts == 0


def test_bad_input():
    with pytest.raises(ValueError, match=r"needs yours: pass training=\(X, y\)"):
        repair(training=None)
    with pytest.raises(ValueError, match=r"undeclared columns .* pass held_out="):
        repair(held_out=None)
    with pytest.raises(TypeError, match=r"held_out must be a pair"):
        repair(held_out=X_TEST)
    with pytest.raises(ValueError, match="cutoff must be between 0 and 1"):
        repair(cutoff=70)
    with pytest.raises(ValueError, match="seconds must be above 0"):
        repair(prove=True, seconds=0)
