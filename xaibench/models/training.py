"""Fitting a fresh copy of a user's estimator."""

from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaibench.models.adaptor import as_numbers, is_from, is_pipeline, parts
from xaibench.models.boosters import readable
from xaibench.models.libraries import booster_class, is_fitted
from xaibench.models.model import describe, last_step, suggesting_the_encoder
from xaibench.models.relabelled import Relabelled


class SeededNet(NamedTuple):
    """skorch has no `random_state`: it draws from torch's global generator while it is fitted."""

    estimator: Any
    seed: int


def fresh_copy(estimator: Any, rng: np.random.Generator) -> Any:
    """An unfitted clone to give to `fit`, with every unset seed set."""
    if isinstance(estimator, type):
        raise TypeError(f"pass an instance, {estimator.__name__}(), and not the class")
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        raise TypeError(
            f"{describe(estimator)} cannot be refitted: it is not a scikit-learn estimator. "
            "Use xb.audit for a trained model or a function"
        )
    model = _clone(estimator)
    if model is estimator:
        raise TypeError(f"{describe(estimator)} cannot be refitted: it is frozen. Use xb.audit")
    parameters = model.get_params(deep=True)
    for name in sorted(parameters):
        if name.split("__")[-1] == "random_state" and parameters[name] is None:
            model.set_params(**{name: int(rng.integers(2**31))})
    for part in _parts_from("catboost", model):
        given = part.get_params()  # It leaves out those that are unset.
        if not {"random_seed", "random_state"} & set(given):
            part.set_params(random_seed=int(rng.integers(2**31)))
        if not {"allow_writing_files", "train_dir"} & set(given):
            part.set_params(allow_writing_files=False)
    return SeededNet(model, int(rng.integers(2**31))) if _parts_from("skorch", model) else model


def require_unfitted(estimator: Any) -> None:
    """A fresh copy could pass where the user's own model would not."""
    last = last_step(estimator)
    if isinstance(last, Relabelled) or (
        not isinstance(last, type) and hasattr(last, "fit") and is_fitted(last)
    ):
        raise ValueError(
            f"{describe(estimator)} is already fitted, and evaluate would test a copy that is "
            "trained anew, so it cannot be refitted here. Use xb.audit to test this very model"
        )


def fit(model: Any, frame: Any, labels: pd.Series[Any]) -> Any:
    """The fitted model. It is `Relabelled` if its library cannot take these labels."""
    with suggesting_the_encoder(frame):
        if isinstance(model, SeededNet):
            return _fit_net(model, frame, labels)
        if booster_class(model.steps[0][1] if is_pipeline(model) else model):
            frame = readable(frame)
        _allow_categories(model, frame)
        if _parts_from("xgboost", model):
            classes, codes = np.unique(labels.tolist(), return_inverse=True)
            if classes.tolist() != list(range(len(classes))):
                return Relabelled(model.fit(frame, codes), classes)
        model.fit(frame, labels)
    return model


def _clone(estimator: Any) -> Any:
    """CatBoost copies the lists among its parameters, which scikit-learn takes for a fault."""
    from sklearn.base import clone  # Audits of functions should not wait for scikit-learn.

    if is_from("catboost", estimator):
        return type(estimator)(**deepcopy(estimator.get_params()))
    if is_pipeline(estimator) and _parts_from("catboost", estimator):
        steps = [(n, s if s in (None, "passthrough") else _clone(s)) for n, s in estimator.steps]
        return copy(estimator).set_params(steps=steps)
    return clone(estimator)


def _parts_from(library: str, model: Any) -> list[Any]:
    return [part for part in parts(model) if is_from(library, part) and hasattr(part, "fit")]


def _allow_categories(model: Any, frame: Any) -> None:
    """Two of the boosters take `category` columns only when told to."""
    if not isinstance(frame, pd.DataFrame) or not (names := list(frame.select_dtypes("category"))):
        return
    if is_from("xgboost", model):
        model.set_params(enable_categorical=True)
    if is_from("catboost", model) and "cat_features" not in model.get_params():
        model.set_params(cat_features=[frame.columns.get_loc(name) for name in names])


def _fit_net(seeded: SeededNet, frame: Any, labels: pd.Series[Any]) -> Relabelled:
    import torch
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import FunctionTransformer
    from skorch import NeuralNetBinaryClassifier

    model, nets = seeded.estimator, _parts_from("skorch", seeded.estimator)
    *before, last = model.steps if is_pipeline(model) else [("net", model)]
    as_float32 = FunctionTransformer(as_numbers, kw_args={"dtype": np.float32})
    pipeline = Pipeline([*before, ("as_float32", as_float32), last])
    classes, codes = np.unique(labels.tolist(), return_inverse=True)
    binary = isinstance(nets[0], NeuralNetBinaryClassifier)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seeded.seed)
        for net in nets:
            if isinstance(net.module, torch.nn.Module):
                net.module.apply(_draw_weights)
        pipeline.fit(frame, codes.astype(np.float32 if binary else np.int64))
    return Relabelled(pipeline, classes)


def _draw_weights(layer: Any) -> None:
    """A ready-made module drew its weights before the seed was set. Frozen layers stay."""
    if hasattr(layer, "reset_parameters") and all(w.requires_grad for w in layer.parameters()):
        layer.reset_parameters()
