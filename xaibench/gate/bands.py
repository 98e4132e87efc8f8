"""What a baseline holds for one case, whether it still applies, and a Result held against it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from xaibench.diagnosis.findings import Value
from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.rules import GENERAL, SPECIFIC
from xaibench.rules.scores import ACCURACY, BALANCED_ACCURACY, REFUSAL_RATE, Metric

RECIPE = ("method", "negatives", "noise")
SIZES = ("rows", "specific_rows", "budget")
# Smaller sets and groups come and go by luck when the real rows are refreshed.
STEADY_SET, STEADY_GROUP = 20, 10
SET_SHRUNK, GROUP_SHRUNK = 0.5, 0.1
FORMAT_1_METRICS = {0: (), 2: (REFUSAL_RATE,), 4: (ACCURACY, BALANCED_ACCURACY)}


class Band(NamedTuple):
    """In percent. The centre is what changes are measured from."""

    low: float
    centre: float
    high: float

    def side(self, value: float) -> str | None:
        """Where a value lies, if it is outside."""
        return "below" if value < self.low - 1e-9 else "above" if value > self.high + 1e-9 else None

    def miss(self, value: float) -> str:
        return f"{value:.2f}% is {self.side(value)} its band {self}"

    @property
    def admits_everything(self) -> bool:
        return self.low <= 0 and self.high >= 100

    def __str__(self) -> str:
        return f"{max(0, self.low):.2f}..{min(100, self.high):.2f}"


class Setup(msgspec.Struct, frozen=True, omit_defaults=True):
    """How hard a test looked when it was recorded.

    Attributes:
        rows: The size of each test set, and of the background.
        groups: Per background column with few values, the rows that have each.
    """

    settings: dict[str, Value] = {}
    rows: dict[str, int] = {}
    groups: dict[str, dict[str, int]] = {}

    @classmethod
    def least_of(cls, results: Sequence[Result]) -> Setup:
        """What all these Results have at least."""
        settings = _settings(results[0])
        for name in SIZES:
            if isinstance(settings.get(name), int):
                settings[name] = min(int(each.settings[name]) for each in results)
        sizes = [_sizes(result) for result in results]
        rows = {place: min(each[place] for each in sizes) for place in sizes[0]}
        groups: dict[str, dict[str, int]] = {}
        for column, counts in _groups(results[0]).items():
            for value in sorted(counts):
                fewest = min(_groups(each).get(column, {}).get(value, 0) for each in results)
                if fewest >= STEADY_GROUP:
                    groups.setdefault(column, {})[value] = fewest
        return cls(settings, rows, groups)

    def shortfalls(self, result: Result) -> Iterator[str]:
        """Each way in which a Result comes from a weaker test, or another one."""
        settings = _settings(result)
        for name in (*RECIPE, *SIZES) if self.settings else ():
            was, now = self.settings.get(name), settings.get(name)
            grew = now is None or (isinstance(was, int) and isinstance(now, int) and now > was)
            if was != now and not (name in SIZES and grew):
                yield f"{name} was {was}, and is {now}"
        for place, rows in _sizes(result).items():
            before = self.rows.get(place, 0)
            if before >= STEADY_SET and rows < SET_SHRUNK * before:
                yield f"{place} had {before:,} rows, and has {rows:,}"
        for column, counts in self.groups.items():
            for value, before in counts.items():
                rows = _groups(result).get(column, {}).get(value, 0)
                if rows < GROUP_SHRUNK * before:
                    yield f"the group {column} = {value} had {before:,} real rows, and has {rows:,}"


def _settings(result: Result) -> dict[str, Value]:
    found = {name: result.settings[name] for name in (*RECIPE, *SIZES) if name in result.settings}
    if result.background and found.get("method") == "audit":
        found.pop("rows", None)  # It only counts the real rows, which may shrink a little.
    return found


def _sizes(result: Result) -> dict[str, int]:
    sizes = {str(place): score.rows for place, score in result.places.items()}
    # A budget caps the sets, so that they do not show how many real rows there were.
    return sizes | ({"the background": result.background.rows} if result.background else {})


def _groups(result: Result) -> dict[str, dict[str, int]]:
    return result.background.groups if result.background else {}


Key = tuple[Place, str]
"""A test set of a rule, and a metric's name."""


