"""A run's Results, placed in the paper's grid and seen under each protocol."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from xaibench.evaluation.result import Result
from xaibench.paper.cases import CUSTOM, KINDS, WRONG_LABELS, Case
from xaibench.paper.grids import PAPER_MODELS, cases, slots
from xaibench.reports.results import Run
from xaibench.rules import GENERAL

MODEL_NAMES = {"tree": "decision tree", "network": "network", CUSTOM: "your model"}


class Protocol(NamedTuple):
    slug: str
    name: str
    experiment: str

    def includes(self, case: Case) -> bool:
        """The published M-of-N, Exact row is consistent with m stopping at n - 1."""
        restricted = self is AS_PUBLISHED and case.family == ("m_of_n", "exact")
        return not restricted or all(term.m < term.n for term in case.terms)


AS_WRITTEN = Protocol("as-written", "as written", "pairs")
ALL_NEGATIVES = Protocol("all-negatives", "all negatives", "pairs_all")
AS_PUBLISHED = Protocol("as-published", "as published (reconstruction, wrong labels)", "pairs_all")
PROTOCOLS = (AS_WRITTEN, ALL_NEGATIVES, AS_PUBLISHED)


class Point(NamedTuple):
    """A case, and its plain accuracy in percent: in general, then on each condition."""

    case: Case
    result: Result
    accuracies: list[float]


Family = tuple[str, ...]


class Grid:
    """A `view` of it is an experiment's name, or a protocol for pairs."""

    def __init__(self, run: Run) -> None:
        self._found: dict[tuple[str, str], dict[Family, list[tuple[Case, Result]]]] = {}
        for result in run.results:
            if result.case and (slot := slots().get(result.case)):
                families = self._found.setdefault((slot.experiment, slot.case.model), {})
                families.setdefault(slot.case.family, []).append((slot.case, result))
        self._points: dict[tuple[str | Protocol, str, Family], list[Point]] = {}

    def models(self, *experiments: str) -> list[str]:
        return [
            model
            for model in (*PAPER_MODELS, CUSTOM)
            if any((experiment, model) in self._found for experiment in experiments)
        ]

    def points(self, view: str | Protocol, model: str, family: Family) -> list[Point]:
        if (view, model, family) not in self._points:
            protocol = _protocol(view)
            self._points[view, model, family] = [
                Point(case, result, _accuracies(protocol, result, (GENERAL, *family)))
                for case, result in self._found.get((protocol.experiment, model), {}).get(
                    family, ()
                )
                if protocol.includes(case)
            ]
        return self._points[view, model, family]

    def extent(self, view: str | Protocol, model: str, *families: Family) -> str:
        """How much of the full grid there is: "486 cases", or "8 of 486 cases"."""
        total = sum(_sizes(_protocol(view))[family] for family in families)
        count = sum(len(self.points(view, model, family)) for family in families)
        return f"{total:,} cases" if count == total else f"{count:,} of {total:,} cases"


def _protocol(view: str | Protocol) -> Protocol:
    return view if isinstance(view, Protocol) else Protocol(view, view, view)


def _accuracies(protocol: Protocol, result: Result, names: tuple[str, ...]) -> list[float]:
    if protocol is AS_PUBLISHED:
        return [100 * result.extra[WRONG_LABELS][name] for name in names]
    return [100 * result.scores[name].metrics["accuracy"] for name in names]


@cache
def _sizes(protocol: Protocol) -> Counter[Family]:
    """One model's cases in each family of the full grid."""
    every = cases(protocol.experiment, "full", custom=True)
    return Counter(case.family for case in every if protocol.includes(case))


def family_name(family: Family) -> str:
    return ", ".join(KINDS[kind] for kind in family)
