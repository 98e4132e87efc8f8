"""What a rule makes of a model's answers on one test set: counts, and the rates that they give.

Reports read scores, so nothing here needs NumPy.
"""

import math
from typing import ClassVar, Literal, NamedTuple

import msgspec

Z = 1.959964  # For 95% intervals.
ACCURACY, BALANCED_ACCURACY = "accuracy", "balanced accuracy"
REFUSAL_RATE, ACCEPTANCE_RATE, COMPLIANCE = "refusal rate", "acceptance rate", "compliance"
TRUE_REASONS = "true top reasons"


class Metric(NamedTuple):
    """`chance` is what a model that ignores the rule scores. A steady metric may not move."""

    name: str
    direction: Literal["higher", "steady"] = "higher"
    chance: float = 0.0


class Fraction(NamedTuple):
    part: int
    whole: int

    @property
    def share(self) -> float | None:
        return self.part / self.whole if self.whole else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's."""
        spread = Z * math.sqrt(self.part * (self.whole - self.part) / self.whole + Z**2 / 4)
        low, high = ((self.part + Z**2 / 2 + s) / (self.whole + Z**2) for s in (-spread, spread))
        return max(0.0, low), min(1.0, high)

    def __str__(self) -> str:
        return f"{self.part:,} of {self.whole:,}"


