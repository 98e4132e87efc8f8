"""What `Model` needs from any library, and the two plain cases: functions and scikit-learn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from xaibench.data.frames import user_frame
from xaibench.logic.expressions import Array


class Output(NamedTuple):
    """What a model said. Without labels, the most probable class is its answer.

    Attributes:
        probabilities: A column per class, or a single one for the second of two.
        classes: The model's own names for its classes. None if it only numbers them.
    """

    labels: Any = None
    probabilities: Any = None
    classes: list[Any] | None = None


class Adaptor:
    """Calls one kind of model. No adaptor imports its library before it meets such a model.

    Attributes:
        columns: The model's own record of its columns.
        by_position: Whether it has no such record, and reads its columns by their position.
        numbers_classes: Whether a label with no `Output.classes` is just a class's number.
    """

    columns: list[Any] | None = None
    by_position = False
    has_scores = True
    numbers_classes = False

    def __init__(self, model: Any) -> None:
        self.model = model

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        """At least what is asked for. Asking for one of the two takes a single call."""
        raise NotImplementedError

    def spelling(self, name: Any) -> Any:
        """A column's name as the model would record it."""
        return name

    def categories(self, frame: pd.DataFrame) -> list[Any] | None:
        """The generated columns that it was fitted on as categories. None if it reads values."""
        return None


class Function(Adaptor):
    """It gives labels, or with a cut-off, scores."""

    has_scores = False

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        said = self.model(frame)
        return Output(probabilities=said) if self.has_scores else Output(said)


class Estimator(Adaptor):
    """Anything with scikit-learn's interface. Its own `predict` knows its own threshold."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.has_scores = hasattr(model, "predict_proba")
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            self.columns = np.asarray(names).tolist()
        self.by_position = self.columns is None and hasattr(model, "n_features_in_")

    @property
    def classes(self) -> list[Any] | None:
        classes = getattr(self.model, "classes_", None)
        return None if classes is None else np.ravel(classes).tolist()

    def inputs(self, frame: Any) -> Any:
        return nw.from_native(frame).to_numpy() if self.by_position else frame

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        inputs = self.inputs(frame)
        return Output(
            self.model.predict(inputs) if labels else None,
            self.model.predict_proba(inputs) if scores else None,
            self.classes,
        )


def is_from(library: str, model: Any) -> bool:
    """By its classes' modules, so that the library need not be imported."""
    return any(base.__module__.partition(".")[0] == library for base in type(model).__mro__)


def is_pipeline(model: Any) -> bool:
    return any(base.__name__ == "Pipeline" for base in type(model).__mro__)


def parts(model: Any) -> Iterator[Any]:
    """An estimator, and all those inside it."""
    seen, waiting = set(), [model]
    while waiting:
        each = waiting.pop()
        if isinstance(each, list | tuple):
            waiting += each
        elif id(each) not in seen and _is_estimator(each):
            seen.add(id(each))
            yield each
            waiting += getattr(each, "__dict__", {}).values()


def _is_estimator(model: Any) -> bool:
    return any(hasattr(type(model), name) for name in ("get_params", "predict_proba"))


def as_numbers(frame: Any, dtype: Any) -> Array:
    """A matrix in which an empty cell is NaN, and a category of numbers has its values."""
    if isinstance(frame, np.ndarray):
        return frame.astype(dtype)
    own = user_frame(frame, "the model's input")
    matrix = np.empty((len(own), len(own.columns)), dtype)
    for position, name in enumerate(own.columns):
        cells = own.series(name)
        if cells.dtype.kind in "mM":
            raise ValueError(f"cannot convert the times in column {name!r} to numbers")
        if cells.dtype.kind not in "biuf":
            cells = cells.astype(object)
        matrix[:, position] = cells.to_numpy(np.float64, na_value=np.nan)
    return matrix


def sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))
