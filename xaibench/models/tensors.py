"""Models that take tensors: torch modules, skorch nets and ONNX Runtime sessions."""

import re
from typing import Any

import numpy as np

from xaibench.data.frames import user_frame
from xaibench.logic.expressions import Array
from xaibench.models.adaptor import Adaptor, Estimator, Output, as_numbers, sigmoid

BATCH_ROWS = 8_192
RESHAPING = {
    "View",
    "UnsafeView",
    "ReshapeAlias",
    "Squeeze",
    "Unsqueeze",
    "Clone",
    "ToCopy",
    "Alias",
}
LINEAR = {"Addmm", "Mm", "Mv", "Addmv", "Linear"}
ONNX_TYPES = {"float": "float32", "double": "float64"}


class Torch(Adaptor):
    """Its last operation tells logits from probabilities. Its values could not: logits near zero
    look like probabilities."""

    by_position = numbers_classes = True

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        import torch

        modes = {module: module.training for module in self.model.modules()}
        self.model.eval()
        try:
            first, *rest = _tensor(self.model, frame).split(BATCH_ROWS)
            with torch.enable_grad():
                # The copy lets the module write to its input.
                traced = self._call(first.requires_grad_().clone())
            with torch.no_grad():
                said = torch.cat([traced, *map(self._call, rest)]).cpu()
        finally:
            for module, training in modes.items():
                module.training = training
        if not said.is_floating_point():
            return Output(said.numpy())
        said = said if said.dtype == torch.float64 else said.float()
        last, single = _last_operation(traced.grad_fn), said.numel() == len(said)
        if last in LINEAR:
            return Output(probabilities=(said.sigmoid() if single else said.softmax(1)).numpy())
        if last in (("Sigmoid", "LogSigmoid") if single else ("Softmax", "LogSoftmax")):
            return Output(probabilities=(said.exp() if last.startswith("Log") else said).numpy())
        raise ValueError(
            f"cannot tell whether the module gives logits or probabilities: it ends in {last}, "
            "not in a linear layer, a sigmoid of one output or a softmax of several. Pass a "
            "function that returns the probability: xb.Model(function, cutoff=0.5)"
        )

    def _call(self, batch: Any) -> Any:
        said = self.model(batch)
        if not hasattr(said, "grad_fn"):
            raise TypeError(f"the module must return one tensor, not a {type(said).__name__}")
        return said


def _tensor(module: Any, frame: Any) -> Any:
    import torch

    floats = (weights for weights in module.parameters() if weights.is_floating_point())
    return torch.from_numpy(as_numbers(frame, np.float64)).to(next(floats, torch.empty(0)))


def _last_operation(step: Any) -> str:
    """The last step of the autograd graph that changes a value."""
    if step is None:
        return "a step with no gradient"
    name = re.sub(r"Backward\d*$", "", type(step).__name__)
    inputs = [each for each, _ in step.next_functions]
    only_column = name in ("Select", "Slice") and step._saved_self_sym_sizes[-1] == 1
    if name in RESHAPING or only_column:
        return _last_operation(inputs[0])
    return "Linear" if name == "Add" and _last_operation(inputs[0]) in LINEAR else name


class Skorch(Estimator):
    """Its `predict` gives a class's number, whatever `classes` it was told."""

    numbers_classes = True

    def __init__(self, model: Any) -> None:
        if not model.initialized_:
            raise ValueError(f"{type(model).__name__} is not fitted: fit it, or use xb.evaluate")
        self.model, self.by_position = model, True

    def inputs(self, frame: Any) -> Any:
        return _tensor(self.model.module_, frame)

    @property
    def classes(self) -> list[Any] | None:
        told = getattr(self.model, "classes", None)
        return None if told is None else np.asarray(told).tolist()

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        said = super().output(frame, labels, scores)
        if labels and said.classes:
            return said._replace(labels=np.take(said.classes, said.labels))
        return said


class Onnx(Adaptor):
    """A session with one input per column, or one matrix of them all.

    Args:
        columns: The user's names for a single input's columns.
        classes: The user's names for the columns of a plain tensor of probabilities.
    """

    def __init__(self, model: Any, columns: list[Any] | None, classes: list[Any] | None) -> None:
        super().__init__(model)
        self.inputs = model.get_inputs()
        one_each = all(each.shape[1:] in ([], [1]) for each in self.inputs)
        self.by_position = len(self.inputs) == 1 and (columns is not None or not one_each)
        if not self.by_position:
            if not one_each:
                raise ValueError(
                    "the session needs one input per column, or one matrix of them all. "
                    "Pass a function that feeds it"
                )
            self.columns = [self.spelling(each.name) for each in self.inputs]

        outputs = model.get_outputs()
        label = next((o for o in outputs if re.match(r"tensor\((u?int|str|bool)", o.type)), None)
        score = next((o for o in outputs if re.search("prob|logit", o.name.lower())), None)
        if label is None and score is None:
            raise ValueError(
                "cannot tell whether the session gives logits or probabilities: name its output "
                "so, or pass a function that returns the probability"
            )
        self.label, self.score, self.classes = label, score, classes
        if label and score and "string" in label.type and "map" not in score.type and not classes:
            self.score = None  # Nothing says which word each column stands for.
        self.has_scores = self.score is not None

    def spelling(self, name: Any) -> str:
        return re.sub(r"^(?=\d)|\W", "_", str(name))  # As the converters do.

    def output(self, frame: Any, labels: bool, scores: bool) -> Output:
        own = user_frame(frame, "the model's input")
        groups = [own.columns] if self.by_position else [[name] for name in own.columns]
        feed = {
            each.name: _onnx_input(own.select(names), each)
            for each, names in zip(self.inputs, groups, strict=True)
        }
        names = [each.name for each in (self.label, self.score) if each]
        said = self.model.run(names, feed)
        named = said[0] if self.label else None
        if self.score is None:
            return Output(named)
        if isinstance(found := said[-1], list):
            classes = list(found[0])
            table = np.array([[row[name] for name in classes] for row in found], np.float32)
            return Output(named, table, classes)
        table = _from_logits(found) if "logit" in self.score.name.lower() else found
        if (
            named is None
            or table.size == len(table)
            or np.mean(named.ravel() == table.argmax(1)) > 0.5
        ):
            return Output(named, table)
        # Its labels are not the columns' numbers.
        return Output(named, table, self.classes) if self.classes else Output(named)


def _onnx_input(frame: Any, wanted: Any) -> Array:
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    own = user_frame(frame, "the model's input")
    if kind == "string":
        columns = (own.series(name).astype(object) for name in own.columns)
        # The converters take the empty string for an empty cell.
        cells = np.column_stack([c.where(c.notna(), "").map(str).to_numpy(object) for c in columns])
    else:
        numbers, dtype = as_numbers(frame, np.float64), np.dtype(ONNX_TYPES.get(kind, kind))
        with np.errstate(invalid="ignore"):
            cells = numbers.astype(dtype)
        if dtype.kind != "f" and (cells != numbers).any():
            raise ValueError(
                f"the session takes {own.columns} as {kind}, which cannot hold "
                f"{numbers[cells != numbers][0]}"
            )
    return cells.ravel() if len(wanted.shape) == 1 else cells


def _from_logits(logits: Array) -> Array:
    if logits.size == len(logits):
        return sigmoid(logits)
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))
