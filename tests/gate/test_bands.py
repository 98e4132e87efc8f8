import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xaibench as xb
from tests.results import confusion, refusals, result_of
from xaibench.evaluation.requirements import Requirements
from xaibench.evaluation.result import BackgroundFacts
from xaibench.gate.calibration import CalibrationError, band_over_seeds, calibrate
from xaibench.gate.verdict import judge
from xaibench.rules.scores import Confusion, Metric, Tally

PROBLEM = xb.Problem({"big": xb.Integer("x", 0, 99) >= 50, "on": xb.Boolean("on")})
RIGHT = xb.audit(PROBLEM, lambda X: (X.x >= 50) & X.on, rows=200)
BLIND = xb.audit(PROBLEM, lambda X: X.on, rows=200)
BALANCED = Metric("balanced accuracy", chance=0.5)


def against(recorded, result, two_sided=False, **limits):
    """`recorded` is None, one Result for every seed, or one for each."""
    seeds = recorded if isinstance(recorded, list) else [recorded] * 5
    entry = calibrate(seeds).entry if recorded else None
    return judge(result, entry, Requirements(**limits), two_sided=two_sided)


def test_a_drop_fails_and_an_improvement_is_a_note():
    assert against(RIGHT, BLIND).failed_rules == ["general", "big"]
    improved = against(BLIND, RIGHT)
    assert not improved.failures
    assert "improved: big: balanced accuracy 100.00% is above its band" in "".join(improved.notes)
    assert against(BLIND, RIGHT, two_sided=True).failures


def test_requirements_apply_beside_a_baseline():
    assert against(BLIND, BLIND, floor=0.9).failed_rules == ["big"]


def test_every_rule_must_be_checked_by_something():
    assert against(None, RIGHT).needs_recording
    assert against(None, RIGHT, min_general=0.9).needs_recording
    assert against(None, RIGHT, floor={"big": 0.9}).failures == [
        "no baseline and no requirement covers on"
    ]


@pytest.mark.parametrize(
    ("test_set", "rows"), [("near", "rows"), ("real", "real rows"), ("edges", "rows")]
)
def test_a_failure_names_its_set_and_counts_its_rows(test_set, rows):
    sound, broken = (result_of(**{test_set: refusals(wrong, 40)}) for wrong in (0, 1))
    assert against(sound, broken).failures == [
        f"adult ({test_set}): refusal rate 97.50% is below its band 99.50..100.00 "
        f"(1 of 40 {rows} wrong)"
    ]


@pytest.mark.parametrize(
    "score",
    [
        lambda wrong: Tally(rows=100, violations=wrong, measure="a new measure"),
        lambda wrong: Confusion(
            rows=150, confusion=((50 - wrong, wrong, 0), (0, 50, 0), (0, 0, 50))
        ),
    ],
    ids=["tally", "three outcomes"],
)
def test_any_kind_of_score_is_gated(score):
    sound, broken = (result_of(specific=score(wrong)) for wrong in (0, 9))
    assert [against(sound, each).failed_rules for each in (sound, broken)] == [[], ["adult"]]


@pytest.mark.parametrize(
    ("recorded", "accepted", "fails"),
    [(500, 502, False), (500, 40, True), (500, 900, True), (3, 0, True)],
)
def test_the_acceptance_rate_may_move_neither_way(recorded, accepted, fails):
    before, after = (
        result_of(refusals(0, 9, rows=1_000, accepted=n)) for n in (recorded, accepted)
    )
    assert against(before, after).failed_rules == ["general"] * fails


def test_an_entrys_shape_does_not_depend_on_the_rows():
    with_breaches, without = (
        result_of(refusals(0, count, rows=100, accepted=50), real=refusals(0, count))
        for count in (5, 0)
    )
    first, second = (calibrate([each] * 5).entry for each in (with_breaches, without))
    assert first.keyed.keys() == second.keyed.keys()
    assert not against(with_breaches, without).failures
    verdict = against(without, with_breaches)
    assert not verdict.failures
    assert verdict.notes == ["the baseline has no band on general, adult (real)"]


