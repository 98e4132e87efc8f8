"""One small fault in a policy, kept only if plain pandas finds a row that it gets wrong."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.planted.policies import Join, Policy, Span, Test, random_policy

KINDS = ("strictness", "nudged threshold", "dropped part", "special value")
OTHER_STRICTNESS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
WITNESS_ROWS = 20_000


@dataclass(frozen=True)
class Fault:
    """The model follows `edited`: everywhere, or only where `group`'s column has its value."""

    kind: str
    policy: Policy
    edited: Policy
    group: tuple[str, str] | None

    def model(self, rows: Any) -> Any:
        if self.group is None:
            return self.edited.accepts(rows)
        inside = rows[self.group[0]] == self.group[1]
        return np.where(inside, self.edited.accepts(rows), self.policy.accepts(rows))


def faults(seed: int) -> Iterator[Fault]:
    """Each kind in turn, then each within one group. Every fault has a policy of its own."""
    chance = random.Random(seed)
    for number in count():
        kind, grouped = KINDS[number % len(KINDS)], number // len(KINDS) % 2
        while True:
            policy = random_policy(chance)
            name = chance.choice(list(policy.rules))
            if (rule := _edited(policy.rules[name], kind, policy, chance)) is None:
                continue
            column = chance.choice(["region", "region", "sex"])
            group = (column, chance.choice(policy.columns[column])) if grouped else None
            fault = Fault(kind, policy, replace(policy, rules=policy.rules | {name: rule}), group)
            if _has_witness(fault, np.random.default_rng(number)):
                yield fault
                break


def _edited(
    rule: Test | Join, kind: str, policy: Policy, chance: random.Random
) -> Test | Join | None:
    test = chance.choice(list(_tests(rule)))
    span = policy.columns[test.column]
    if kind == "dropped part":
        if test.symbol in ("in", "not in") and len(test.value) > 1:
            return _swapped(
                rule,
                test,
                test._replace(value=tuple(chance.sample(test.value, len(test.value) - 1))),
            )
        return _swapped(rule, test, Join(chance.randint(0, 1) if test != rule else 0, ()))
    if not isinstance(span, Span):
        return None
    if kind == "special value":
        value = chance.choice([0, span.high])
        let_through = Join(1, (rule, Test(test.column, "==", value)))
        return chance.choice([let_through, Join(2, (rule, Test(test.column, "not in", (value,))))])
    if test.symbol not in OTHER_STRICTNESS:
        return None
    if kind == "strictness":
        return _swapped(rule, test, test._replace(symbol=OTHER_STRICTNESS[test.symbol]))
    step = max(test.value * 10 ** chance.uniform(-5, -1), span.whole)
    return _swapped(rule, test, test._replace(value=test.value + chance.choice([-step, step])))


def _tests(node: Test | Join) -> Iterator[Test]:
    yield from (
        [node] if isinstance(node, Test) else (t for part in node.parts for t in _tests(part))
    )


def _swapped(node: Test | Join, old: Test, new: Test | Join) -> Test | Join:
    if isinstance(node, Test):
        return new if node == old else node
    return node._replace(parts=tuple(_swapped(part, old, new) for part in node.parts))


def _has_witness(fault: Fault, rng: np.random.Generator) -> bool:
    """It knows both policies' constants, which no test of the model could."""
    rows = fault.policy.realistic(WITNESS_ROWS, rng).fillna(1)
    tests = [
        t for p in (fault.policy, fault.edited) for rule in p.rules.values() for t in _tests(rule)
    ]
    for test in sorted(tests, key=lambda test: test.per is not None):
        if isinstance(span := fault.policy.columns[test.column], Span):
            spots = rng.choice(np.ravel(test.value), len(rows)) * (
                rows[test.per] if test.per else 1
            )
            spots = pd.Series(np.round(spots) if span.whole else spots).clip(span.low, span.high)
            rows[test.column] = rows[test.column].where(rng.random(len(rows)) < 0.75, spots)
    if fault.group:
        rows[fault.group[0]] = fault.group[1]
    return bool(np.any(fault.model(rows) != fault.policy.accepts(rows)))
