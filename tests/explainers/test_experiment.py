"""The explanations experiment: its bands, and its way through pytest."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from xaibench.explainers.explainer import Explainer
from xaibench.gate import baselines
from xaibench.paper import explaining, suite
from xaibench.paper.explanations import explainer_cases
from xaibench.rules.scores import TRUE_REASONS

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
ENTRIES = baselines.load(BENCHMARKS / "test_explanations.baseline.json")
PAIR = ("-k", "parity4-atleast4of6 and shap")


def entry_of(case):
    return ENTRIES[f"test_explanations[{case.id}]"]


@pytest.fixture
def benchmarks(project):
    for path in BENCHMARKS.glob("test_explanations.*"):
        shutil.copy(path, project.folder)
    return project


def test_every_case_has_its_own_bands():
    full = explainer_cases("full")
    assert len(ENTRIES) == len(full) == 20
    assert all(entry_of(case).identity == case.problem().identity for case in full)
    assert set(explainer_cases("quick")) < set(full)


@pytest.mark.parametrize("case", explainer_cases("full")[::4], ids=lambda case: case.conditions)
def test_a_blind_explainer_fails_the_bands_of_every_case(case, monkeypatch):
    blind = Explainer(lambda model, rows: np.zeros(rows.shape))
    monkeypatch.setattr(explaining, "Explainer", lambda name: blind)
    small = replace(case, unsound=replace(case.unsound, rows=500))
    chance = 100 * explaining.run_explainer_case(small, seed=0).general.followed
    for other in explainer_cases("full"):
        if other.unsound == case.unsound:
            assert entry_of(other).bands["general"]["general"][TRUE_REASONS].side(chance) == "below"


def test_a_run_ends_with_the_table_and_the_figure(benchmarks):
    pytest.importorskip("shap", reason="shap is in the explain extra")
    assert benchmarks.run(*PAIR, "--xai-report=out").status == 0
    _, sound, unsound = (
        line.split(",")
        for line in next(benchmarks.folder.rglob("explanations.csv")).read_text().splitlines()
    )
    assert sound[2:6] == ["sound", "100.0", "100.0", "100.0"]
    assert unsound[2:6] == ["unsound", "100.0", "50.0", "100.0"]
    assert float(unsound[-1]) < 1 < float(sound[-1])
    assert list(benchmarks.folder.rglob("explanations.png"))


def test_without_the_extra_the_cases_skip_and_say_why(benchmarks, monkeypatch):
    monkeypatch.setattr(suite, "find_spec", lambda name: None)
    ended = benchmarks.run()
    assert "6 skipped" in ended.output
    assert "lime is not installed; it is in the explain extra" in ended.output
