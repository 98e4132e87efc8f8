"""XGBoost, LightGBM and CatBoost, as estimators and as native boosters.

Each is called through its own `predict`, so early stopping counts just where it does there.
"""

import json
import re
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.models.adaptor import Estimator, Output, as_numbers, sigmoid

XGBOOST_PROBABILITIES = ("binary:logistic", "reg:logistic", "multi:softprob")
XGBOOST_LABELS = ("binary:hinge", "multi:softmax")
LIGHTGBM_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")
CATBOOST_PROBABILITIES = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll", "Focal")


class Boosted(Estimator):
    """These read a category's code where it has one, so a column's type changes the answer."""

    numbers_classes = True

    def record(self, names: list[str] | None, placeholder: str = "{}") -> None:
        """A model fitted on an array makes up names."""
        made_up = all(name == placeholder.format(i) for i, name in enumerate(names or ()))
        self.columns, self.by_position = None if made_up else names, made_up

    def spelling(self, name: Any) -> str:
        return str(name)

    def inputs(self, frame: Any) -> Any:
        if self.by_position:
            return as_numbers(frame, np.float64)
        if (converted := readable(frame)) is not frame:
            self._require_categories(converted)
        return converted

    def _require_categories(self, frame: pd.DataFrame) -> None:
        """Or it would read their codes as numbers."""
        wanted = self.categories(frame)
        if stray := [name for name in frame.select_dtypes("category") if name not in wanted]:
            raise ValueError(f"the model was fitted on numbers in column {stray[0]!r}, not on text")

    def categorical(self) -> list[int]:
        """The positions of the columns that it splits as categories."""
        raise NotImplementedError

    def categories(self, frame: pd.DataFrame) -> list[Any]:
        return [] if self.by_position else list(frame.columns[self.categorical()])


class XGBoost(Boosted):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.booster = model.get_booster() if hasattr(model, "get_booster") else model
        self.record(self.booster.feature_names)
        self.objective = json.loads(self.booster.save_config())["learner"]["objective"]["name"]
        self.has_scores = self.objective in XGBOOST_PROBABILITIES
        if model is not self.booster:
            self.has_scores &= hasattr(model, "predict_proba")
        elif self.objective == "binary:logitraw":
            self.has_scores = True
        elif not self.has_scores and self.objective not in XGBOOST_LABELS:
            _refuse_objective(self.objective)

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        if self.model is not self.booster:
            return super().output(frame, labels, scores)
        from xgboost import DMatrix

        said = self.booster.predict(DMatrix(self.inputs(frame), enable_categorical=True))
        if self.objective == "binary:logitraw":
            said = sigmoid(said)
        return Output(probabilities=said) if self.has_scores else Output(said)

    def categorical(self) -> list[int]:
        return [i for i, kind in enumerate(self.booster.feature_types or ()) if kind == "c"]

    def categories(self, frame: pd.DataFrame) -> list[Any]:
        names = super().categories(frame)
        # Only from 3.1 does a model keep its categories, and recode a frame to match.
        if names and (
            not hasattr(self.booster, "get_categories") or self.booster.get_categories().empty()
        ):
            _refuse_doubt(f"does not record the order of the categories of {names}")
        return names


class LightGBM(Boosted):
    def __init__(self, model: Any) -> None:
        self.model = model
        self.booster = model.booster_ if hasattr(type(model), "booster_") else model
        self.record(self.booster.feature_name(), "Column_{}")
        self.summary = self.booster.dump_model(num_iteration=1)
        objective = self.summary.get("objective", "custom").split()[0]
        self.has_scores = objective in LIGHTGBM_PROBABILITIES
        if model is not self.booster:
            self.has_scores &= hasattr(model, "predict_proba")
        elif not self.has_scores:
            _refuse_objective(objective)

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        if self.model is not self.booster:
            return super().output(frame, labels, scores)
        return Output(probabilities=self.booster.predict(self.inputs(frame)))

    def spelling(self, name: Any) -> str:
        return re.sub(r"\s", "_", str(name))

    def categorical(self) -> list[int]:
        known = self.summary["feature_infos"]
        names = self.booster.feature_name()
        listed = self.booster.params.get("categorical_column") or ()
        return [i for i, n in enumerate(names) if i in listed or known.get(n, {}).get("values")]

    def categories(self, frame: pd.DataFrame) -> list[Any]:
        """It lists the values of each pandas category, but not which columns those were."""
        if not (recorded := self.booster.pandas_categorical):
            return []
        declared = list(frame.select_dtypes("category"))
        words = [name for name in declared if frame[name].cat.categories.dtype.kind != "i"]
        split = super().categories(frame)
        fitting = {
            tuple(name for name in frame if name in names)
            for names in ({*split, *words}, words, declared)
            if len(names) == len(recorded)
        }
        fitting = {
            names
            for names in fitting
            if all(_can_hold(frame[n], values) for n, values in zip(names, recorded, strict=True))
        }
        if tuple(split) in fitting:
            return split
        if len(fitting) != 1:
            _refuse_doubt(f"does not record which columns had the categories {recorded}")
        return list(fitting.pop())


class CatBoost(Boosted):
    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise ValueError(f"{type(model).__name__} is not fitted: fit it, or use xb.evaluate")
        self.model = model
        self.record(model.feature_names_)
        loss = model.get_all_params().get("loss_function", "custom").partition(":")[0]
        if loss not in CATBOOST_PROBABILITIES and not hasattr(model, "predict_proba"):
            _refuse_objective(loss)

    def inputs(self, frame: Any) -> Any:
        return Estimator.inputs(self, readable(frame))

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        inputs = self.inputs(frame)
        return Output(
            self.model.predict(inputs, prediction_type="Class") if labels else None,
            self.model.predict(inputs, prediction_type="Probability") if scores else None,
            self.classes or None,
        )

    def categorical(self) -> list[int]:
        return list(self.model.get_cat_feature_indices())

    def categories(self, frame: pd.DataFrame) -> list[Any]:
        worded = self.model.get_text_feature_indices()
        names = list(frame.columns[[*self.categorical(), *worded]])
        if flags := list(frame[names].select_dtypes(bool)):
            _refuse_doubt(f"does not record whether its categories {flags} were flags or text")
        return names


def readable(frame: Any) -> Any:
    """Text and categories in polars or Arrow crash some boosters, so those go by way of pandas."""
    if isinstance(frame, pd.DataFrame):
        return frame
    schema = nw.from_native(frame, eager_only=True).schema
    words = [n for n, dtype in schema.items() if dtype in (nw.String, nw.Categorical, nw.Enum)]
    if not words:
        return frame
    own = user_frame(frame, "the model's input")
    columns = {name: own.series(name) for name in own.columns}
    flags = [name for name, dtype in schema.items() if dtype == nw.Boolean]
    types = {name: float for name in flags if columns[name].hasnans}
    return pd.DataFrame(columns).astype(types | dict.fromkeys(words, "category"))


def _can_hold(cells: pd.Series[Any], values: list[Any]) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return bool(cells.cat.categories.isin(values).any())
    return not any(isinstance(value, str) for value in values)


def _refuse_objective(objective: str) -> NoReturn:
    raise ValueError(
        f"the booster's objective {objective!r} gives neither classes nor probabilities. "
        "Pass a function that turns its predictions into labels"
    )


def _refuse_doubt(doubt: str) -> NoReturn:
    raise ValueError(
        f"the model {doubt}, and its answers depend on that. Pass rows with the types that it "
        "was fitted on, as background="
    )
