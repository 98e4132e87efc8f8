"""What a model does instead of following the rules.

The rules are edited, one small change at a time, for as long as that brings them closer to the
model. Edits are chosen on half of the test rows, and agreement is measured on the other half.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Account, AccountKind, spell_amount
from xaibench.diagnosis.thresholds import Threshold, threshold_of
from xaibench.logic.expressions import Array, Condition, Expression, Symmetric, Values
from xaibench.logic.policy import Policy

MOST_ROWS, MOST_PER_RULE, FEWEST_PER_RULE = 40_000, 6_000, 200
EDITS_PER_CONDITION = 2
GOOD_FIT = 0.9
SMALLEST_Z = 3.0

Seen = Mapping[str, tuple[Rows, Array]]
"""Per condition, rows that it decides and the model's outcomes for them."""


@dataclass(frozen=True, eq=False)
class Edit:
    """A part of a condition, and the truth that the model seems to give it."""

    part: Condition
    truth: Callable[[Values], Array]
    kind: AccountKind
    text: str


def accounts(policy: Policy, seen: Seen, rng: np.random.Generator) -> dict[str, Account]:
    search = _Search(policy, seen, rng)
    for _ in range(EDITS_PER_CONDITION):
        # The largest gain goes first, so that one fault is not blamed on every condition it hides.
        gains = {name: search.best_edit(name)[1] for name in seen}
        promising = sorted(filter(gains.get, gains), key=lambda name: -gains[name])
        for name in promising:
            search.improve(name)
        if not promising:
            break
    return search.accounts()


