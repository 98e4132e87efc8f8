"""The paper's network: sigmoid layers, trained by plain SGD until its error settles."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from xaibench.models.base import BinaryClassifier, Rows, check_count, check_positive
from xaibench.models.duplicates import distinct_rows
from xaibench.models.packed import PackedNetwork, to_columns

StopRule = Literal["settled", "flat", "never"]

_SETTLED_MARGIN = 0.01


class Network(BinaryClassifier):
    """A multilayer perceptron of sigmoid units. The defaults are the paper's.

    Weights and biases start uniform in [-1, 1]. The rows are shuffled once; each batch then takes
    one step down its mean cross-entropy. One seed gives the same weights on every CPU.

    Args:
        hidden: The width of each hidden layer.
        learning_rate: The size of a step.
        batch_size: Rows in a step. The last batch of a round may be shorter.
        max_rounds: The most passes over the training set.
        stop: "flat" stops once a round's mean absolute error is within `tolerance` of the error
            `patience` rounds before. "settled" also needs the error to be less than 0.01 above
            the labels' noise floor, so it trains through plateaus. "never" runs every round.
        patience: See `stop`.
        tolerance: See `stop`.
        random_state: Seeds the first weights and the shuffle.

    Attributes:
        coefs_: Each layer's weights, of shape (inputs, units).
        intercepts_: Each layer's biases.
        error_curve_: Each round's mean absolute error.
        n_iter_: The number of rounds trained.
    """

    _learned = "n_iter_"

    def __init__(
        self,
        hidden: Sequence[int] = (25, 10, 3),
        *,
        learning_rate: float = 0.05,
        batch_size: int = 50,
        max_rounds: int = 2000,
        stop: StopRule = "settled",
        patience: int = 10,
        tolerance: float = 1e-4,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_rounds = max_rounds
        self.stop = stop
        self.patience = patience
        self.tolerance = tolerance
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train from new random weights."""
        self._check_parameters()
        rows, positive = self._check_training_set(X, y)
        random = check_random_state(self.random_state)
        network = PackedNetwork(*initial_weights([rows.shape[1], *self.hidden, 1], random))
        order = random.permutation(len(rows))
        columns, labels = to_columns(rows, order), to_columns(positive[:, None], order)[0]
        ceiling = math.inf
        if self.stop == "settled":
            ceiling = noise_floor(rows, positive) + _SETTLED_MARGIN

        batch_size, learning_rate = int(self.batch_size), float(self.learning_rate)
        errors: list[float] = []
        while len(errors) < self.max_rounds and not self._should_stop(errors, ceiling):
            errors.append(network.train_round(columns, labels, batch_size, learning_rate))

        coefs, intercepts = network.unpack()
        if not all(np.isfinite(weights).all() for weights in coefs + intercepts):
            raise ValueError("The weights overflowed. Scale the inputs or lower learning_rate.")
        self.coefs_, self.intercepts_ = coefs, intercepts
        self.error_curve_ = errors
        self.n_iter_ = len(errors)
        return self

    def _positive_probability(self, X: Rows) -> NDArray[np.float32]:
        return PackedNetwork(self.coefs_, self.intercepts_).predict(to_columns(X))

    def _should_stop(self, errors: list[float], ceiling: float) -> bool:
        if self.stop == "never" or len(errors) <= self.patience:
            return False
        moved = abs(errors[-1] - errors[-1 - self.patience])
        return moved < self.tolerance and errors[-1] < ceiling

    def _check_parameters(self) -> None:
        if isinstance(self.hidden, str) or not isinstance(self.hidden, Sequence | np.ndarray):
            raise ValueError(f"hidden must list widths, such as (25, 10, 3); got {self.hidden!r}")
        for width in self.hidden:
            check_count("each width in hidden", width)
        for name in ("batch_size", "max_rounds", "patience"):
            check_count(name, getattr(self, name))
        for name in ("learning_rate", "tolerance"):
            check_positive(name, getattr(self, name))
        if self.stop not in get_args(StopRule):
            raise ValueError(f"stop must be one of {get_args(StopRule)}; got {self.stop!r}")


def initial_weights(
    sizes: Sequence[int], random: np.random.RandomState
) -> tuple[list[NDArray[np.float32]], list[NDArray[np.float32]]]:
    """Weights and biases, uniform in [-1, 1], for layers of these sizes from input to output."""
    coefs = [random.uniform(-1, 1, shape).astype(np.float32) for shape in pairwise(sizes)]
    return coefs, [random.uniform(-1, 1, units).astype(np.float32) for units in sizes[1:]]


def noise_floor(X: Rows, positive: NDArray[np.bool_]) -> float:
    """The mean absolute error where cross-entropy is lowest.

    The best output for a row is p, the share of positives among the rows identical to it. Those
    rows then miss their labels by 2p(1 - p) on average.
    """
    _, negatives, positives = distinct_rows(X, positive)
    mixed = (negatives > 0) & (positives > 0)
    negatives, positives = negatives[mixed], positives[mixed]
    return math.fsum(2 * negatives * positives / (negatives + positives)) / len(X)
