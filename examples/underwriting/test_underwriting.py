"""Run with `pytest`. Train on the history alone, and the gate fails on the row "minor"."""

from underwriting import POLICY, applications, trained, with_policy_rows

HELD_OUT, _ = applications(3_000, seed=1_000)


def test_the_table_has_no_gap_and_no_idle_row():
    assert not POLICY.gaps
    assert not POLICY.idle_rows


def test_the_model_follows_every_row(rationale):
    X, y = applications(4_000, rationale.seed)
    X, y = with_policy_rows(X, y, rationale.seed)
    model = trained(X, y, rationale.seed)
    rationale.audit(
        POLICY, model, background=HELD_OUT, training=(X, y), rows=2_000, floor=0.9, min_general=0.98
    )