class Entry(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One case of a baseline.

    Attributes:
        identity: The problem's. An entry made from a format 1 file has `stream_key` instead.
        bands: By rule, test set and metric. None where there was nothing to hold on to.
    """

    identity: str = ""
    stream_key: str = ""
    bands: dict[str, dict[str, dict[str, Band | None]]]
    setup: Setup = Setup()

    def __post_init__(self) -> None:
        for rule, test_set, metric, band in self._listed():
            if band and not -1e6 < band.low <= band.centre <= band.high < 1e6:
                place = Place(rule, test_set)
                raise ValueError(f"the band on {metric} of {place} is not [low, centre, high]")

    @classmethod
    def of(cls, identity: str, bands: Mapping[Key, Band | None], setup: Setup) -> Entry:
        return cls(identity=identity, bands=by_rule(bands), setup=setup)

    @classmethod
    def from_format_1(cls, stream_key: str, sets: Mapping[str, Sequence[float]]) -> Entry:
        """Format 1 listed a centre and a margin for each metric in turn."""
        bands: dict[str, dict[str, dict[str, Band | None]]] = {}
        for rule, numbers in sets.items():
            if len(numbers) not in FORMAT_1_METRICS:
                raise ValueError(f"{rule!r} has {len(numbers)} numbers, and not 2 or 4")
            listed = zip(FORMAT_1_METRICS[len(numbers)], numbers[::2], numbers[1::2], strict=True)
            bands[rule] = {
                GENERAL if rule == GENERAL else SPECIFIC: {
                    metric: Band(round(centre - margin, 6), centre, round(centre + margin, 6))
                    for metric, centre, margin in listed
                }
            }
        return cls(stream_key=stream_key, bands=bands)

    @property
    def keyed(self) -> dict[Key, Band | None]:
        return {(Place(rule, name), metric): band for rule, name, metric, band in self._listed()}

    def _listed(self) -> Iterator[tuple[str, str, str, Band | None]]:
        for rule, sets in self.bands.items():
            for test_set, metrics in sets.items():
                for metric, band in metrics.items():
                    yield rule, test_set, metric, band

    def describes(self, result: Result) -> bool:
        """Whether this entry was recorded for the Result's problem."""
        if self.identity:
            return self.identity == result.identity
        return self.stream_key == result.stream_key

    def stale_because(self, result: Result) -> list[str]:
        """Why this entry no longer applies. Empty where it does."""
        if not self.describes(result) or self.bands.keys() != {GENERAL, *result.specific}:
            return ["the problem's variables or rules have changed"]
        recorded, tested = self.keyed.keys(), figures(result).keys()
        reasons = list(self.setup.shortfalls(result))
        if gone := [key for key in recorded if key not in tested]:
            reasons.append(f"it holds {places_of(gone)}, which this test lacks")
        if self.identity and (new := [key for key in tested if key not in recorded]):
            reasons.append(f"it lacks {places_of(new)}")
        return reasons


def by_rule(bands: Mapping[Key, Band | None]) -> dict[str, dict[str, dict[str, Band | None]]]:
    """Nested, as an Entry holds them."""
    nested: dict[str, dict[str, dict[str, Band | None]]] = {}
    for ((rule, test_set), metric), band in bands.items():
        nested.setdefault(rule, {}).setdefault(test_set, {})[metric] = band
    return nested


def figures(result: Result) -> dict[Key, tuple[Metric, float | None]]:
    """Everything that a baseline can hold, in percent."""
    return {
        (place, metric.name): (metric, None if share is None else 100 * share)
        for place, score in result.places.items()
        for metric, share in score.figures.items()
    }


def places_of(keys: Sequence[Key], shown: int = 4) -> str:
    """A short list for a message."""
    names = list(dict.fromkeys(str(place) for place, _ in keys))
    return ", ".join(names[:shown]) + f" and {len(names) - shown} more" * (len(names) > shown)


class Reading(NamedTuple):
    """One figure of a Result, in percent, beside its band."""

    place: Place
    metric: Metric
    value: float
    band: Band


def readings(result: Result, entry: Entry) -> Iterator[Reading]:
    bands = entry.keyed
    for key, (metric, value) in figures(result).items():
        if value is not None and (band := bands.get(key)):
            yield Reading(key[0], metric, value, band)
