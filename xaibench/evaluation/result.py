"""What an evaluation or audit found: frozen data that turns into words, and into JSON and back."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

import msgspec

from xaibench.diagnosis.findings import Coverage, Finding, Value
from xaibench.evaluation.requirements import Requirements
from xaibench.evaluation.scorecard import Scorecard
from xaibench.evaluation.verdicts import PROVED, domain_remark, subject_of, summary
from xaibench.rules import SPECIFIC
from xaibench.text import percent, plain_table

if TYPE_CHECKING:
    import pandas as pd

WORTH_EXPLAINING = 0.99
EXPLAINED_RULES = 5
EXAMPLE = "example"
RATES = ("accuracy", "balanced_accuracy", "false_accept_rate", "false_reject_rate")
COUNTS = ("false_accepts", "false_rejects")


@dataclass(frozen=True, slots=True)
class BackgroundFacts:
    """The real rows that a model was tested on.

    Attributes:
        unknown: Rows whose empty cells leave the rules' outcome unknown.
        unknown_accepted: How many of those the model accepts.
        outside: Per variable, the rows outside its declared range.
        groups: Per column with few values, the rows that have each value.
    """

    rows: int
    unknown: int = 0
    unknown_accepted: int | None = 0
    outside: dict[str, int] = field(default_factory=dict)
    groups: dict[str, dict[str, int]] = field(default_factory=dict)

    def remarks(self) -> list[str]:
        found = [
            f"{count:,} background rows are outside the range of {name}: tested as they are"
            for name, count in self.outside.items()
        ]
        if self.unknown:
            accepts = (
                ""
                if self.unknown_accepted is None
                else f"; the model accepts {self.unknown_accepted:,}"
            )
            found.append(f"the rules give no outcome for {self.unknown:,} background rows{accepts}")
        return found


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(Scorecard):
    """Scores and findings, and how they were made. Rates are shares from 0 to 1.

    Attributes:
        stream_key: What the rows were seeded with. Format 1 files know a problem by it.
        notes: What the scores do not show, such as a branch that no row could test.
        domain: For a proof, the values of each column that its verdicts cover.
        case: The id of the suite's case, where a benchmark suite made this.
        extra: Further figures of that suite, by name and then by test set. Nothing gates on them.
    """

    problem: str
    identity: str
    stream_key: str
    model: str
    seed: int
    findings: dict[str, Finding] = field(default_factory=dict)
    coverage: Coverage | None = None
    background: BackgroundFacts | None = None
    background_left_out: int | None = None
    notes: tuple[str, ...] = ()
    domain: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Value] = field(default_factory=dict)
    rounds: int | None = None
    fit_seconds: float | None = None
    seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    case: str | None = None
    extra: dict[str, dict[str, float]] = field(default_factory=dict)

    def require(self, **limits: Any) -> Result:
        """Raise AssertionError unless these limits cover every rule and are met.

        They are the `rationale` fixture's, and give its verdict outside pytest.
        """
        requirements = Requirements(**limits)
        requirements.validate_for(self, self.settings.get("budget"))
        breaches = requirements.breaches(self)
        failures = [breach.text for breach in breaches]
        if unchecked := requirements.unchecked(self):
            failures.append(f"no requirement covers {', '.join(unchecked)}")
        if failures:
            rules = [breach.place.rule for breach in breaches]
            raise AssertionError(self.failure_text(failures, rules))
        return self

    def failure_text(self, failures: list[str], rules: list[str]) -> str:
        """These lines, then the details on these rules that the lines do not already give."""
        details = [paragraph for paragraph in self.details(rules) if paragraph not in failures]
        return "\n\n".join(["\n".join(failures), *details])

    @property
    def headline(self) -> str:
        if self.verdicts:
            return summary(self.verdicts)
        place, score = self.weakest, self.places[self.weakest]
        if self.gap is None and score.false_accept_rate is not None:
            return f"still accepts {percent(score.false_accept_rate)}% of rows that break {place}"
        least = f"{score.metric.name} {percent(score.followed)}% on {place}"
        if self.gap is None:
            return least
        gap = f"rationale gap {percent(self.gap)} points, on {self.worst}"
        return gap if place == (self.worst, SPECIFIC) else f"{least}; {gap}"

    @property
    def weak_rules(self) -> list[str]:
        """The few rules most worth explaining, worst first."""
        weak = [rule for rule in self.findings if rule in self.verdicts]
        weak += [place.rule for place, share in self.ranking.items() if share < WORTH_EXPLAINING]
        erring = {p: s for p, s in self.places.items() if s.errors and p.rule in self.specific}
        # Where a rule labels no row, any violation is news. So is a slip in a near-perfect model.
        weak += [place.rule for place, score in erring.items() if score.accuracy is None]
        return list(dict.fromkeys(weak or [place.rule for place in erring]))[:EXPLAINED_RULES]

    def explanation(self, rule: str) -> list[tuple[str, str]]:
        """Labelled lines on one rule: what the model does instead, the cause and examples."""
        if (finding := self.findings.get(rule)) is None:
            return []
        lines = finding.lines()
        moves = [getattr(score, "largest_move", None) for score in self.scores_of(rule).values()]
        if move := max(filter(None, moves), default=0):
            lines.append(("score", f"moves the wrong way by up to {move:.3g}"))
        if self.coverage and rule in self.coverage.conditions:
            lines.append(("cause", self.coverage.cause(rule)))
        return lines + [(EXAMPLE, c.text(finding.variables)) for c in finding.counterexamples]

    def explanation_text(self, rule: str) -> str:
        return "\n".join([rule, *(f"  {label:9}{text}" for label, text in self.explanation(rule))])

    def remarks(self) -> list[str]:
        found = [*self.notes, *(self.coverage.remarks() if self.coverage else ())]
        if self.verdicts:
            unproved = {n: each for n, each in self.verdicts.items() if each.status != PROVED}
            found += [f"{subject_of(name)}: {verdict}" for name, verdict in unproved.items()]
            found.append(domain_remark(self.domain))
        if self.background:
            found += self.background.remarks()
        elif self.background_left_out:  # Only format 1 left rows out.
            found.append(f"{self.background_left_out:,} background rows were left out")
        return found

    def details(self, rules: list[str]) -> list[str]:
        """Paragraphs: the table of scores, these rules' explanations, and the remarks."""
        explained = [self.explanation_text(r) for r in dict.fromkeys(rules) if r in self.findings]
        moved = [
            f"{rule}: {boundary}"
            for rule, finding in self.findings.items()
            for boundary in finding.boundaries
            if rule not in rules and boundary.learned not in (None, boundary.rule)
        ]
        return [
            plain_table(self.score_rows()),
            *explained,
            *filter(None, ["\n".join(moved)]),
            *self.remarks(),
        ]

    def to_frame(self) -> pd.DataFrame:
        """One row per test set: "general", a rule's name, and "name (near)" and so on."""
        import pandas as pd  # Reports read Results, and should not wait for pandas.

        names = ("rows", *RATES, *COUNTS, "background_rows", "followed", "errors")
        rows = [
            {name: getattr(score, name) for name in names}
            | {"gap": self.gap_of(*place) if place.rule in self.specific else None}
            for place, score in self.places.items()
        ]
        index = pd.Index(list(map(str, self.places)), name="test_set")
        return pd.DataFrame(rows, index=index).astype({"gap": float})

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Result:
        fields = msgspec.json.decode(text, type=dict)
        return msgspec.convert(fields if "stream_key" in fields else from_format_1(fields), cls)

    def __repr__(self) -> str:
        title = f"{self.model} on {self.problem}: {self.headline}"
        return "\n\n".join([title, *self.details(self.weak_rules)])

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading a user's "$" as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{escape(self.model)} on {escape(self.problem)}: "
            f"<b>{escape(self.headline)}</b></p>{plain_table(self.score_rows(), 'html')}"
            + "".join(f"<pre>{escape(text)}</pre>" for text in self.details(self.weak_rules)[1:])
            + "</div>"
        )


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """A Result's JSON fields, from those that format 1 stored."""

    def score(old: dict[str, Any]) -> dict[str, Any]:
        stored = {name: old[name] for name in (*RATES, *COUNTS)}
        return {**old, "kind": "rates", "stored": stored}

    try:
        wrong_labels = fields.get("as_published")
        return fields | {
            "stream_key": fields["identity"],
            "general": score(fields["general"]),
            "specific": {name: score(old) for name, old in fields["specific"].items()},
            "extra": {"as published": wrong_labels} if wrong_labels else {},
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise msgspec.ValidationError(f"this is not a stored Result: {error!r}") from None
