"""Looking for violations with nothing but the model's answers: by its scores, and one by one."""

import math
from collections.abc import Iterator

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.proof.axes import Axis
from xaibench.proof.claims import Claim
from xaibench.proof.limits import Clock

BROOD, PARENTS, FRESH_SHARE = 500, 25, 0.1
PATIENCE = 6
BATCH_CELLS = 500_000


def generations(claim: Claim, starts: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The violations in each generation of an evolution toward them. It never ends.

    The rows that come closest breed. Where they stop improving, it starts again.
    """
    known = np.vstack([starts, np.column_stack([a.draw(BROOD, rng) for a in claim.axes])])
    pool = known[applying] if (applying := claim.applies(known)).any() else known
    parents, merits, stale = pool[:0], np.empty(0), 0
    while True:
        brood = pool[rng.integers(len(pool), size=BROOD)]
        if len(parents):
            bred = parents[rng.integers(len(parents), size=(2, BROOD))]
            crossed = np.where(rng.random(brood.shape) < 0.5, bred[0], bred[1])
            brood = np.where(rng.random((BROOD, 1)) < FRESH_SHARE, brood, crossed)
            brood = _mutated(claim, brood, known, rng)
        brood = np.unique(brood[claim.applies(brood)], axis=0)
        if not len(brood):
            parents, merits = pool[: len(parents) == 0], np.zeros(int(len(parents) == 0))
            yield brood
            continue
        wrong, closeness = claim.judge(brood, scores=True)
        yield brood[wrong]
        closeness = rng.random(len(brood)) if closeness is None else closeness
        stale = 0 if closeness.max() > merits.max(initial=-np.inf) else stale + 1
        parents, merits = np.vstack([brood, parents]), np.concatenate([closeness + wrong, merits])
        kept = np.argsort(-merits, kind="stable")[: PARENTS if stale < PATIENCE else 0]
        parents, merits = parents[kept], merits[kept]


def _mutated(claim: Claim, points: Array, known: Array, rng: np.random.Generator) -> Array:
    """Some rows change in one column, and others in many."""
    width = len(claim.axes)
    changes = rng.random(points.shape) < width ** -rng.uniform(0.3, 1, (len(points), 1))
    changed = points.copy()
    for i, axis in enumerate(claim.axes):
        own = points[changes[:, i], i]
        count = len(own)
        choices = [
            known[rng.integers(len(known), size=count), i],
            axis.draw(count, rng),
            _stepped(axis, own, rng),
        ]
        changed[changes[:, i], i] = np.choose(rng.integers(4, size=count).clip(max=2), choices)
    # A change that takes a row out of the claim is undone on the rules' own columns.
    lost = ~claim.applies(changed)
    read = np.array([axis.name in claim.domain.policy.rule_variables for axis in claim.axes])
    return np.where(lost[:, None] & read, points, changed)


def _stepped(axis: Axis, positions: Array, rng: np.random.Generator) -> Array:
    if axis.usual is None:
        return axis.draw(len(positions), rng)
    low, high = axis.usual
    steps = (high - low) * rng.normal(size=len(positions)) * 10 ** rng.uniform(-3, 0.5)
    return axis.positions((axis.values(positions) + steps).clip(low, high))


def space_of(claim: Claim) -> int:
    return math.prod(axis.size for axis in claim.axes)


def enumerated(claim: Claim, clock: Clock) -> Array:
    """Some violations. There are none only if the model was asked about every point."""
    sizes, firsts = [axis.size for axis in claim.axes], [axis.first for axis in claim.axes]
    rows, total = BROOD, space_of(claim)
    done = 0
    while done < total:
        clock.check()
        numbers, before = np.arange(done, min(done + rows, total)), clock.left
        points = np.empty((len(numbers), len(sizes)), np.int64)
        for i, (size, first) in enumerate(zip(sizes, firsts, strict=True)):
            numbers, points[:, i] = numbers // size, first + numbers % size
        done += rows
        points = points[claim.applies(points)]
        if len(points) and (wrong := claim.judge(points).wrong).any():
            return np.asarray(points[wrong])
        if before - clock.left < 0.1:  # A slow model keeps small batches, to stop on time.
            rows = min(4 * rows, max(BROOD, BATCH_CELLS // len(sizes)))
    return np.empty((0, len(sizes)), np.int64)
