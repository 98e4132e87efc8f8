"""Limits that a test states for itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

from xaibench.checks import share
from xaibench.evaluation.scorecard import Place, Scorecard
from xaibench.evaluation.verdicts import PROOF, PROVED, subject_of
from xaibench.rules import EDGES, GENERAL, REAL, SPECIFIC
from xaibench.rules.scores import BALANCED_ACCURACY, Score
from xaibench.text import percent

PerRule = float | Mapping[str, float] | None
ROUNDING = 1e-12
RULE_OF_THREE = 3  # No error in n rows shows a rate below 3 / n, with 95% confidence.


class Breach(NamedTuple):
    place: Place
    text: str


class _Limits(NamedTuple):
    """Those that apply to one rule."""

    floor: float | None
    max_gap: float | None
    max_false_accepts: float | None


@dataclass(frozen=True)
class Requirements:
    """Every limit is a share from 0 to 1. Accuracies are balanced ones.

    A limit on a rule holds on its specific, near and real sets. Its edges count only against a
    limit of no tolerance. A proof needs no limit: whatever it has not proved is a breach.

    Attributes:
        floor: How well each rule must be followed: one number, or one per rule.
        min_general: The least accuracy on the general set.
        max_gap: How far any condition may fall below the general set.
        known_gaps: Conditions let off `floor` and `max_gap`, each with its own largest gap.
        max_false_accepts: How often a row that breaks a condition may be accepted: one number, or
            one per condition.
    """

    floor: PerRule = None
    min_general: float | None = None
    max_gap: float | None = None
    known_gaps: Mapping[str, float] | None = None
    max_false_accepts: PerRule = None

    def validate(self, rules: list[str], gives_labels: bool) -> None:
        """What can be checked before a model is trained."""
        for field in fields(self):
            limit = getattr(self, field.name)
            if limit is None:
                continue
            if not gives_labels and field.name not in ("floor", "max_false_accepts"):
                raise ValueError(
                    f"these rules do not give every row a label, so {field.name} does not apply: "
                    "use floor or max_false_accepts"
                )
            named = isinstance(limit, Mapping) and field.name not in ("min_general", "max_gap")
            if field.name == "known_gaps" and not named:
                raise TypeError("known_gaps must be a dict from condition names to their gaps")
            for value in limit.values() if named else [limit]:
                share(field.name, value)
            if named and (unknown := [name for name in limit if name not in rules]):
                raise ValueError(f"{field.name} names {unknown}, but there are only {rules}")
        if (self.max_gap is not None or self.known_gaps) and self.min_general is None:
            raise ValueError("a limit on the gap needs min_general: a constant model has no gap")
        if self.max_false_accepts is not None and gives_labels and self.min_general is None:
            raise ValueError("max_false_accepts needs min_general: refusing every row meets it")

    def validate_for(self, card: Scorecard, budget: object = None) -> None:
        """All of `validate`, and that each limit is one that these scores can show."""
        self.validate(list(card.specific), card.general.metric.name == BALANCED_ACCURACY)
        for rule, score in card.specific.items():
            limits = self._for(rule, score)
            for name in ("known_gaps", "max_false_accepts"):
                named = getattr(self, name)
                applied = limits.max_gap if name == "known_gaps" else limits.max_false_accepts
                if isinstance(named, Mapping) and rule in named and applied is None:
                    raise ValueError(f"{name} does not apply to the rule {rule!r}: use floor")
            if budget is not None:
                _require_enough_rows(card, rule, limits, budget)

    def unchecked(self, card: Scorecard) -> list[str]:
        """The rules that neither a limit nor a verdict applies to."""
        return [
            rule
            for rule, score in card.specific.items()
            if rule not in card.verdicts and self._for(rule, score) == (None, None, None)
        ]

    def breaches(self, card: Scorecard) -> list[Breach]:
        found = [
            Breach(Place(name, PROOF), f"{subject_of(name)}: {v}")
            for name, v in card.verdicts.items()
            if v.status != PROVED
        ]
        for place, score in card.places.items():
            if place.rule == GENERAL:
                misses = self._general_misses(score)
            else:
                limits = self._for(place.rule, card.specific[place.rule])
                misses = _misses(place, score, card.gap_of(*place), limits)
            found += [Breach(place, f"{place}: {miss}") for miss in misses]
        return found

    def _general_misses(self, score: Score) -> Iterator[str]:
        if self.min_general is not None and not score.metric.chance:
            yield "its rows do not have two outcomes, so a constant model would meet min_general"
        else:
            limits = _Limits(self.min_general, None, None)
            yield from _misses(Place(GENERAL, GENERAL), score, None, limits)

    def _for(self, rule: str, score: Score) -> _Limits:
        has_gap = score.metric.name == BALANCED_ACCURACY
        known = _named(rule, self.known_gaps) if has_gap else None
        return _Limits(
            _named(rule, self.floor) if known is None else None,
            (self.max_gap if known is None else known) if has_gap else None,
            None if score.false_accepts is None else _named(rule, self.max_false_accepts),
        )


def _misses(place: Place, score: Score, gap: float | None, limits: _Limits) -> Iterator[str]:
    floor, max_gap, max_accepts = limits
    if place.test_set == EDGES:
        floor, max_gap = floor if floor == 1 else None, None
        max_accepts = max_accepts if max_accepts == 0 else None
    needed = score.needs_rows or limits != (None, None, None)
    if place.test_set == SPECIFIC and score.followed is None and needed:
        yield "no row could test it"
    wrong = score.wrong_rows
    for metric, value, side, limit, counted in (
        (score.metric.name, score.followed, "below", floor, wrong),
        ("gap", gap, "above", max_gap, wrong),
        (
            "false accept rate",
            score.false_accept_rate,
            "above",
            max_accepts,
            score.wrongly_accepted,
        ),
    ):
        if value is None or limit is None:
            continue
        if (limit - value if side == "below" else value - limit) > ROUNDING:
            rows = f" ({counted} {'real ' * (place.test_set == REAL)}rows wrong)" if counted else ""
            yield f"{metric} {percent(value)}% is {side} the required {percent(limit)}%{rows}"


def _require_enough_rows(card: Scorecard, rule: str, limits: _Limits, budget: object) -> None:
    """A limit of no tolerance asks only that no error be found, which any budget can show."""
    rows = sum(s.rows for place, s in card.scores_of(rule).items() if place.test_set != EDGES)
    below_floor = None if limits.floor is None else 1 - limits.floor
    for tolerance in (below_floor, limits.max_false_accepts):
        if tolerance and tolerance * rows < RULE_OF_THREE - ROUNDING:
            raise ValueError(
                f"budget={budget} tests {rule!r} on {rows:,} rows, too few to show an error rate "
                f"under {tolerance:.3g}: that takes {RULE_OF_THREE / tolerance:,.0f}. "
                "Raise the budget or loosen the limit"
            )


def _named(rule: str, limit: PerRule) -> float | None:
    return limit.get(rule) if isinstance(limit, Mapping) else limit
