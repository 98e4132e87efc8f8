"""`Model`: the one way to call anything that answers rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from xaibench.checks import share
from xaibench.data.frames import UserFrame, user_frame
from xaibench.data.reading import in_row_order, read_labels, read_probabilities, require_columns
from xaibench.data.rows import Rows
from xaibench.logic.expressions import Array
from xaibench.logic.policy import Label, Policy
from xaibench.models.adaptor import Function, Output, is_pipeline
from xaibench.models.libraries import adaptor_for
from xaibench.models.relabelled import Relabelled
from xaibench.rules.rule import Answers

NEEDS_NUMBERS = re.compile(r"convert|categor|dtype|numeric", re.IGNORECASE)


class Model:
    """A trained model of any library, or a function from a frame to labels.

    Args:
        model: A scikit-learn, XGBoost, LightGBM, CatBoost or skorch estimator, a native booster,
            a torch module, an ONNX Runtime session, or a function.
        cutoff: The least probability of the accepting label at which a row is accepted. A function
            must then return probabilities.
        columns: The model's columns in its order, where it keeps no record of them.
        classes: The problem's label for each of the model's classes, in the model's order.

    Attributes:
        model: The model as it was given.
        estimator: The library's own object, out of any wrapper that `evaluate` put around it.
        columns: The user's list or else the model's record. None if it takes every column.
    """

    def __init__(
        self,
        model: Any,
        *,
        cutoff: float | None = None,
        columns: Iterable[Any] | None = None,
        classes: Iterable[Label] | None = None,
    ) -> None:
        if isinstance(model, Model):
            raise TypeError("this is an xb.Model already: wrap its .model to change the settings")
        self.model = self.estimator = model
        self.cutoff = None if cutoff is None else share("cutoff", cutoff)
        self.columns, self.classes = _listed("columns", columns), _listed("classes", classes)
        if getattr(model, "__name__", "") in ("predict", "predict_proba"):
            owner = getattr(model, "__self__", None)
            self.estimator = owner if hasattr(owner, "predict") else model
        if isinstance(self.estimator, Relabelled):
            _require_same_order(self.estimator.classes_.tolist(), self.classes or ())
            self.classes = self.classes or self.estimator.classes_.tolist()
            self.estimator = self.estimator.estimator_
        self._adaptor = adaptor_for(self.estimator, self.columns, self.classes)
        if self.cutoff is not None and isinstance(self._adaptor, Function):
            self._adaptor.has_scores = True
        if self.cutoff is not None and not self.has_scores:
            raise ValueError(
                f"a cut-off needs scores, and {self.name} gives no probability for each class"
            )
        self._check_columns()
        self.columns = self.columns or self._adaptor.columns

    @classmethod
    def of(cls, model: Any) -> Model:
        return model if isinstance(model, Model) else cls(model)

    @property
    def name(self) -> str:
        return describe(self.estimator)

    @property
    def rounds(self) -> int | None:
        rounds = getattr(last_step(self.estimator), "n_iter_", None)
        return None if rounds is None else int(np.max(rounds))

    @property
    def has_scores(self) -> bool:
        return self._adaptor.has_scores

    def answer(self, rows: Rows, *, scores: bool = False, once: bool = False) -> Answers:
        """With `scores`, also the last label's probability, where the model has one.

        With `once`, the rows reach the model in a single call, even if that costs the scores.
        """
        return self.answer_frame(rows.policy, self.frame(rows), scores=scores, once=once)

    def frame(self, rows: Rows) -> Any:
        """With no user's frame behind the rows, they get the types that the model was fitted on."""
        frame = rows.frame()
        if rows.base.frame is not None:
            return frame
        read = frame[self.columns_among(frame.columns)] if self.columns else frame
        if (categories := self._adaptor.categories(read)) is None:
            return frame
        for name, cells in read.items():
            if isinstance(cells.dtype, pd.CategoricalDtype) != (name in categories):
                frame[name] = _as_category(cells) if name in categories else _as_number(cells)
        return frame

    def answer_frame(
        self, policy: Policy, frame: Any, *, scores: bool = False, once: bool = False
    ) -> Answers:
        """`answer`, for a pandas, polars or Arrow frame. Its types are left as they are."""
        self.check(policy)
        own = user_frame(frame, "the frame")
        labels = self.cutoff is None
        ask_scores = not labels or (scores and self.has_scores and not once)
        inputs = own.select(self.columns_among(own.columns))
        with suggesting_the_encoder(inputs):
            said = self._adaptor.output(inputs, labels, ask_scores)
        if said.probabilities is None:
            if not labels:
                raise ValueError("a cut-off needs scores, each for a known class: give classes=")
            return Answers(self._outcomes(policy, said, own))

        table = read_probabilities(in_row_order(said.probabilities, own), len(own))
        codes = self._codes_of_scores(policy, said, table.shape[1])
        if table.shape[1] == 1:
            table = np.column_stack([1 - table, table])
        accepting = table[:, codes == len(policy.labels) - 1].sum(axis=1)
        if self.cutoff is not None:
            # In the model's own precision, as its user would compare them.
            outcomes = (accepting >= self.cutoff).view(np.int8)
        elif said.labels is None:
            outcomes = codes[table.argmax(axis=1)]
        else:
            outcomes = self._outcomes(policy, said, own)
        return Answers(outcomes, accepting.astype(float) if scores or not labels else None)

    def columns_among(self, available: Iterable[Any]) -> list[Any]:
        """The columns that the model reads, in its order and by the frame's names for them."""
        available = list(available)
        if self.columns is None:
            return available
        spelled: dict[Any, list[Any]] = {}
        for name in available:
            spelled.setdefault(self._adaptor.spelling(name), []).append(name)
        names = self.columns
        if names is self._adaptor.columns:
            matches = [spelled.get(name, [name]) for name in names]
            if alike := next((each for each in matches if len(each) > 1), None):
                raise ValueError(
                    f"the model's record does not tell the columns {alike} apart: give columns="
                )
            names = [name for [name] in matches]
        complaint = "neither the problem nor a background has the model's column"
        require_columns(names, available, complaint)
        return names

    def class_outcomes(self, policy: Policy, own: Sequence[Any]) -> Array:
        """The outcome that each of the model's own classes stands for."""
        named = self.classes or list(own)
        if len(named) != len(own):
            raise ValueError(f"classes={named} does not match the model's classes {list(own)}")
        _require_same_order(own, named)
        if any(label not in policy.labels for label in named):
            raise ValueError(
                f"the model's classes are {named}, and the problem's labels {policy.labels}. Give "
                "the label of each class, in the model's order: xb.Model(model, classes=[...])"
            )
        return np.array([policy.labels.index(label) for label in named], np.int8)

    def check(self, policy: Policy) -> None:
        """Raise ValueError if the cut-off has no meaning in this problem."""
        if self.cutoff is not None and len(policy.labels) > 2:
            raise ValueError(f"a cut-off decides between two labels, not {policy.labels}")
        if self.cutoff is not None and not policy.ordered:
            raise ValueError(
                "a cut-off needs to know which label accepts: "
                "give the problem labels=(refused, accepted)"
            )

    def __repr__(self) -> str:
        return f"Model({self.name}{'' if self.cutoff is None else f', cutoff={self.cutoff}'})"

    def _check_columns(self) -> None:
        recorded = self._adaptor.columns
        if self.columns is None:
            if self._adaptor.by_position:
                raise ValueError(
                    f"{self.name} was fitted without column names, so its column order is "
                    "unknown. List them: xb.Model(model, columns=[...])"
                )
        elif recorded and recorded != list(map(self._adaptor.spelling, self.columns)):
            raise ValueError(f"columns={self.columns} contradicts the model's record, {recorded}")

    def _codes_of_scores(self, policy: Policy, said: Output, width: int) -> Array:
        if width == 1 and isinstance(self._adaptor, Function) and self.classes is None:
            if policy.labels == (1, 0):
                raise ValueError(
                    f"with labels={policy.labels}, one score could be the probability of either. "
                    "Give classes=(0, 1) if it is that of 1, the refusal, and else classes=(1, 0)"
                )
            return np.arange(2, dtype=np.int8)
        if width == 1 and said.classes and len(said.classes) == 1:  # Fitted on one class.
            return self.class_outcomes(policy, said.classes).repeat(2)
        return self.class_outcomes(policy, said.classes or range(max(width, 2)))

    def _outcomes(self, policy: Policy, said: Output, frame: UserFrame) -> Array:
        labels = in_row_order(said.labels, frame)
        own = said.classes
        if own is None and self.classes and np.asarray(labels).dtype.kind in "OU":
            own = self.classes
        elif own is None and (self.classes or self._adaptor.numbers_classes):
            own = list(range(len(self.classes or policy.labels)))
        if own is None:
            return read_labels(policy.labels, labels, len(frame), "the model returned")
        outcomes = self.class_outcomes(policy, own)
        return outcomes.take(read_labels(own, labels, len(frame), "the model returned"))


