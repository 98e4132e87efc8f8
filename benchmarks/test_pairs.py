"""Tables 1 to 3 and Figure 3, as the paper's text describes them."""

import pytest


@pytest.mark.xai_experiment("pairs")
def test_pairs(rationale, case):
    rationale.run(case)
