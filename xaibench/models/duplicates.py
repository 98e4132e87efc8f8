"""Find identical rows. Boolean problems repeat theirs often, and both models make use of that."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_INDEX_BITS = 32


class DistinctRows(NamedTuple):
    """For each distinct row: where it first occurs, and how often it has each label."""

    first: NDArray[np.intp]
    negatives: NDArray[np.intp]
    positives: NDArray[np.intp]


def distinct_rows(X: NDArray[Any], positive: NDArray[np.bool_]) -> DistinctRows:
    """Count the labels of each distinct row of X."""
    order, bounds = group_rows(X)
    positives = np.diff(np.concatenate([[0], np.cumsum(positive[order])])[bounds])
    return DistinctRows(order[bounds[:-1]], np.diff(bounds) - positives, positives)


def group_rows(X: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Sort the rows of X. Those in `order[bounds[i] : bounds[i + 1]]` are identical."""
    order, keys = _sort_packed(X) if is_quick_to_group(X) else _sort_bytes(X)
    return order, np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))


def is_quick_to_group(X: NDArray[Any]) -> bool:
    """Whether a row and its index fit in one integer."""
    return X.dtype == bool and X.shape[1] <= 64 - _INDEX_BITS and len(X) <= 2**_INDEX_BITS


def _sort_packed(X: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    # Sorting integers is many times faster than argsort, so each carries its row's index.
    bits = np.zeros(len(X), np.uint32)
    for column in X.T:
        bits += bits
        bits += column.view(np.uint8)
    keys = bits.astype(np.uint64) << _INDEX_BITS | np.arange(len(X), dtype=np.uint64)
    keys.sort()
    return keys.astype(np.uint32).astype(np.intp), keys >> _INDEX_BITS


def _sort_bytes(X: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bytes.
    rows = np.packbits(X, axis=1) if X.dtype == bool else np.add(X, np.float32(0))
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    order = np.argsort(keys, kind="stable")
    return order, keys[order]
