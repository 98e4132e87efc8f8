"""Run with `pytest`. After a deliberate change, `pytest --xai-update` records the baseline anew."""

import pytest
from loans import RULES, age, applications, estimator

import xaibench as xb

HELD_OUT = applications(3_000, seed=1_000)
REAL = HELD_OUT[0]


@pytest.fixture
def history(rationale):
    return applications(5_000, rationale.seed)


@pytest.mark.xfail(strict=True, reason="it lends to minors, and draws both ratios too loosely")
def test_the_model_as_trained(rationale, history):
    model = estimator(rationale.seed).fit(*history)
    rationale.audit(RULES, model, background=REAL, training=history, max_false_accepts=0.02)


def test_the_guarded_model_breaks_no_rule(rationale, history):
    """Its baseline also holds the acceptance rate, since refusing everyone breaks no rule."""
    guarded = xb.Guard(RULES, estimator(rationale.seed)).fit(*history)
    rationale.audit(RULES, guarded, background=REAL, max_false_accepts=0)


def test_repair_teaches_the_model_one_rule(rationale, history):
    policy = xb.Problem({"adult": age >= 18}, sufficient=False, labels=RULES.labels)
    repaired = xb.repair(
        policy, estimator(), rows=400, training=history, held_out=HELD_OUT, seed=rationale.seed
    )
    assert repaired.helped, repaired.verdict
    rationale.audit(policy, repaired.model, background=REAL, max_false_accepts=0.02)
