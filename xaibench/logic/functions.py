"""Conditions that no operator spells: the paper's symmetric functions, and Python predicates."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from xaibench.checks import whole_number
from xaibench.logic.expressions import (
    Array,
    Atom,
    Condition,
    Expression,
    Symmetric,
    Values,
    Variable,
)


def parity(parts: Iterable[Condition]) -> Condition:
    """True when an odd number of the parts are."""
    listed = _checked("parity", parts)
    return Symmetric(f"parity({_spell(listed)})", "parity", listed, range(1, len(listed) + 1, 2))


def at_least(m: int, parts: Iterable[Condition]) -> Condition:
    """True when `m` or more of the parts are: the paper's M-of-N."""
    listed = _checked("at_least", parts, m)
    if m == 0:
        raise ValueError(f"at_least(0, {_spell(listed)}) can never be false")
    counts = range(m, len(listed) + 1)
    return Symmetric(f"at_least({m}, {_spell(listed)})", "at_least", listed, counts)


def exactly(m: int, parts: Iterable[Condition]) -> Condition:
    """True when exactly `m` of the parts are."""
    listed = _checked("exactly", parts, m)
    return Symmetric(f"exactly({m}, {_spell(listed)})", "exactly", listed, [m])


def predicate(function: Callable[..., Any], *variables: Variable) -> Condition:
    """A condition from a function that maps one array per variable to an array of Booleans."""
    if not callable(function) or not variables:
        raise TypeError("predicate takes a function, then the variables that it reads")
    for variable in variables:
        if not isinstance(variable, Variable):
            raise TypeError(f"a predicate reads variables, not {variable!r}")
    return Predicate(function, variables)


class Predicate(Atom):
    """The one atom that holds a function. That function never sees an empty cell."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Variable, ...]) -> None:
        name = getattr(function, "__name__", "predicate").strip("<>")
        text = f"{name}({', '.join(v.name for v in arguments)})"
        super().__init__(text, arguments, id(function))
        self.function, self.arguments = function, arguments

    def holds(self, values: Values) -> Array:
        truth = np.zeros(len(values[self.arguments[0]]), bool)
        unknown = Expression.find_unknown(self, values)
        known = np.arange(len(truth)) if unknown is None else np.flatnonzero(~unknown)
        if len(known):
            # Copies, so that a function that writes to its arguments cannot change the rows.
            truth[known] = self._call(
                [np.array(_filled(v, values[v][known])) for v in self.arguments]
            )
        return truth

    def _call(self, arrays: list[Array]) -> Array:
        try:
            truth = np.asarray(self.function(*arrays))
        except Exception as error:
            raise ValueError(
                f"the predicate {self.text} raised {error!r}. It is given whole NumPy arrays"
            ) from error
        if truth.dtype != bool or truth.shape != arrays[0].shape:
            raise ValueError(
                f"the predicate {self.text} must return one Boolean per row, but for "
                f"{len(arrays[0]):,} rows it returned {truth.dtype} of shape {truth.shape}"
            )
        return truth


def _filled(variable: Variable, stored: Array) -> Any:
    return stored.astype(bool) if isinstance(variable, Condition) else variable.show(stored)


def _checked(function: str, parts: Iterable[Condition], m: int = 0) -> list[Condition]:
    if not isinstance(parts, Iterable):
        raise TypeError(f"{function} takes a list of Booleans or conditions, not {parts!r}")
    if isinstance(parts, set | frozenset):
        parts = sorted(parts, key=repr)
    listed = list(parts)
    if not listed:
        raise ValueError(f"{function} needs at least one Boolean or condition")
    for part in listed:
        if not isinstance(part, Condition):
            raise TypeError(f"{function} counts Booleans or conditions, not {part!r}")
    if whole_number(f"m of {function}", m, minimum=0) > len(listed):
        raise ValueError(
            f"{function}({m}, {_spell(listed)}) can never be true: m = {m} is above "
            f"n = {len(listed)}"
        )
    return listed


def _spell(parts: list[Condition]) -> str:
    return f"[{', '.join(part.text for part in parts)}]"
