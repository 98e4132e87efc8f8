"""How often the model and the rule accept, along the quantity that a condition turns on."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from xaibench.data.dataset import Dataset
from xaibench.diagnosis.findings import Curve, Response
from xaibench.diagnosis.thresholds import thresholds_in
from xaibench.rules.expressions import Array, Condition, Quantity, Symmetric
from xaibench.rules.space import assignments
from xaibench.rules.variables import Number, Variable

POINTS = 24
MAX_CURVES = 4


def response(rows: Dataset, answers: Array, name: str) -> Response:
    condition = rows.problem.conditions[name]
    quantity = _quantity(condition)
    if quantity is not None:
        axis, amounts = quantity.text, quantity.evaluate(rows.columns)
        others = [v for n, v in condition.variables.items() if n not in quantity.variables]
    elif isinstance(condition, Symmetric) and len(condition.parts) > 1:
        axis, amounts = f"true parts, of {len(condition.parts)}", condition.count(rows.columns, {})
        others = []
    else:
        axis, amounts, others = "condition holds", condition.evaluate(rows.columns), []
    # No point may average over a threshold, or the rule's step would be drawn as a slope.
    steps = [
        t.value if t.symbol in ("<", ">=") else np.nextafter(t.value, np.inf)
        for t in thresholds_in(condition)
        if t.quantity.text == axis
    ]
    curves = [
        _curve(label, amounts[kept], steps, rows.accepted[kept], answers[kept])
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


def _subsets(rows: Dataset, variables: list[Variable]) -> Iterator[tuple[str, Array]]:
    """One subset per assignment of the other variables, where they have few."""
    if assignments(variables) > MAX_CURVES:
        variables = []
    for values in product(*(v.at(np.arange(v.size)) for v in variables)):
        pairs = list(zip(variables, values, strict=True))
        subset = np.ones(len(rows), bool)
        for variable, value in pairs:
            subset &= rows.columns[variable.name] == value
        yield " ".join(f"{v.name}={v.plain(value)}" for v, value in pairs), subset


def _curve(label: str, amounts: Array, steps: list[float], rule: Array, model: Array) -> Curve:
    amounts = amounts.astype(np.float64)
    edges = np.unique(amounts)
    if len(edges) > POINTS:
        shares = np.arange(POINTS) / POINTS
        for step in steps:  # An edge close to a step would leave a point of a few rows.
            shares = shares[np.abs(shares - np.mean(amounts < step)) > 0.5 / POINTS]
        edges = np.unique([*np.quantile(amounts, shares, method="lower"), *steps])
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
