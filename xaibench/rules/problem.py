"""A Problem: named rules, and the decision that their conditions make."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from xaibench.data.draws import Draws
from xaibench.data.reading import label_series, read_rows
from xaibench.data.rows import Rows
from xaibench.logic import formulas
from xaibench.logic.expressions import (
    UNKNOWN,
    Array,
    Condition,
    Symmetric,
    Variable,
    merge_variables,
)
from xaibench.logic.formulas import Formula, every
from xaibench.logic.policy import ACCEPTED, REFUSED, Label, Policy, first_match
from xaibench.rules import GENERAL
from xaibench.rules.conditional import Deciding, Necessary, When, require_possible
from xaibench.rules.identity import identity_of
from xaibench.rules.rule import Rule
from xaibench.rules.stream_key import stream_key_of

if TYPE_CHECKING:
    from xaibench.data.encoder import Encoder

MAX_RULES = 300
MAX_RULE_VARIABLES = 250
MAX_OUTCOMES = 100


class Problem(Policy):
    """The rules that a model should follow.

    Args:
        conditions: The rules, by name: conditions, or `when`, `increasing` and the like.
        decision: A formula over the conditions, true for the rows to accept; by default, all must
            hold. Or a dict from outcomes to such formulas, of which the first to hold decides.
        otherwise: With such a dict, the outcome where none holds.
        irrelevant: Variables that the model sees and the rules do not use.
        sufficient: False when the conditions are only necessary: a row that passes them may
            still be refused.
        labels: What a model calls each outcome, from worst to best: (refused, accepted).
        name: Shown in results.
    """

    def __init__(
        self,
        conditions: Mapping[str, Condition | Rule],
        *,
        decision: Condition | Mapping[Label, Condition] | None = None,
        otherwise: Label | None = None,
        irrelevant: Iterable[Variable] = (),
        sufficient: bool = True,
        labels: tuple[Label, ...] | None = None,
        name: str | None = None,
    ) -> None:
        given, irrelevant = checked_rules(conditions), list(irrelevant)
        self._arguments: dict[str, Any] = {
            "conditions": given,
            "decision": decision,
            "otherwise": otherwise,
        }
        self._arguments |= {
            "irrelevant": irrelevant,
            "sufficient": sufficient,
            "labels": labels,
            "name": name,
        }
        self.sufficient = bool(sufficient)
        plain = {key: each for key, each in given.items() if isinstance(each, Condition)}
        kind = Deciding if sufficient else Necessary
        rules = {key: kind(r) if isinstance(r, Condition) else r for key, r in given.items()}
        if isinstance(decision, Mapping) != (otherwise is not None) or (
            otherwise is not None and not sufficient
        ):
            raise ValueError(
                "a dict as decision needs otherwise=, and neither goes with sufficient=False"
            )
        outcomes = [*decision, otherwise] if isinstance(decision, Mapping) else [False, True]
        listed, ordered = checked_labels(labels, outcomes, named=isinstance(decision, Mapping))
        by_outcome = _decision(plain, decision, otherwise, listed)
        self._assemble(rules, plain, by_outcome, listed, ordered, irrelevant, name)
        self._check_testable()

    def _assemble(
        self,
        rules: dict[str, Rule],
        conditions: dict[str, Condition],
        decision: list[Formula],
        labels: tuple[Label, ...],
        ordered: bool,
        irrelevant: list[Variable],
        name: str | None,
    ) -> None:
        variables = _checked_variables(rules, irrelevant)
        gives_labels = self.sufficient and bool(conditions)
        super().__init__(conditions, decision, labels, ordered, variables, irrelevant, gives_labels)
        self.rules, self.name = rules, str(name or ", ".join(rules))

    @cached_property
    def identity(self) -> str:
        """A digest of what the problem means, however it is spelled. Baselines are tied to it."""
        return identity_of(self, self.rules)

    @cached_property
    def stream_key(self) -> str:
        """What its rows are seeded with."""
        plain = len(self.rules) == len(self.conditions) and self.ordered and len(self.labels) == 2
        return stream_key_of(self) if plain else self.identity

    @property
    def every_condition(self) -> list[Condition]:
        """Those of the decision, where a table has some that are no rule's, and the rules' own."""
        own = (rule.condition for rule in self.rules.values() if rule.condition is not None)
        return [*self.conditions.values(), *own]

    def label(self, frame: Any) -> pd.Series[Any]:
        """What the rules say of each row. It is empty where they say nothing."""
        rows = read_rows(self, frame, "the frame", self.rule_variables)
        labels = label_series(self.labels, self.demanded(rows))
        return labels.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else labels

    def demanded(self, rows: Rows) -> Array:
        """The outcome that the rules demand of each row, or UNKNOWN."""
        outcomes = rows.outcomes if self.gives_labels else np.full(len(rows), UNKNOWN)
        for rule in self.rules.values():
            if not isinstance(rule, Deciding):
                outcomes = np.where(outcomes == UNKNOWN, rule.expected(rows), outcomes)
        return outcomes

    def encoder(self) -> Encoder:
        """A scikit-learn transformer from the declared columns to numbers in [0, 1]."""
        from xaibench.data.encoder import Encoder  # scikit-learn takes a second to import.

        return Encoder(tuple(self.variables.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments), ()

    def __repr__(self) -> str:
        listed = ", ".join(f"{name!r}: {rule.text}" for name, rule in self.rules.items())
        return f"Problem({{{listed}}})"

    def _check_testable(self) -> None:
        for name, sides in self.sides.items():
            for truth in (True, False):
                text = f"condition {name!r} ({self.conditions[name].text})"
                hint = " Declare missing=True, to generate empty cells." * ("na()" in text)
                require_possible(
                    self,
                    [sides[truth]],
                    f"{text} can never be {str(truth).lower()}{hint and '.'}{hint}",
                )
        if self.conditions and len(self.labels) == 2 and not self.ways_to(ACCEPTED):
            event = self.outcome_event(ACCEPTED)
            require_possible(self, [event], f"{self._clash()} contradict: no row is accepted")
        for code, label in enumerate(self.labels if self.conditions else ()):
            if self.decision[code].leaves:
                said = "is refused" if label is False else f"gets {label!r}"
                require_possible(
                    self, [self.outcome_event(code)], f"no row {said} by {list(self.conditions)}"
                )
        self._check_rules()

    def _check_rules(self) -> None:
        for name, rule in self.rules.items():
            rule.check(name, self)
        demands = {name: rule for name, rule in self.rules.items() if isinstance(rule, When)}
        for name, rule in demands.items():
            if self.space.is_possible(rule.clashes(self, None)):
                raise ValueError(
                    f"rule {name!r} and the conditions {list(self.conditions)} demand two outcomes "
                    f"of one row. Narrow `{rule.condition.text}`"
                )
        for (name, rule), (other_name, other) in combinations(demands.items(), 2):
            if rule.outcome != other.outcome and self.space.is_possible(rule.clashes(self, other)):
                raise ValueError(
                    f"rules {name!r} and {other_name!r} demand two outcomes of one row"
                )

    def _clash(self) -> str:
        """Name as few conditions as still contradict each other."""
        needed = {name: sides.true for name, sides in self.sides.items()}
        # Each search that finds nothing takes a while.
        for name in (
            self.sides
            if len(needed) <= 20 or self.space.is_counted(every(*needed.values()))
            else ()
        ):
            if not self.space.is_possible(
                every(*(f for other, f in needed.items() if other != name))
            ):
                del needed[name]
        return f"conditions {list(needed)}"


def draws_for(problem: Problem, seed: int, background: Any = None) -> Draws:
    if not isinstance(problem, Problem):
        raise TypeError(f"the first argument must be an xb.Problem, not {problem!r}")
    real = None if background is None else read_rows(problem, background, "background")
    return Draws(problem, problem.stream_key, seed, real)


def checked_rules(rules: Mapping[str, Condition | Rule]) -> dict[str, Condition | Rule]:
    if not isinstance(rules, Mapping) or not rules:
        raise TypeError(f"conditions must be a dict of one or more by name, not {rules!r}")
    if len(rules) > MAX_RULES:
        raise ValueError(f"a problem may have {MAX_RULES} rules, not {len(rules)}")
    for name, rule in rules.items():
        if not isinstance(name, str) or not name.strip() or name == GENERAL:
            raise ValueError(f"a condition's name must be text, and not {GENERAL!r}: got {name!r}")
        if not isinstance(rule, Condition | Rule):
            raise TypeError(
                f"{name!r} is not a condition but {rule!r}. Compare a variable with "
                "something, or wrap a function in xb.predicate"
            )
    return {str(name): rule for name, rule in rules.items()}


def checked_labels(labels: Any, outcomes: list[Any], named: bool) -> tuple[tuple[Label, ...], bool]:
    """The labels, and whether their order is known. `named` outcomes must be among them."""
    given = (
        dict.fromkeys(outcomes)
        if labels is None
        else labels
        if isinstance(labels, tuple | list)
        else []
    )
    listed = [label.item() if isinstance(label, np.generic) else label for label in given]
    alike = all(isinstance(x, str) for x in listed) or all(isinstance(x, int) for x in listed)
    if not 2 <= len(listed) <= MAX_OUTCOMES or len(set(listed)) < len(listed) or not alike:
        raise ValueError(
            "labels must be (refused, accepted), or more from worst to best: two different words "
            f"or whole numbers, up to {MAX_OUTCOMES}, not {listed if labels is None else labels!r}"
        )
    if named and (unknown := [outcome for outcome in outcomes if outcome not in listed]):
        raise ValueError(f"the outcome {unknown[0]!r} is not one of the labels {tuple(listed)}")
    if labels is None and all(isinstance(label, bool) for label in listed):
        return (False, True), True
    return tuple(listed), labels is not None


def _checked_variables(
    rules: Mapping[str, Rule], irrelevant: list[Variable]
) -> dict[str, Variable]:
    used = merge_variables(v for rule in rules.values() for v in rule.variables.values())
    if len(used) > MAX_RULE_VARIABLES:
        raise ValueError(f"the rules may use {MAX_RULE_VARIABLES} variables, not {len(used)}")
    for variable in irrelevant:
        if not isinstance(variable, Variable):
            raise TypeError(f"irrelevant takes variables, not {variable!r}")
    merge_variables([*used.values(), *irrelevant])
    if both := [variable.name for variable in irrelevant if variable.name in used]:
        raise ValueError(f"{both[0]!r} is listed as irrelevant, but a rule uses it")
    return used


def _decision(
    conditions: dict[str, Condition], decision: Any, otherwise: Any, labels: tuple[Label, ...]
) -> list[Formula]:
    """Per outcome, a formula whose leaves are the conditions."""
    leaves = [formulas.leaf(i) for i in range(len(conditions))]
    named = {
        condition.key: leaf for condition, leaf in zip(conditions.values(), leaves, strict=True)
    }

    def leaf_of(part: Condition) -> Formula | None:
        if not isinstance(part, Symmetric):
            raise ValueError(
                f"the decision uses `{part.text}`, which is not one of the named "
                f"conditions {list(conditions)}"
            )
        return None

    def translated(formula: object) -> Formula:
        if not isinstance(formula, Condition):
            raise TypeError(f"decision must be a formula over the conditions, not {formula!r}")
        return formulas.translate(formula, leaf_of, formulas.gate, named)

    if isinstance(decision, Mapping):
        cases = [(labels.index(outcome), translated(case)) for outcome, case in decision.items()]
        return first_match(cases, labels.index(otherwise), len(labels))
    if conditions and len(labels) > 2:
        raise ValueError("more than two labels need a dict as decision, and otherwise=")
    accepted = every(*leaves) if decision is None else translated(decision)
    return first_match([(len(labels) - 1, accepted)], REFUSED, len(labels))
