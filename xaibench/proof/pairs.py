"""A short proof for a rule about pairs: no single tree ever moves the wrong way.

It settles a column that no tree reads, and a model that was trained with a monotone constraint.
"""

import numpy as np

from xaibench.logic.formulas import members
from xaibench.proof.events import Above, Events
from xaibench.proof.forest import Box, Forest
from xaibench.proof.limits import Clock
from xaibench.proof.queries import Query, telling_changes


def no_tree_turns(query: Query, events: Events, forest: Forest, clock: Clock) -> bool:
    """For a query that asks the trees about both rows."""
    varied, changes = events.twins[1], telling_changes(*query.demands)
    leaves = (events.leaves[number] for number in members(query.event.leaves))
    order = next((leaf for leaf in leaves if isinstance(leaf, Above)), None)

    def can_pair(first: Box, second: Box) -> bool:
        if order is not None:
            [axis] = varied
            lower, upper = (first, second) if order.lower == axis else (second, first)
            low, high = (box[axis] & forest.grid.filled(axis) for box in (lower, upper))
            if not low or (low & -low).bit_length() >= high.bit_length():
                return False
        return all(cells & second.get(a, -1) for a, cells in first.items() if a not in varied)

    for tree in forest.trees:
        clock.check()
        # A leaf that reads none of the varied axes takes both rows or neither.
        reading = [i for i, box in enumerate(tree.boxes) if not varied.keys().isdisjoint(box)]
        values = tree.values[reading]
        turns = np.any([s * values[:, None, c] > s * values[:, c] for c, s in changes], axis=0)
        boxes = [tree.boxes[i] for i in reading]
        if any(can_pair(boxes[i], boxes[j]) for i, j in np.argwhere(turns).tolist()):
            return False
    return True
