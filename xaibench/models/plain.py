"""The network's SGD step in plain NumPy. Read this before kernel.py, which does the same sums.

Nothing trains with it. The tests hold the kernel to it, up to rounding.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def forward(coefs: list[Array], intercepts: list[Array], rows: Array) -> list[Array]:
    """Every layer's activations, of shape (rows, units), from the inputs to the output."""
    activations = [rows.astype(np.float64)]
    for coef, intercept in zip(coefs, intercepts, strict=True):
        sums = intercept + activations[-1] @ coef
        activations.append(1 / (1 + np.exp(-sums)))
    return activations


def backward(coefs: list[Array], activations: list[Array], output_deltas: Array) -> list[Array]:
    """The deltas of every layer after the inputs, from those of the output."""
    deltas = [output_deltas]
    for coef, a in zip(coefs[:0:-1], activations[-2:0:-1], strict=True):
        deltas.insert(0, (deltas[0] @ coef.T) * a * (1 - a))
    return deltas


def step(
    coefs: list[Array], intercepts: list[Array], rows: Array, labels: Array, learning_rate: float
) -> float:
    """Move the weights, in place, down the batch's mean cross-entropy.

    Returns the mean absolute error before the step.
    """
    activations = forward(coefs, intercepts, rows)
    errors = activations[-1] - labels[:, None]
    # A delta is -learning_rate times the loss's derivative at a unit's sum.
    deltas = backward(coefs, activations, -learning_rate / len(rows) * errors)
    for coef, intercept, a, delta in zip(coefs, intercepts, activations[:-1], deltas, strict=True):
        coef += a.T @ delta
        intercept += delta.sum(axis=0)
    return float(np.abs(errors).mean())
