import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xaibench as xb
from xaibench.gate import store
from xaibench.gate.calibration import band_over_seeds, calibrate
from xaibench.gate.cells import cell_readings
from xaibench.gate.entries import Entry
from xaibench.evaluation.requirements import Requirements
from xaibench.gate.verdict import judge

PROBLEM = xb.Problem({"big": xb.Integer("x", 0, 99) >= 50, "on": xb.Boolean("on")})
RIGHT = xb.audit(PROBLEM, lambda X: (X.x >= 50) & X.on, rows=200)
SLIGHTLY_OFF = xb.audit(PROBLEM, lambda X: (X.x >= 48) & X.on, rows=200)
BLIND = xb.audit(PROBLEM, lambda X: X.on, rows=200)
CONSTANT = xb.audit(PROBLEM, lambda X: X.x < 0, rows=200)
ENTRY = Entry("abc", {"general": (99.5, 0.5, 99.5, 0.5), "Größe": (80.25, 3.0)})


def failed(result, entry=None, two_sided=False, **limits):
    requirements = Requirements(**limits)
    requirements.validate(PROBLEM)
    return judge(result, entry, requirements, two_sided=two_sided)


def test_a_drop_fails_and_an_improvement_is_a_note():
    assert failed(BLIND, calibrate([RIGHT] * 5)).failed_sets == ["general", "big"]
    improved = failed(RIGHT, calibrate([BLIND] * 5))
    assert not improved.failures
    assert "improved: big: balanced accuracy 100.00% is above its band" in "".join(improved.notes)
    assert failed(RIGHT, calibrate([BLIND] * 5), two_sided=True).failures


def test_another_problem_makes_an_entry_stale():
    assert "stale" in failed(RIGHT, ENTRY, floor=0.5).failures[0]


def test_requirements():
    assert not failed(SLIGHTLY_OFF, floor=0.98).failures
    assert failed(SLIGHTLY_OFF, floor={"big": 0.99, "on": 0.9}).failed_sets == ["big"]
    assert failed(BLIND, max_gap=0.1, min_general=0.7).failed_sets == ["big"]
    assert not failed(BLIND, floor=0.9, min_general=0.7, known_gaps={"big": 0.45}).failures
    assert failed(BLIND, floor=0.9, min_general=0.7, known_gaps={"big": 0.2}).failed_sets == ["big"]
    assert failed(CONSTANT, max_gap=0.1, min_general=0.7).failed_sets == ["general"]
    assert failed(BLIND, max_false_accepts=0.1, min_general=0.7).failed_sets == ["big"]


def test_every_condition_must_be_checked_by_something():
    assert failed(RIGHT).needs_recording
    assert failed(RIGHT, min_general=0.9).needs_recording
    assert failed(RIGHT, floor={"big": 0.9}).failures == [
        "no baseline and no requirement covers on"
    ]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"floor": 95}, "between 0 and 1"),
        ({"floor": {"bog": 0.9}}, r"names \['bog'\]"),
        ({"max_gap": 0.1}, "needs min_general"),
        ({"max_false_accepts": 0.1}, "needs min_general"),
        ({"known_gaps": 0.5}, "must be a dict"),
    ],
)
def test_bad_requirements(limits, message):
    with pytest.raises((ValueError, TypeError), match=message):
        failed(RIGHT, **limits)


def test_bands_rarely_miss_a_new_seed():
    draws = np.random.default_rng(0).normal(90, 1, (1_000, 11)).tolist()
    bands = [band_over_seeds(values[:10], blind=50) for values in draws]
    assert sum(abs(v[10] - b.centre) > b.margin for v, b in zip(draws, bands, strict=True)) <= 5


@given(st.lists(st.floats(56, 100), min_size=5, max_size=12))
def test_a_band_holds_its_seeds_and_never_a_blind_model(values):
    centre, margin = band_over_seeds(values, blind=50)
    assert 50 < centre - margin <= min(values)
    assert max(values) <= centre + margin
    assert type(centre) is type(margin) is float  # NumPy's own do not turn into JSON.


def test_a_cell_catches_a_drift_that_each_case_allows():
    entry = Entry(RIGHT.identity, dict.fromkeys(RIGHT.scores, (100, 5, 100, 5)))
    assert not failed(SLIGHTLY_OFF, entry).failures
    cells = cell_readings([("row", SLIGHTLY_OFF, entry)] * 16)
    assert {reading.test_set for reading in cells if reading.outside} == {"row, big"}


def test_an_update_keeps_other_entries_and_writes_sorted_lines(tmp_path):
    path = tmp_path / "b.json"
    store.update(path, {"z": ENTRY})
    assert store.update(path, {"a": ENTRY}) == {"z": ENTRY}
    assert store.load(path) == {"a": ENTRY, "z": ENTRY}
    assert [line[:4] for line in path.read_text("utf-8").splitlines()[4:6]] == ['"a":', '"z":']
    assert list(tmp_path.iterdir()) == [path]


def test_format_1_loads():
    stored = store.load(Path(__file__).with_name("format1.json"))
    assert stored == {"test_loans[gb]": ENTRY}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_saved_by_a_windows_editor_loads(tmp_path, encoding):
    path = tmp_path / "b.json"
    store.update(path, {"a": ENTRY})
    text = json.dumps(json.loads(path.read_bytes()), indent="\t", ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert store.load(path) == {"a": ENTRY}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace("80.25", "NaN"), "damaged"),
        (lambda text: text.replace("80.25", '"80"'), "damaged"),
        (lambda text: text.replace('"b":', '"a":'), "'a' appears twice"),
        (lambda text: text.replace('"b":', '<<<<<<< HEAD\n"b":'), "merge conflict"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade xaibench"),
    ],
)
def test_a_bad_baseline_is_named_and_never_overwritten(tmp_path, spoil, message):
    path = tmp_path / "b.json"
    store.update(path, {"a": ENTRY, "b": ENTRY})
    path.write_text(spoiled := spoil(path.read_text("utf-8")), "utf-8")
    with pytest.raises(store.BaselineError, match=message):
        store.update(path, {"c": ENTRY})
    assert path.read_text("utf-8") == spoiled
