"""The branch and bound against every point of a small grid."""

import numpy as np
import pytest

from xaibench.logic.formulas import members, to_bits
from xaibench.proof import bounds
from xaibench.proof.limits import Clock


def random_boxes(rng, sizes, box, depth):
    axis = int(rng.integers(len(sizes)))
    cells = box.get(axis, (1 << sizes[axis]) - 1)
    in_order = (1 << int(rng.integers(sizes[axis]))) - 1
    left = cells & (in_order if rng.random() < 0.7 else to_bits(rng.random(sizes[axis]) < 0.5))
    if not depth or left in (0, cells):
        return random_boxes(rng, sizes, box, depth - 1) if depth else [box]
    halves = (random_boxes(rng, sizes, box | {axis: c}, depth - 1) for c in (left, cells ^ left))
    return [each for half in halves for each in half]


@pytest.mark.parametrize("seed", range(60))
def test_the_regions_are_just_the_points_that_reach_the_target(seed, monkeypatch):
    monkeypatch.setattr(bounds, "FIRST_WORK", [1, 10**6][seed % 2])
    monkeypatch.setattr(bounds, "STACKED_STATES", 2 if seed % 10 == 9 else 60)
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 10, rng.integers(1, 6)).tolist()
    trees, totals = [], np.zeros(sizes)
    for _ in range(rng.integers(1, 40)):
        boxes = random_boxes(rng, sizes, {}, rng.integers(6))
        boxes = boxes[len(boxes) > 4 and rng.random() < 0.1 :]  # A tree may leave a gap.
        values = rng.normal(size=len(boxes)).round(seed % 3 * 3)
        trees.append((boxes, values))
        own = np.full(sizes, -np.inf)
        for box, value in zip(boxes, values, strict=True):
            sides = (list(members(box.get(a, (1 << size) - 1))) for a, size in enumerate(sizes))
            own[np.ix_(*sides)] = value
        totals += own
    levels = np.unique(totals[np.isfinite(totals)])
    for target in [*levels[-1:] + 1e-4, *levels[-1:], *levels[-20:][:1]]:
        found = np.zeros(sizes, bool)
        for cells in bounds.reaching(sizes, trees, target, Clock(600)):
            found[np.ix_(*cells)] = True
        wanted = totals >= target - 1e-9
        # Where the stack is too short, a region is handed over unsearched.
        assert found[wanted].all() and (seed % 10 == 9 or not found[~wanted].any())
