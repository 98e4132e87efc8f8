"""Conditions as formulas, and the independent factors that an event comes apart into.

`(age >= 18) & (debt <= 0.4 * income)` has two factors, since no variable is in both. The first is
counted exactly. The second has no table, so it is a tangle.
"""

import math
from collections.abc import Iterable, Sequence
from threading import Lock
from typing import NamedTuple

from xaibench.logic import formulas
from xaibench.logic.cells import Cells
from xaibench.logic.counting import Atoms, Counter, Group, TooManyStates
from xaibench.logic.expressions import Array, Condition, IsEmpty, Symmetric, Values, Variable
from xaibench.logic.formulas import FALSE, TRUE, Formula, Sides, every, members
from xaibench.logic.tangles import Tangle


class Factor(NamedTuple):
    """Some variables, as a bit set, and what each of several events asks of them."""

    variables: int
    events: list[Formula]


class KnownFalse(Condition):
    """The second leaf of an atom that can be unknown."""

    def __init__(self, atom: Condition) -> None:
        super().__init__(f"~{atom.bracketed}", [atom])
        self.atom = atom

    def compute(self, values: Values) -> Array:
        return values[self.atom] == 0  # type: ignore[no-any-return]

    @property
    def cuts(self) -> tuple[float, ...] | None:
        return self.atom.cuts


