"""An XGBoost classifier or Booster as an Ensemble, from its saved JSON."""

from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from scipy import sparse

from xaibench.logic.expressions import Array
from xaibench.proof.ensembles import Ensemble, Tree, as_floats, by_class, for_class
from xaibench.proof.limits import Undecided

OBJECTIVES = ("binary:logistic", "multi:softprob", "multi:softmax")


def load(estimator: Any, sample: Any) -> Ensemble:
    """`sample` is some rows as the estimator is given them."""
    wrapped = hasattr(estimator, "get_booster")
    booster = estimator.get_booster() if wrapped else estimator
    learner = msgspec.json.decode(booster.save_raw("json"))["learner"]
    outer, shape = learner["gradient_booster"], learner["learner_model_param"]
    if (objective := learner["objective"]["name"]) not in OBJECTIVES:
        raise Undecided(f"XGBoost's objective {objective} is not supported")
    if outer["name"] == "gblinear":
        raise Undecided("XGBoost's gblinear has no trees")
    model = outer.get("gbtree", outer)["model"]
    saved = model["trees"]
    if int(shape["num_target"]) > 1 or any(
        int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in saved
    ):
        raise Undecided("XGBoost's trees with several outputs are not supported")
    if wrapped and (best := booster.attr("best_iteration")) is not None:
        saved = saved[: model["iteration_indptr"][int(best) + 1]]
    weights = outer.get("weight_drop") or model.get("weight_drop") or [1.0] * len(saved)
    classes = max(2, int(shape["num_class"]))
    # With softmax over two classes, each has trees of its own.
    width = classes + (objective != "binary:logistic")
    trees = [
        _tree(tree, weight, position, width, classes)
        for tree, weight, position in zip(saved, weights, model["tree_info"], strict=False)
    ]

    def scores(data: Any) -> Array:
        if wrapped:
            return by_class(estimator.predict(data, output_margin=True))
        return by_class(booster.inplace_predict(data, predict_type="margin"))

    blank = float(np.float32(getattr(estimator, "missing", np.nan)))
    if sparse.issparse(sample):  # A sparse matrix leaves zeros out, so they are empty cells.
        if blank == blank and blank != 0:
            raise Undecided(f"XGBoost's missing={blank} on a sparse matrix is not supported")
        blank = 0.0
    known = model.get("cats", {}).get("enc", [])
    return Ensemble(
        trees=trees,
        read=lambda data: _read(data, known),
        scores=scores,
        precision=np.float32,
        blanks=dict.fromkeys(range(int(shape["num_feature"])), blank) if blank == blank else {},
    )


def _tree(saved: dict[str, Any], weight: float, position: int, width: int, classes: int) -> Tree:
    left, right = np.array(saved["left_children"]), np.array(saved["right_children"])
    missing_left = np.array(saved["default_left"], bool)
    numbers = np.array(saved["split_conditions"], np.float32)  # A leaf has its value here.
    listed = {}
    for node, start, size in zip(
        saved["categories_nodes"],
        saved["categories_segments"],
        saved["categories_sizes"],
        strict=True,
    ):
        # XGBoost sends the listed categories to the right.
        listed[node] = frozenset(saved["categories"][start : start + size])
        left[node], right[node] = right[node], left[node]
        missing_left[node] = not missing_left[node]
    values = for_class(weight * numbers.astype(float), position, width)[:, :classes]
    below = np.nextafter(numbers, np.float32(-np.inf)).astype(float)  # Its test is <, not <=.
    return Tree(left, right, np.array(saved["split_indices"]), below, missing_left, values, listed)


def _read(data: Any, known: list[dict[str, Any]]) -> Array:
    if sparse.issparse(data) and (data.data == 0).any():
        raise Undecided("the sparse matrix that XGBoost is given has both zeros and empty cells")
    if isinstance(data, pd.DataFrame):
        data = data.copy(deep=False)
        for i, (name, dtype) in enumerate(data.dtypes.items()):
            if isinstance(dtype, pd.CategoricalDtype):
                codes = _recoded(list(dtype.categories), known[i] if known else None, name)
                data[name] = np.append(codes, np.nan)[data[name].cat.codes]
    return as_floats(data, np.float32)


def _recoded(categories: list[Any], saved: dict[str, Any] | None, column: Any) -> list[int]:
    """The code that each had in training. Before 3.1, XGBoost takes the frame's own."""
    if not saved or not saved["values"]:
        return list(range(len(categories)))
    names, spellings = saved["values"], [categories]
    if "offsets" in saved:
        text = bytes(byte % 256 for byte in names)
        names = [text[start:end] for start, end in pairwise(saved["offsets"])]
        encoded = [str(category).encode() for category in categories]
        # XGBoost 3.2 cuts the bytes by the count of characters, which garbles all but ASCII.
        ends = accumulate((len(str(category)) for category in categories), initial=0)
        spellings = [encoded, [b"".join(encoded)[start:end] for start, end in pairwise(ends)]]
    for spelled in spellings:
        if set(spelled) <= set(names) and len(set(names)) == len(names):
            return [names.index(name) for name in spelled]
    raise Undecided(f"the column {column!r} has categories that XGBoost was not trained on")
