"""Trees of any library in one form, with that library's own way of rounding inputs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from xaibench.logic.expressions import Array
from xaibench.models.adaptor import as_numbers
from xaibench.proof.limits import Undecided

LEAF = -1


class Tree(NamedTuple):
    """Arrays by node, with the root first. A row goes left if its feature is <= the threshold.

    Attributes:
        values: By node and class, what a leaf adds to that class's score.
        listed: For nodes that split on a category, the codes that go left.
    """

    left: Array
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array
    values: Array
    listed: Mapping[int, frozenset[int]]


@dataclass(kw_only=True)
class Ensemble:
    """A class's score is the sum of its leaves and a constant. The highest score wins.

    Attributes:
        read: From what the estimator is given to the numbers that its trees compare.
        scores: The library's own scores for what the estimator is given, by row and class.
        steepness: For two classes, the probability is the logistic function of this times the
            difference in score. It is None where the probability is the mean of the leaves.
        precision: The type in which the library adds leaves.
        blanks: By feature, a number that counts as an empty cell.
    """

    trees: list[Tree]
    read: Callable[[Any], Array]
    scores: Callable[[Any], Array]
    steepness: float | None = 1.0
    precision: type[np.floating[Any]] = np.float64
    blanks: dict[int, float] = field(default_factory=dict)

    def lead_at(self, probability: float) -> float:
        """By how much one of two classes must lead the other to have this probability."""
        if self.steepness is None:
            return len(self.trees) * (2 * probability - 1)
        if not 0 < probability < 1:
            return math.copysign(math.inf, probability - 0.5)
        return math.log(probability / (1 - probability)) / self.steepness


def for_class(values: Array, position: int, classes: int) -> Array:
    """A boosted tree's values by class. With two classes, all trees speak for the second."""
    table = np.zeros((len(values), classes))
    table[:, 1 if classes == 2 else position] = values
    return table


def by_class(margins: Any) -> Array:
    found = np.asarray(margins, float)
    return found if found.ndim == 2 else np.column_stack([np.zeros(len(found)), found])


def as_floats(data: Any, dtype: Any) -> Array:
    """Rounded to `dtype`, and held as float64."""
    if sparse.issparse(data):
        data = data.toarray()
    try:
        with np.errstate(over="ignore"):
            return as_numbers(data, dtype).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise Undecided(f"the trees' input could not be read as numbers: {error}") from error
