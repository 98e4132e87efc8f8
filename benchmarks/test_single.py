"""Figure 1: one condition, with n = 2..18 and every m."""

import pytest


@pytest.mark.xai_experiment("single")
def test_single(rationale, case):
    rationale.run(case)
