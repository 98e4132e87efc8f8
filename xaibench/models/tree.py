"""The paper's decision tree: scikit-learn's unpruned Gini CART, fitted on distinct rows."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.tree import DecisionTreeClassifier

from xaibench.models.base import BinaryClassifier, Rows
from xaibench.models.duplicates import distinct_rows, group_rows, is_quick_to_group


class Tree(BinaryClassifier):
    """An unpruned CART with Gini splits.

    Identical rows are merged into one weighted row for each label. Every candidate split keeps its
    impurity, so the tree is the one `DecisionTreeClassifier` grows on all the rows, only sooner.

    Args:
        random_state: Seeds the choice among equally good splits.

    Attributes:
        estimator_: The fitted `DecisionTreeClassifier`. Its class True is `classes_[1]`.
    """

    _learned = "estimator_"

    def __init__(self, *, random_state: int | np.random.RandomState | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the tree until no leaf can be split."""
        rows, positive = self._check_training_set(X, y)
        first, negatives, positives = distinct_rows(rows, positive)
        counts = np.column_stack([negatives, positives])
        distinct, labels = np.nonzero(counts)
        merged = _take_rows(rows, first[distinct])
        self.estimator_ = DecisionTreeClassifier(random_state=self.random_state).fit(
            merged, labels.astype(bool), sample_weight=counts[distinct, labels], check_input=False
        )
        return self

    def _positive_probability(self, X: Rows) -> NDArray[np.float64]:
        if not is_quick_to_group(X):
            return self._leaf_shares(X.astype(np.float32, copy=False))
        # Sorted rows also follow similar paths, which the CPU predicts well.
        order, bounds = group_rows(X)
        shares = np.empty(len(X))
        shares[order] = self._leaf_shares(_take_rows(X, order[bounds[:-1]])).repeat(np.diff(bounds))
        return shares

    def _leaf_shares(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        leaves: NDArray[np.intp] = self.estimator_.apply(X, check_input=False)
        shares: NDArray[np.float64] = self.estimator_.tree_.value[:, 0, 1]
        return shares[leaves]


def _take_rows(X: Rows, index: NDArray[np.intp]) -> NDArray[np.float32]:
    # Column by column: that is how frames lie in memory, and how the splitter reads.
    return X.T.take(index, axis=1).astype(np.float32, copy=False).T
