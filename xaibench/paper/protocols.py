"""A run's Results, placed in the paper's grid and seen under each protocol."""

from collections import defaultdict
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


class Grid:
    def __init__(self, run: Run) -> None:
        self._found: dict[tuple[str, str], list[tuple[Case, Result]]] = defaultdict(list)
        for result in run.results:
            if result.case and (slot := slots().get(result.case)):
                self._found[slot.experiment, slot.case.model].append((slot.case, result))
        self._full: dict[str, list[Case]] = {}

    def models(self, *experiments: str) -> list[str]:
        return [
            model
            for model in (*PAPER_MODELS, CUSTOM)
            if any(self._found[experiment, model] for experiment in experiments)
        ]

    def points(self, view: str | Protocol, model: str, family: tuple[str, ...]) -> list[Point]:
        """`view` is an experiment's name, or a protocol for pairs."""
        protocol = view if isinstance(view, Protocol) else Protocol(view, view, view)
        points = []
        for case, result in self._found[protocol.experiment, model]:
            if case.family == family and protocol.includes(case):
                shares = {name: score.metrics["accuracy"] for name, score in result.scores.items()}
                if protocol is AS_PUBLISHED:
                    shares = result.extra[WRONG_LABELS]
                points.append(Point(case, result, [100 * shares[n] for n in (GENERAL, *family)]))
        return points

    def extent(self, view: str | Protocol, model: str, *families: tuple[str, ...]) -> str:
        """How much of the full grid there is: "486 cases", or "8 of 486 cases"."""
        protocol = view if isinstance(view, Protocol) else Protocol(view, view, view)
        key = protocol.experiment
        if key not in self._full:
            self._full[key] = cases(protocol.experiment, "full", custom=True)
        total = sum(c.family in families and protocol.includes(c) for c in self._full[key])
        count = sum(len(self.points(view, model, family)) for family in families)
        return f"{total:,} cases" if count == total else f"{count:,} of {total:,} cases"


def family_name(family: tuple[str, ...]) -> str:
    return ", ".join(KINDS[kind] for kind in family)
