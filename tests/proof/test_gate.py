"""Only a proof of every rule passes, and each report shows the verdicts."""

import pytest

from tests.projects import UPDATE

SOURCE = """
def test_it(rationale):
    rationale.prove(LOANS, lends_from(AGE))
"""
UNSETTLED = """
def test_it(rationale):
    problem = xb.Problem(LOANS.conditions, irrelevant=[xb.Real("income", 0, 1)])
    rationale.prove(problem, lends_from(18), floor=0.5, seconds=0.3)
"""


def test_a_proof_needs_no_baseline_and_a_refutation_fails_even_with_one(project):
    project.write(SOURCE)
    assert project.run("--xai-report=out").status == 0
    assert "every rule is proved" in project.read("out/report.html")
    assert project.run(*UPDATE).status == 0

    refuted = project.run("--xai-report=out", AGE="17")
    assert refuted.status == 1
    for text in (refuted.output, project.read("out/summary.md")):
        assert "adult: refuted" in text and "age=17 local=1: rule False, model True" in text
    assert refuted.output.count("\nthe whole decision: refuted") == 1
    assert "refuted: adult, the whole decision; proved: local" in project.read("out/report.html")
    assert project.report() == 1


@pytest.mark.parametrize("options", [(), UPDATE])
def test_unknown_fails_whatever_the_limits(project, options):
    project.write(UNSETTLED)
    ended = project.run(*options)
    assert ended.status == 1 and "adult: unknown: " in ended.output
    assert not project.baseline.exists()
