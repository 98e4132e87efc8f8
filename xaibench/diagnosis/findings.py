"""What diagnosis finds, as plain data that can say itself in words."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from xaibench.text import percent, plain_table

Value = bool | int | float | str
ONE_STEP = 2e-9


@dataclass(frozen=True, slots=True)
class Counterexample:
    """A row that the model gets wrong, and a twin that the rules decide the other way.

    `twin` holds only the values that differ, and None is an empty cell. `rule_says` has None for
    a row to which the rules give no label.
    """

    row: dict[str, Value | None]
    twin: dict[str, Value | None]
    rule_says: tuple[Value | None, Value | None]
    model_says: tuple[Value, Value]
    also_changed: tuple[str, ...] = ()
    background_index: str | None = None

    def text(self, variables: tuple[str, ...]) -> str:
        row = spell_values({name: self.row[name] for name in variables})
        if self.background_index is not None:
            row += f" (on background row {self.background_index})"
        also = f" (also flips {', '.join(self.also_changed)})" if self.also_changed else ""
        first, second = (
            ("" if rule is None else f"rule {rule}, ") + f"model {model}"
            for rule, model in zip(self.rule_says, self.model_says, strict=True)
        )
        twin = f"; twin with {spell_values(self.twin)}{also}: {second}" if self.twin else ""
        return f"{row}: {first}{twin}"


def spell_values(values: dict[str, Value | None]) -> str:
    return " ".join(f"{name}={spell_value(value)}" for name, value in values.items())


def spell_value(value: Value | None) -> str:
    if isinstance(value, float):
        # In full, where a row lies so close to a round number that it would pass for it.
        short = f"{value:.7g}"
        return repr(value) if float(short) != value and len(short) < 7 else short
    return "empty" if value is None else str(int(value) if isinstance(value, bool) else value)


@dataclass(frozen=True, slots=True)
class Boundary:
    """Where the model switches along a quantity (None: nowhere), beside the rule's threshold."""

    quantity: str
    where: str
    rule: float
    learned: float | None
    in_days: bool = False

    def __str__(self) -> str:
        rule = spell_amount(self.rule, self.in_days)
        where = f" where {self.where}" if self.where else ""
        if self.learned is None:
            return f"{self.quantity}{where}: no switch; the rule says {rule}"
        if 0 < abs(self.learned - self.rule) <= ONE_STEP * (abs(self.rule) or 1):
            return f"{self.quantity}{where}: puts exactly {rule} on the wrong side"
        learned = spell_amount(self.learned, self.in_days)
        return f"{self.quantity}{where}: switches at {learned}; the rule says {rule}"


def spell_amount(amount: float, in_days: bool) -> str:
    """A date is held as days since 1970."""
    return str(date(1970, 1, 1) + timedelta(amount)) if in_days else f"{amount:.10g}"


@dataclass(frozen=True, slots=True)
class Curve:
    """The share of rows that the rule and the model accept, along a response's axis."""

    label: str
    x: tuple[float, ...]
    rule: tuple[float, ...]
    model: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Response:
    axis: str
    curves: tuple[Curve, ...]


@dataclass(frozen=True, slots=True)
class Slice:
    """A group in which a rule's errors gather. `share` is its part of the rows tested."""

    column: str
    value: str
    errors: int
    of: int
    share: float

    def __str__(self) -> str:
        count = f"all {self.of:,}" if self.errors == self.of else f"{self.errors:,} of {self.of:,}"
        return f"{count} errors have {self.column} = {self.value} ({self.share:.1%} of rows do)"


AccountKind = Literal["rule", "dropped", "stuck", "threshold", "count", "elsewhere", "unexplained"]


@dataclass(frozen=True, slots=True)
class Account:
    """The closest simple description of the model, and how often it holds on fresh rows."""

    kind: AccountKind
    text: str
    agreement: float

    def __str__(self) -> str:
        subject = "the closest agrees" if self.kind == "unexplained" else "agrees"
        return f"{self.text} ({subject} on {self.agreement:.1%} of fresh rows)"


@dataclass(frozen=True, slots=True)
class Finding:
    """What there is to act on for one condition."""

    rule: str
    variables: tuple[str, ...]
    counterexamples: tuple[Counterexample, ...] = ()
    boundaries: tuple[Boundary, ...] = ()
    response: Response | None = None
    account: Account | None = None
    slices: tuple[Slice, ...] = ()

    def lines(self) -> list[tuple[str, str]]:
        """Labelled lines: the rule, and what the model does instead."""
        lines = [("rule", self.rule)]
        if self.account:
            lines.append(("model", str(self.account)))
        lines += [("boundary", str(boundary)) for boundary in self.boundaries]
        return lines + [("group", str(group)) for group in self.slices]


@dataclass(frozen=True, slots=True)
class Evidence:
    """What training data says about a condition: the rows that ignoring it would get wrong."""

    decides: int
    accuracy_if_ignored: float | None


@dataclass(frozen=True, slots=True)
class Coverage:
    """How well labelled rows teach the rules. A Result lists only the first contradicting rows."""

    rows: int
    left_out: int
    conditions: dict[str, Evidence]
    contradictions: int
    contradicting_rows: tuple[Value, ...]

    def cause(self, name: str) -> str:
        evidence = self.conditions[name]
        text = f"it alone decides {evidence.decides:,} of {self.rows:,} training rows"
        if evidence.accuracy_if_ignored is None:
            return text
        return f"{text}; ignoring it scores {percent(evidence.accuracy_if_ignored)}% there"

    def remarks(self) -> list[str]:
        found = []
        if self.contradictions:
            first = ", ".join(map(repr, self.contradicting_rows[:5]))
            found.append(
                f"{self.contradictions:,} training labels contradict the rules (first at {first})"
            )
        if self.left_out:
            found.append(
                f"{self.left_out:,} training rows get no outcome from the rules: not counted"
            )
        return found

    def __repr__(self) -> str:
        rows = [["condition", f"alone decides (of {self.rows:,})", "accuracy % if ignored"]]
        for name, evidence in self.conditions.items():
            rows.append([name, f"{evidence.decides:,}", percent(evidence.accuracy_if_ignored)])
        return "\n\n".join([plain_table(rows), *self.remarks()])
