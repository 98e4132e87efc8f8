"""Violations as rows, and as the findings that reports show."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Counterexample, Finding, Value
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.models.model import Model
from xaibench.proof.claims import Claim
from xaibench.proof.domain import BACKGROUND_ROW, Domain
from xaibench.rules.problem import Problem

SHOWN, SHOWN_COLUMNS = 3, 20


class Examples(NamedTuple):
    rows: Rows
    partners: Rows | None
    expected: Array

    @classmethod
    def of(cls, claim: Claim, points: Array) -> Examples:
        rows, *partners = map(claim.domain.rows, claim.halves(points))
        return cls(rows, partners[0] if partners else None, claim.expected(rows))

    @classmethod
    def none(cls, like: Rows) -> Examples:
        return cls(like.take(np.empty(0, int)), None, np.empty(0, np.int8))


def finding(problem: Problem, name: str, found: Examples, model: Model, domain: Domain) -> Finding:
    """A violation may hang on any column, so all are shown unless there are many."""
    rule, labels = problem.rules.get(name), problem.labels
    halves = [each.head(SHOWN) for each in (found.rows, found.partners) if each is not None]
    values = [_values(rows, domain) for rows in halves]
    said = [model.answer(rows).outcomes for rows in halves]
    examples = []
    for i, (row, partner) in enumerate(zip(values[0], values[-1], strict=True)):
        demanded = None if found.expected[i] == UNKNOWN else labels[found.expected[i]]
        examples.append(
            Counterexample(
                row=row,
                twin={column: value for column, value in partner.items() if value != row[column]},
                rule_says=(demanded, demanded),
                model_says=(labels[said[0][i]], labels[said[-1][i]]),
            )
        )
    shown: dict[str, object] = {**(rule.variables if rule else {}), **problem.rule_variables}
    shown |= values[0][0] if len(values[0][0]) <= SHOWN_COLUMNS else {}
    return Finding(rule.text if rule else "the whole decision", tuple(shown), tuple(examples))


def _values(rows: Rows, domain: Domain) -> list[dict[str, Value | None]]:
    columns, frame = {}, rows.base.frame
    for axis in domain.axes:
        variable = axis.variable
        if axis.name in rows.policy.variables:
            columns[axis.name] = map(variable.plain, rows[axis.name])
        elif frame is not None and variable is not BACKGROUND_ROW:
            stored = variable.read(frame.series(axis.name, rows.origin))
            columns[axis.name] = map(variable.plain, stored)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
