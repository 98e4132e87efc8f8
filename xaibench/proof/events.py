"""Conditions and decisions as formulas whose leaves speak of cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.expressions import Array, Comparison, Condition, Expression, Symmetric
from xaibench.logic.formulas import FALSE, TRUE, Formula, Sides, every, members, some, to_bits
from xaibench.logic.policy import Policy
from xaibench.proof.atoms import is_linear, is_tabulated, table
from xaibench.proof.domain import Domain
from xaibench.proof.grid import Grid


@dataclass(frozen=True)
class Inside:
    axis: int
    cells: int


@dataclass(frozen=True)
class Above:
    """That an axis is in a later cell than its twin or, unless `strictly`, in the same one."""

    upper: int
    lower: int
    strictly: bool


@dataclass(frozen=True, eq=False)
class Relation:
    """An atom that runs across cells. It means nothing where one of its cells is empty.

    Attributes:
        axes: The axis of each of its variables.
        sides: For a linear one, the smaller and the larger side of a strict comparison.
    """

    atom: Condition
    axes: Mapping[str, int]
    sides: tuple[Expression, Expression] | None


Leaf = Inside | Above | Relation


class Events:
    """`row` is 0, or 1 for the second row of a pair, which has its own copy of `varied`.

    Attributes:
        leaves: What each leaf of the formulas says.
        twins: For each row, the axes that stand in for the domain's own.
        opposites: The pairs of leaves that say "less" and "more" of the same two sides.
    """

    def __init__(self, domain: Domain, grid: Grid, varied: Sequence[int] = ()) -> None:
        self.domain, self.grid = domain, grid.with_twins(varied)
        twins = {axis: len(grid.axes) + i for i, axis in enumerate(varied)}
        self.twins: tuple[dict[int, int], ...] = ({}, twins)
        self.leaves: list[Leaf] = []
        self.opposites: set[tuple[Formula, Formula]] = set()
        self._formulas: dict[object, Formula] = {}
        self._sides: tuple[dict[bytes, Sides], ...] = ({}, {})

    def sides(self, condition: Condition, row: int = 0) -> Sides:
        return formulas.translate(
            condition, lambda part: self._atom(part, row), Sides.gate, self._sides[row]
        )

    def outcomes(
        self, policy: Policy, row: int = 0, given: Mapping[str, bool] | None = None
    ) -> list[Formula]:
        """Each outcome's event, with the truth of some conditions taken as given."""
        leaves = [
            Sides.of(TRUE if given[name] else FALSE)
            if given and name in given
            else self.sides(condition, row)
            for name, condition in policy.conditions.items()
        ]
        known: dict[Formula, Sides] = {}
        return [
            formulas.fold(f, leaves.__getitem__, lambda g, s: Sides.gate(g.accepts, s), known).true
            for f in policy.decision
        ]

    def inside(self, axis: int, cells: int) -> Formula:
        if cells in (0, self.grid.everything[axis]):
            return TRUE if cells else FALSE
        return self.leaf(Inside(axis, cells))

    def filled(self, *axes: int) -> Formula:
        return every(*(self.inside(axis, self.grid.filled(axis)) for axis in axes))

    def leaf(self, meaning: Leaf, key: object = None) -> Formula:
        if (key := key or meaning) not in self._formulas:
            self._formulas[key] = formulas.leaf(len(self.leaves))
            self.leaves.append(meaning)
        return self._formulas[key]

    def relations(self, event: Formula) -> Iterator[tuple[int, Relation]]:
        for number in members(event.leaves):
            if isinstance(leaf := self.leaves[number], Relation):
                yield number, leaf

    def region(self, event: Formula) -> tuple[dict[int, int], list[Formula]]:
        """The event as a box, and the conjuncts that a box cannot say."""
        box: dict[int, int] = {}
        rest = []
        for part in event.conjuncts:
            leaves = [self.leaves[number] for number in members(part.leaves)]
            axes = {leaf.axis if isinstance(leaf, Inside) else None for leaf in leaves}
            if len(axes) != 1 or (axis := axes.pop()) is None:
                rest.append(part)
                continue
            cells = to_bits(formulas.evaluate(part, self.mask))
            box[axis] = box.get(axis, cells) & cells
        return box, rest

    def mask(self, number: int) -> Array:
        leaf = self.leaves[number]
        assert isinstance(leaf, Inside)
        mask = np.zeros(len(self.grid.starts[leaf.axis]), bool)
        mask[formulas.positions(leaf.cells)] = True
        return mask

    def _atom(self, atom: Condition, row: int) -> Sides | None:
        if isinstance(atom, Symmetric):
            return None
        index = self.domain.index
        axes = {name: self.twins[row].get(index[name], index[name]) for name in atom.variables}
        numbers = list(axes.values())
        if is_tabulated(atom, self.domain):
            own = [self.grid.axes[i] for i in numbers]
            truths = table(atom, own, [self.grid.starts[i] for i in numbers])
            true = self._where(truths == 1, numbers)
            known = (truths >= 0).all()
            return Sides.of(true) if known else Sides(self._where(truths == 0, numbers), true)
        if isinstance(atom, Comparison) and is_linear(atom, self.domain):
            true = self._compared(atom, axes)
        else:
            true = self.leaf(Relation(atom, axes, None), (atom.key, *numbers))
        filled = self.filled(*numbers)
        return Sides(every(filled, true.negation), every(filled, true))

    def _where(self, mask: Array, axes: list[int]) -> Formula:
        """The event that a row is in one of the cells that a table marks."""
        if len(axes) == 1:
            return self.inside(axes[0], to_bits(mask))
        slices, which = np.unique(mask.reshape(len(mask), -1), axis=0, return_inverse=True)
        return some(
            *(
                every(
                    self.inside(axes[0], to_bits(which.ravel() == i)),
                    self._where(each.reshape(mask.shape[1:]), axes[1:]),
                )
                for i, each in enumerate(slices)
            )
        )

    def _compared(self, atom: Comparison, axes: Mapping[str, int]) -> Formula:
        """In terms of "less" and "more", so that `a <= b` and `a > b` are known to be opposites."""
        less, more = (
            self.leaf(Relation(atom, axes, (a, b)), (a.key, b.key, *sorted(axes.values())))
            for a, b in ((atom.left, atom.right), (atom.right, atom.left))
        )
        self.opposites.add((less, more))
        unequal = some(less, more)
        return {
            "<": less,
            ">": more,
            "<=": more.negation,
            ">=": less.negation,
            "!=": unequal,
            "==": unequal.negation,
        }[atom.symbol]
