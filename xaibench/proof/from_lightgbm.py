"""A LightGBM classifier or Booster as an Ensemble, from its saved text."""

from typing import Any

import numpy as np
import pandas as pd

from xaibench.logic.expressions import Array
from xaibench.logic.formulas import members
from xaibench.proof.ensembles import LEAF, Ensemble, Tree, as_floats, by_class, for_class
from xaibench.proof.limits import Undecided

AS_GOOD_AS_ZERO = float(np.float32(1e-35))
# The bits of a node's decision_type, and what the two bits after them say an empty cell is.
CATEGORICAL, DEFAULT_LEFT = 1, 2
NEVER_EMPTY, ZERO_IS_EMPTY = 0, 1


def load(estimator: Any) -> Ensemble:
    booster = getattr(estimator, "booster_", estimator)
    text = booster.model_to_string()  # Like predict, it stops at the best iteration.
    header, *saved = map(_fields, text.partition("end of trees")[0].split("\nTree="))
    objective, *settings = header.get("objective", "custom").split()
    if objective not in ("binary", "multiclass"):
        raise Undecided(f"LightGBM's objective {objective} is not supported")
    if estimator is not booster and estimator.get_params().get("pred_early_stop"):
        raise Undecided("LightGBM's pred_early_stop is not supported")
    per_round = int(header["num_tree_per_iteration"])
    classes = max(2, per_round)
    width = classes + (per_round > 1)  # With softmax over two classes, each has trees of its own.
    blanks: dict[int, float] = {}
    trees = [_tree(tree, i % per_round, width, classes, blanks) for i, tree in enumerate(saved)]
    steepness = float(dict(each.split(":") for each in settings).get("sigmoid", 1))
    return Ensemble(
        trees=trees,
        read=lambda data: _read(data, booster.pandas_categorical),
        scores=lambda data: by_class(booster.predict(data, raw_score=True)),
        steepness=steepness * (per_round / len(trees) if "average_output" in header else 1),
        blanks=blanks,
    )


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.splitlines())


def _tree(
    saved: dict[str, str], position: int, width: int, classes: int, blanks: dict[int, float]
) -> Tree:
    """LightGBM numbers leaves apart, as ~0, ~1 and so on. Here they follow the other nodes."""
    if saved.get("is_linear") == "1":
        raise Undecided("LightGBM's linear trees are not supported")
    leaves = np.array(saved["leaf_value"].split(), float)
    inner = len(leaves) - 1

    def numbers(name: str, dtype: type = int) -> Array:
        return np.array(saved.get(name, "").split(), dtype)

    def padded(values: Array, fill: int = 0) -> Array:
        return np.concatenate([values, np.full(len(leaves), fill, values.dtype)])

    left, right = (
        padded(np.where(children < 0, inner + ~children, children), LEAF)
        for children in map(numbers, ("left_child", "right_child"))
    )
    feature, kind = numbers("split_feature"), numbers("decision_type")
    threshold, categorical = numbers("threshold", float), kind & CATEGORICAL > 0
    missing_left = np.where(kind >> 2 == NEVER_EMPTY, threshold >= 0, kind & DEFAULT_LEFT > 0)
    blanks |= dict.fromkeys(feature[~categorical & (kind >> 2 == ZERO_IS_EMPTY)].tolist(), 0.0)
    listed = {}
    for node in np.flatnonzero(categorical).tolist():
        start, end = numbers("cat_boundaries")[int(threshold[node]) :][:2]
        words = numbers("cat_threshold")[start:end].astype("<u4")
        listed[node] = frozenset(members(int.from_bytes(words.tobytes(), "little")))
    values = for_class(np.append(np.zeros(inner), leaves), position, width)[:, :classes]
    missing_left = padded(missing_left & ~categorical)
    return Tree(left, right, padded(feature), padded(threshold), missing_left, values, listed)


def _read(data: Any, known: list[list[Any]] | None) -> Array:
    """LightGBM takes floats as they are, and rounds a matrix of whole numbers to float32."""
    dtype = np.float32 if getattr(data, "dtype", np.dtype(float)).kind in "iu" else np.float64
    if isinstance(data, pd.DataFrame):
        data = data.copy(deep=False)
        names = [name for name, own in data.dtypes.items() if isinstance(own, pd.CategoricalDtype)]
        for name, categories in zip(names, known or [], strict=False):
            data[name] = data[name].cat.set_categories(categories)
        for name in names:
            data[name] = data[name].cat.codes.where(data[name].notna())
    numbers = as_floats(data, dtype)
    return np.where(np.abs(numbers) <= AS_GOOD_AS_ZERO, 0.0, numbers)
