"""The regions in which trees add up to a target, found by the kernel's branch and bound."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numba import typeof

from xaibench.logic.expressions import Array
from xaibench.proof import kernel
from xaibench.proof.forest import Box
from xaibench.proof.grid import runs
from xaibench.proof.limits import Clock

# Leaves looked at in one dive. Short dives come first, since they find a region soonest.
FIRST_WORK, MOST_WORK, GROWTH = 20_000, 1_000_000, 1.05
ROUNDING = 1e-8
STACKED_STATES = 60  # Of the root's size. Deeper ones are far smaller.


def reaching(
    sizes: Sequence[int], trees: Sequence[tuple[list[Box], Array]], target: float, clock: Clock
) -> Iterator[list[Array]]:
    """Regions that together hold every point whose leaves add up to the target.

    Each is a list of cells by axis. A point that some tree has no leaf for is left out.
    """
    if not all(boxes for boxes, _ in trees):
        return
    layout, root = _laid_out(sizes, trees)
    scale = sum(np.abs(values).max() for _, values in trees) + 1
    target = float(max(target, -scale) - ROUNDING * scale)
    depth = kernel.MAX_DEPTH
    stack = np.empty(STACKED_STATES * sum(map(len, root)))
    regions, bounds = np.empty((depth, sum(sizes)), np.uint8), np.empty(depth)
    with clock.stopped():
        kernel.dive.compile(tuple(map(typeof, (layout, root, 0.0, 0, stack, regions, bounds))))

    # The region with the highest bound goes first, and starts from the root's own balance.
    order, work = count(), 0.0
    waiting = [(0.0, next(order), np.packbits(root.allowed))]
    while waiting:
        clock.check()
        state = kernel.State(*map(np.copy, root)) if work else root
        state.allowed[:] = np.unpackbits(heapq.heappop(waiting)[2], count=sum(sizes))
        ending, left = kernel.dive(layout, state, target, int(work), stack, regions, bounds)
        work = min(max(FIRST_WORK, work * GROWTH), MOST_WORK)
        for region, bound in zip(regions[:left], bounds, strict=False):
            heapq.heappush(waiting, (-bound, next(order), np.packbits(region)))
        if ending in (kernel.FOUND, kernel.TOO_DEEP):
            yield [np.flatnonzero(own) for own in np.split(state.allowed, layout.cells_of[1:-1])]


def _laid_out(
    sizes: Sequence[int], trees: Sequence[tuple[list[Box], Array]]
) -> tuple[kernel.Layout, kernel.State]:
    boxes = [box for own, _ in trees for box in own]
    leaf_counts = np.array([len(own) for own, _ in trees])
    leaves_of = _starts(leaf_counts)
    # Set number `axis` is the whole of that axis.
    sets = {(axis, (1 << size) - 1): axis for axis, size in enumerate(sizes)}
    asked = np.array([sets.setdefault(s, len(sets)) for box in boxes for s in box.items()], int)
    leaf = np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
    set_axis = np.array([axis for axis, _ in sets])
    set_spans = [runs(cells) for _, cells in sets]

    owner = np.repeat(np.arange(len(trees)), leaf_counts)[leaf]
    slot_keys, slot = np.unique(set_axis[asked] * len(trees) + owner, return_inverse=True)
    slot_axis, tree = np.divmod(slot_keys, len(trees))
    slots = np.arange(len(tree))
    pattern_keys, found = np.unique(
        np.append(slots * len(sets) + slot_axis, slot * len(sets) + asked), return_inverse=True
    )
    pattern_slot, pattern_set = np.divmod(pattern_keys, len(sets))
    shift = _starts(leaf_counts[tree])[:-1] - leaves_of[tree]
    pattern = np.repeat(found[: len(slots)], leaf_counts[tree])
    pattern[shift[slot] + leaf] = found[len(slots) :]

    set_sizes = np.array(list(map(len, set_spans)))
    span_counts = set_sizes[pattern_set]
    spans_of = _starts(span_counts)
    picked = np.repeat(_starts(set_sizes)[pattern_set] - spans_of[:-1], span_counts)
    ends = np.array([span for own in set_spans for span in own])[picked + np.arange(len(picked))]
    width = max(sizes) + 1
    edge_keys, spans = np.unique(
        (np.repeat(pattern_slot, span_counts)[:, None] * width + ends).ravel(), return_inverse=True
    )
    edge_slot, edges = np.divmod(edge_keys, width)

    slot_counts = np.bincount(slot_axis, minlength=len(sizes))
    parts = (
        *(_starts(sizes), _starts(slot_counts), leaves_of, tree, shift, pattern),
        *(_starts(np.bincount(pattern_slot)), spans_of, spans.reshape(-1, 2)),
        *(_starts(np.bincount(edge_slot)), edges),
    )
    state = kernel.State(
        allowed=np.ones(sum(sizes), np.uint8),
        leaves=np.arange(len(boxes), dtype=np.int32),
        leaf_counts=leaf_counts.astype(np.int32),
        slots=slots.astype(np.int32),
        slot_counts=slot_counts.astype(np.int32),
        moved=np.zeros(len(pattern_keys)),
        values=np.concatenate([values for _, values in trees], dtype=float),
        tops=np.array([values.max() for _, values in trees], float),
    )
    return kernel.Layout(*(part.astype(np.int32) for part in parts)), state


def _starts(counts: Array | Sequence[int]) -> Array:
    return np.append(0, np.cumsum(counts, dtype=int))
