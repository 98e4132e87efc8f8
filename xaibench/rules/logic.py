"""Boolean formulas over numbered leaves, in a form that is cheap to simplify and compare.

Every connective is one gate: true when the number of true inputs is an accepted one.
Sets of counts, of leaves and of rows are all bit sets, held in Python integers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xaibench.rules.expressions import Array, Condition, Symmetric, among, count_true


class Formula(NamedTuple):
    """A constant has no leaves. A leaf has no inputs."""

    accepts: int
    inputs: tuple[Formula, ...]
    leaves: int


TRUE, FALSE = Formula(1, (), 0), Formula(0, (), 0)


def leaf(number: int) -> Formula:
    return Formula(0b10, (), 1 << number)


def gate(accepts: int, inputs: Iterable[Formula]) -> Formula:
    undecided, leaves = [], 0
    for formula in inputs:
        if formula.leaves:
            undecided.append(formula)
            leaves |= formula.leaves
        else:
            accepts >>= formula.accepts
    constant = _constant(accepts, len(undecided))
    if constant is not None:
        return constant
    accepts &= (2 << len(undecided)) - 1
    if len(undecided) == 1 and accepts == 0b10:
        return undecided[0]
    return Formula(accepts, tuple(undecided), leaves)


def _constant(accepts: int, inputs: int) -> Formula | None:
    every_count = (2 << inputs) - 1
    accepts &= every_count
    return FALSE if not accepts else TRUE if accepts == every_count else None


def every(*formulas: Formula) -> Formula:
    return gate(1 << len(formulas), formulas)


def differ(first: Formula, second: Formula) -> Formula:
    return gate(0b010, (first, second))


def being(truth: bool, formula: Formula) -> Formula:
    return formula if truth else gate(0b01, (formula,))


def translate(condition: Condition, leaf_of: Callable[[Condition], Formula | None]) -> Formula:
    """A condition as a formula. `leaf_of` returns None for the connectives to look inside."""
    found = leaf_of(condition)
    if found is not None:
        return found
    assert isinstance(condition, Symmetric)
    inputs = [translate(part, leaf_of) for part in condition.parts]
    return gate(sum(1 << count for count in condition.counts), inputs)


def substitute(formula: Formula, values: Sequence[Formula]) -> Formula:
    if not formula.inputs:
        return values[formula.leaves.bit_length() - 1] if formula.leaves else formula
    return gate(formula.accepts, [substitute(part, values) for part in formula.inputs])


def evaluate(formula: Formula, truths: Sequence[Array]) -> Array:
    if not formula.inputs:
        return truths[formula.leaves.bit_length() - 1]
    counts = [count for count in range(len(formula.inputs) + 1) if formula.accepts >> count & 1]
    return among(count_true([evaluate(part, truths) for part in formula.inputs]), counts)


class Truths(NamedTuple):
    """Some leaves' truth on a batch of rows."""

    leaves: int
    rows_where: Mapping[int, int]
    all_rows: int


def split(formula: Formula, truths: Truths) -> dict[Formula, int]:
    """Sort a batch's rows by what remains of the formula once their leaves are filled in."""
    if not formula.leaves & truths.leaves:
        return {formula: truths.all_rows}
    if not formula.inputs:
        true = truths.rows_where[formula.leaves]
        sides = ((FALSE, truths.all_rows ^ true), (TRUE, true))
        return {constant: rows for constant, rows in sides if rows}

    touched = [part for part in formula.inputs if part.leaves & truths.leaves]
    untouched = tuple(part for part in formula.inputs if not part.leaves & truths.leaves)
    outcomes: dict[Formula, int] = defaultdict(int)
    states: dict[tuple[int, tuple[Formula, ...]], int] = {(formula.accepts, ()): truths.all_rows}
    for done, part in enumerate(touched, start=1):
        previous, states = states, defaultdict(int)
        for rest, part_rows in split(part, truths).items():
            for (accepts, kept), state_rows in previous.items():
                if not (rows := state_rows & part_rows):
                    continue
                state = (accepts, (*kept, rest)) if rest.leaves else (accepts >> rest.accepts, kept)
                constant = _constant(state[0], len(formula.inputs) - done + len(state[1]))
                if constant is None:
                    states[state] |= rows
                else:
                    outcomes[constant] |= rows
    for (accepts, kept), rows in states.items():
        outcomes[gate(accepts, kept + untouched)] |= rows
    return outcomes


def to_bits(truth: Array) -> int:
    return int.from_bytes(np.packbits(truth, bitorder="little").tobytes(), "little")


def positions(bits: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(-(-bits.bit_length() // 8), "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little").view(bool))
