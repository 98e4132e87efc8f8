"""A suite's case fails only where further seeds miss the same band on the same side."""

from dataclasses import replace

import pytest

from tests.results import confusion, result_of
from xaibench.evaluation.requirements import Requirements
from xaibench.gate import baselines
from xaibench.gate.bands import Entry
from xaibench.gate.confirmation import FURTHER_SEEDS
from xaibench.gate.verdict import judge
from xaibench.paper import running

ENTRY = Entry.from_format_1("key", {"general": (100, 1, 100, 1), "adult": (90, 1, 90, 1)})
USUAL, LOW, HIGH = (result_of(specific=confusion(errors)) for errors in (200, 400, 0))
LOW_IN_GENERAL = replace(USUAL, general=confusion(400))
SUITE = """
from xaibench.paper.cases import Case, Term

def test_case(rationale):
    rationale.run(Case("tree", (Term("parity", 4),), rows=500))
"""


def judged(first, further, entry=ENTRY):
    """The verdict on seed 10, and the seeds that it trained."""
    trained = []

    def retrain(seed):
        trained.append(seed)
        return further[len(trained) - 1]

    verdict = judge(replace(first, seed=10), entry, Requirements(), two_sided=True, retrain=retrain)
    return verdict, trained


def test_a_case_within_its_bands_trains_once():
    verdict, trained = judged(USUAL, [])
    assert (verdict.failures, verdict.notes, trained) == ([], [], [])


@pytest.mark.parametrize("missed", [LOW, HIGH])
def test_a_miss_on_every_seed_fails(missed):
    verdict, trained = judged(missed, [missed] * FURTHER_SEEDS)
    assert verdict.failed_rules == ["adult"]
    assert f"as on each of the next {FURTHER_SEEDS} seeds" in verdict.failures[0]
    assert trained == list(range(11, 11 + FURTHER_SEEDS))


@pytest.mark.parametrize("back", [USUAL, HIGH, LOW_IN_GENERAL])
def test_training_stops_at_the_first_seed_that_does_not_repeat_the_miss(back):
    verdict, trained = judged(LOW, [LOW, back])
    assert (verdict.failures, trained) == ([], [11, 12])
    assert verdict.notes == ["outside a band, but not on every further seed: adult"]


def test_one_figure_that_comes_back_does_not_excuse_another():
    verdict, _ = judged(replace(LOW, general=confusion(400)), [LOW] * FURTHER_SEEDS)
    assert verdict.failed_rules == ["adult"]


def test_a_seed_that_lacks_the_figure_does_not_excuse_it():
    verdict, _ = judged(LOW, [result_of(specific={"other": confusion()})] * FURTHER_SEEDS)
    assert verdict.failed_rules == ["adult"]


def test_a_stale_baseline_is_not_worth_retraining_for():
    stale = Entry.from_format_1("key", {"general": (100, 1, 100, 1)})
    verdict, trained = judged(LOW_IN_GENERAL, [], stale)
    assert (verdict.needs_recording, verdict.failed_rules, trained) == (True, ["general"], [])


@pytest.mark.parametrize(
    ("unlucky", "arguments", "status", "seeds"),
    [
        ({5}, [], 0, [5, 6]),
        (range(100), [], 1, list(range(5, 6 + FURTHER_SEEDS))),
        ({5}, ["--xai-model=xaibench:Tree", "--xai-baseline=test_loans.baseline.json"], 1, [5]),
    ],
    ids=["unlucky", "broken", "a user's model"],
)
def test_the_plugin_records_the_runs_own_seed(
    project, monkeypatch, unlucky, arguments, status, seeds
):
    trained = []

    def run_case(case, seed, estimator=None):
        trained.append(seed)
        return replace(LOW if seed in unlucky else USUAL, seed=seed, case=case.id)

    monkeypatch.setattr(running, "run_case", run_case)
    monkeypatch.setattr(running, "warm_up", lambda model: None)
    (project.folder / "test_loans.py").write_text(SUITE)
    baselines.update(project.baseline, {"test_loans.py::" * bool(arguments) + "test_case": ENTRY})
    assert project.run("--xai-report=out", "--xai-seed=5", *arguments).status == status
    [result] = project.last_run().results
    assert (result.seed, result.specific, trained) == (5, LOW.specific, seeds)