class Score(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    """What every kind of score answers. A rate is None where the rules give nothing to count.

    Attributes:
        rows: The rows, or pairs of rows, that were judged.
        background_rows: How many real rows they were built on.
        needs_rows: Whether a specific set without rows fails, even where no limit applies.
    """

    needs_rows: ClassVar[bool] = False

    rows: int
    background_rows: int | None = None

    @property
    def metric(self) -> Metric:
        """The metric that `followed` measures."""
        raise NotImplementedError

    @property
    def figures(self) -> dict[Metric, float | None]:
        """What baselines hold on to. Which metrics there are never depends on the rows."""
        return {self.metric: self.followed}

    @property
    def mistakes(self) -> list[Fraction]:
        """The wrong answers in each class of rows. `followed` counts the classes equally."""
        raise NotImplementedError

    @property
    def wrongly_accepted(self) -> Fraction | None:
        return None

    @property
    def wrongly_refused(self) -> Fraction | None:
        return None

    @property
    def metrics(self) -> dict[str, float]:
        return {metric.name: value for metric, value in self.figures.items() if value is not None}

    @property
    def followed(self) -> float | None:
        """How well the rule is followed: the share to which `floor` applies."""
        rates = [each.part / each.whole for each in self.mistakes if each.whole]
        return 1 - sum(rates) / len(rates) if rates else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 95% confidence interval for `followed`, or a little wider."""
        if not (bounds := [each.interval for each in self.mistakes if each.whole]):
            return None
        least, most = (sum(side) / len(bounds) for side in zip(*bounds, strict=True))
        return 1 - most, 1 - least

    @property
    def errors(self) -> int:
        return sum(each.part for each in self.mistakes)

    @property
    def wrong_rows(self) -> Fraction:
        """The errors, of the rows on which there could be one."""
        counted = sum(each.whole for each in self.mistakes) if self.mistakes else self.rows
        return Fraction(self.errors, counted)

    @property
    def accuracy(self) -> float | None:
        return self.metrics.get(ACCURACY)

    @property
    def balanced_accuracy(self) -> float | None:
        return self.followed if self.metric.name == BALANCED_ACCURACY else None

    @property
    def false_accepts(self) -> int | None:
        return self.wrongly_accepted.part if self.wrongly_accepted else None

    @property
    def false_rejects(self) -> int | None:
        return self.wrongly_refused.part if self.wrongly_refused else None

    @property
    def false_accept_rate(self) -> float | None:
        return self.wrongly_accepted.share if self.wrongly_accepted else None

    @property
    def false_reject_rate(self) -> float | None:
        return self.wrongly_refused.share if self.wrongly_refused else None


class Confusion(Score, frozen=True, kw_only=True, tag="confusion"):
    """For rules that give each row its outcome.

    Attributes:
        confusion: Rows by the rules' outcome, then by the model's, in the order of the labels.
        natural_shares: The outcomes' shares that plain accuracy assumes, where the rows were
            drawn in other proportions.
        ordered: Whether the last label is known to be the accepting one.
    """

    confusion: tuple[tuple[int, ...], ...]
    natural_shares: tuple[float, ...] | None = None
    ordered: bool = True

    @property
    def metric(self) -> Metric:
        outcomes = sum(map(any, self.confusion))
        return Metric(BALANCED_ACCURACY, chance=1 / outcomes if outcomes > 1 else 0.0)

    @property
    def figures(self) -> dict[Metric, float | None]:
        if not self.rows:
            return {Metric(ACCURACY): None, self.metric: None}
        shares = self.natural_shares or [each.whole / self.rows for each in self.mistakes]
        lost = sum(s * (each.share or 0) for s, each in zip(shares, self.mistakes, strict=True))
        return {Metric(ACCURACY): max(0.0, 1 - lost), self.metric: self.followed}

    @property
    def mistakes(self) -> list[Fraction]:
        return [Fraction(sum(row) - row[i], sum(row)) for i, row in enumerate(self.confusion)]

    @property
    def wrongly_accepted(self) -> Fraction | None:
        return self.mistakes[0] if self.ordered and len(self.confusion) == 2 else None

    @property
    def wrongly_refused(self) -> Fraction | None:
        return self.mistakes[1] if self.ordered and len(self.confusion) == 2 else None


class Refusals(Score, frozen=True, kw_only=True, tag="refusals"):
    """For rules that only say which rows must be refused.

    Attributes:
        breaches: The rows that break a rule and are accepted, of all that break one.
        accepted: On the general set, the rows that the model accepts. Refusing everyone follows
            every such rule, and only this shows it.
    """

    breaches: Fraction
    accepted: int | None = None

    @property
    def metric(self) -> Metric:
        return Metric(REFUSAL_RATE)

    @property
    def figures(self) -> dict[Metric, float | None]:
        found = {self.metric: self.followed}
        if self.accepted is not None:
            found[Metric(ACCEPTANCE_RATE, "steady")] = Fraction(self.accepted, self.rows).share
        return found

    @property
    def mistakes(self) -> list[Fraction]:
        return [self.breaches]

    @property
    def wrongly_accepted(self) -> Fraction:
        return self.breaches


class Tally(Score, frozen=True, kw_only=True, tag="tally"):
    """For any rule that each row, or pair of rows, either keeps or violates.

    Attributes:
        largest_move: For pairs, how far the model's score went the wrong way at most.
    """

    violations: int
    measure: str = COMPLIANCE
    largest_move: float | None = None

    @property
    def metric(self) -> Metric:
        return Metric(self.measure)

    @property
    def mistakes(self) -> list[Fraction]:
        return [Fraction(self.violations, self.rows)]


class Reasons(Score, frozen=True, kw_only=True, tag="reasons"):
    """For an explainer, on rows that both the rules and the model refuse.

    A row whose top reason is a tie counts in part, so the sums of rows are not whole.

    Attributes:
        refused: The rows that the model refuses, of those tried. `rows` of them were explained.
        right: The rows whose top reason is a true one.
        right_by_chance: The same for a column that is picked blindly.
        right_on_rules: The same with the rules themselves as the model. None if that was not tried.
        explainers_fault: The wrong rows that are wrong on the rules too.
        irrelevant_weight: The mean share of a row's attributions on columns that no rule reads.
    """

    needs_rows: ClassVar[bool] = True

    refused: Fraction
    right: float = 0.0
    right_by_chance: float = 0.0
    right_on_rules: float | None = None
    explainers_fault: float | None = None
    irrelevant_weight: float | None = None

    @property
    def metric(self) -> Metric:
        return Metric(TRUE_REASONS, chance=self.chance or 0.0)

    @property
    def mistakes(self) -> list[Fraction]:
        return [Fraction(math.ceil(round(self.rows - self.right, 6)), self.rows)]

    @property
    def followed(self) -> float | None:
        return self._share(self.right)

    @property
    def chance(self) -> float | None:
        return self._share(self.right_by_chance)

    @property
    def on_rules(self) -> float | None:
        return self._share(self.right_on_rules)

    @property
    def models_fault(self) -> float | None:
        """The rows that are wrong only with the trained model."""
        if self.explainers_fault is None:
            return None
        return round(self.rows - self.right - self.explainers_fault, 6) + 0.0

    def _share(self, rows: float | None) -> float | None:
        return None if rows is None or not self.rows else rows / self.rows


class StoredRates(Score, frozen=True, kw_only=True, tag="rates"):
    """A score from a format 1 file, which kept rates and not their denominators."""

    stored: dict[str, float | None]

    @property
    def metric(self) -> Metric:
        labelled = self.stored["accuracy"] is not None
        return Metric(BALANCED_ACCURACY, chance=0.5) if labelled else Metric(REFUSAL_RATE)

    @property
    def figures(self) -> dict[Metric, float | None]:
        plain = self.stored["accuracy"]
        return ({} if plain is None else {Metric(ACCURACY): plain}) | {self.metric: self.followed}

    @property
    def mistakes(self) -> list[Fraction]:
        return []

    @property
    def followed(self) -> float | None:
        if self.stored["accuracy"] is not None:
            return self.stored["balanced_accuracy"]
        return None if self.false_accept_rate is None else 1 - self.false_accept_rate

    @property
    def errors(self) -> int:
        return (self.false_accepts or 0) + (self.false_rejects or 0)

    @property
    def false_accepts(self) -> int | None:
        return self._count("false_accepts")

    @property
    def false_rejects(self) -> int | None:
        return self._count("false_rejects")

    @property
    def false_accept_rate(self) -> float | None:
        return self.stored["false_accept_rate"]

    @property
    def false_reject_rate(self) -> float | None:
        return self.stored["false_reject_rate"]

    def _count(self, name: str) -> int | None:
        return None if (count := self.stored[name]) is None else int(count)


AnyScore = Confusion | Refusals | Tally | Reasons | StoredRates
