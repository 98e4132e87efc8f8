"""The committed bands cover the full grid, hold the reference run, and broken models fail them."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb
from benchmarks.calibrate import family_bands
from benchmarks.sampling import families
from tests.results import run_of
from xaibench.evaluation.requirements import Requirements
from xaibench.gate import baselines
from xaibench.gate.verdict import judge
from xaibench.paper import grids
from xaibench.paper.running import run_case
from xaibench.reports.results import Record
from xaibench.rules.scores import BALANCED_ACCURACY

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
BROKEN = {
    "constant": DummyClassifier(),
    "depth 3": DecisionTreeClassifier(max_depth=3),
    "blind to a column": make_pipeline(
        make_column_transformer(("drop", [0]), remainder="passthrough"), xb.Tree()
    ),
}


def entries(experiment):
    stored = baselines.load(BENCHMARKS / f"test_{experiment}.baseline.json")
    return {key.partition("[")[2][:-1]: entry for key, entry in stored.items()}


@pytest.mark.parametrize("experiment", grids.EXPERIMENTS)
def test_every_case_has_bands_and_no_band_is_left_over(experiment):
    assert entries(experiment).keys() == {case.id for case in grids.cases(experiment, "full")}


def test_every_case_of_the_reference_run_lies_within_its_bands(reference):
    stored = {key: e for name in grids.PAPER_EXPERIMENTS for key, e in entries(name).items()}
    results = reference.results
    assert len(results) == 18_840
    assert stored.keys() == {result.case for result in results}
    for result in results:
        assert not judge(result, stored[result.case], Requirements(), two_sided=True).failures


@pytest.mark.parametrize("experiment", grids.EXPERIMENTS)
def test_chance_in_general_fails_every_case_that_is_clear_of_it(experiment):
    bands = {
        key: entry.bands["general"]["general"][BALANCED_ACCURACY]
        for key, entry in entries(experiment).items()
    }
    assert [key for key, b in bands.items() if abs(b.centre - 50) > 10.01 and not b.side(50)] == []


@pytest.mark.parametrize("case", ["parity2-exact1of2", "parity2-atleast1of2"])
def test_chance_on_parity_fails_a_pair_that_the_network_always_learns(case):
    band = entries("pairs")[f"network-{case}"].bands["parity"]["specific"][BALANCED_ACCURACY]
    assert band.low > 50


@pytest.mark.parametrize("experiment", grids.PAPER_EXPERIMENTS)
@pytest.mark.parametrize("broken", BROKEN)
def test_a_broken_model_fails_the_bands_of_both_models(experiment, broken):
    stored, quick = entries(experiment), grids.cases(experiment, "quick")
    failed = set()
    for tree, network in zip(quick[2::10], quick[3::10], strict=True):
        result = run_case(tree, 0, BROKEN[broken])
        for case in (tree, network):
            if judge(result, stored[case.id], Requirements(), two_sided=True).failed_rules:
                failed.add(case.model)
    assert failed == {"tree", "network"}


def test_calibration_centres_a_familys_bands_on_the_reference(reference):
    family = families("single")[0]
    by_case = {result.case: result for result in reference.results}
    results = [by_case[case.id] for case in family]
    for case, entry in family_bands(family, results, sample=results).items():
        fresh = replace(by_case[case.id], identity=case.problem().identity)
        verdict = judge(fresh, entry, Requirements(), two_sided=True)
        assert verdict.entry
        assert not verdict.failures


def test_calibration_refuses_a_reference_that_lacks_cases(tmp_path):
    case = grids.cases("single", "full")[0]
    part = run_of(Record(case.id, result=run_case(case, 0)))
    (tmp_path / "part.jsonl").write_bytes(part.encode())
    command = [sys.executable, "-m", "benchmarks.calibrate", tmp_path / "part.jsonl"]
    done = subprocess.run(command, cwd=BENCHMARKS.parent, capture_output=True, text=True)
    assert done.returncode == 2
    assert "lacks 18,839 of the paper's 18,840 cases" in done.stderr
