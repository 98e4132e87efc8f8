"""Making violations easy to read: each value becomes a real row's, or else a round one."""

import numpy as np

from xaibench.data.crossings import rounded
from xaibench.logic.expressions import Array
from xaibench.proof.claims import Claim
from xaibench.proof.limits import Clock

DIGITS = (1, 2, 3, 4, 6, 9)
ROUNDS = 12


def shrunk(claim: Claim, points: Array, clock: Clock) -> Array:
    """Every change is put to the model, so the points that come back are violations too."""
    options = _options(claim, points)
    points, ranks = points.copy(), np.full(points.shape, options.shape[2])
    for _ in range(ROUNDS):
        better = np.arange(options.shape[2]) < ranks[:, :, None]
        # An option that a value already equals ends the search for that value.
        row, axis, rank = np.nonzero(better & ~(options == points[:, :, None]).cumsum(2, bool))
        if not len(row) or not clock.left:
            break
        tries = points[row]
        tries[np.arange(len(row)), axis] = options[row, axis, rank]
        kept = np.flatnonzero(claim.judge(tries).wrong)
        if not len(kept):
            break
        _, best = np.unique(row[kept] * points.shape[1] + axis[kept], return_index=True)
        row, axis, rank = (each[kept[best]] for each in (row, axis, rank))
        # Changes that work alone may not work together: take the longest run of them that does.
        runs = points[row]
        for i in range(len(row)):
            runs[i:][row[i:] == row[i], axis[i]] = options[row[i], axis[i], rank[i]]
        for i in np.flatnonzero(claim.judge(runs).wrong).tolist():
            points[row[i]] = runs[i]
            made = np.flatnonzero(row[: i + 1] == row[i])
            ranks[row[i], axis[made]] = rank[made]
    return np.asarray(points[np.sort(np.unique(points, axis=0, return_index=True)[1])])


def _options(claim: Claim, points: Array) -> Array:
    """By point and axis, the positions to try, simplest first."""
    anchors = _anchors(claim, points)
    options = np.repeat(points[:, :, None], 1 + 3 * len(DIGITS), axis=2)
    options[:, :, 0] = anchors
    for i, axis in enumerate(claim.axes):
        if axis.usual is None:
            continue
        values = axis.values(points[:, i]).astype(float)
        for j, digits in enumerate(DIGITS):
            with np.errstate(all="ignore"):
                unit = 10 ** (np.floor(np.log10(np.abs(values) + 1e-9)) + 1 - digits)
                for k, shift in enumerate((0, -1, 1)):
                    options[:, i, 1 + 3 * j + k] = axis.positions(
                        rounded(values + shift * unit, digits)
                    )
    return options


def _anchors(claim: Claim, points: Array) -> Array:
    """The background row that is most like each point. With no background, zeros."""
    real = claim.domain.real_points
    if not len(real):
        return np.array([axis.positions(np.zeros(1))[0] for axis in claim.axes])
    real = np.hstack([real, real[:, claim.varied]])
    distances = np.zeros((len(points), len(real)))
    for i, axis in enumerate(claim.axes):
        if axis.usual is None:
            distances += points[:, i, None] != real[:, i]
        else:  # By the share of real rows that lie between, which suits any scale.
            own, others = (np.searchsorted(np.sort(real[:, i]), p[:, i]) for p in (points, real))
            distances += np.abs(own[:, None] - others) / len(real)
    return np.asarray(real[distances.argmin(axis=1)])
