"""Speed rows for the network: an SGD step, a whole fit, and prediction."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.speed import peers
from benchmarks.speed.measure import Row, best_times
from benchmarks.speed.peers import BATCH_SIZE, LEARNING_RATE, Bits, Work
from xaibench.models.network import Network, initial_weights
from xaibench.models.packed import PackedNetwork, to_columns

ROWS = 150_000
PAPER = (25, 10, 3)
SHAPES = [(4, PAPER), (20, PAPER), (64, PAPER), (20, (12,)), (20, (24, 6)), (20, (64, 32))]
JAX = "JAX, jit over lax.scan"


def steps() -> Iterator[Row]:
    """One SGD step on a batch of 50 rows, averaged over a round."""
    for inputs, hidden in SHAPES:
        X, y = _rows(inputs)
        yield _step_row(X, y, hidden, JAX, peers.jax_round(X, y, hidden), repeats=30)
    X, y = _rows(20)
    sklearn_round = peers.sklearn_round(X, y, PAPER)
    yield _step_row(X, y, PAPER, "scikit-learn MLPClassifier", sklearn_round, repeats=3)
    yield _step_row(X, y, PAPER, "torch, eager", peers.torch_round(X, y), repeats=3)


def fits() -> Iterator[Row]:
    """A whole fit, and a round late in training, when units saturate, against an early one."""
    X, y = _rows(20)
    rounds = 40
    frame, network = pd.DataFrame(X), Network(max_rounds=rounds, stop="never", random_state=0)
    ours, peer = best_times(
        lambda: network.fit(frame, y), peers.jax_fit(X, y, PAPER, rounds), repeats=2
    )
    yield Row(f"fit, {rounds} rounds of {ROWS:,} rows", ours, JAX, peer)

    late, early = _our_round(X, y, PAPER), _our_round(X, y, PAPER)
    for _ in range(1000):
        late()
    ours, peer = best_times(late, early, repeats=10)
    yield Row("a round, after 1,000 rounds", ours, "our first rounds", peer)


def prediction() -> Iterator[Row]:
    """Labels for a general test set."""
    X, y = _rows(20)
    frame = pd.DataFrame(X)
    network = Network(max_rounds=1, random_state=0).fit(frame, y)
    for name, work in [
        ("JAX, jit", peers.jax_prediction(X, PAPER)),
        ("scikit-learn MLPClassifier", peers.sklearn_prediction(X, y, PAPER)),
    ]:
        ours, peer = best_times(lambda: network.predict(frame), work)
        yield Row(f"predict {ROWS:,} rows", ours, name, peer)


def _rows(inputs: int) -> tuple[Bits, Bits]:
    """Random rows, labelled by a rule that the network learns: most of the first half are true."""
    X = np.random.default_rng(0).random((ROWS, inputs)) < 0.5
    return X, X[:, : inputs // 2].mean(axis=1) > 0.5


def _our_round(X: Bits, y: Bits, hidden: Sequence[int]) -> Work:
    network = PackedNetwork(*initial_weights([X.shape[1], *hidden, 1], np.random.RandomState(0)))
    columns, labels = to_columns(X), to_columns(y[:, None])[0]
    return lambda: network.train_round(columns, labels, BATCH_SIZE, LEARNING_RATE)


def _step_row(
    X: Bits, y: Bits, hidden: Sequence[int], peer_name: str, peer_round: Work, repeats: int
) -> Row:
    ours, peer = best_times(_our_round(X, y, hidden), peer_round, repeats)
    count = len(X) // BATCH_SIZE
    task = f"SGD step, {X.shape[1]} inputs, hidden {'-'.join(map(str, hidden))}"
    return Row(task, ours / count, peer_name, peer / count)
