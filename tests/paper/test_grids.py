import pytest

from xaibench.paper import grids
from xaibench.paper.cases import Case, Term
from xaibench.paper.running import run_case


def test_the_full_grid_has_the_papers_cases():
    sizes = [len(grids.cases(name, "full")) for name in grids.PAPER_EXPERIMENTS]
    assert sizes == [2 * 357, 2 * 1287, 2 * 3888, 2 * 3888]
    every = [case.id for name in grids.EXPERIMENTS for case in grids.cases(name, "full")]
    assert len(set(every)) == len(every)


@pytest.mark.parametrize("experiment", grids.EXPERIMENTS)
def test_the_quick_grid_is_a_part_with_every_family(experiment):
    quick, full = (grids.cases(experiment, grid) for grid in ("quick", "full"))
    assert set(quick) <= set(full)
    assert {case.family for case in quick} == {case.family for case in full}


def test_wrong_labels_stay_in_their_own_field():
    # The tree learns "3 of 3" alone. Mislabelled, the second condition reads p1 p2 p3.
    case = Case("tree", (Term("parity", 3), Term("m_of_n", 3, 3)), recipe="all")
    result = run_case(case, seed=0)
    assert result.specific["parity"].accuracy == 0.5
    assert result.extra["as published"]["parity"] == 1 / 8
    assert result.gap == 0.5
    assert run_case(Case("tree", case.terms), seed=0).extra == {}


def test_a_case_says_by_name_whether_its_sets_are_exhaustive():
    terms = (Term("parity", 3),)
    assert run_case(Case("tree", terms, rows=100), seed=0).specific["parity"].rows == 8
    assert run_case(Case("tree", terms, exhaustive=False), seed=0).specific["parity"].rows >= 10_000
