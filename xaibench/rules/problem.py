"""A Problem: named conditions, and the decision that they make."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from xaibench.rules import GENERAL, logic
from xaibench.rules.expressions import Array, Columns, Condition, Symmetric, merge_variables
from xaibench.rules.identity import identify
from xaibench.rules.logic import FALSE, TRUE, Formula, being, every
from xaibench.rules.space import SURVEY_ROWS, Space
from xaibench.rules.variables import Variable

if TYPE_CHECKING:
    from xaibench.rules.encoder import Encoder

MAX_CONDITIONS = 200
MAX_RULE_VARIABLES = 250

Label = bool | int | str


class Problem:
    """The rules that a model should follow.

    Args:
        conditions: The conditions, by name. Each gets its own test set.
        decision: A formula over those conditions. By default, all must hold.
        irrelevant: Variables that the model sees and the rules do not use.
        sufficient: False when the conditions are only necessary: a row that passes them may
            still be refused.
        labels: What a model calls a refused row and an accepted one, in that order.
        name: Shown in results.
    """

    def __init__(
        self,
        conditions: Mapping[str, Condition],
        *,
        decision: Condition | None = None,
        irrelevant: Iterable[Variable] = (),
        sufficient: bool = True,
        labels: tuple[Label, Label] = (False, True),
        name: str | None = None,
    ) -> None:
        self.conditions = _checked_conditions(conditions)
        self.rules = self.conditions
        self.rule_variables = merge_variables(self.conditions.values())
        if len(self.rule_variables) > MAX_RULE_VARIABLES:
            raise ValueError(
                f"the conditions may use {MAX_RULE_VARIABLES} variables, "
                f"not {len(self.rule_variables)}"
            )
        self.irrelevant = self._checked_irrelevant(irrelevant)
        self.variables = merge_variables([*self.conditions.values(), *self.irrelevant])
        self.gives_labels = self.sufficient = bool(sufficient)
        self.labels = _checked_labels(labels)
        self.name = str(name or ", ".join(self.conditions))

        # The decision's leaves are the conditions; the leaves of `formulas` are their atoms.
        self.decision = self._over_conditions(decision)
        self.space = Space(list(self.conditions.values()))
        self.formulas = {name: self.space.formula(c) for name, c in self.conditions.items()}
        self.accepted = logic.substitute(self.decision, list(self.formulas.values()))
        self._check_testable()

    @cached_property
    def identity(self) -> str:
        """A digest of the variables, the decision and each condition's truth on probe rows."""
        return identify(self)

    @cached_property
    def is_conjunction(self) -> bool:
        return not self.space.chance(logic.differ(self.accepted, every(*self.formulas.values())))

    def truths(self, columns: Columns) -> Columns:
        return {name: condition.evaluate(columns) for name, condition in self.conditions.items()}

    def decide(self, truths: Columns) -> Array:
        return logic.evaluate(self.decision, [truths[name] for name in self.conditions])

    def decide_if(self, name: str, truth: bool, truths: Columns) -> Array:
        return self.decide(truths | {name: np.full_like(truths[name], truth)})

    def decided_by(self, name: str, truths: Columns) -> Array:
        """The rows on which flipping this condition alone would flip the decision."""
        return np.asarray(self.decide_if(name, True, truths) != self.decide_if(name, False, truths))

    def deciding(self, name: str, outcome: bool) -> Formula:
        """The event that this condition alone decides, with this outcome."""
        if_true, if_false = (
            logic.substitute(self.decision, list((self.formulas | {name: truth}).values()))
            for truth in (TRUE, FALSE)
        )
        if if_false == FALSE:  # The usual case, in a form with fewer states.
            return every(being(outcome, self.formulas[name]), if_true)
        return every(logic.differ(if_true, if_false), being(outcome, self.accepted))

    def ways_to_ignore(self, name: str) -> list[bool]:
        """The fixed truths that drop a condition and leave most of the others in play."""
        leaves = {other: logic.leaf(i) for i, other in enumerate(self.conditions)}
        left = {
            truth: logic.substitute(self.decision, list((leaves | {name: fixed}).values()))
            for truth, fixed in ((True, TRUE), (False, FALSE))
        }
        most = max(formula.leaves.bit_count() for formula in left.values())
        return [truth for truth, formula in left.items() if formula.leaves.bit_count() == most]

    def neighbours(self, name: str) -> list[str]:
        """The other conditions that share a variable with this one."""
        own = self.conditions[name].variables.keys()
        return [n for n, c in self.conditions.items() if n != name and own & c.variables.keys()]

    def encoder(self) -> Encoder:
        """A scikit-learn transformer from the declared columns to numbers in [0, 1]."""
        from xaibench.rules.encoder import Encoder  # scikit-learn takes a second to import.

        return Encoder(tuple(self.variables.values()))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name!r}: {c.text}" for name, c in self.conditions.items())
        return f"Problem({{{listed}}})"

    def _checked_irrelevant(self, irrelevant: Iterable[Variable]) -> list[Variable]:
        listed = list(irrelevant)
        for variable in listed:
            if not isinstance(variable, Variable):
                raise TypeError(f"irrelevant takes variables, not {variable!r}")
            merge_variables([*self.rule_variables.values(), variable])
            if variable.name in self.rule_variables:
                raise ValueError(f"{variable.name!r} is listed as irrelevant, but a rule uses it")
        return listed

    def _over_conditions(self, decision: Condition | None) -> Formula:
        leaves = [logic.leaf(i) for i in range(len(self.conditions))]
        if decision is None:
            return every(*leaves)
        if not isinstance(decision, Condition):
            raise TypeError(f"decision must be a formula over the conditions, not {decision!r}")
        named = {c.key: leaf for c, leaf in zip(self.conditions.values(), leaves, strict=True)}

        def leaf_of(part: Condition) -> Formula | None:
            if part.key not in named and not isinstance(part, Symmetric):
                raise ValueError(
                    f"the decision uses `{part.text}`, which is not one of the named "
                    f"conditions {list(self.conditions)}"
                )
            return named.get(part.key)

        return logic.translate(decision, leaf_of)

    def _check_testable(self) -> None:
        for name, formula in self.formulas.items():
            for truth in (True, False):
                self._require(
                    being(truth, formula),
                    f"condition {name!r} ({self.conditions[name].text}) "
                    f"can never be {str(truth).lower()}",
                )
        if not self.space.chance(self.accepted):
            self._require(self.accepted, f"{self._clash()} contradict: no row is accepted")
        self._require(being(False, self.accepted), f"no row is refused by {list(self.conditions)}")
        for outcome, verb in ((False, "refused"), (True, "accepted")):
            for name in self.conditions:
                self._require(
                    self.deciding(name, outcome),
                    f"condition {name!r} can never decide the outcome: "
                    f"no row is {verb} because of it alone",
                )

    def _clash(self) -> str:
        """Name as few conditions as still contradict each other."""
        needed = dict(self.formulas)
        for name in self.formulas:
            others = [formula for other, formula in needed.items() if other != name]
            if not self.space.chance(every(*others)):
                del needed[name]
        return f"conditions {list(needed)}"

    def _require(self, event: Formula, complaint: str) -> None:
        if self.space.chance(event):
            return
        if not self.space.is_exact(event):
            complaint += f", or such rows are too rare to sample (none in {SURVEY_ROWS:,} draws)"
        raise ValueError(complaint)


