"""The same pairs, with every condition false in each negative row."""

import pytest


@pytest.mark.xai_experiment("pairs_all")
def test_pairs_all(rationale, case):
    rationale.run(case)
