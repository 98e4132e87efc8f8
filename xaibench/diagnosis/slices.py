"""The groups in which a rule's errors gather."""

import numpy as np

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Slice
from xaibench.logic.expressions import Array
from xaibench.rules.rule import Rule

SHOWN = 2
MOST_ERRORS = 0.8
LIFT = 1.3
SURPRISE = 12.0  # By chance, about once in e ** 12 looks.
FEWEST_ROWS = 3


def slices(rule: Rule, rows: Rows, wrong: Array) -> tuple[Slice, ...]:
    errors = np.flatnonzero(wrong)
    # Many rows are built on one real row, and those are no further evidence.
    independent = len(np.unique(rows.origin[errors]))
    if independent < FEWEST_ROWS:
        return ()
    # Rows that must be accepted all meet the other rules, so compare errors with their like.
    expected = rule.expected(rows) + 1
    weights = (np.bincount(expected, wrong) / np.bincount(expected).clip(1) / len(errors))[expected]
    found = []
    for name in rows.base.groupings:
        if name in rule.variables or not (grouping := rows.grouping(name)):
            continue
        counts = np.bincount(grouping.codes[errors])
        code = int(counts.argmax())
        if (part := counts[code] / len(errors)) < MOST_ERRORS:
            continue
        share = min(float(weights[grouping.codes == code].sum()), 1 - 1e-9)
        rest = (1 - part) * np.log((1 - part) / (1 - share)) if part < 1 else 0
        surprise = independent * (part * np.log(part / share) + rest)
        if part > LIFT * share and surprise > SURPRISE:
            label = "empty" if grouping.labels[code] is None else str(grouping.labels[code])
            found.append((surprise, Slice(str(name), label, int(counts[code]), len(errors), share)))
    return tuple(each for _, each in sorted(found, key=lambda pair: -pair[0])[:SHOWN])
