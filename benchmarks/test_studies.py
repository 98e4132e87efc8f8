"""Welfare, tort and one pair: the recipes and repair, at equal budgets."""

import pytest


@pytest.mark.xai_experiment("studies")
def test_studies(rationale, case):
    rationale.run(case)
