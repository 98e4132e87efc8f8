"""A digest of what a problem means, by way of a normal form.

Two problems with one digest mean the same. The usual respellings keep it: `age > 59` for
`age >= 60`, operands in another order, `~(a | b)` for `~a & ~b`, a linear comparison rearranged.
"""

import dis
import hashlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from types import CodeType
from typing import Any

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.counting import MAX_ENUMERATION, assignments, enumerate_rows
from xaibench.logic.expressions import (
    MIRRORED,
    Arithmetic,
    Array,
    Comparison,
    Condition,
    Constant,
    Expression,
    Symmetric,
    Variable,
)
from xaibench.logic.functions import Predicate
from xaibench.logic.policy import Policy
from xaibench.logic.variables import Boolean, Integer, Number
from xaibench.rules.rule import Rule

OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
PROBE_ROWS = 2**15

Linear = dict[str, Fraction]
"""A coefficient per term. The constant's term is ""."""


def identity_of(policy: Policy, rules: Mapping[str, Rule]) -> str:
    normal = _NormalForm()
    meanings = [
        (name, rule.demand, None if rule.condition is None else normal.of(rule.condition))
        for name, rule in sorted(rules.items())
    ]
    names = list(map(Boolean, policy.conditions))

    def at_gate(gate: formulas.Formula, parts: list[Condition]) -> Condition:
        joined = Symmetric("", "", parts, gate.counts)
        joined.depth = 0  # A long table nests deeper than a user's rule may.
        return joined

    decision = [normal.of(formulas.fold(f, names.__getitem__, at_gate)) for f in policy.decision]
    declared = sorted(map(repr, policy.variables.values()))
    return _digest(declared, policy.labels, meanings, decision)[:10]


def identity_of_cases(policy: Policy, cases: Sequence[tuple[object, Condition]]) -> str:
    """For a list of conditions, each with what follows from it."""
    normal, declared = _NormalForm(), sorted(map(repr, policy.variables.values()))
    meanings = [(follows, normal.of(condition)) for follows, condition in cases]
    return _digest(declared, policy.labels, meanings)[:10]


class _NormalForm:
    def __init__(self) -> None:
        self._forms: dict[tuple[bytes, bool], str] = {}
        self._linear: dict[bytes, Linear] = {}

    def of(self, condition: Condition, truth: bool = True) -> str:
        if (condition.key, truth) not in self._forms:
            self._forms[condition.key, truth] = self._form(condition, truth)
        return self._forms[condition.key, truth]

    def _form(self, condition: Condition, truth: bool) -> str:
        if _is_a_set_of_values(condition):
            return _digest(*condition.variables, _steps(condition if truth else ~condition))
        if isinstance(condition, Comparison):
            return self._comparison(condition, truth)
        if not isinstance(condition, Symmetric):
            return _digest(truth, self._structure(condition))
        for side in (True, False):
            if len(parts := _all_of(condition, side)) > 1:
                return _digest(side == truth, sorted(self._merged(parts)))
        if len(condition.parts) == 1 and len(condition.counts) == 1:
            return self.of(condition.parts[0], truth == (condition.counts == (1,)))
        counts = [n for n in range(len(condition.parts) + 1) if (n in condition.counts) == truth]
        return _digest(counts, sorted(map(self.of, condition.parts)))

    def _merged(self, parts: list[tuple[Condition, bool]]) -> Iterator[str]:
        """The forms of conjuncts, with those on one variable as one."""
        alike = defaultdict(list)
        for part, truth in parts:
            if _is_a_set_of_values(part):
                alike[next(iter(part.variables))].append(part if truth else ~part)
            else:
                yield self.of(part, truth)
        yield from (self.of(Symmetric("", "", each, [len(each)])) for each in alike.values())

    def _comparison(self, atom: Comparison, truth: bool) -> str:
        terms = _sum(self._terms(atom.left), self._terms(atom.right), -1)
        lead = terms[max(terms)] if terms else Fraction(1)
        symbol = atom.symbol if lead > 0 else MIRRORED[atom.symbol]
        if all(name in atom.variables or not name for name in terms):
            # Other terms can be NaN, which makes a comparison and its opposite both false.
            symbol, truth = symbol if truth else OPPOSITE[symbol], True
        return _digest(
            sorted(atom.variables), truth, symbol, sorted((n, c / lead) for n, c in terms.items())
        )

    def _terms(self, quantity: Expression) -> Linear:
        if quantity.key not in self._linear:
            self._linear[quantity.key] = self._linearised(quantity)
        return self._linear[quantity.key]

    def _linearised(self, quantity: Expression) -> Linear:
        if isinstance(quantity, Constant):
            return {"": Fraction(repr(quantity.value))}
        if isinstance(quantity, Variable):
            return {quantity.name: Fraction(1)}
        if isinstance(quantity, Condition):
            return {self.of(quantity): Fraction(1)}
        if isinstance(quantity, Arithmetic):
            left, right = self._terms(quantity.left), self._terms(quantity.right)
            if quantity.symbol in ("+", "-"):
                return _sum(left, right, 1 if quantity.symbol == "+" else -1)
            for factor, rest in ((left, right), (right, left)):
                if quantity.symbol == "*" and factor.keys() == {""}:
                    return _sum({}, rest, factor[""])
            if quantity.symbol == "/" and right.keys() == {""} and right[""]:
                return _sum({}, left, 1 / right[""])
        return {self._structure(quantity): Fraction(1)}

    def _structure(self, node: Expression) -> str:
        operands = [sorted(self._terms(operand).items()) for operand in node.operands]
        detail = _behaviour(node) if isinstance(node, Predicate) else node.detail
        return _digest(type(node).__name__, detail, sorted(operands) if detail == "*" else operands)


