import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from tests.results import confusion, refusals, result_of
from xaibench.evaluation.requirements import Requirements
from xaibench.evaluation.result import BackgroundFacts
from xaibench.gate import baselines
from xaibench.gate.bands import Band, Entry, readings
from xaibench.gate.calibration import CalibrationError, calibrate
from xaibench.gate.verdict import judge
from xaibench.rules.scores import Tally

ENTRY = Entry(identity="abc", bands={"Größe": {"near": {"compliance": Band(77.0, 80.25, 90.0)}}})


@st.composite
def seeds_of_a_score(draw):
    """Five scores of one kind and size: close together, or anywhere."""
    size = draw(st.sampled_from([0, 1, 3, 7, 40, 10_000]))
    least = draw(st.integers(0, size))
    counts = st.integers(least, min(size, least + draw(st.sampled_from([0, size // 20, size]))))
    kinds = [
        st.builds(confusion, counts, counts, st.just(size)),
        st.builds(refusals, counts, st.just(size), accepted=counts),
        st.builds(Tally, rows=st.just(size), violations=counts),
    ]
    return draw(st.lists(draw(st.sampled_from(kinds)), min_size=5, max_size=5))


@settings(max_examples=150)
@given(st.text(), st.text().filter("general".__ne__), st.tuples(*[seeds_of_a_score()] * 5))
def test_whatever_an_update_writes_the_next_run_reads_and_passes(key, rule, scores):
    background = BackgroundFacts(50, groups={rule: {key: 50}})
    results = [
        result_of(
            general,
            background=background,
            settings={"method": key, "rows": 50},
            **{
                n: {rule: s}
                for n, s in zip(("specific", "near", "real", "edges"), own, strict=True)
            },
        )
        for general, *own in zip(*scores, strict=True)
    ]
    try:
        entry = calibrate(results).entry
    except CalibrationError:
        reject()
    with tempfile.TemporaryDirectory() as folder:
        baselines.update(Path(folder, "b.json"), {key: entry})
        assert baselines.load(Path(folder, "b.json")) == {key: entry}
    for result in results:
        assert not judge(result, entry, Requirements()).failures
    for _, metric, _, band in readings(results[0], entry):
        assert band.side(0) or (metric.direction == "steady" and band.side(100))


def test_an_update_keeps_other_entries_and_writes_sorted_lines(tmp_path):
    path = tmp_path / "b.json"
    baselines.update(path, {"z": ENTRY, "gone": ENTRY})
    assert baselines.update(path, {"a": ENTRY}, remove=["gone"]) == {"gone": ENTRY, "z": ENTRY}
    assert [line[:4] for line in path.read_text("utf-8").splitlines()[4:-2]] == ['"a":', '"z":']
    assert sorted(each.name for each in tmp_path.iterdir()) == ["__pycache__", "b.json"]


def test_updates_at_once_lose_nothing(tmp_path):
    keys = [f"test_{i}" for i in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: baselines.update(tmp_path / "b.json", {key: ENTRY}), keys))
    assert baselines.load(tmp_path / "b.json").keys() == set(keys)


def test_format_1_opens_whole():
    stored = baselines.load(Path(__file__).with_name("format1") / "baseline.json")
    assert stored["test_necessary"] == Entry(
        stream_key="e26bfb0e39",
        bands={
            "general": {"general": {}},
            "adult": {"specific": {"refusal rate": Band(99.5, 100, 100.5)}},
        },
    )
    assert list(stored["test_sufficient"].bands) == ["general", "adult", "Größe"]
    wide = stored["test_unsteady"].bands["adult"]["specific"]["balanced accuracy"]
    assert wide == (-178.4, 80, 338.4)


def test_a_format_1_entry_fits_by_its_stream_key_on_the_sets_that_it_holds():
    entry = Entry.from_format_1("key", dict.fromkeys(["general", "adult"], (100, 1, 100, 1)))
    verdict = judge(result_of(near=confusion(500)), entry, Requirements())
    assert not verdict.failures
    assert verdict.notes[0].startswith("not recorded in this format 1 baseline: adult (near).")
    assert judge(result_of(specific=confusion(50)), entry, Requirements()).failed_rules == ["adult"]
    assert judge(result_of(stream_key="other"), entry, Requirements()).needs_recording


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_saved_by_a_windows_editor_loads(tmp_path, encoding):
    path = tmp_path / "b.json"
    baselines.update(path, {"a": ENTRY})
    text = json.dumps(json.loads(path.read_bytes()), indent="\t", ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert baselines.load(path) == {"a": ENTRY}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace("77.0", "NaN"), "is not .low, centre, high"),
        (lambda text: text.replace("77.0", "-Infinity"), "is not .low, centre, high"),
        (lambda text: text.replace("77.0", "85"), "compliance of Größe .near. is not"),
        (lambda text: text.replace("80.25", '"80"'), "damaged"),
        (lambda text: text.replace('"b":', '"c": ["k",{"x":[1]}], "b":'), "has 1 numbers"),
        (lambda text: text.replace('"b":', '"a":'), "'a' appears twice"),
        (lambda text: text.replace('"b":', '<<<<<<< HEAD\n"b":'), "merge conflict"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "Upgrade xaibench"),
    ],
)
def test_a_bad_baseline_is_named_and_never_overwritten(tmp_path, spoil, message):
    path = tmp_path / "b.json"
    baselines.update(path, {"a": ENTRY, "b": ENTRY})
    path.write_text(spoiled := spoil(path.read_text("utf-8")), "utf-8")
    with pytest.raises(baselines.BaselineError, match=message):
        baselines.update(path, {"c": ENTRY})
    assert path.read_text("utf-8") == spoiled
