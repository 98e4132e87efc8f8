"""The paper's network in other libraries, each written the fast way for that library.

Each peer returns a function that does the work once, so that setup stays out of the timings.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from xaibench.models.network import initial_weights
from xaibench.models.torch_adapter import paper_module

BATCH_SIZE = 50
LEARNING_RATE = 0.05

Bits = NDArray[np.bool_]
Work = Callable[[], object]
Weights = tuple[list[Any], list[Any]]


def _jax_logits(weights: Weights, rows: jax.Array) -> jax.Array:
    *hidden, (last_coef, last_intercept) = zip(*weights, strict=True)
    for coef, intercept in hidden:
        rows = jax.nn.sigmoid(rows @ coef + intercept)
    return (rows @ last_coef + last_intercept)[:, 0]


@jax.jit
def _jax_round(weights: Weights, X: jax.Array, y: jax.Array) -> tuple[Weights, jax.Array]:
    def step(weights: Weights, batch: tuple[jax.Array, jax.Array]) -> tuple[Weights, jax.Array]:
        rows, labels = batch
        # Starting from the derivative spares JAX the logarithms of the loss itself.
        logits, backward = jax.vjp(lambda weights: _jax_logits(weights, rows), weights)
        error = jax.nn.sigmoid(logits) - labels
        (gradient,) = backward(error * (LEARNING_RATE / BATCH_SIZE))
        return jax.tree.map(jnp.subtract, weights, gradient), jnp.abs(error).mean()

    weights, errors = jax.lax.scan(step, weights, (X, y))
    return weights, errors.mean()


@jax.jit
def _jax_predict(weights: Weights, X: jax.Array) -> jax.Array:
    return _jax_logits(weights, X) > 0


def _jax_weights(inputs: int, hidden: Sequence[int]) -> Weights:
    return jax.device_put(initial_weights([inputs, *hidden, 1], np.random.RandomState(0)))


def _jax_batches(X: Bits, y: Bits) -> tuple[jax.Array, jax.Array]:
    rows = X.astype(np.float32).reshape(-1, BATCH_SIZE, X.shape[1])
    return jax.device_put((rows, y.astype(np.float32).reshape(-1, BATCH_SIZE)))


def jax_round(X: Bits, y: Bits, hidden: Sequence[int]) -> Work:
    """One round of SGD: `jit` over `lax.scan`."""
    weights, batches = _jax_weights(X.shape[1], hidden), _jax_batches(X, y)
    return lambda: jax.block_until_ready(_jax_round(weights, *batches))


def jax_fit(X: Bits, y: Bits, hidden: Sequence[int], rounds: int) -> Work:
    """Shuffle, then train, reading each round's error as a stop rule must."""

    def fit() -> list[float]:
        order = np.random.default_rng(0).permutation(len(X))
        weights, batches = _jax_weights(X.shape[1], hidden), _jax_batches(X[order], y[order])
        errors = []
        for _ in range(rounds):
            weights, error = _jax_round(weights, *batches)
            errors.append(float(error))
        return errors

    return fit


def jax_prediction(X: Bits, hidden: Sequence[int]) -> Work:
    weights = _jax_weights(X.shape[1], hidden)
    return lambda: np.asarray(_jax_predict(weights, X))


def torch_round(X: Bits, y: Bits) -> Work:
    """One round of SGD in eager mode."""
    module = paper_module(X.shape[1])
    optimizer = torch.optim.SGD(module.parameters(), lr=LEARNING_RATE)
    rows = torch.tensor(X, dtype=torch.float32).split(BATCH_SIZE)
    labels = torch.tensor(y[:, None], dtype=torch.float32).split(BATCH_SIZE)

    def train() -> None:
        for batch, targets in zip(rows, labels, strict=True):
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(module(batch), targets).backward()
            optimizer.step()

    return train


def sklearn_round(X: Bits, y: Bits, hidden: Sequence[int]) -> Work:
    """One round of SGD by `MLPClassifier`."""
    model, rows = _mlp(hidden), X.astype(np.float32)
    return lambda: model.partial_fit(rows, y, classes=[False, True])


def sklearn_prediction(X: Bits, y: Bits, hidden: Sequence[int]) -> Work:
    rows = X.astype(np.float32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = _mlp(hidden).fit(rows[: 10 * BATCH_SIZE], y[: 10 * BATCH_SIZE])
    return lambda: model.predict(rows)


def _mlp(hidden: Sequence[int]) -> MLPClassifier:
    return MLPClassifier(
        hidden,
        activation="logistic",
        solver="sgd",
        alpha=0,
        batch_size=BATCH_SIZE,
        learning_rate_init=LEARNING_RATE,
        momentum=0,
        shuffle=False,
        max_iter=1,
        random_state=0,
    )
