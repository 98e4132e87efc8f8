"""Which cases each experiment has, in the full grid and in the quick one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple
from zlib import crc32

from xaibench.paper.cases import CUSTOM, KINDS, REPAIR, Case, Term

PAPER_MODELS = ("tree", "network")
PAIR_FAMILIES = (("parity", "exact"), ("parity", "m_of_n"), ("m_of_n", "exact"))
# Problems per family, in the order of KINDS or PAIR_FAMILIES. Those with parity are the smallest
# families and the slowest to train, so they give the fewest.
QUICK_PER_FAMILY = {
    "single": (3, 10, 8),
    "noise": (4, 11, 8),
    "pairs": (5, 5, 12),
    "pairs_all": (10, 16, 16),
}
PAPER_EXPERIMENTS = tuple(QUICK_PER_FAMILY)
EXPERIMENTS = (*PAPER_EXPERIMENTS, "studies", "torch")


class Slot(NamedTuple):
    """A case, and the experiment that it belongs to."""

    experiment: str
    case: Case


def cases(experiment: str, grid: str, *, custom: bool = False) -> list[Case]:
    """With `custom`, each problem appears once, for the user's own model."""
    if experiment in PAPER_EXPERIMENTS:
        chosen = _paper_cases(experiment)
        if grid == "quick":
            chosen = _stratified(chosen, QUICK_PER_FAMILY[experiment])
        models = [CUSTOM] if custom else PAPER_MODELS
        return [replace(case, model=model) for case in chosen for model in models]
    listed = {"studies": _studies, "torch": _torch}[experiment](grid == "full")
    sampled = (replace(c, model=CUSTOM if custom else c.model, exhaustive=False) for c in listed)
    return list(dict.fromkeys(sampled))


@cache
def slots() -> dict[str, Slot]:
    """Every case that a run can hold, by id."""
    return {
        case.id: Slot(experiment, case)
        for experiment, custom in product(EXPERIMENTS, (False, True))
        for case in cases(experiment, "full", custom=custom)
    }


def _terms(kind: str, largest: int) -> list[Term]:
    sizes = range(2, largest + 1)
    if kind == "parity":
        return [Term(kind, n) for n in sizes]
    return [Term(kind, n, m) for n in sizes for m in range(1, n + 1)]


@cache
def _paper_cases(experiment: str) -> list[Case]:
    if experiment == "single":
        return [Case("", (term,)) for kind in KINDS for term in _terms(kind, 18)]
    if experiment == "noise":
        levels = product(KINDS, range(0, 101, 10))
        return [Case("", (t,), noise=noise) for kind, noise in levels for t in _terms(kind, 10)]
    recipe = "all" if experiment == "pairs_all" else "at-least-one"
    return [
        Case("", terms, recipe=recipe)
        for first, second in PAIR_FAMILIES
        for terms in product(_terms(first, 10), _terms(second, 10))
    ]


def _stratified(population: list[Case], counts: tuple[int, ...]) -> list[Case]:
    """Cut each family into equal strata by noise and size, and take one case from each."""
    families = defaultdict(list)
    for case in population:
        families[case.family].append(case)
    chosen = []
    for members, count in zip(families.values(), counts, strict=True):
        members.sort(key=lambda case: (case.noise or 0, sum(term.n for term in case.terms)))
        cuts = [len(members) * i // count for i in range(count + 1)]
        for start, stop in pairwise(cuts):
            chosen.append(min(members[start:stop], key=lambda case: crc32(case.id.encode())))
    return chosen


def _studies(full: bool) -> Iterator[Case]:
    """The recipes and repair, at equal budgets."""
    pair = (Term("parity", 4), Term("exact", 6, 3))
    subjects = [
        Case("boosting", study="welfare", rows=2_400),
        Case("tree", study="tort", rows=200),
        Case("tree", pair, rows=1_000),
    ]
    if full:
        subjects.append(Case("mlp", study="welfare", rows=2_400))
    for subject, recipe in product(subjects, ("at-least-one", "only-one", REPAIR)):
        if full or (subject.study, recipe) != ("welfare", REPAIR):
            yield replace(subject, recipe=recipe)


def _torch(full: bool) -> Iterator[Case]:
    yield Case("torch", (Term("m_of_n", 5, 3),), rows=2_000)
    yield Case("torch", (Term("m_of_n", 4, 2), Term("exact", 3, 3)), rows=2_000)
    yield Case("torch", (Term("parity", 4), Term("m_of_n", 4, 3)), recipe="all", rows=2_000)
