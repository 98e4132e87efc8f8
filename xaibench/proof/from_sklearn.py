"""scikit-learn's trees, forests and both boosters as an Ensemble."""

from functools import partial
from typing import Any

import numpy as np

from xaibench.logic.expressions import Array
from xaibench.logic.formulas import members
from xaibench.proof.ensembles import LEAF, Ensemble, Tree, as_floats, by_class, for_class
from xaibench.proof.limits import Undecided

as_float32 = partial(as_floats, dtype=np.float32)


def forest(estimator: Any) -> Ensemble:
    """A lone tree is a forest of one. xaibench's own Tree holds one in `estimator_`."""
    lone = estimator if hasattr(estimator, "tree_") else estimator.estimator_
    parts = getattr(estimator, "estimators_", [lone])
    if parts[0].n_outputs_ > 1:
        raise Undecided("the model has several outputs")
    return Ensemble(
        trees=[_tree(part.tree_, part.tree_.value[:, 0]) for part in parts],
        read=as_float32,
        scores=lambda data: len(parts) * estimator.predict_proba(data),
        steepness=None,
    )


def gradient_boosting(estimator: Any) -> Ensemble:
    if estimator.init not in (None, "zero"):
        raise Undecided(f"the model starts from init={estimator.init!r}, which is not a tree")
    classes, rate = len(estimator.classes_), estimator.learning_rate
    return Ensemble(
        trees=[
            _tree(part.tree_, for_class(rate * part.tree_.value[:, 0, 0], position, classes))
            for stage in estimator.estimators_
            for position, part in enumerate(stage)
        ],
        read=as_float32,
        scores=lambda data: by_class(estimator.decision_function(data)),
        steepness=2.0 if estimator.loss == "exponential" else 1.0,
    )


def hist_gradient_boosting(estimator: Any) -> Ensemble:
    """Its trees have no public form. Should the private one change, the check will say so."""
    classes = max(2, len(estimator.classes_))
    return Ensemble(
        trees=[
            _hist_tree(part, position, classes)
            for stage in estimator._predictors
            for position, part in enumerate(stage)
        ],
        # This encodes categories, makes unknown ones empty and moves their columns to the front.
        read=lambda data: as_floats(estimator._preprocess_X(data, reset=False), np.float64),
        scores=lambda data: by_class(estimator.decision_function(data)),
    )


def _tree(tree: Any, values: Array) -> Tree:
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left.astype(bool),
        values,
        {},
    )


def _hist_tree(predictor: Any, position: int, classes: int) -> Tree:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    leaf = nodes["is_leaf"].astype(bool)
    listed = {
        int(node): frozenset(
            members(int.from_bytes(bitsets[nodes["bitset_idx"][node]].astype("<u4"), "little"))
        )
        for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~leaf)
    }
    return Tree(
        np.where(leaf, LEAF, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"].astype(bool),
        for_class(nodes["value"], position, classes),
        listed,
    )