class Space:
    """Uniform draws of these variables. An atom gets its leaf when it is first met."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = list(variables)
        self._bit_of = {variable.name: 1 << i for i, variable in enumerate(self.variables)}
        self._atoms: list[Condition] = []
        self._numbering = Lock()
        self._sides: dict[bytes, Sides] = {}
        self._reads: dict[int, int] = {}
        self._groups: dict[tuple[int, int], Group | None] = {}
        self._counters: dict[tuple[int, int], Counter | None] = {}
        self._tangles: dict[tuple[int, frozenset[Formula]], Tangle] = {}
        self._factored: dict[Formula, list[Formula]] = {TRUE: [TRUE], FALSE: [FALSE]}
        self._chances: dict[Formula, float] = {TRUE: 1.0, FALSE: 0.0}

    def sides(self, condition: Condition) -> Sides:
        with self._numbering:  # Threads may audit one problem at once.
            return formulas.translate(condition, self._leaves_for, Sides.gate, self._sides)

    def sides_if(self, condition: Condition, part: Condition, truth: bool) -> Sides:
        """With one part's truth fixed."""
        fixed = {part.key: Sides.of(TRUE if truth else FALSE)}
        return formulas.translate(
            condition,
            lambda p: None if isinstance(p, Symmetric) else self.sides(p),
            Sides.gate,
            fixed,
        )

    def bits(self, names: Iterable[str]) -> int:
        return sum(self._bit_of[name] for name in names)

    def listed(self, variables: int) -> list[Variable]:
        return [self.variables[number] for number in members(variables)]

    def atoms(self, leaves: int) -> Atoms:
        return {1 << number: self._atoms[number] for number in members(leaves)}

    def chance(self, event: Formula) -> float:
        return math.prod(map(self._chance_of_factor, self._factors_of(event)))

    def is_possible(self, event: Formula) -> bool:
        """Unlike a product of many chances, this cannot round to nothing."""
        return all(map(self._chance_of_factor, self._factors_of(event)))

    def shares(self, events: Sequence[Formula]) -> tuple[float, ...]:
        """The events' chances as shares of their sum. Factors that all of them have cancel."""
        factors = [self._factors_of(event) for event in events]
        common = set.intersection(*(set(each) for each in factors if FALSE not in each))
        chances = [
            math.prod(self._chance_of_factor(f) for f in each if f not in common)
            for each in factors
        ]
        return tuple(chance / sum(chances) for chance in chances)

    def is_counted(self, event: Formula) -> bool:
        return all(self.counter(factor) for factor in self.factors([event]))

    def factors(self, events: Sequence[Formula], including: int = 0) -> list[Factor]:
        """What the events' conjuncts join, and each other variable in `including` by itself."""
        reads = {part: self.variables_in(part.leaves) for e in events for part in e.conjuncts}
        joined = connected([*reads.values(), *(1 << number for number in members(including))])
        home = {number: bits for bits in joined for number in members(bits)}
        parts: dict[int, list[list[Formula]]] = {bits: [[] for _ in events] for bits in joined}
        for i, event in enumerate(events):
            for part in event.conjuncts:
                parts[home[reads[part].bit_length() - 1]][i].append(part)
        return [Factor(bits, [every(*each) for each in asked]) for bits, asked in parts.items()]

    def counter(self, factor: Factor) -> Counter | None:
        """One that has counted each of the factor's events, or None if it cannot."""
        leaves = 0
        for event in factor.events:
            leaves |= event.leaves
        key = (factor.variables, leaves)
        if key not in self._counters:
            groups = [self._group(*each) for each in self.groupings(factor.variables, leaves)]
            self._counters[key] = Counter(list(filter(None, groups))) if all(groups) else None
        try:
            for event in factor.events if (counter := self._counters[key]) else ():
                assert counter
                counter.chance(event)
        except TooManyStates:
            self._counters[key] = None
        return self._counters[key]

    def groupings(self, variables: int, leaves: int) -> list[tuple[int, int]]:
        """The variables that these leaves' atoms join, each set with its leaves."""
        reads = {1 << number: self.variables_in(1 << number) for number in members(leaves)}
        joined = connected([*reads.values(), *(1 << number for number in members(variables))])
        return [(bits, sum(leaf for leaf in reads if reads[leaf] & bits)) for bits in joined]

    def tangle(self, variables: int, event: Formula) -> Tangle:
        key = (variables, frozenset(event.conjuncts))
        if key not in self._tangles:
            # A fixed order, so that rows do not depend on which spelling came first.
            waiting = {part: self.variables_in(part.leaves) for part in sorted(key[1], key=hash)}
            domains = {}
            for number in members(variables):
                own = [part for part, reads in waiting.items() if reads == 1 << number]
                if (domain := self._domain(number, every(*own))) is None:
                    own, domain = [], Cells.cut(self.variables[number], ())
                domains[self.variables[number].name] = domain
                waiting = {part: reads for part, reads in waiting.items() if part not in own}
            names = {part: [v.name for v in self.listed(reads)] for part, reads in waiting.items()}
            self._tangles[key] = Tangle(domains, names, self._atoms)
        return self._tangles[key]

    def _domain(self, number: int, event: Formula) -> Cells | None:
        """The cells of one variable on which an event in that variable alone holds."""
        if event == TRUE or not (group := self._group(1 << number, event.leaves)):
            return None
        cells = group.cells[0] if group.cells else Cells.each_value(self.variables[number])
        return cells.only(formulas.positions(formulas.split(event, group.truths).get(TRUE, 0)))

    def _group(self, variables: int, leaves: int) -> Group | None:
        if (variables, leaves) not in self._groups:
            group = Group.tabulate(self.listed(variables), self.atoms(leaves))
            self._groups[variables, leaves] = group
        return self._groups[variables, leaves]

    def _factors_of(self, event: Formula) -> list[Formula]:
        if event not in self._factored:
            self._factored[event] = [factor.events[0] for factor in self.factors([event])]
        return self._factored[event]

    def _chance_of_factor(self, event: Formula) -> float:
        if event not in self._chances:
            factor = Factor(self.variables_in(event.leaves), [event])
            counter = self.counter(factor)
            self._chances[event] = (
                counter.chance(event) if counter else self.tangle(factor.variables, event).chance
            )
        return self._chances[event]

    def variables_in(self, leaves: int) -> int:
        if leaves not in self._reads:
            names = {name for number in members(leaves) for name in self._atoms[number].variables}
            self._reads[leaves] = self.bits(names)
        return self._reads[leaves]

    def _leaves_for(self, part: Condition) -> Sides | None:
        if isinstance(part, Symmetric):
            return None
        true = formulas.leaf(len(self._atoms))
        self._atoms.append(part)
        if isinstance(part, IsEmpty) or not any(v.missing for v in part.variables.values()):
            return Sides.of(true)
        self._atoms.append(KnownFalse(part))
        return Sides(formulas.leaf(len(self._atoms) - 1), true)


def connected(bit_sets: Iterable[int]) -> list[int]:
    """The unions of the sets that overlap, in order of their lowest bit."""
    unions: list[int] = []
    seen = 0
    for bits in bit_sets:
        if not bits & seen:
            unions.append(bits)
        elif bits not in unions:
            linked = sum(union for union in unions if union & bits)
            unions = [*(union for union in unions if not union & bits), linked | bits]
        seen |= bits
    return sorted(unions, key=lambda bits: bits & -bits)