def _checked_conditions(conditions: Mapping[str, Condition]) -> dict[str, Condition]:
    if not isinstance(conditions, Mapping) or not conditions:
        raise TypeError(f"conditions must be a dict of one or more by name, not {conditions!r}")
    if len(conditions) > MAX_CONDITIONS:
        raise ValueError(f"a problem may have {MAX_CONDITIONS} conditions, not {len(conditions)}")
    for name, condition in conditions.items():
        if not isinstance(name, str) or not name.strip() or name == GENERAL:
            raise ValueError(f"a condition's name must be text, and not {GENERAL!r}: got {name!r}")
        if not isinstance(condition, Condition):
            raise TypeError(
                f"{name!r} is not a condition but {condition!r}. Compare a variable with "
                "something, or wrap a function in xb.predicate"
            )
    return {str(name): condition for name, condition in conditions.items()}


def _checked_labels(labels: Any) -> tuple[Label, Label]:
    listed = list(labels) if isinstance(labels, tuple | list) else []
    listed = [label.item() if isinstance(label, np.generic) else label for label in listed]
    alike = all(isinstance(x, str) for x in listed) or all(isinstance(x, int) for x in listed)
    if len(listed) != 2 or listed[0] == listed[1] or not alike:
        raise ValueError(
            f"labels must be (refused, accepted): two different words or numbers, not {labels!r}"
        )
    return listed[0], listed[1]
