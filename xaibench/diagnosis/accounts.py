"""What a model does instead of following the rules.

The rules are edited, one small change at a time, for as long as that brings them closer to the
model. Edits are chosen on half of a fresh draw, and agreement is measured on the other half.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xaibench.data.source import Source
from xaibench.diagnosis.findings import Account, AccountKind
from xaibench.diagnosis.thresholds import threshold_of
from xaibench.evaluation.calling import Predict
from xaibench.rules.expressions import Array, Condition, Symmetric

PROBE_ROWS = 6_000
EDITS_PER_CONDITION = 2
GOOD_FIT = 0.9
SMALLEST_Z = 3.0


@dataclass(frozen=True, eq=False)
class Edit:
    """A part of a condition, and the truth that the model seems to give it."""

    part: Condition
    truth: Array
    kind: AccountKind
    text: str


def accounts(source: Source, predict: Predict) -> dict[str, Account]:
    if not source.problem.sufficient:
        return {}
    search = _Search(source, predict)
    for _ in range(EDITS_PER_CONDITION):
        # The largest gain goes first, so that one fault is not blamed on every condition it hides.
        gains = {name: search.best_edit(name)[1] for name in source.problem.conditions}
        promising = sorted(filter(gains.get, gains), key=lambda name: -gains[name])
        for name in promising:
            search.improve(name)
        if not promising:
            break
    return search.accounts()


class _Search:
    def __init__(self, source: Source, predict: Predict) -> None:
        self.problem = problem = source.problem
        parts: dict[str, list[Array]] = {variable: [] for variable in problem.rule_variables}
        answers = []
        for name in problem.conditions:
            rows = source.specific(name, PROBE_ROWS, role="probe")
            answers.append(predict(rows))
            for variable, arrays in parts.items():
                arrays.append(rows.columns[variable])
        self.columns = {variable: np.concatenate(parts.pop(variable)) for variable in list(parts)}
        self.answers = np.concatenate(answers)
        self.set_of_row = np.repeat(np.arange(len(answers)), list(map(len, answers)))
        self.choosing = source.stream("halving").random(len(self.answers)) < 0.5
        self.truths = problem.truths(self.columns)
        self.by_rule = problem.decide(self.truths)
        self.edits: dict[str, list[Edit]] = {name: [] for name in problem.conditions}

    def improve(self, name: str) -> None:
        edit, _ = self.best_edit(name)
        if edit:
            self.edits[name].append(edit)
            self.truths[name] = self._truth(name, {})

    def best_edit(self, name: str) -> tuple[Edit | None, int]:
        """A later, more elaborate edit must clearly beat the simpler ones before it."""
        if_true = self.problem.decide_if(name, True, self.truths)
        counted = self.choosing & (if_true != self.problem.decide_if(name, False, self.truths))
        wanted = if_true == self.answers
        best, gain, right = None, 0, counted & (self.truths[name] == wanted)
        if np.count_nonzero(counted & ~right) <= SMALLEST_Z**2:
            return None, 0
        for edit in self._candidates(name, counted, wanted):
            now_right = counted & (self._truth(name, {edit.part: edit.truth}) == wanted)
            net = int(np.count_nonzero(now_right) - np.count_nonzero(right))
            if net > SMALLEST_Z * math.sqrt(np.count_nonzero(now_right != right)):
                best, gain, right = edit, gain + net, now_right
        return best, gain

    def accounts(self) -> dict[str, Account]:
        edited = self.problem.decide(self.truths)
        faulty = ", ".join(f"`{name}`" for name, edits in self.edits.items() if edits)
        found = {}
        for number, (name, edits) in enumerate(self.edits.items()):
            fresh = ~self.choosing & (self.set_of_row == number)
            agreement = self._agreement(edited, fresh)
            gained = agreement - self._agreement(self.by_rule, fresh)
            if agreement < GOOD_FIT:
                found[name] = Account("unexplained", "no simple account fits", agreement)
            elif edits:
                found[name] = Account(
                    edits[0].kind, ", and ".join(e.text for e in edits), agreement
                )
            elif gained > (1 - agreement):
                found[name] = Account("elsewhere", f"its errors come from {faulty}", agreement)
            else:
                found[name] = Account("rule", "is closest to the rule itself", agreement - gained)
        return found

    def _agreement(self, account: Array, rows: Array) -> float:
        """Both outcomes count equally."""
        same = account == self.answers
        return float(
            np.mean([same[rows & (self.by_rule == side)].mean() for side in (False, True)])
        )

    def _given(self, name: str) -> dict[Condition, Array]:
        return {edit.part: edit.truth for edit in self.edits[name]}

    def _truth(self, name: str, also: dict[Condition, Array]) -> Array:
        truth = self.problem.conditions[name].evaluate_with(self.columns, self._given(name) | also)
        return np.broadcast_to(truth, self.answers.shape)

    def _candidates(self, name: str, counted: Array, wanted: Array) -> Iterator[Edit]:
        whole = self.problem.conditions[name]
        parts = [part for part in dict.fromkeys(whole.walk()) if part not in self._given(name)]
        for part in parts:
            for truth, held in ((True, "always held"), (False, "never held")):
                if part is whole and truth in self.problem.ways_to_ignore(name):
                    kind, text = "dropped", f"acts as if `{name}` were dropped"
                else:
                    kind, text = (
                        "stuck",
                        f"acts as if `{name if part is whole else part.text}` {held}",
                    )
                yield Edit(part, np.asarray(truth), kind, text)  # type: ignore[arg-type]
        for part in parts:
            if isinstance(part, Symmetric) and part.kind in ("at_least", "exactly", "parity"):
                yield from _other_counts(part, part.count(self.columns, self._given(name)))
            elif threshold := threshold_of(part):
                if_true, if_false = (
                    self._truth(name, {part: np.asarray(t)}) for t in (True, False)
                )
                rows = counted & (if_true != if_false)
                amounts = threshold.quantity.evaluate(self.columns)
                value = threshold.learned(amounts[rows], (if_true == wanted)[rows])
                if value is not None:
                    text = (
                        f"switches at `{threshold.quantity.text}` = {value:.10g}; "
                        f"the rule says {threshold.value:.10g}"
                    )
                    yield Edit(part, threshold.holds(amounts, value), "threshold", text)


def _other_counts(part: Symmetric, count: Array) -> Iterator[Edit]:
    n, m = len(part.parts), part.counts[0]
    rule = {"at_least": f"{m}", "exactly": f"exactly {m}", "parity": "an odd number"}[part.kind]
    options = {
        f"{k}" if part.kind == "at_least" else f"at least {k}": count >= k for k in range(1, n + 1)
    }
    options |= {f"exactly {k}": count == k for k in range(n + 1)}
    options |= {f"at most {k}": count <= k for k in range(1, n)}
    options["an even number"] = count & 1 == 0
    for accepted, truth in options.items():
        yield Edit(part, truth, "count", f"accepts {accepted} of {n}; the rule says {rule}")
