"""Named conditions and the outcome that they give: for rows, and as events to sample."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.expressions import UNKNOWN, Array, Columns, Condition, Values, Variable
from xaibench.logic.formulas import FALSE, TRUE, Formula, Sides, every, some
from xaibench.logic.space import Space

Label = bool | int | str
Truths = Mapping[str, Array]
"""Each condition's truth on some rows."""

REFUSED, ACCEPTED = 0, 1


class Evaluated(Columns, Protocol):
    def truths(self) -> dict[str, Array]: ...


class Policy:
    """An outcome is a code: the position of its label in `labels`, or UNKNOWN.

    Attributes:
        variables: Every declared variable.
        rule_variables: Those that some rule reads.
        decision: Per outcome, the formula that gives it. Leaf i is the i-th condition.
        ordered: Whether `labels` is known to run from the worst outcome to the best.
        gives_labels: False where the conditions say only which rows must be refused.
    """

    def __init__(
        self,
        conditions: dict[str, Condition],
        decision: Sequence[Formula],
        labels: tuple[Label, ...],
        ordered: bool,
        rule_variables: dict[str, Variable],
        irrelevant: list[Variable],
        gives_labels: bool,
    ) -> None:
        self.conditions, self.decision, self.labels = conditions, decision, labels
        self.rule_variables, self.irrelevant = rule_variables, irrelevant
        self.variables = rule_variables | {variable.name: variable for variable in irrelevant}
        self.ordered, self.gives_labels = ordered, gives_labels
        self.space = Space(rule_variables.values())
        self.sides = {name: self.space.sides(condition) for name, condition in conditions.items()}
        self._readers: dict[str, list[str]] = {name: [] for name in self.variables}
        for name, condition in conditions.items():
            for variable in condition.variables:
                self._readers[variable].append(name)
        self._events_if: dict[tuple[str | None, bool], list[Sides]] = {}

    def truths(self, columns: Columns, names: Iterable[str] | None = None) -> dict[str, Array]:
        values = Values(columns)
        return {
            n: values[self.conditions[n]] for n in (self.conditions if names is None else names)
        }

    def outcomes(self, rows: Evaluated) -> Array:
        return self.decide(rows.truths())

    def decide(self, truths: Truths) -> Array:
        listed = [truths[name] for name in self.conditions]
        if len(self.labels) == 2 and self.decision[REFUSED] == self.decision[ACCEPTED].negation:
            accepted = formulas.evaluate(self.decision[ACCEPTED], listed.__getitem__)
            return np.asarray(accepted).view(np.int8)
        outcomes = np.asarray(np.int8(UNKNOWN))
        for code, formula in enumerate(self.decision):
            holds = formulas.evaluate(formula, listed.__getitem__) == 1
            outcomes = np.where(holds, np.int8(code), outcomes)
        return outcomes

    def decide_if(self, name: str, truth: bool, truths: Truths) -> Array:
        return self.decide({**truths, name: np.asarray(truth)})

    def turns_on(self, name: str, truths: Truths) -> Array:
        """The rows on which flipping this condition alone would change the outcome."""
        return np.asarray(self.decide_if(name, True, truths) != self.decide_if(name, False, truths))

    def settling_truths(self, name: str) -> list[bool]:
        """The truths of this condition that give one outcome, whatever the others are."""
        return [t for t in (False, True) if any(s.true == TRUE for s in self._events(name, t))]

    def outcome_event(self, outcome: int) -> Formula:
        return self._events(None, False)[outcome].true

    def contrary_event(self, outcome: int) -> Formula:
        """The event that the conditions rule this outcome out."""
        if self.gives_labels:
            return some(*(self.outcome_event(c) for c in range(len(self.labels)) if c != outcome))
        return FALSE if outcome == REFUSED else self.outcome_event(REFUSED)

    def ways_to(self, outcome: int) -> list[Formula]:
        """The kinds of row that stand for an outcome in training. None if no row has it."""
        return list(filter(self.space.is_possible, [self.outcome_event(outcome)]))

    def turning_event(self, name: str) -> Formula:
        """The event, in the other conditions, that this one alone decides."""
        pairs = zip(self._events(name, False), self._events(name, True), strict=True)
        ways = [every(if_true.true, if_false.false) for if_false, if_true in pairs]
        return some(*ways)

    def deciding_event(self, name: str, outcome: int) -> Formula:
        """The event that this condition alone decides, with this outcome."""
        return some(
            *(
                every(
                    self.sides[name][truth],
                    self._events(name, truth)[outcome].true,
                    self._events(name, not truth)[outcome].false,
                )
                for truth in (False, True)
            )
        )

    @cached_property
    def is_conjunction(self) -> bool:
        """Whether a row is accepted just when every condition holds."""
        leaves = [formulas.leaf(i) for i in range(len(self.conditions))]
        if len(self.labels) != 2 or self.decision[REFUSED] != self.decision[ACCEPTED].negation:
            return False
        if set(self.decision[ACCEPTED].conjuncts) == set(leaves):
            return True
        holds = Sides.gate(1 << len(leaves), list(self.sides.values()))
        differences = [
            every(self.outcome_event(not truth), holds[truth]) for truth in (False, True)
        ]
        return not any(map(self.space.is_possible, differences))

    def ways_to_ignore(self, name: str) -> list[bool]:
        """The fixed truths that drop a condition and leave most of the others in play."""
        left = {}
        for truth in (True, False):
            leaves = [
                (TRUE if truth else FALSE) if other == name else formulas.leaf(i)
                for i, other in enumerate(self.conditions)
            ]
            left[truth] = max(
                formulas.substitute(f, leaves).leaves.bit_count() for f in self.decision
            )
        return [truth for truth, count in left.items() if count == max(left.values())]

    def readers(self, variables: Iterable[str]) -> list[str]:
        """The conditions that read any of these variables."""
        return list(dict.fromkeys(name for each in variables for name in self._readers[each]))

    def neighbours(self, name: str) -> list[str]:
        """The other conditions that share a variable with this one."""
        return [other for other in self.readers(self.conditions[name].variables) if other != name]

    def _events(self, name: str | None, truth: bool) -> list[Sides]:
        """Each outcome's event, with one condition's truth fixed."""
        if (name, truth) not in self._events_if:
            fixed = Sides.of(TRUE if truth else FALSE)
            leaves = [fixed if other == name else sides for other, sides in self.sides.items()]
            known: dict[Formula, Sides] = {}
            self._events_if[name, truth] = [
                formulas.fold(
                    f, leaves.__getitem__, lambda g, ins: Sides.gate(g.accepts, ins), known
                )
                for f in self.decision
            ]
        return self._events_if[name, truth]


def first_match(
    cases: Sequence[tuple[int, Formula]], otherwise: int, outcomes: int
) -> list[Formula]:
    """Per outcome, the formula that the first case to hold has that outcome."""
    decision = []
    for outcome in range(outcomes):
        later = TRUE if outcome == otherwise else FALSE
        for code, formula in reversed(cases):
            later = some(formula, later) if code == outcome else every(formula.negation, later)
        decision.append(later)
    return decision
