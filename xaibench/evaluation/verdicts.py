"""What a proof found, as plain data that can say itself in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, Literal

from xaibench.rules import GENERAL

Status = Literal["proved", "refuted", "unknown"]
PROVED: Final = "proved"
REFUTED: Final = "refuted"
UNKNOWN: Final = "unknown"
WORST_FIRST: tuple[Status, ...] = (REFUTED, UNKNOWN, PROVED)
SHOWN_NAMES = 5
PROOF = "proof"
"""Stands for a test set, in the Place where a verdict fails."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """`reason` says how it was settled, or why it was not."""

    status: Status
    reason: str

    def __str__(self) -> str:
        return f"{self.status}{':' * (self.status == UNKNOWN)} {self.reason}"


def overall(verdicts: Mapping[str, Verdict]) -> Status:
    return min((verdict.status for verdict in verdicts.values()), key=WORST_FIRST.index)


def subject_of(name: str) -> str:
    """The whole decision's verdict is kept under the name of the general set."""
    return "the whole decision" if name == GENERAL else name


def summary(verdicts: Mapping[str, Verdict]) -> str:
    if overall(verdicts) == PROVED:
        return "every rule is proved"
    groups = {
        status: [subject_of(name) for name, each in verdicts.items() if each.status == status]
        for status in WORST_FIRST
    }
    return "; ".join(f"{status}: {_listed(names)}" for status, names in groups.items() if names)


def domain_remark(domain: Mapping[str, str]) -> str:
    """Columns that take the same values are named together."""
    alike: dict[str, list[str]] = {}
    for column, values in domain.items():
        alike.setdefault(values, []).append(column)
    listed = "; ".join(f"{_listed(columns)}: {values}" for values, columns in alike.items())
    return f"the verdicts cover rows with {listed}"


def _listed(names: list[str]) -> str:
    more = len(names) - SHOWN_NAMES
    return ", ".join(names[:SHOWN_NAMES]) + f" and {more} more" * (more > 0)
