"""Figure 2: one condition, with 0 to 100% of the training rows noisy."""

import pytest


@pytest.mark.xai_experiment("noise")
def test_noise(rationale, case):
    rationale.run(case)
