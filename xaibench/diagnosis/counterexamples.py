"""A few of a model's mistakes, each beside a twin row."""

from collections.abc import Mapping

import numpy as np

from xaibench.data.rows import Rows, concatenate
from xaibench.diagnosis.findings import Counterexample, Value
from xaibench.diagnosis.inquiries import Inquiry
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.rules import EDGES, NEAR, REAL, SPECIFIC
from xaibench.rules.conditional import Conditional
from xaibench.rules.rule import Answered, Rule

SHOWN = 3
CANDIDATES = 8
RARE = 0.1


def counterexamples(
    name: str, rule: Rule, sets: Mapping[str, Answered], rng: np.random.Generator
) -> Inquiry[tuple[Counterexample, ...]]:
    """Real rows come first, since they are the people affected."""
    picks = [
        (sets[test_set], picked)
        for test_set in (REAL, SPECIFIC, NEAR, EDGES)
        if test_set in sets and len(picked := _typical_mistakes(rule, sets[test_set], rng))
    ]
    if not picks:
        return ()
    # Each set in turn, so that the first few examples come from different ones.
    order = np.argsort(
        np.concatenate([np.arange(len(picked)) for _, picked in picks]), kind="stable"
    )
    wrong = concatenate(each.probes.rows.take(picked) for each, picked in picks).take(order)
    said = np.concatenate([each.answers.outcomes[picked] for each, picked in picks])[order]
    twin, paired = wrong, np.zeros(len(wrong), bool)
    if isinstance(rule, Conditional) and name in wrong.policy.conditions:
        twin, paired = rule.twins(name, wrong, rng)
    elif all(each.probes.partners is not None for each, _ in picks):
        twin, paired = (
            concatenate(each.probes.asked[1].take(p) for each, p in picks).take(order),
            ~paired,
        )
    # A twin that changes one condition is the plainest.
    also = _also_changed(name, wrong, twin)
    keys = [tuple(wrong[variable][i] for variable in rule.variables) for i in range(len(wrong))]
    plainest = sorted(range(len(wrong)), key=lambda i: (not paired[i], len(also[i])))
    shown = np.array(
        [i for n, i in enumerate(plainest) if keys[i] not in [keys[j] for j in plainest[:n]]][
            :SHOWN
        ]
    )
    wrong, twin = wrong.take(shown), twin.take(shown)
    [answers] = yield [twin]

    labels, frame = wrong.policy.labels, wrong.base.frame
    expected = rule.expected(wrong), rule.expected(twin)
    found = []
    for i, (row, other) in enumerate(zip(_values(wrong), _values(twin), strict=True)):
        answered = paired[shown[i]] and answers.outcomes[i] != UNKNOWN
        own, twins_own = (None if each[i] == UNKNOWN else labels[each[i]] for each in expected)
        found.append(
            Counterexample(
                row=row,
                twin={v: value for v, value in other.items() if answered and value != row[v]},
                rule_says=(own, twins_own if answered else own),
                model_says=(
                    labels[said[shown[i]]],
                    labels[answers.outcomes[i] if answered else said[shown[i]]],
                ),
                also_changed=also[shown[i]] if answered else (),
                background_index=str(frame.index_labels(wrong.origin)[i]) if frame else None,
            )
        )
    return tuple(found)


def _typical_mistakes(rule: Rule, answered: Answered, rng: np.random.Generator) -> Array:
    """A kind of mistake that is rare beside another would misrepresent the fault."""
    wrong = np.flatnonzero(rule.wrong(answered))
    kinds = answered.answers.outcomes[wrong]
    counts = np.bincount(kinds)
    typical = wrong[counts[kinds] >= RARE * counts.max(initial=0)]
    return rng.choice(typical, min(CANDIDATES, len(typical)), replace=False)


def _also_changed(name: str, rows: Rows, twin: Rows) -> list[tuple[str, ...]]:
    others = rows.policy.neighbours(name) if name in rows.policy.conditions else []
    before, after = rows.policy.truths(rows, others), rows.policy.truths(twin, others)
    flipped = {other: (before[other] != after[other]).tolist() for other in others}
    return [tuple(other for other in others if flipped[other][i]) for i in range(len(rows))]


def _values(rows: Rows) -> list[dict[str, Value | None]]:
    variables = rows.policy.variables
    columns = [map(variable.plain, rows[name]) for name, variable in variables.items()]
    return [dict(zip(variables, cells, strict=True)) for cells in zip(*columns, strict=True)]
