"""What an evaluation or audit found. Plain frozen data, which turns into JSON and back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import msgspec

from xaibench.evaluation import display
from xaibench.rules import GENERAL

if TYPE_CHECKING:
    import pandas as pd

Value = bool | int | float | str


@dataclass(frozen=True, slots=True)
class Score:
    """A model's answers on one test set. A rate is None where the rules give nothing to count."""

    rows: int
    accuracy: float | None
    balanced_accuracy: float | None
    false_accepts: int
    false_rejects: int | None
    false_accept_rate: float | None
    false_reject_rate: float | None
    background_rows: int | None = None

    @property
    def metrics(self) -> dict[str, float]:
        """What bands hold on to. Higher is better."""
        if self.accuracy is not None and self.balanced_accuracy is not None:
            return {"accuracy": self.accuracy, "balanced accuracy": self.balanced_accuracy}
        if self.false_accept_rate is not None:
            return {"refusal rate": 1 - self.false_accept_rate}
        return {}

    @property
    def followed(self) -> float:
        """How well a rule is followed: balanced accuracy or, without one, the refusal rate."""
        return [*self.metrics.values()][-1]


@dataclass(frozen=True, slots=True)
class Counterexample:
    """A row that the model gets wrong, and a twin that the rules decide the other way.

    `twin` holds only the values that differ. Where conditions are only necessary, the rules give
    the twin no label.
    """

    row: dict[str, Value]
    twin: dict[str, Value]
    rule_says: tuple[Value, Value | None]
    model_says: tuple[Value, Value]
    also_changed: tuple[str, ...] = ()
    background_index: str | None = None


@dataclass(frozen=True, slots=True)
class Boundary:
    """Where the model switches along a quantity (None: nowhere), beside the rule's threshold."""

    quantity: str
    where: str
    rule: float
    learned: float | None

    def __str__(self) -> str:
        found = "no switch" if self.learned is None else f"switches at {self.learned:.10g}"
        where = f" where {self.where}" if self.where else ""
        return f"{self.quantity}{where}: {found}; the rule says {self.rule:.10g}"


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

    def __repr__(self) -> str:
        return display.coverage_text(self)


@dataclass(frozen=True, slots=True)
class Result:
    """Scores and findings, and how they were made. Rates are shares from 0 to 1."""

    problem: str
    identity: str
    model: str
    seed: int
    general: Score
    specific: dict[str, Score]
    findings: dict[str, Finding] = field(default_factory=dict)
    coverage: Coverage | None = None
    settings: dict[str, Value] = field(default_factory=dict)
    rounds: int | None = None
    fit_seconds: float | None = None
    seconds: float = 0.0
    background_left_out: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    case: str | None = None
    as_published: dict[str, float] | None = None
    """Accuracy against wrong labels, for the reconstructed tables only. Gaps ignore it."""

    @property
    def scores(self) -> dict[str, Score]:
        return {GENERAL: self.general, **self.specific}

    @property
    def worst(self) -> str:
        """The condition that the model follows least."""
        return min(self.specific, key=lambda name: self.specific[name].followed)

    @property
    def gap(self) -> float | None:
        """General balanced accuracy minus the worst specific one."""
        return self.gap_of(self.worst)

    def gap_of(self, name: str) -> float | None:
        general, specific = self.general.balanced_accuracy, self.specific[name].balanced_accuracy
        return None if general is None or specific is None else general - specific

    def to_frame(self) -> pd.DataFrame:
        """One row per test set."""
        import pandas as pd  # Reports read Results, and should not wait for pandas.

        rows = [msgspec.to_builtins(score) for score in self.scores.values()]
        frame = pd.DataFrame(rows, index=pd.Index(list(self.scores), name="test_set"))
        return frame.assign(gap=pd.Series({n: self.gap_of(n) for n in self.specific}, dtype=float))

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Result:
        return msgspec.json.decode(text, type=cls)

    def __repr__(self) -> str:
        return display.result_text(self)

    def _repr_html_(self) -> str:
        return display.result_html(self)