def _all_of(condition: Condition, truth: bool) -> list[tuple[Condition, bool]]:
    """The truths that its smallest parts must all have, for it to have this one."""
    waiting, found, seen = [(condition, truth)], [], set()
    while waiting:
        part, wanted = waiting.pop()
        if (part.key, wanted) in seen:
            continue
        seen.add((part.key, wanted))
        size = len(part.parts) if isinstance(part, Symmetric) else 0
        counts = [n for n in range(size + 1) if (n in getattr(part, "counts", ())) == wanted]
        if isinstance(part, Symmetric) and size and counts in ([0], [size]):
            waiting += [(each, counts != [0]) for each in part.parts]
        else:
            found.append((part, wanted))
    return found


def _is_a_set_of_values(condition: Condition) -> bool:
    if len(condition.variables) != 1:
        return False
    [variable] = condition.variables.values()
    return not isinstance(variable, Number) or all(a.cuts is not None for a in condition.atoms)


def _steps(condition: Condition) -> object:
    """Where the truth changes along its one variable, beyond the declared range too."""
    [variable] = condition.variables.values()
    spots: Array
    if not isinstance(variable, Number):
        spots = variable.at(np.arange(variable.size))
    else:
        cuts = np.array([cut for atom in condition.atoms for cut in atom.cuts or ()])
        whole = type(variable) is Integer
        spots = np.concatenate(
            [[-np.inf], np.ceil(cuts), np.floor(cuts) + 1]
            if whole
            else [[-np.inf], cuts, np.nextafter(cuts, np.inf)]
        )
        spots = np.unique(spots + 0.0)
    truths = condition.evaluate({variable.name: np.append(spots, variable.empty)}).astype(int)
    changes = np.flatnonzero(np.diff(truths[:-1], prepend=2))
    return spots[changes].tolist(), truths[changes].tolist(), int(truths[-1])


def _behaviour(predicate: Predicate) -> object:
    """Its truth on every row or, failing that, on an even spread, with what its code says."""
    variables = list(predicate.variables.values())
    if assignments(variables) <= MAX_ENUMERATION:
        return np.packbits(predicate.evaluate(enumerate_rows(variables))).tobytes()
    # Multiples of unrelated irrational numbers fill a box evenly.
    strides = 2 ** (np.arange(1, len(variables) + 1) / (len(variables) + 1))
    shares = np.outer(strides, np.arange(1, PROBE_ROWS + 1)) % 1
    rows = {v.name: v.quantile(each) for v, each in zip(variables, shares, strict=True)}
    return np.packbits(predicate.evaluate(rows)).tobytes(), sorted(
        _literals(predicate.function, set())
    )


def _literals(function: Callable[..., Any], seen: set[object]) -> Iterator[str]:
    """The constants and comparisons in a function and its module's helpers, in any Python."""
    captured = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    function = getattr(function, "func", function)
    if inspect.isfunction(function) and function not in seen:
        seen.add(function)
        outer = inspect.getclosurevars(function)
        captured += [
            *outer.nonlocals.values(),
            *outer.globals.values(),
            *(function.__defaults__ or ()),
        ]
        codes = [function.__code__]
        while codes:
            for step in dis.get_instructions(codes.pop()):
                if step.opname in ("COMPARE_OP", "LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST"):
                    (codes if isinstance(step.argval, CodeType) else captured).append(step.argval)
    for value in captured:
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            yield from _literals(value, seen)
        elif isinstance(value, dict):
            captured += [
                f"{k!r}: {v!r}" for k, v in value.items() if np.isscalar(k) and np.isscalar(v)
            ]
        elif isinstance(value, list | tuple | set | frozenset | np.ndarray):
            captured += [each for each in value if np.isscalar(each)]
        elif np.isscalar(value):
            yield str(value)


def _sum(first: Linear, second: Linear, weight: Fraction | int) -> Linear:
    total = {
        name: first.get(name, 0) + weight * second.get(name, Fraction(0)) for name in first | second
    }
    return {name: coefficient for name, coefficient in total.items() if coefficient}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
