"""Whether a Result passes, given its baseline entry and the test's own requirements."""

from dataclasses import dataclass, field

from xaibench.evaluation.requirements import Requirements
from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.gate.bands import Entry, Reading, figures, places_of, readings
from xaibench.gate.confirmation import FURTHER_SEEDS, Retrain, confirmed
from xaibench.rules import REAL, SPECIFIC
from xaibench.rules.scores import Score

REASONS_SHOWN = 5


@dataclass
class Verdict:
    """`entry` is the baseline's, where it applied."""

    failures: list[str] = field(default_factory=list)
    failed_places: list[Place] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    needs_recording: bool = False
    entry: Entry | None = None

    @property
    def failed_rules(self) -> list[str]:
        return list(dict.fromkeys(place.rule for place in self.failed_places))

    def fail(self, place: Place, text: str) -> None:
        self.failures.append(text)
        self.failed_places.append(place)

    def ask_for_recording(self, text: str) -> None:
        self.failures.append(text)
        self.needs_recording = True


def hold_to_requirements(result: Result, requirements: Requirements) -> Verdict:
    """The part of a verdict that needs no baseline."""
    verdict = Verdict()
    for breach in requirements.breaches(result):
        verdict.fail(breach.place, breach.text)
    return verdict


def judge(
    result: Result,
    entry: Entry | None,
    requirements: Requirements,
    *,
    two_sided: bool = False,
    retrain: Retrain | None = None,
) -> Verdict:
    """With `two_sided`, a score above its band fails too: in a replication, it means a leak.

    With `retrain`, a score outside its band fails only if further seeds confirm it.
    """
    verdict = hold_to_requirements(result, requirements)
    unchecked = requirements.unchecked(result)
    if entry is None:
        if unchecked:
            verdict.ask_for_recording(
                f"no baseline and no requirement covers {', '.join(unchecked)}"
            )
        return verdict
    reasons = entry.stale_because(result)
    if entry.describes(result):
        # Even where it is stale: a regression can shrink a set, and must not pass for staleness.
        _hold_to_bands(verdict, result, entry, unchecked, two_sided, None if reasons else retrain)
    if reasons:
        verdict.ask_for_recording(f"the baseline is stale: {'; '.join(reasons[:REASONS_SHOWN])}")
        verdict.notes.clear()
    else:
        verdict.entry = entry
    return verdict


def _hold_to_bands(
    verdict: Verdict,
    result: Result,
    entry: Entry,
    unchecked: list[str],
    two_sided: bool,
    retrain: Retrain | None,
) -> None:
    places, held, misses = result.places, set(), []
    for reading in readings(result, entry):
        place, metric, value, band = reading
        held.add((place, metric.name))
        # Only format 1 recorded such bands.
        if band.admits_everything and not two_sided:
            if place.test_set == SPECIFIC and place.rule in unchecked:
                verdict.ask_for_recording(f"{place}: its band on {metric.name} cannot fail")
        elif band.side(value) == "above" and metric.direction == "higher" and not two_sided:
            verdict.notes.append(f"improved: {_describe(reading, places[place])}")
        elif band.side(value) and retrain:
            misses.append(reading)
        elif band.side(value):
            verdict.fail(place, _describe(reading, places[place]))
    if retrain:
        _confirm(verdict, result, misses, retrain)
    tested, recorded = figures(result), entry.keyed
    if not entry.identity and (new := [key for key in tested if key not in recorded]):
        verdict.notes.append(
            f"not recorded in this format 1 baseline: {places_of(new)}. --xai-update adds them"
        )
    elif loose := [k for k, (_, v) in tested.items() if v is not None and k not in held]:
        verdict.notes.append(f"the baseline has no band on {places_of(loose)}")


def _confirm(verdict: Verdict, result: Result, misses: list[Reading], retrain: Retrain) -> None:
    standing = confirmed(misses, result.seed, retrain)
    for miss in standing:
        text = _describe(miss, result.places[miss.place])
        verdict.fail(miss.place, f"{text}, as on each of the next {FURTHER_SEEDS} seeds")
    if excused := [(miss.place, miss.metric.name) for miss in misses if miss not in standing]:
        verdict.notes.append(f"outside a band, but not on every further seed: {places_of(excused)}")


def _describe(reading: Reading, score: Score) -> str:
    place, metric, value, band = reading
    rows = "real rows" if place.test_set == REAL else "rows"
    steady = metric.direction == "steady"
    counts = f"{score.rows:,} {rows}" if steady else f"{score.wrong_rows} {rows} wrong"
    return f"{place}: {metric.name} {band.miss(value)} ({counts})"