def _listed(name: str, given: Iterable[Any] | None) -> list[Any] | None:
    if given is None:
        return None
    if isinstance(given, str | set | frozenset | dict) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list, in the model's order, not {given!r}")
    listed = [each.item() if isinstance(each, np.generic) else each for each in given]
    if not listed or (name == "columns" and len(set(listed)) < len(listed)):
        raise ValueError(f"{name} is empty or has repeats: {listed}")
    return listed


def _require_same_order(own: Sequence[Any], named: Sequence[Any]) -> None:
    """A model's own words may be renamed, but not swapped."""
    for word, name in zip(own, named, strict=False):
        if isinstance(word, str) and word in named and word != name:
            raise ValueError(f"classes={named} contradicts the model's own order, {list(own)}")


def _as_category(cells: pd.Series[Any]) -> pd.Series[Any]:
    """Empty cells made floats of whole numbers."""
    whole = cells.dtype.kind == "f" and (cells.dropna() % 1 == 0).all()
    distinct = pd.Index(np.unique(cells.dropna()))
    return cells.astype(pd.CategoricalDtype(distinct.astype(int) if whole else distinct))


def _as_number(cells: pd.Series[Any]) -> pd.Series[Any]:
    if cells.cat.categories.dtype.kind != "i":
        raise ValueError(
            f"the model was fitted on numbers in column {cells.name!r}, which is declared with the "
            f"categories {list(cells.cat.categories)}. Declare the numbers, or pass a pipeline "
            "that turns the categories into them"
        )
    return cells.astype(float if cells.hasnans else int)


def describe(model: Any) -> str:
    last = last_step(model)
    return getattr(last, "__qualname__", type(last).__name__).split("<locals>.")[-1]


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if is_pipeline(model) else model


@contextmanager
def suggesting_the_encoder(frame: Any) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        dtypes = frame.dtypes.items() if isinstance(frame, pd.DataFrame) else ()
        text = [name for name, dtype in dtypes if dtype.kind not in "biuf"]
        if not text or not NEEDS_NUMBERS.search(str(error)):
            raise
        raise ValueError(
            f"the model seems to need numbers, but the columns {text} hold categories or text. "
            f"Use make_pipeline(problem.encoder(), model). The model said: {error}"
        ) from error
