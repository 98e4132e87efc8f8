"""An event as lists of boxes. Each of its points lies in one box of every list.

To a search, such a list is one more tree, whose leaves add nothing and do not fill the space. A
linear comparison becomes a staircase of the cells in which it may hold.
"""

import math
from collections.abc import Iterator

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.expressions import UNKNOWN, Array, Condition
from xaibench.logic.formulas import Formula, members
from xaibench.proof.atoms import terms
from xaibench.proof.events import Events, Inside, Relation
from xaibench.proof.forest import Box
from xaibench.proof.grid import runs
from xaibench.proof.witness import may_hold

MOST_CELLS, MOST_BOXES = 2**17, 3_000


def covers(events: Events, parts: list[Formula]) -> Iterator[list[Box]]:
    """One for each part that is small enough. Leaving one out only widens the search."""
    for part in parts:
        if edges := _edges(events, part):
            boxes = list(_boxes(_possible(events, part, edges), list(edges.items())))
            if len(boxes) <= MOST_BOXES:
                yield boxes


def _edges(events: Events, part: Formula) -> dict[int, Array] | None:
    """For each axis that it reads, the cells at which a group of cells starts, and the end."""
    needed: dict[int, set[int]] = {}
    smooth = set()
    for number in members(part.leaves):
        leaf = events.leaves[number]
        if isinstance(leaf, Inside):
            needed.setdefault(leaf.axis, set()).update(*runs(leaf.cells))
        elif isinstance(leaf, Relation) and leaf.sides:
            for _, term in (each for side in leaf.sides for each in terms(side)):
                for axis in (
                    leaf.axes[name] for name in (term.variables if term is not None else ())
                ):
                    count = events.grid.filled(axis).bit_length()
                    stepped = isinstance(term, Condition)
                    needed.setdefault(axis, set()).update(range(count * stepped), [count])
                    smooth.add(axis)
    for groups in (1024, 256, 64, 24, 8, 1):
        edges = {}
        for axis, own in needed.items():
            size = len(events.grid.starts[axis])
            spread = np.linspace(0, size, 1 + (groups if axis in smooth else 1)).astype(int)
            edges[axis] = np.unique([*own, *spread])
        if math.prod(len(own) - 1 for own in edges.values()) <= MOST_CELLS:
            return edges
    return None


def _possible(events: Events, part: Formula, edges: dict[int, Array]) -> Array:
    """For each combination of groups, whether the part may hold there."""
    grid, shape = events.grid, [len(own) - 1 for own in edges.values()]
    groups = dict(zip(edges, np.indices(shape).reshape(len(shape), -1), strict=True))

    def truth(number: int) -> Array:
        leaf = events.leaves[number]
        if isinstance(leaf, Inside):
            return np.asarray(events.mask(number)[edges[leaf.axis][groups[leaf.axis]]])
        if not (isinstance(leaf, Relation) and leaf.sides):
            return np.full(math.prod(shape), UNKNOWN, np.int8)
        lows = {a: grid.starts[a][edges[a][groups[a]]] for a in leaf.axes.values()}
        highs = {a: grid.ends[a][edges[a][groups[a] + 1] - 1] for a in leaf.axes.values()}
        true, false = (may_hold(grid.axes, lows, highs, [(leaf, t)]) for t in (True, False))
        return np.where(true == false, np.int8(UNKNOWN), true)

    return np.asarray(formulas.evaluate(part, truth) != 0).reshape(shape)


def _boxes(mask: Array, edges: list[tuple[int, Array]]) -> Iterator[Box]:
    """Groups of the first axis that are alike in all the others share their boxes."""
    if mask.all() or not mask.any():
        yield from [{}] * bool(mask.any())
        return
    (axis, own), alike = edges[0], dict[bytes, list[int]]()
    for group, rest in enumerate(mask):
        alike.setdefault(rest.tobytes(), []).append(group)
    for groups in alike.values():
        cells = sum((1 << int(own[group + 1])) - (1 << int(own[group])) for group in groups)
        yield from ({axis: cells, **box} for box in _boxes(mask[groups[0]], edges[1:]))
