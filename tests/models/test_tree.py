import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from xaibench.models.tree import Tree

ROWS = {
    "repeated Booleans": lambda random: random.random((3000, 6)) < 0.5,
    "sparse Booleans": lambda random: random.random((3000, 14)) < 0.5,
    "wide Booleans": lambda random: random.random((1000, 40)) < 0.1,
    "integers": lambda random: random.integers(-2, 3, (3000, 4)),
    "reals": lambda random: random.normal(size=(500, 4)),
}


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("seed", [0, 1])
def test_it_grows_the_same_tree_as_plain_cart(kind, noise, seed):
    random = np.random.default_rng(seed)
    X, unseen = ROWS[kind](random), ROWS[kind](random)
    y = ((X[:, :4] > 0).sum(axis=1) == 2) ^ (random.random(len(X)) < noise)
    ours, plain = (model(random_state=seed).fit(X, y) for model in (Tree, DecisionTreeClassifier))

    for part in ("children_left", "feature", "threshold", "weighted_n_node_samples"):
        assert (getattr(ours.estimator_.tree_, part) == getattr(plain.tree_, part)).all()
    np.testing.assert_allclose(ours.predict_proba(unseen), plain.predict_proba(unseen))
    assert (ours.predict(unseen) == plain.predict(unseen)).all()


def test_it_fits_one_row_for_each_distinct_row_and_label():
    tree = Tree().fit([[0], [0], [0], [1], [1]], ["no", "no", "yes", "yes", "yes"])
    assert tree.estimator_.tree_.n_node_samples[0] == 3
    np.testing.assert_allclose(tree.predict_proba([[0], [1]]), [[2 / 3, 1 / 3], [0, 1]])
