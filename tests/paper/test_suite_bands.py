"""The committed bands cover the full grid, hold the reference run, and broken models fail them."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import pytest
from msgspec.structs import replace
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xaibench as xb
from benchmarks.calibrate import families, family_bands
from tests.results import confusion, result_of, run_of
from xaibench.evaluation.requirements import Requirements
from xaibench.gate import baselines
from xaibench.gate.bands import Entry
from xaibench.gate.verdict import judge
from xaibench.paper import grids
from xaibench.paper.cells import drifted_cells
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


@cache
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
        train = cache(partial(run_case, tree, estimator=BROKEN[broken]))
        for case in (tree, network):
            if (
                case.model not in failed
                and judge(
                    train(0), stored[case.id], Requirements(), two_sided=True, retrain=train
                ).failed_rules
            ):
                failed.add(case.model)
    assert failed == {"tree", "network"}


def test_no_band_admits_every_score_and_few_cases_have_a_wide_one():
    stored = [entry.keyed for name in grids.PAPER_EXPERIMENTS for entry in entries(name).values()]
    assert not any(band.admits_everything for each in stored for band in each.values() if band)

    def is_wide(band):
        return band is None or max(band.centre - band.low, band.high - band.centre) >= 20

    wide = [
        any(is_wide(band) for (_, metric), band in each.items() if metric == BALANCED_ACCURACY)
        for each in stored
    ]
    assert sum(wide) < 0.065 * len(stored)


def test_calibration_gives_the_committed_bands(reference):
    by_case = {result.case: result for result in reference.results}
    for family in families("noise"):
        for case, entry in family_bands(family, [by_case[case.id] for case in family]).items():
            assert entry == entries("noise")[case.id]


def test_a_rare_reference_score_widens_its_own_band_on_one_side_and_no_other_band():
    family = families("single")[0]
    results = [result_of(specific=confusion(800 if i == 8 else 200)) for i in range(len(family))]
    bands = [
        entry.bands["adult"]["specific"][BALANCED_ACCURACY]
        for entry in family_bands(family, results).values()
    ]
    assert (bands[8], bands[7], bands[0]) == ((52, 60, 98), (82, 90, 98), (82, 90, 98))
    assert bands[-1].low > 60


@pytest.mark.parametrize(
    ("errors", "model", "drifted"),
    [
        ([1_000] + [0] * 15, None, False),
        ([1_000] + [0] * 15, "mine:forest", True),
        ([20, 30] * 8, None, True),
    ],
    ids=["one unlucky case", "a user's bands allow for luck already", "every case slips"],
)
def test_a_cell_tells_a_drift_from_luck(errors, model, drifted):
    entry = Entry.from_format_1("key", dict.fromkeys(["general", "parity"], (100, 2, 100, 2)))
    records = [
        Record(
            case.id,
            result=result_of(specific={"parity": confusion(n)}, case=case.id),
            baseline=entry,
        )
        for case, n in zip(families("single")[0], errors, strict=False)
    ]
    run = run_of(*records)
    run.opening = replace(run.opening, model=model)
    assert bool(drifted_cells(run)) == drifted


def test_calibration_refuses_a_reference_that_lacks_cases(tmp_path):
    case = grids.cases("single", "full")[0]
    part = run_of(Record(case.id, result=run_case(case, 0)))
    (tmp_path / "part.jsonl").write_bytes(part.encode())
    command = [sys.executable, "-m", "benchmarks.calibrate", tmp_path / "part.jsonl"]
    done = subprocess.run(command, cwd=BENCHMARKS.parent, capture_output=True, text=True)
    assert done.returncode == 2
    assert "lacks 18,839 of the paper's 18,840 cases" in done.stderr
