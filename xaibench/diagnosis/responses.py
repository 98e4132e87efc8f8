"""How often the model and the rule accept, along the quantity that a condition turns on."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import Curve, Response
from xaibench.diagnosis.thresholds import thresholds_in
from xaibench.logic.counting import assignments
from xaibench.logic.expressions import Array, Condition, Quantity, Symmetric, Values, Variable
from xaibench.logic.variables import Number

POINTS = 24
MAX_CURVES = 4


def response(condition: Condition, rows: Rows, by_rule: Array, by_model: Array) -> Response:
    """`by_rule` and `by_model` say which rows each accepts."""
    quantity = _quantity(condition)
    if quantity is not None:
        axis, amounts = quantity.text, quantity.evaluate(rows)
        others = [v for n, v in condition.variables.items() if n not in quantity.variables]
    elif isinstance(condition, Symmetric) and len(condition.parts) > 1:
        axis, amounts = f"true parts, of {len(condition.parts)}", condition.count(Values(rows))
        others = []
    else:
        axis, amounts, others = "condition holds", condition.evaluate(rows), []
    # No point may average over a threshold, or the rule's step would be drawn as a slope.
    steps = [
        t.value if t.symbol in ("<", ">=") else np.nextafter(t.value, np.inf)
        for t in thresholds_in(condition)
        if t.quantity.text == axis
    ]
    curves = [
        _curve(label, amounts[kept], steps, by_rule[kept], by_model[kept])
        for label, subset in _subsets(rows, others)
        if (kept := subset & np.isfinite(amounts)).any()
    ]
    return Response(axis, tuple(curves))


def _quantity(condition: Condition) -> Quantity | None:
    if isinstance(condition, Symmetric) and condition.kind in ("parity", "at_least", "exactly"):
        return None
    quantities = [threshold.quantity for threshold in thresholds_in(condition)]
    quantities += [v for v in condition.variables.values() if isinstance(v, Number)]
    return quantities[0] if quantities else None


def _subsets(rows: Rows, variables: list[Variable]) -> Iterator[tuple[str, Array]]:
    """One subset per assignment of the other variables, where they have few."""
    if assignments(variables) > MAX_CURVES:
        variables = []
    for values in product(*(v.at(np.arange(v.size)) for v in variables)):
        pairs = list(zip(variables, values, strict=True))
        subset = np.ones(len(rows), bool)
        for variable, value in pairs:
            subset &= rows[variable.name] == value
        yield " ".join(f"{v.name}={v.plain(value)}" for v, value in pairs), subset


def _curve(label: str, amounts: Array, steps: list[float], rule: Array, model: Array) -> Curve:
    amounts = amounts.astype(np.float64)
    ordered = np.sort(amounts)
    edges = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(edges) > POINTS:
        shares = np.arange(POINTS) / POINTS
        for step in steps:  # An edge close to a step would leave a point of a few rows.
            shares = shares[
                np.abs(shares - np.searchsorted(ordered, step) / len(ordered)) > 0.5 / POINTS
            ]
        edges = np.unique([*ordered[(shares * (len(ordered) - 1)).astype(int)], *steps])
    bins = np.searchsorted(edges, amounts, side="right")
    counts = np.bincount(bins)
    x, by_rule, by_model = (
        np.bincount(bins, values)[counts > 0] / counts[counts > 0]
        for values in (amounts, rule, model)
    )
    return Curve(
        label,
        tuple(float(f"{value:.6g}") for value in x),
        tuple(by_rule.round(3).tolist()),
        tuple(by_model.round(3).tolist()),
    )
