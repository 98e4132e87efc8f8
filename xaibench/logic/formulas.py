"""Boolean formulas over numbered leaves, in a form that is cheap to simplify and compare.

Every connective is one gate: true when the number of true inputs is an accepted one.
Sets of counts, of leaves and of rows are all bit sets, held in Python integers. For two inputs,
"and" accepts 0b100 (only a count of 2), "or" 0b110, and "exclusive or" 0b010.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from xaibench.logic.expressions import Array, Condition, Symmetric, truth_of_count


class Formula:
    """A constant has no leaves. A leaf has no inputs. Never change one: its hash is kept."""

    def __init__(self, accepts: int, inputs: tuple[Formula, ...], leaves: int) -> None:
        self.accepts, self.inputs, self.leaves = accepts, inputs, leaves
        # Python's hash of an integer repeats every 61 bits.
        self._hash = hash((accepts, accepts.bit_length(), inputs, leaves.bit_length()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Formula)
            and (self._hash, self.accepts, self.leaves)
            == (other._hash, other.accepts, other.leaves)
            and self.inputs == other.inputs
        )

    @cached_property
    def counts(self) -> list[int]:
        return list(members(self.accepts))

    @cached_property
    def negation(self) -> Formula:
        if len(self.inputs) == 1:
            return self.inputs[0]
        return gate(0b01, (self,))

    @cached_property
    def conjuncts(self) -> tuple[Formula, ...]:
        """The smallest formulas that must all hold for this one to."""
        negated = len(self.inputs) == 1
        inner = self.inputs[0] if negated else self
        accepts = inner.accepts ^ ((2 << len(inner.inputs)) - 1) if negated else inner.accepts
        if self == TRUE:
            return ()
        if not inner.inputs or accepts not in (1, 1 << len(inner.inputs)):
            return (self,)
        parts = (with_truth(accepts != 1, part) for part in inner.inputs)
        return tuple(dict.fromkeys(conjunct for part in parts for conjunct in part.conjuncts))


TRUE, FALSE = Formula(1, (), 0), Formula(0, (), 0)


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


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
    if len(undecided) == 1 and len(undecided[0].inputs) == 1:
        return undecided[0].inputs[0]
    return Formula(accepts, tuple(undecided), leaves)


def _constant(accepts: int, inputs: int) -> Formula | None:
    every_count = (2 << inputs) - 1
    accepts &= every_count
    return FALSE if not accepts else TRUE if accepts == every_count else None


def every(*formulas: Formula) -> Formula:
    return formulas[0] if len(formulas) == 1 else gate(1 << len(formulas), formulas)


def some(*formulas: Formula) -> Formula:
    return gate(-2, formulas)


def with_truth(truth: bool, formula: Formula) -> Formula:
    """The event that the formula has this truth."""
    return formula if truth else formula.negation


def fold[T](
    formula: Formula,
    at_leaf: Callable[[int], T],
    at_gate: Callable[[Formula, list[T]], T],
    known: dict[Formula, T] | None = None,
) -> T:
    """Work upward from the leaves, visiting a shared part once. A constant is an empty gate."""
    known = {} if known is None else known
    if (found := known.get(formula)) is None:
        if formula.leaves and not formula.inputs:
            found = at_leaf(formula.leaves.bit_length() - 1)
        else:
            inputs = []
            for part in formula.inputs:  # A comprehension would halve the depth that fits.
                inputs.append(fold(part, at_leaf, at_gate, known))
            found = at_gate(formula, inputs)
        known[formula] = found
    return found


def evaluate(formula: Formula, truth_of_leaf: Callable[[int], Array]) -> Array:
    def at_gate(part: Formula, inputs: list[Array]) -> Array:
        return truth_of_count(inputs, part.counts) if inputs else np.asarray(part == TRUE)

    return fold(formula, truth_of_leaf, at_gate)


def substitute(formula: Formula, values: Sequence[Formula]) -> Formula:
    return fold(formula, values.__getitem__, lambda part, inputs: gate(part.accepts, inputs))


def translate[T](
    condition: Condition,
    leaf_of: Callable[[Condition], T | None],
    join: Callable[[int, list[T]], T],
    known: dict[bytes, T],
) -> T:
    """A condition through `join`. `leaf_of` returns None for the connectives to look inside."""
    if (found := known.get(condition.key) or leaf_of(condition)) is None:
        assert isinstance(condition, Symmetric)
        inputs = [translate(part, leaf_of, join, known) for part in condition.parts]
        found = join(sum(1 << count for count in condition.counts), inputs)
    known[condition.key] = found
    return found


class Sides(NamedTuple):
    """Where a condition is false and where it is true. Empty cells can make it neither."""

    false: Formula
    true: Formula

    @classmethod
    def of(cls, formula: Formula) -> Sides:
        return cls(formula.negation, formula)

    @classmethod
    def gate(cls, accepts: int, inputs: Sequence[Sides]) -> Sides:
        """A gate is settled where the counts still possible lie in one run, accepted or not."""
        trues, falses, size = [s.true for s in inputs], [s.false for s in inputs], len(inputs)
        if all(sides.false == sides.true.negation for sides in inputs):
            return cls.of(gate(accepts, trues))
        runs: tuple[list[Formula], list[Formula]] = ([], [])
        for accepted, counts in groupby(range(size + 1), lambda count: accepts >> count & 1):
            run = list(counts)
            runs[accepted].append(
                every(gate(-1 << run[0], trues), gate(-1 << size - run[-1], falses))
            )
        return cls(some(*runs[0]), some(*runs[1]))


class Truths(NamedTuple):
    """Some leaves' truth on a batch of rows."""

    leaves: int
    rows_where: Mapping[int, int]
    all_rows: int


def split(
    formula: Formula, truths: Truths, known: dict[Formula, dict[Formula, int]] | None = None
) -> dict[Formula, int]:
    """Sort a batch's rows by what remains of the formula once their leaves are filled in.

    Take "at least 2 of a, b, c", on four rows that give a and b:

        row  a  b    true so far  accepts    what remains
        0    0  0    0            0b1100     FALSE: c alone cannot reach 2
        1    0  1    1            0b110      c
        2    1  0    1            0b110      c
        3    1  1    2            0b11       TRUE

    Each true input shifts `accepts` down by one. Rows that reach the same state go on together,
    so the work follows the number of states and not of rows. The result is
    {FALSE: 0b0001, TRUE: 0b1000, c: 0b0110}.
    """
    if not formula.leaves & truths.leaves:
        return {formula: truths.all_rows}
    if not formula.inputs:
        true = truths.rows_where[formula.leaves]
        sides = ((FALSE, truths.all_rows ^ true), (TRUE, true))
        return {constant: rows for constant, rows in sides if rows}
    known = {} if known is None else known
    if formula in known:
        return known[formula]

    touched = [part for part in formula.inputs if part.leaves & truths.leaves]
    untouched = tuple(part for part in formula.inputs if not part.leaves & truths.leaves)
    outcomes: dict[Formula, int] = defaultdict(int)
    # A state is the counts still accepted, and the inputs that are only partly filled in.
    states: dict[tuple[int, tuple[Formula, ...]], int] = {(formula.accepts, ()): truths.all_rows}
    for done, part in enumerate(touched, start=1):
        previous, states = states, defaultdict(int)
        for rest, part_rows in split(part, truths, known).items():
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
    known[formula] = outcomes
    return outcomes


def to_bits(truth: Array) -> int:
    return int.from_bytes(np.packbits(truth, bitorder="little").tobytes(), "little")


def positions(bits: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(-(-bits.bit_length() // 8), "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little").view(bool))
