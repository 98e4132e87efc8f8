"""A model's scores on every test set, and how they compare."""

from dataclasses import dataclass, field
from typing import NamedTuple

from xaibench.evaluation.verdicts import Verdict
from xaibench.rules import EDGES, GENERAL, RULE_SETS, SPECIFIC
from xaibench.rules.scores import AnyScore, Fraction, Score
from xaibench.text import percent


class Place(NamedTuple):
    """One test set of one rule. The general set is `Place(GENERAL, GENERAL)`."""

    rule: str
    test_set: str

    def __str__(self) -> str:
        return (
            self.rule if self.test_set in (GENERAL, SPECIFIC) else f"{self.rule} ({self.test_set})"
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Scorecard:
    """Every rule has a specific score. The other sets are there where they were tested.

    Attributes:
        verdicts: From a proof: one for each rule, and under "general" one for the whole decision.
    """

    general: AnyScore
    specific: dict[str, AnyScore]
    near: dict[str, AnyScore] = field(default_factory=dict)
    real: dict[str, AnyScore] = field(default_factory=dict)
    edges: dict[str, AnyScore] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)

    @property
    def scores(self) -> dict[str, Score]:
        """The paper's sets: the general one, and each rule's specific one."""
        return {GENERAL: self.general, **self.specific}

    @property
    def places(self) -> dict[Place, Score]:
        """Every score: the general one, then rule by rule."""
        found: dict[Place, Score] = {Place(GENERAL, GENERAL): self.general}
        for rule in self.specific:
            found |= self.scores_of(rule)
        return found

    def scores_of(self, rule: str) -> dict[Place, Score]:
        sets = ((name, getattr(self, name)) for name in RULE_SETS)
        return {Place(rule, name): scores[rule] for name, scores in sets if rule in scores}

    @property
    def ranking(self) -> dict[Place, float]:
        """How well each rule is followed on each set, worst first.

        Edges are left out, since a learned model is seldom right one step from a threshold.
        """
        followed = {
            place: share
            for place, score in self.places.items()
            if place.test_set not in (GENERAL, EDGES) and (share := score.followed) is not None
        }
        return dict(sorted(followed.items(), key=lambda item: item[1]))

    @property
    def weakest(self) -> Place:
        """The rule and set that headlines show."""
        return next(iter(self.ranking), Place(next(iter(self.specific)), SPECIFIC))

    @property
    def worst(self) -> str:
        """The rule that the model follows least on its specific set: the gap's, if there is one."""
        scores = self.specific
        labelled = [name for name in scores if scores[name].balanced_accuracy is not None]
        return min(
            labelled or scores, key=lambda name: 1 if (f := scores[name].followed) is None else f
        )

    @property
    def gap(self) -> float | None:
        """General balanced accuracy minus the worst specific one."""
        return self.gap_of(self.worst)

    def gap_of(self, rule: str, test_set: str = SPECIFIC) -> float | None:
        general, own = (
            self.general.balanced_accuracy,
            getattr(self, test_set)[rule].balanced_accuracy,
        )
        return None if general is None or own is None else general - own

    def status_at(self, place: Place) -> str | None:
        """A proof's verdict stands beside each rule's first test set."""
        verdict = self.verdicts.get(place.rule) if place.test_set in (GENERAL, SPECIFIC) else None
        return verdict.status if verdict else None

    def score_rows(self) -> list[list[str]]:
        """A table with a header, and a row for each of `places`."""
        scores = self.places.values()
        columns = {
            "test set": list(map(str, self.places)),
            "verdict": [self.status_at(place) or "-" for place in self.places],
            "rows": [f"{s.rows:,}" for s in scores],
            "accuracy %": [percent(s.accuracy) for s in scores],
            "balanced %": [percent(s.balanced_accuracy) for s in scores],
            "followed %": [percent(None if s.accuracy is not None else s.followed) for s in scores],
            "false accepts": [_counted(s.wrongly_accepted or s.false_accepts) for s in scores],
            "false rejects": [_counted(s.wrongly_refused or s.false_rejects) for s in scores],
            "wrong": [_counted(s.errors if s.false_accepts is None else None) for s in scores],
        }
        filled = {title: cells for title, cells in columns.items() if set(cells) != {"-"}}
        return [list(filled), *map(list, zip(*filled.values(), strict=True))]


def _counted(count: Fraction | int | None) -> str:
    return "-" if count is None else str(count) if isinstance(count, Fraction) else f"{count:,}"
