"""Branch and bound, compiled: can the leaves that one point reaches add up to a target?

The sum of each tree's best leaf is a bound, but a loose one, since those leaves lie in different
places. So score is moved between trees. Where one likes young rows and another old ones,

                  young   old   best              young   old   best
    tree 1          3      0     3       ->         2     1.5     2
    tree 2          1      3     3                  2     1.5     2
    sum             4      3     6                  4      3      4

every row keeps its sum, and the bound falls from 6 to 4. `_balance` does this for one axis, by
giving each tree an equal share of the total. Going round the axes is block coordinate descent on
the dual of the linear relaxation. Any number of rounds gives a true bound. Cells and leaves that
cannot reach the target are dropped on the way, and when the bound stalls, an axis is cut in two.

A slot is one tree on one axis. Its leaves ask for a few different sets of cells, its patterns, and
the ends of those cut the axis into runs. An array named `..._of` holds where each owner's part of
another array starts.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from xaibench.compiling import compiled
from xaibench.logic.expressions import Array

EXHAUSTED, FOUND, PAUSED, TOO_DEEP = range(4)
MAX_DEPTH = 250
MOST_ROUNDS = 30
WORTH_A_ROUND = 0.1
NONE = -np.inf


class Layout(NamedTuple):
    """The trees. It never changes.

    Attributes:
        tree: Of each slot.
        pattern: At `shift[slot] + leaf`, the leaf's pattern in that slot.
        spans: A pattern's cells, as pairs of a first run and the run after the last.
        edges: The first cell of each run of a slot, and then the end of the axis.
    """

    cells_of: Array
    slots_of: Array
    leaves_of: Array
    tree: Array
    shift: Array
    pattern: Array
    patterns_of: Array
    spans_of: Array
    spans: Array
    edges_of: Array
    edges: Array


class State(NamedTuple):
    """One region. The leaves and slots that still matter come first in their owner's part.

    Attributes:
        moved: The score that was moved to the leaves of each pattern.
        values: Of each leaf, with all that was moved to it.
        tops: The best value in each tree.
    """

    allowed: Array
    leaves: Array
    leaf_counts: Array
    slots: Array
    slot_counts: Array
    moved: Array
    values: Array
    tops: Array


_compiled = partial(compiled, error_model="numpy")


@_compiled
def _balance(
    at: Layout, state: State, axis: int, target: float, best: Array, runs: Array, cut: Array
) -> float:
    """Returns the new bound. `cut` gets the merit of a cut, its cell, and the best cell."""
    allowed, leaves, leaf_counts, slots, slot_counts, moved, values, tops = state
    pattern, patterns_of, spans_of, spans = at.pattern, at.patterns_of, at.spans_of, at.spans
    edges_of, edges, leaves_of, trees, shifts = (
        at.edges_of,
        at.edges,
        at.leaves_of,
        at.tree,
        at.shift,
    )
    first_cell, first_slot = at.cells_of[axis], at.slots_of[axis]
    cells = at.cells_of[axis + 1] - first_cell
    rank = np.zeros(cells + 1, np.int32)  # Allowed cells are worked on without the gaps.
    for cell in range(cells):
        rank[cell + 1] = rank[cell] + allowed[first_cell + cell]
    size = rank[cells]
    # Steps from one cell to the next: of the total, of the trees with no leaf, and their sizes.
    steps = np.zeros((3, size + 1))

    # What each tree can give on each run, with nothing moved along this axis.
    rest, i = 0.0, first_slot
    while i < first_slot + slot_counts[axis]:
        slot = slots[i]
        tree, shift = trees[slot], shifts[slot]
        start, end = leaves_of[tree], leaves_of[tree] + leaf_counts[tree]
        for p in range(patterns_of[slot], patterns_of[slot + 1]):
            best[p] = NONE
        for j in range(start, end):
            p = pattern[shift + leaves[j]]
            best[p] = max(best[p], values[leaves[j]])
        for run in range(edges_of[slot], edges_of[slot + 1]):
            runs[run] = NONE
        divides, top = False, NONE
        for p in range(patterns_of[slot], patterns_of[slot + 1]):
            if best[p] > NONE:
                own, covered = best[p] - moved[p], 0
                top = max(top, own)
                for span in range(spans_of[p], spans_of[p + 1]):
                    covered += rank[edges[spans[span, 1]]] - rank[edges[spans[span, 0]]]
                    for run in range(spans[span, 0], spans[span, 1]):
                        runs[run] = max(runs[run], own)
                divides |= covered < size
        if not divides:  # The tree no longer cares about this axis.
            for j in range(start, end):
                values[leaves[j]] -= moved[pattern[shift + leaves[j]]]
            tops[tree] = top
            slot_counts[axis] -= 1
            slots[i] = slots[first_slot + slot_counts[axis]]
            continue
        i += 1
        rest -= tops[tree]
        before = NONE
        for run in range(edges_of[slot], edges_of[slot + 1] - 1):
            low, high = rank[edges[run]], rank[edges[run + 1]]
            if low < high:
                row, amount = (0, runs[run]) if runs[run] > NONE else (1, 1.0)
                steps[row, low] += amount
                steps[row, high] -= amount
                if before > NONE and runs[run] > NONE:
                    steps[2, low] += abs(runs[run] - before) + 1e-9
                before = runs[run]
    for top in tops:
        rest += top

    # The total on each cell, and a table that gives the largest on any run in two look-ups.
    levels = 1
    while 1 << levels <= size:
        levels += 1
    largest = np.empty((levels, size + 1))
    total, lacking, peak = 0.0, 0.0, NONE
    for cell in range(cells):
        if allowed[first_cell + cell]:
            total += steps[0, rank[cell]]
            lacking += steps[1, rank[cell]]
            keep = lacking < 0.5 and total + rest >= target
            allowed[first_cell + cell] = keep
            largest[0, rank[cell]] = total if keep else NONE
            if keep and total > peak:
                peak, cut[2] = total, first_cell + cell
    if peak == NONE:
        return NONE
    for level in range(1, levels):
        for k in range(size + 1 - (1 << level)):
            largest[level, k] = max(largest[level - 1, k], largest[level - 1, k + (1 << level - 1)])

    # Each tree gets an equal share of that, and drops the leaves that fall too far behind.
    share, spare = 1 / max(slot_counts[axis], 1), peak + rest - target
    for i in range(first_slot, first_slot + slot_counts[axis]):
        slot = slots[i]
        for run in range(edges_of[slot], edges_of[slot + 1] - 1):
            low, high = rank[edges[run]], rank[edges[run + 1]]
            if low < high and runs[run] > NONE:
                level = 0
                while 2 << level <= high - low:
                    level += 1
                most = max(largest[level, low], largest[level, high - (1 << level)])
                runs[run] = most * share - runs[run]
            else:
                runs[run] = NONE
        for p in range(patterns_of[slot], patterns_of[slot + 1]):
            if best[p] > NONE:
                most = NONE
                for span in range(spans_of[p], spans_of[p + 1]):
                    for run in range(spans[span, 0], spans[span, 1]):
                        most = max(most, runs[run])
                best[p], moved[p] = most - moved[p], most
        tree, shift = trees[slot], shifts[slot]
        tops[tree] = peak * share
        kept, least = leaves_of[tree], peak * share - spare - 1e-12
        for j in range(kept, kept + leaf_counts[tree]):
            leaf = leaves[j]
            values[leaf] += best[pattern[shift + leaf]]
            leaves[kept] = leaf
            kept += values[leaf] >= least
        leaf_counts[tree] = kept - leaves_of[tree]

    # Cut where the trees' steps on either side weigh the same.
    low, high = 0, size - 1
    while largest[0, low] == NONE:
        low += 1
    while largest[0, high] == NONE:
        high -= 1
    weight = 0.0
    for k in range(low + 1, high + 1):
        weight += steps[2, k]
    cut[0], left = 0.0, 0.0
    for cell in range(cells):
        k = rank[cell]
        if low < k <= high and rank[cell + 1] > k:
            merit = (left + steps[2, k]) * (weight - left)
            if merit > cut[0]:
                cut[0], cut[1] = merit, first_cell + cell
            left += steps[2, k]
    return peak + rest


@_compiled
def _carry(at: Layout, state: State, stack: Array, k: int, saving: bool) -> int:
    """Copy what is still live to the stack from position `k` on, or back. Returns the end."""
    _, leaves, leaf_counts, slots, slot_counts, moved, values, tops = state
    for tree in range(len(tops)):
        if saving:
            stack[k], stack[k + 1] = leaf_counts[tree], tops[tree]
        leaf_counts[tree], tops[tree] = stack[k], stack[k + 1]
        k += 2
        for j in range(at.leaves_of[tree], at.leaves_of[tree] + leaf_counts[tree]):
            if saving:
                stack[k], stack[k + 1] = leaves[j], values[leaves[j]]
            leaves[j] = stack[k]
            values[leaves[j]] = stack[k + 1]
            k += 2
    for axis in range(len(slot_counts)):
        if saving:
            stack[k] = slot_counts[axis]
        slot_counts[axis] = stack[k]
        k += 1
        for i in range(at.slots_of[axis], at.slots_of[axis] + slot_counts[axis]):
            if saving:
                stack[k] = slots[i]
            slots[i] = stack[k]
            k += 1
            for p in range(at.patterns_of[slots[i]], at.patterns_of[slots[i] + 1]):
                if saving:
                    stack[k] = moved[p]
                moved[p] = stack[k]
                k += 1
    return k


@_compiled
def dive(
    at: Layout, state: State, target: float, work: int, stack: Array, regions: Array, bounds: Array
) -> tuple[int, int]:
    """Search depth first, until about `work` leaves have been looked at.

    Returns how it ended, and how many regions are still to be searched. They are in `regions`,
    each with its bound. If a region was found, it is the state's own.
    """
    best, runs = np.empty(len(state.moved)), np.empty(len(at.edges))
    starts, cut = np.zeros(MAX_DEPTH + 1, np.int64), np.zeros(3)
    allowed, depth = state.allowed, 0
    while True:
        bound, merit, where, promising, cut_axis = np.inf, 0.0, 0, 0, 0
        for round_number in range(10**6):
            before, merit, dividing = bound, 0.0, 0
            for axis in range(len(state.slot_counts)):
                if state.slot_counts[axis] and bound >= target:
                    bound = _balance(at, state, axis, target, best, runs, cut)
                    dividing += state.slot_counts[axis]
                    if cut[0] > merit:
                        merit, where, promising, cut_axis = cut[0], int(cut[1]), int(cut[2]), axis
            for count in state.leaf_counts:
                work -= count
            if bound < target:
                break
            if not dividing:
                if state.tops.sum() >= target:
                    return FOUND, depth
                bound = NONE
                break
            stalled = before - bound < WORTH_A_ROUND * (bound - target)
            if merit and (stalled or round_number >= MOST_ROUNDS):
                break

        if bound >= target:
            # No region takes more room than the one that it is part of.
            if depth == MAX_DEPTH - 1 or starts[depth] + starts[1] > len(stack):
                return TOO_DEEP, depth
            starts[depth + 1] = _carry(at, state, stack, starts[depth], True)
            upper_first = promising >= where
            for cell in range(len(allowed)):
                on_axis = at.cells_of[cut_axis] <= cell < at.cells_of[cut_axis + 1]
                first = (cell >= where) == upper_first
                regions[depth, cell] = allowed[cell] and not (on_axis and first)
                allowed[cell] = allowed[cell] and (first or not on_axis)
            bounds[depth] = bound
            depth += 1
            if work < 0:
                for cell in range(len(allowed)):
                    regions[depth, cell] = allowed[cell]
                bounds[depth] = bound
                return PAUSED, depth + 1
        elif depth:
            depth -= 1
            _carry(at, state, stack, starts[depth], False)
            for cell in range(len(allowed)):
                allowed[cell] = regions[depth, cell]
        else:
            return EXHAUSTED, 0
