"""Find identical rows. Boolean problems repeat theirs often, and both models make use of that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_INDEX_BITS = 32


class DistinctRows(NamedTuple):
    """For each distinct row: where it first occurs, and how often it has each label."""

    index: NDArray[np.intp]
    negatives: NDArray[np.intp]
    positives: NDArray[np.intp]


def distinct_rows(X: NDArray[np.generic], positive: NDArray[np.bool_]) -> DistinctRows:
    """Group the identical rows of X. Similar rows come out next to each other."""
    order, keys = _sort_packed(X) if _can_pack(X) else _sort_bytes(X)
    bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    positives = np.diff(np.concatenate([[0], np.cumsum(positive[order])])[bounds])
    return DistinctRows(order[bounds[:-1]], np.diff(bounds) - positives, positives)


def _can_pack(X: NDArray[np.generic]) -> bool:
    return X.dtype == bool and X.shape[1] <= 64 - _INDEX_BITS and len(X) <= 2**_INDEX_BITS


def _sort_packed(X: NDArray[np.generic]) -> tuple[NDArray[np.intp], NDArray[np.generic]]:
    # Sorting integers is many times faster than argsort, so each carries its row's index.
    bits = np.zeros(len(X), np.uint32)
    for column in X.T:
        bits += bits
        bits += column.view(np.uint8)
    keys = bits.astype(np.uint64) << _INDEX_BITS | np.arange(len(X), dtype=np.uint64)
    keys.sort()
    return keys.astype(np.uint32).astype(np.intp), keys >> _INDEX_BITS


def _sort_bytes(X: NDArray[np.generic]) -> tuple[NDArray[np.intp], NDArray[np.generic]]:
    # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bytes.
    rows = np.packbits(X, axis=1) if X.dtype == bool else np.add(X, np.float32(0))
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    order = np.argsort(keys, kind="stable")
    return order, keys[order]
