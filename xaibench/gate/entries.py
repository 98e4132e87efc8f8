"""The bands of one case, and a Result held against them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xaibench.evaluation.result import Result


class Band(NamedTuple):
    """In percent."""

    centre: float
    margin: float

    def __str__(self) -> str:
        low, high = max(0, self.centre - self.margin), min(100, self.centre + self.margin)
        return f"{low:.2f}..{high:.2f}"


@dataclass(frozen=True, slots=True)
class Entry:
    """A problem's identity and, per test set, a centre and a margin for each metric in turn."""

    problem: str
    sets: dict[str, tuple[float, ...]]

    def bands(self, test_set: str) -> list[Band]:
        numbers = self.sets[test_set]
        return list(map(Band, numbers[::2], numbers[1::2]))

    def fits(self, result: Result) -> bool:
        """Whether this entry was recorded for the Result's problem, with a band per figure."""
        shape = {name: 2 * len(score.metrics) for name, score in result.scores.items()}
        return self.problem == result.identity and shape == {
            n: len(v) for n, v in self.sets.items()
        }


class Reading(NamedTuple):
    """One figure of a Result, in percent, beside its band."""

    test_set: str
    metric: str
    value: float
    band: Band

    @property
    def change(self) -> float:
        return self.value - self.band.centre

    @property
    def outside(self) -> bool:
        return abs(self.change) > self.band.margin + 1e-9

    def __str__(self) -> str:
        side = "below" if self.change < 0 else "above"
        return f"{self.test_set}: {self.metric} {self.value:.2f}% is {side} its band {self.band}"


def readings(result: Result, entry: Entry) -> Iterator[Reading]:
    for name, score in result.scores.items():
        for (metric, value), band in zip(score.metrics.items(), entry.bands(name), strict=True):
            yield Reading(name, metric, 100 * value, band)
