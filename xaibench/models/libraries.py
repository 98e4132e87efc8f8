"""Which adaptor a model takes, and what the estimators inside a pipeline say of its inputs."""

from typing import Any

import pandas as pd

from xaibench.models.adaptor import Adaptor, Estimator, Function, is_from, is_pipeline, parts
from xaibench.models.boosters import Boosted, CatBoost, LightGBM, XGBoost
from xaibench.models.tensors import Onnx, Skorch, Torch

BOOSTERS: dict[str, type[Boosted]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
}


def adaptor_for(model: Any, columns: list[Any] | None, classes: list[Any] | None) -> Adaptor:
    if booster := booster_class(model):
        return booster(model)
    if is_from("skorch", model):
        return Skorch(model)
    if is_from("onnxruntime", model):
        return Onnx(model, columns, classes)
    if is_from("torch", model) and hasattr(model, "forward"):
        return Torch(model)
    call = getattr(model, "predict", model)
    if isinstance(model, type) or not callable(call):
        raise TypeError(f"the model must be a fitted estimator or a function, not {model!r}")
    if any(hasattr(model, sign) for sign in ("get_params", "predict_proba", "feature_names_in_")):
        return Composite(model)
    function = Function(call)
    if (names := getattr(getattr(call, "__self__", None), "feature_names_in_", None)) is not None:
        function.columns = list(names)
    return function


class Composite(Estimator):
    """An estimator that may have boosters inside it: a pipeline, a search or an ensemble."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.boosters = [
            booster(part)
            for part in parts(model)
            if (booster := booster_class(part)) and is_fitted(part)
        ]
        first = _first_step(model)
        self.entry = next((b for b in self.boosters if b.model is first), None)
        if self.entry:
            self.columns, self.by_position = self.entry.columns, self.entry.by_position
        elif is_from("skorch", first):
            self.entry, self.by_position = Skorch(first), True  # type: ignore[assignment]

    def inputs(self, frame: Any) -> Any:
        return self.entry.inputs(frame) if self.entry else super().inputs(frame)

    def spelling(self, name: Any) -> Any:
        """A wrapper may hand on a booster's record as its own."""
        owner = next((b for b in self.boosters if b.columns == self.columns), None)
        return owner.spelling(name) if owner and self.columns else name

    def categories(self, frame: pd.DataFrame) -> list[Any] | None:
        if self.entry:
            return self.entry.categories(frame)
        if not (named := [booster for booster in self.boosters if booster.columns]):
            return None
        for booster in named:
            if booster.columns == [booster.spelling(name) for name in frame] and all(
                not hasattr(part, "transform") or part is self.model for part in parts(self.model)
            ):
                return booster.categories(frame)
        # Steps stand between. Whole numbers are the safe side: a booster that wants categories
        # refuses them, while one that wants numbers would read a category's codes.
        split = {
            (booster.columns or [])[i].rpartition("__")[2]
            for booster in named
            for i in booster.categorical()
        }
        return [
            name
            for name, cells in frame.select_dtypes("category").items()
            if cells.cat.categories.dtype.kind != "i"
            or any(booster.spelling(name) in split for booster in named)
        ]


def is_fitted(estimator: Any) -> bool:
    """Of this estimator itself, by its library's own mark."""
    if is_from("catboost", estimator):
        return bool(estimator.is_fitted())
    if is_from("skorch", estimator):
        return bool(estimator.initialized_)
    if booster_class(estimator):
        return not hasattr(estimator, "fit") or bool(estimator.__sklearn_is_fitted__())
    return any(name.endswith("_") and name[0] != "_" for name in getattr(estimator, "__dict__", ()))


def booster_class(model: Any) -> type[Boosted] | None:
    return next((each for library, each in BOOSTERS.items() if is_from(library, model)), None)


def _first_step(model: Any) -> Any:
    if is_pipeline(model):
        return _first_step(model.steps[0][1])
    inner = getattr(model, "best_estimator_", None)
    return model if inner is None else _first_step(inner)
