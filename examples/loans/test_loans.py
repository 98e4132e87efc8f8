"""Run with `pytest`. After a deliberate change, `pytest --xai-update -k baseline` records anew."""

import pytest
from loans import LABELS, RULES, age, applications, estimator

import xaibench as xb

HELD_OUT, _ = applications(3_000, seed=1_000)


@pytest.fixture
def history(rationale):
    return applications(5_000, rationale.seed)


def test_no_rule_falls_below_its_baseline(rationale, history):
    model = estimator(rationale.seed).fit(*history)
    rationale.audit(RULES, model, background=HELD_OUT, training=history)


def test_the_repaired_model_follows_every_rule(rationale, history):
    repaired = xb.repair(
        RULES, estimator(), rows=3_000, training=history, background=HELD_OUT, seed=rationale.seed
    )
    rationale.audit(RULES, repaired.model, background=HELD_OUT, floor=0.95, min_general=0.95)

    # One rule can be tested without knowing the others.
    policy = xb.Problem({"adult": age >= 18}, sufficient=False, labels=LABELS)
    rationale.audit(policy, repaired.model, background=HELD_OUT, max_false_accepts=0.02)
