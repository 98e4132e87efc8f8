"""A network in the kernel's memory layout, which kernel.py describes. Owns all its buffers."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from xaibench.models import kernel
from xaibench.models.kernel import BLOCK, BODY, PANEL, SLOTS, TAIL, Columns, Floats

_CACHE_LINE = 64
# Python sees Ctrl-C only between calls of the kernel, so each call gets a fraction of a second.
_PRODUCTS_PER_CALL = 2**30
# The kernel sums errors in float32, which stays accurate over this many panels.
_PANELS_PER_CALL = 4096


def to_columns(X: NDArray[np.generic], order: NDArray[np.intp] | None = None) -> Columns:
    """The columns of X as the kernel reads them, with the rows in the given order."""
    source = X.T.view(np.uint8) if X.dtype == bool else X.T
    columns = np.zeros((X.shape[1], len(X) + PANEL), source.dtype)
    if order is None:
        columns[:, : len(X)] = source
    else:
        for column, values in zip(columns, source, strict=True):
            # The indices are valid; the default mode would copy the output to check them.
            values.take(order, out=column[: len(X)], mode="clip")
    return columns


class PackedNetwork:
    """Weights and working memory for a network with one output."""

    def __init__(self, coefs: Sequence[Floats], intercepts: Sequence[Floats]) -> None:
        self._layers, activation_count, weight_count = _lay_out([len(c) for c in coefs] + [1])
        self._weights = _aligned_zeros(weight_count)
        self._activations = _aligned_zeros(activation_count)
        self._deltas = _aligned_zeros(activation_count)
        for first in self._layers[:, kernel.FIRST_ACTIVATION]:
            self._activations[first : first + PANEL] = 1
        for blocks, coef, intercept in zip(self._blocks(), coefs, intercepts, strict=True):
            matrix = np.zeros((1 + len(coef), len(blocks) * BLOCK), np.float32)
            matrix[:, : len(intercept)] = np.vstack([intercept, coef])
            blocks[:] = matrix.reshape(len(matrix), -1, BLOCK).swapaxes(0, 1)

    def unpack(self) -> tuple[list[Floats], list[Floats]]:
        """The weights as scikit-learn's `coefs_` and `intercepts_`."""
        matrices = [
            np.hstack(list(blocks))[:, :units]
            for blocks, units in zip(self._blocks(), self._layers[1:, kernel.UNITS], strict=True)
        ]
        return [m[1:].copy() for m in matrices], [m[0].copy() for m in matrices]

    def train_round(
        self, columns: Columns, labels: Columns, batch_size: int, learning_rate: float
    ) -> float:
        """Train on every batch once. Returns the mean absolute error, taken along the way."""
        rows = self._count_rows(columns)
        batch_size = min(batch_size, rows)
        next_weights = self._weights
        if batch_size > PANEL:
            next_weights = _aligned_zeros(len(self._weights))
            next_weights[:] = self._weights
        tail = TAIL if batch_size <= BODY + len(TAIL) else ()
        self._deltas[:] = 0  # a short panel reads lanes that it does not write
        panels = min(_PANELS_PER_CALL, _PRODUCTS_PER_CALL // (PANEL * len(self._weights)))
        rows_per_call = batch_size * max(1, panels // math.ceil(batch_size / PANEL))
        total_error = 0.0
        for start in range(0, rows, rows_per_call):
            errors = np.zeros(PANEL, np.float32)
            kernel.train(
                columns,
                labels,
                start,
                min(start + rows_per_call, rows),
                batch_size,
                learning_rate,
                self._layers,
                self._weights,
                next_weights,
                self._activations,
                self._deltas,
                errors,
                tail,
            )
            total_error += math.fsum(errors.tolist())
        return total_error / rows

    def predict(self, columns: Columns) -> Floats:
        """The output unit's activation for each row."""
        rows = self._count_rows(columns)
        outputs = np.empty(_round_up(rows, PANEL), np.float32)
        kernel.predict(columns, self._layers, self._weights, self._activations, outputs)
        return outputs[:rows]

    def _count_rows(self, columns: Columns) -> int:
        inputs = self._layers[0, kernel.UNITS]
        if len(columns) != inputs:  # the kernel checks no bounds
            raise ValueError(f"The weights are for {inputs} inputs; the rows have {len(columns)}")
        return int(columns.shape[1]) - PANEL

    def _blocks(self) -> Iterator[Floats]:
        """Each layer's weights, as a view of shape (blocks, bias and inputs, BLOCK)."""
        for inputs, (units, _, first, length) in zip(
            self._layers[:-1, kernel.UNITS], self._layers[1:], strict=True
        ):
            count = math.ceil(units / BLOCK)
            blocks = self._weights[first : first + count * length].reshape(count, -1, BLOCK)
            yield blocks[:, : 1 + inputs]


def _lay_out(sizes: Sequence[int]) -> tuple[kernel.Layers, int, int]:
    """The kernel's table of layers, and how many activations and weights it needs."""
    layers = []
    activations = weights = block_length = 0
    for units in sizes:
        layers.append((units, activations, weights, block_length))
        slots = _round_up(1 + units, SLOTS)
        activations += slots * PANEL
        weights += math.ceil(units / BLOCK) * block_length
        block_length = slots * BLOCK
    # Loads of weights reach up to half a panel further, and copies take a panel at a time.
    return np.array(layers, np.int64), activations, _round_up(weights + PANEL // 2, PANEL)


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _aligned_zeros(count: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    buffer = np.zeros(count + _CACHE_LINE, np.float32)
    skip = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[skip : skip + count]
