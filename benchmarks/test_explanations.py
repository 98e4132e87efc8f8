"""SHAP and LIME on ordinary rows, for a sound and an unsound model of equal general accuracy."""

import pytest


@pytest.mark.xai_experiment("explanations")
def test_explanations(rationale, case):
    rationale.run(case)