class _Search:
    def __init__(self, policy: Policy, seen: Seen, rng: np.random.Generator) -> None:
        self.policy = policy
        most = min(MOST_PER_RULE, max(FEWEST_PER_RULE, MOST_ROWS // len(seen)))
        picks = [rng.permutation(len(answers))[:most] for _, answers in seen.values()]
        parts = [rows.take(picked) for (rows, _), picked in zip(seen.values(), picks, strict=True)]
        answers = np.concatenate([a[p] for (_, a), p in zip(seen.values(), picks, strict=True)])
        # The rows that edits are chosen on come first, so that a slice picks them.
        fresh = rng.random(len(answers)) >= 0.5
        order, self.choosing = np.argsort(fresh, kind="stable"), slice(np.count_nonzero(~fresh))
        self.columns = {
            v: np.concatenate([rows[v] for rows in parts])[order] for v in policy.rule_variables
        }
        self.answers, self.fresh = answers[order], fresh[order]
        self.set_of_row = np.repeat(np.arange(len(parts)), list(map(len, parts)))[order]
        self.truths = policy.truths(self.columns)
        self.by_rule = policy.decide(self.truths)
        self.edits: dict[str, list[Edit]] = {name: [] for name in seen}

    def improve(self, name: str) -> None:
        edit, _ = self.best_edit(name)
        if edit:
            self.edits[name].append(edit)
            self.truths[name] = self._truth(name, Values(self.columns), None)

    def best_edit(self, name: str) -> tuple[Edit | None, int]:
        """A later, more elaborate edit must clearly beat the simpler ones before it."""
        truths = {other: truth[self.choosing] for other, truth in self.truths.items()}
        if_true, if_false = (
            self.policy.decide_if(name, truth, truths) == self.answers[self.choosing]
            for truth in (True, False)
        )
        counted = np.flatnonzero(if_true != if_false)
        wanted = if_true[counted]
        best, gain, right = None, 0, self.truths[name][counted] == wanted
        if np.count_nonzero(~right) <= SMALLEST_Z**2:
            return None, 0
        values = Values(
            {v: self.columns[v][counted] for v in self.policy.conditions[name].variables}
        )
        for edit in self._candidates(name, values, wanted):
            now_right = self._truth(name, values, edit) == wanted
            net = int(np.count_nonzero(now_right) - np.count_nonzero(right))
            if net > SMALLEST_Z * math.sqrt(np.count_nonzero(now_right != right)):
                best, gain, right = edit, gain + net, now_right
            if right.all():
                break
        return best, gain

    def accounts(self) -> dict[str, Account]:
        edited = self.policy.decide(self.truths)
        faulty = ", ".join(f"`{name}`" for name, edits in self.edits.items() if edits)
        found = {}
        for number, (name, edits) in enumerate(self.edits.items()):
            fresh = np.flatnonzero(self.fresh & (self.set_of_row == number))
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
        """The outcomes count equally."""
        outcomes = self.by_rule[rows]
        counts, same = (
            np.bincount(outcomes),
            np.bincount(outcomes, account[rows] == self.answers[rows]),
        )
        return float(np.mean(same[counts > 0] / counts[counts > 0])) if len(outcomes) else 0.0

    def _edited(self, name: str, values: Values, also: Edit | None) -> Values:
        given: dict[Condition, Array] = {}
        for edit in filter(None, [*self.edits[name], also]):
            given[edit.part] = edit.truth(values.assuming(given))
        return values.assuming(given)

    def _truth(self, name: str, values: Values, also: Edit | None) -> Array:
        condition = self.policy.conditions[name]
        rows = len(values.columns[next(iter(condition.variables))])
        return np.broadcast_to(self._edited(name, values, also)[condition], rows)

    def _candidates(self, name: str, values: Values, wanted: Array) -> Iterator[Edit]:
        whole, edited = self.policy.conditions[name], {edit.part.key for edit in self.edits[name]}
        parts = [part for part in whole.walk() if part.key not in edited]
        for part in parts:
            for truth, held in ((True, "always held"), (False, "never held")):
                if part is whole and truth in self.policy.ways_to_ignore(name):
                    yield _fixed(part, truth, "dropped", f"acts as if `{name}` were dropped")
                else:
                    yield _fixed(
                        part,
                        truth,
                        "stuck",
                        f"acts as if `{name if part is whole else part.text}` {held}",
                    )
        for part in parts:
            if isinstance(part, Symmetric) and part.kind in ("at_least", "exactly", "parity"):
                yield from _other_counts(part)
            elif threshold := threshold_of(part):
                if_true, if_false = (
                    self._truth(name, values, _fixed(part, t)) for t in (True, False)
                )
                rows = if_true != if_false
                if gap := threshold.gap(
                    values[threshold.quantity][rows], (if_true == wanted)[rows]
                ):
                    yield _moved(threshold, threshold.separating(*gap))


def _fixed(part: Condition, truth: bool, kind: AccountKind = "stuck", text: str = "") -> Edit:
    return Edit(part, lambda values: np.asarray(truth), kind, text)


def _moved(threshold: Threshold, value: float) -> Edit:
    learned, stated = (spell_amount(v, threshold.in_days) for v in (value, threshold.value))
    text = f"switches at `{threshold.quantity.text}` = {learned}; the rule says {stated}"
    return Edit(
        threshold.part, lambda v: threshold.holds(v[threshold.quantity], value), "threshold", text
    )


def _other_counts(part: Symmetric) -> Iterator[Edit]:
    n, m = len(part.parts), part.counts[0]
    rule = {"at_least": f"{m}", "exactly": f"exactly {m}", "parity": "an odd number"}[part.kind]
    count = np.arange(n + 1)
    options = {
        f"{k}" if part.kind == "at_least" else f"at least {k}": count >= k for k in range(1, n + 1)
    }
    options |= {f"exactly {k}": count == k for k in range(n + 1)}
    options |= {f"at most {k}": count <= k for k in range(1, n)}
    options["an even number"] = count & 1 == 0
    total = Count(part)

    def looked_up(table: Array) -> Callable[[Values], Array]:
        return lambda values: table[values[total]]

    for accepted, table in options.items():
        yield Edit(
            part, looked_up(table), "count", f"accepts {accepted} of {n}; the rule says {rule}"
        )


class Count(Expression):
    """As an expression, it is computed once for all the counts that are tried."""

    def __init__(self, gate: Symmetric) -> None:
        super().__init__(gate.text, [gate])
        self.gate = gate

    def compute(self, values: Values) -> Array:
        return self.gate.count(values)
