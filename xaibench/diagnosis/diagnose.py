"""Each rule's Finding, from the answers to its test sets and a few further questions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from xaibench.data.draws import Draws
from xaibench.data.rows import Rows, concatenate
from xaibench.diagnosis.accounts import accounts
from xaibench.diagnosis.counterexamples import counterexamples
from xaibench.diagnosis.findings import Finding
from xaibench.diagnosis.inquiries import Inquiry, conduct, together
from xaibench.diagnosis.responses import response
from xaibench.diagnosis.slices import slices
from xaibench.diagnosis.thresholds import boundaries
from xaibench.logic.expressions import Array
from xaibench.rules import EDGES, NEAR, REAL, SPECIFIC
from xaibench.rules.conditional import Deciding
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Answered, Answers, Rule

MOST_ROWS = 50_000

Sets = Mapping[str, Answered]


def diagnose(
    problem: Problem,
    by_rule: Mapping[str, Sets],
    ask: Callable[[list[Rows]], list[Answers]],
    draws: Draws,
) -> dict[str, Finding]:
    inquiries = [_finding(name, problem.rules[name], sets, draws) for name, sets in by_rule.items()]
    findings = dict(zip(by_rule, conduct(together(inquiries), ask), strict=True))
    deciding = {name: rule for name, rule in problem.rules.items() if type(rule) is Deciding}
    seen = {name: _pooled(rule, by_rule[name], SPECIFIC, NEAR) for name, rule in deciding.items()}
    if any(wrong.any() for _, _, wrong in seen.values()):
        outcomes = {name: (rows, answers) for name, (rows, answers, _) in seen.items()}
        for name, account in accounts(problem, outcomes, draws.stream("accounts")).items():
            findings[name] = replace(findings[name], account=account)
    return findings


def _finding(name: str, rule: Rule, sets: Sets, draws: Draws) -> Inquiry[Finding]:
    rows, _, wrong = _pooled(rule, sets, SPECIFIC, NEAR, REAL, EDGES)
    finding = Finding(rule.text, tuple(rule.variables), slices=slices(rule, rows, wrong))
    examples = counterexamples(name, rule, sets, draws.stream("twins", name))
    if rule.condition is None:
        return replace(finding, counterexamples=(yield from examples))
    both: list[Inquiry[Any]] = [boundaries(rule.condition, rows, wrong), examples]
    found, pairs = yield from together(both)
    rows, answers, _ = _pooled(rule, sets, SPECIFIC, NEAR)
    accepting = len(rows.policy.labels) - 1
    curve = None
    if rows.policy.ordered and len(rows):
        curve = response(
            rule.condition, rows, rule.expected(rows) == accepting, answers == accepting
        )
    return replace(finding, counterexamples=pairs, boundaries=found, response=curve)


def _pooled(rule: Rule, sets: Sets, *names: str) -> tuple[Rows, Array, Array]:
    """The rows of these sets that count, the model's outcomes, and which of those are wrong."""
    parts, outcomes, wrong = [], [], []
    for answered in (sets[name] for name in names if name in sets):
        counted = np.flatnonzero(rule.judged(answered))
        counted = counted[:: -(-len(counted) // MOST_ROWS) or 1]
        parts.append(answered.probes.rows.take(counted))
        outcomes.append(answered.answers.outcomes[counted])
        wrong.append(rule.wrong(answered)[counted])
    return concatenate(parts), np.concatenate(outcomes), np.concatenate(wrong)
