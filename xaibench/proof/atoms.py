"""How each atom of a rule meets the grid.

Most have one truth on each cell, once the axes are cut where they change. A linear comparison runs
across cells, and is handed to the solver. Anything else is known only row by row.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from xaibench.logic.expressions import (
    Arithmetic,
    Array,
    Comparison,
    Condition,
    Constant,
    Expression,
    IsEmpty,
    Variable,
)
from xaibench.proof.axes import Axis, between
from xaibench.proof.domain import Domain

MOST_VALUES, MOST_COMBINATIONS = 200_000, 10_000
LARGEST_TERM = 1e30

Term = tuple[float, Expression | None]
"""A coefficient, and a variable or a condition on one. With neither, it is a constant."""


def rule_cuts(conditions: Iterable[Condition], domain: Domain) -> list[Array]:
    """For each axis, the positions at which an atom changes its truth."""
    found = [[np.empty(0, np.int64)] for _ in domain.axes]
    waiting = list({a.key: a for condition in conditions for a in condition.atoms}.values())
    for atom in waiting:
        numbers = [domain.index[name] for name in atom.variables]
        axes = [domain.axes[i] for i in numbers]
        if atom.cuts is not None and not axes[0].is_listed:
            found[numbers[0]] += [_around(axes[0], cut) for cut in atom.cuts]
        elif is_tabulated(atom, domain):
            truths = table(atom, axes, [axis.every() for axis in axes])
            for i, (number, axis) in enumerate(zip(numbers, axes, strict=True)):
                changes = np.diff(np.moveaxis(truths, i, 0).reshape(axis.size, -1), axis=0)
                found[number].append(axis.first + 1 + np.flatnonzero(changes.any(axis=1)))
        elif is_linear(atom, domain):
            parts = (part for side in atom.operands for _, part in terms(side))
            waiting += [a for part in parts if isinstance(part, Condition) for a in part.atoms]
    return [np.concatenate(each) for each in found]


def is_tabulated(atom: Condition, domain: Domain) -> bool:
    """Whether it has one truth on each cell."""
    size = math.prod(domain.axes[domain.index[name]].size for name in atom.variables)
    if len(atom.variables) == 1:
        return atom.cuts is not None or size <= MOST_VALUES
    return size <= MOST_COMBINATIONS and not is_linear(atom, domain)


def table(atom: Condition, axes: Sequence[Axis], positions: Sequence[Array]) -> Array:
    """Its truth on each combination of these positions."""
    mesh = np.meshgrid(*positions, indexing="ij")
    columns = {axis.name: axis.values(each.ravel()) for axis, each in zip(axes, mesh, strict=True)}
    return atom.evaluate(columns).astype(np.int8).reshape(mesh[0].shape)


def is_linear(atom: Condition, domain: Domain) -> bool:
    """Whether it compares sums of terms that cannot overflow."""
    axes = {name: domain.axes[domain.index[name]] for name in atom.variables}
    if not isinstance(atom, Comparison) or any(a.dtype == np.float16 for a in axes.values()):
        return False
    return all(_size(side, axes) < LARGEST_TERM for side in atom.operands)


def terms(expression: Expression, factor: float = 1.0) -> Iterator[Term]:
    """Of a side of a linear comparison."""
    if isinstance(expression, Constant):
        yield factor * expression.value, None
    elif not isinstance(expression, Arithmetic):
        yield factor, expression
    elif expression.symbol in ("+", "-"):
        yield from terms(expression.left, factor)
        yield from terms(expression.right, factor if expression.symbol == "+" else -factor)
    else:
        part, number = _scaled(expression) or (expression, 0.0)
        yield from terms(part, factor * number)


def reach(axis: Axis) -> float:
    """The size of the axis's largest value."""
    return float(np.abs(axis.values(np.array([axis.first, axis.last])).astype(float)).max())


def _size(expression: Expression, axes: Mapping[str, Axis]) -> float:
    """A bound on every value met in computing it. It is infinite for what is not linear."""
    if isinstance(expression, Constant):
        return abs(expression.value)
    if isinstance(expression, Condition):
        plain = all(
            (atom.cuts is not None or isinstance(atom, Variable)) and not isinstance(atom, IsEmpty)
            for atom in expression.atoms
        )
        return 1.0 if plain and len(expression.variables) == 1 else math.inf
    if isinstance(expression, Variable):
        return reach(axes[expression.name])
    if isinstance(expression, Arithmetic) and expression.symbol in ("+", "-"):
        return _size(expression.left, axes) + _size(expression.right, axes)
    if isinstance(expression, Arithmetic) and (scaled := _scaled(expression)):
        part, number = scaled
        return max(1, _size(part, axes)) * max(1, abs(number))
    return math.inf


def _scaled(product: Arithmetic) -> tuple[Expression, float] | None:
    """What it multiplies by a constant, and that constant."""
    left, right = product.left, product.right
    if product.symbol == "*" and isinstance(left, Constant):
        left, right = right, left
    if not isinstance(right, Constant) or 0 < abs(right.value) < 1 / LARGEST_TERM:
        return None
    if product.symbol == "/" and 0 < abs(right.value) < LARGEST_TERM:
        return left, 1 / right.value
    return (left, right.value) if product.symbol == "*" else None


def _around(axis: Axis, constant: float) -> Array:
    """The first positions at and past a constant.

    Beside a float32, a comparison rounds the constant and `isin` does not, so both ways are cut.
    """
    lows, highs = np.full(4, axis.first - 1), np.full(4, axis.empty)
    while (open_ := lows + 1 < highs).any():
        middles = between(lows, highs, 2)[:, 1]
        own = axis.values(middles.clip(axis.first, axis.last))
        wide = own.astype(float)
        with np.errstate(over="ignore"):
            past = np.array(
                [own[0] >= constant, own[1] > constant, wide[2] >= constant, wide[3] > constant]
            )
        lows, highs = np.where(open_ & ~past, middles, lows), np.where(open_ & past, middles, highs)
    return highs
