"""Violations as the findings that reports show."""

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Counterexample, Finding, Value
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.models.model import Model
from xaibench.proof.domain import BACKGROUND_ROW, Domain
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Probes

SHOWN, SHOWN_COLUMNS = 3, 20


def finding(
    problem: Problem, name: str, wrong: Probes, expected: Array, model: Model, domain: Domain
) -> Finding:
    """A violation may hang on any column, so all are shown unless there are many."""
    rule, labels = problem.rules.get(name), problem.labels
    halves = [each.head(SHOWN) for each in wrong.asked]
    values = [_values(rows, domain) for rows in halves]
    said = [model.answer(rows).outcomes for rows in halves]
    examples = []
    for i, (row, partner) in enumerate(zip(values[0], values[-1], strict=True)):
        demanded = None if expected[i] == UNKNOWN else labels[expected[i]]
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
