"""The paper's network in torch, through the adapter."""

import pytest


@pytest.mark.xai_experiment("torch")
def test_torch(rationale, case):
    rationale.run(case)