def on_background(men, women, **more):
    groups = {"sex": {"m": men} | ({"f": women} if women else {})}
    general = refusals(0, 9, rows=men + women, accepted=0, background_rows=men + women)
    fields = {"real": refusals(0, 50), "settings": {"method": "audit", "rows": men + women}} | more
    return result_of(general, background=BackgroundFacts(men + women, groups=groups), **fields)


@pytest.mark.parametrize(
    ("now", "reason"),
    [
        (on_background(800, 90), None),
        (
            on_background(200, 100),
            "general had 1,000 rows, and has 300; the background had 1,000 rows, and has 300",
        ),
        (on_background(1_000, 0), "the group sex = f had 100 real rows, and has 0"),
        (on_background(1_000, 2), "the group sex = f had 100 real rows, and has 2"),
        (on_background(900, 100, real=refusals(0, 0)), "adult (real) had 50 rows, and has 0"),
        (on_background(900, 100, real={}), "it holds adult (real), which this test lacks"),
        (on_background(900, 100, near=confusion()), "it lacks adult (near)"),
        (on_background(900, 100, identity="x"), "the problem's variables or rules have changed"),
        (
            on_background(900, 100, settings={"method": "audit", "budget": 500}),
            "budget was None, and is 500",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_makes_an_entry_stale(now, reason):
    verdict = against(on_background(900, 100), now, floor=0.1)
    assert verdict.failures == ([f"the baseline is stale: {reason}"] if reason else [])


def test_seeds_must_share_a_problem_and_its_sets():
    with pytest.raises(CalibrationError, match="the problem differs"):
        calibrate([result_of(), result_of(identity="other")])
    with pytest.raises(CalibrationError, match="the test sets differ"):
        calibrate([result_of(), result_of(near=confusion())])


def test_a_few_unsteady_rows_get_no_band_and_a_note():
    entry, notes = calibrate([result_of(real=refusals(wrong, 2)) for wrong in (0, 2, 1, 0, 2)])
    assert entry.bands["adult"]["real"] == {"refusal rate": None}
    assert notes == ["no band on adult (real): the seeds disagree too much"]


def test_a_rule_that_is_always_broken_is_recorded_at_chance():
    entry, notes = calibrate([result_of(specific=refusals(1_000))] * 5)
    assert entry.bands["adult"]["specific"] == {"refusal rate": None}
    assert notes[0].startswith("recorded at chance: adult.")


@pytest.mark.parametrize(
    ("later", "fails"),
    [
        ({"specific": confusion(58)}, False),
        ({"specific": confusion(62)}, True),
        ({"edges": refusals(14, 100)}, False),
        ({"edges": refusals(16, 100)}, True),
        ({"real": refusals(2, 30)}, False),
        ({"real": refusals(3, 30)}, True),
    ],
)
def test_an_imperfect_rule_has_slack_though_its_seeds_agree(later, fails):
    sets = {"specific": confusion(40), "edges": refusals(0, 100), "real": refusals(0, 30)}
    assert bool(against(result_of(**sets), result_of(**sets | later)).failures) == fails


@pytest.mark.parametrize(
    ("specific_errors", "near_errors", "fails"),
    [((0, 6), 22, False), ((0, 6), 26, True), ((6, 6), 22, True), ((0, 30), 42, True)],
)
def test_a_rule_that_swings_over_seeds_has_slack_on_a_set_that_did_not(
    specific_errors, near_errors, fails
):
    seeds = [result_of(specific=confusion(n), near=confusion()) for n in specific_errors * 5]
    later = result_of(specific=confusion(specific_errors[1]), near=confusion(near_errors))
    assert bool(against(seeds, later).failures) == fails


def test_bands_rarely_miss_a_new_seed():
    draws = np.random.default_rng(0).normal(90, 1, (1_000, 11)).tolist()
    assert sum(bool(band_over_seeds(v[:10], BALANCED).side(v[10])) for v in draws) <= 5


@given(st.lists(st.floats(56, 100), min_size=5, max_size=12))
def test_a_band_holds_its_seeds_and_never_a_blind_model(values):
    band = band_over_seeds(values, BALANCED)
    assert band.side(50) == "below"
    assert not any(map(band.side, values))
