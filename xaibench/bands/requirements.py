"""Limits that a test states for itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

from xaibench.evaluation.display import percent
from xaibench.evaluation.result import Result
from xaibench.rules import GENERAL
from xaibench.rules.checks import share
from xaibench.rules.problem import Problem

PerCondition = float | Mapping[str, float] | None
ROUNDING = 1e-12


@dataclass(frozen=True)
class Requirements:
    """Every limit is a share from 0 to 1. Accuracies are balanced ones.

    Attributes:
        floor: The least accuracy on each condition's set: one number, or one per condition.
        min_general: The least accuracy on the general set.
        max_gap: How far any condition may fall below the general set.
        known_gaps: Conditions let off `floor` and `max_gap`, each with its own largest gap.
        max_false_accepts: How often a row that breaks a condition may be accepted: one number, or
            one per condition. It is the only limit that applies with `sufficient=False`.
    """

    floor: PerCondition = None
    min_general: float | None = None
    max_gap: float | None = None
    known_gaps: Mapping[str, float] | None = None
    max_false_accepts: PerCondition = None

    def validate(self, problem: Problem) -> None:
        for field in fields(self):
            limit = getattr(self, field.name)
            if limit is None:
                continue
            if not problem.sufficient and field.name != "max_false_accepts":
                raise ValueError(f"with sufficient=False, use max_false_accepts, not {field.name}")
            named = isinstance(limit, Mapping) and field.name not in ("min_general", "max_gap")
            if field.name == "known_gaps" and not named:
                raise TypeError("known_gaps must be a dict from condition names to their gaps")
            for value in limit.values() if named else [limit]:
                share(field.name, value)
            if named and (unknown := [name for name in limit if name not in problem.conditions]):
                raise ValueError(
                    f"{field.name} names {unknown}, but there are only {list(problem.conditions)}"
                )
        if (self.max_gap is not None or self.known_gaps) and self.min_general is None:
            raise ValueError("a limit on the gap needs min_general: a constant model has no gap")
        if self.max_false_accepts is not None and problem.sufficient and self.min_general is None:
            raise ValueError("max_false_accepts needs min_general: refusing every row meets it")

    def unchecked(self, result: Result) -> list[str]:
        """The conditions that no limit applies to."""
        limits = (self.floor, self.max_gap, self.known_gaps, self.max_false_accepts)
        return [n for n in result.specific if all(_for(n, limit) is None for limit in limits)]

    def breaches(self, result: Result) -> Iterator[tuple[str, str]]:
        """Each test set that misses a limit, and how."""
        for name, score in result.scores.items():
            known = _for(name, self.known_gaps)
            if name == GENERAL:
                floor, max_gap, max_accepts = self.min_general, None, None
            else:
                floor = _for(name, self.floor) if known is None else None
                max_gap = self.max_gap if known is None else known
                max_accepts = _for(name, self.max_false_accepts)
            gap = None if name == GENERAL else result.gap_of(name)
            for metric, value, side, limit in (
                ("balanced accuracy", score.balanced_accuracy, "below", floor),
                ("gap", gap, "above", max_gap),
                ("false accept rate", score.false_accept_rate, "above", max_accepts),
            ):
                if value is None or limit is None:
                    continue
                if (limit - value if side == "below" else value - limit) > ROUNDING:
                    required = f"is {side} the required {percent(limit)}%"
                    yield name, f"{name}: {metric} {percent(value)}% {required}"


def _for(name: str, limit: PerCondition) -> float | None:
    return limit.get(name) if isinstance(limit, Mapping) else limit
