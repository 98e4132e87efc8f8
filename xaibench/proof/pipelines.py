"""Taking an estimator apart, into steps that work column by column and an ensemble of trees.

The steps are never imitated: the real ones are run. All that is assumed of one is that each of its
outputs follows one input, and either never turns back as that input grows or looks its value up.
Only exact types are trusted with that, since a subclass may do anything.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaibench.proof import from_lightgbm, from_sklearn, from_xgboost
from xaibench.proof.ensembles import Ensemble
from xaibench.proof.limits import Undecided

IN_ORDER = {"xaibench Encoder"} | {
    f"sklearn {name}Scaler" for name in ("Standard", "MinMax", "MaxAbs", "Robust")
}
LOOKING_UP = {f"sklearn {name}Encoder" for name in ("OneHot", "Ordinal", "Target")}
HOLDERS = {
    "sklearn GridSearchCV": "best_estimator_",
    "sklearn RandomizedSearchCV": "best_estimator_",
    "sklearn FrozenEstimator": "estimator",
}
LOADERS = {
    "xaibench Tree": from_sklearn.forest,
    "sklearn DecisionTreeClassifier": from_sklearn.forest,
    "sklearn ExtraTreeClassifier": from_sklearn.forest,
    "sklearn RandomForestClassifier": from_sklearn.forest,
    "sklearn ExtraTreesClassifier": from_sklearn.forest,
    "sklearn GradientBoostingClassifier": from_sklearn.gradient_boosting,
    "sklearn HistGradientBoostingClassifier": from_sklearn.hist_gradient_boosting,
    "lightgbm LGBMClassifier": from_lightgbm.load,
    "lightgbm Booster": from_lightgbm.load,
}
XGBOOST = {"xgboost XGBClassifier", "xgboost XGBRFClassifier", "xgboost Booster"}
METHODS = ("predict", "predict_proba", "transform")


class Parts:
    """Raises Undecided for a step or an estimator that is not supported.

    Attributes:
        steps: Those that prepare a frame for `last`.
        looked_up: The columns that may reach a step which looks values up.
    """

    def __init__(self, estimator: Any, columns: Sequence[Any]) -> None:
        *self.steps, self.last = _flattened(estimator)
        if _kind(self.last) not in (*LOADERS, *XGBOOST):
            raise Undecided(f"{_name(self.last)} is not a supported tree ensemble")
        self.looked_up = _looked_up(self.steps, list(columns), untouched=True)

    def prepared(self, frame: Any) -> Any:
        for step in self.steps:
            frame = step.transform(frame)
        return frame

    def ensemble(self, sample: Any) -> Ensemble:
        """`sample` is some prepared rows."""
        if _kind(self.last) in XGBOOST:
            return from_xgboost.load(self.last, sample)
        return LOADERS[_kind(self.last)](self.last)


def _kind(thing: Any) -> str:
    patched = any(method in getattr(thing, "__dict__", ()) for method in METHODS)
    return "" if patched else f"{type(thing).__module__.partition('.')[0]} {type(thing).__name__}"


def _name(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def _flattened(estimator: Any) -> list[Any]:
    if estimator is None or (isinstance(estimator, str) and estimator in ("passthrough", "drop")):
        return []
    if _kind(estimator) in HOLDERS:
        return _flattened(getattr(estimator, HOLDERS[_kind(estimator)]))
    if _kind(estimator) == "sklearn Pipeline":
        return [part for _, step in estimator.steps for part in _flattened(step)]
    return [estimator]


def _looked_up(steps: list[Any], columns: list[Any], untouched: bool) -> set[Any]:
    """Once a step has run, any of the columns that went into it may be in any of its outputs."""
    found: set[Any] = set()
    for step in steps:
        kind = _kind(step)
        if kind == "sklearn ColumnTransformer":
            for name, part, _ in step.transformers_:
                picked = step._transformer_to_input_indices[name]
                read = [columns[i] for i in picked] if untouched else columns
                found |= _looked_up(_flattened(part), read, untouched)
        elif kind == "sklearn SimpleImputer":
            if not pd.isna(step.missing_values) and np.isreal(step.missing_values):
                found.update(columns)
        elif kind in LOOKING_UP:
            found.update(columns)
        elif kind not in IN_ORDER and not (kind == "sklearn FunctionTransformer" and not step.func):
            raise Undecided(f"the pipeline's step {_name(step)} is not supported")
        untouched = False
    return found
