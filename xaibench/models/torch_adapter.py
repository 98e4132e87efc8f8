"""Any torch module as a scikit-learn binary classifier. torch is imported only on use."""

from __future__ import annotations

from collections.abc import Callable
from importlib.util import find_spec
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from xaibench.models.base import BinaryClassifier, Rows, check_count, check_positive

if TYPE_CHECKING:
    import torch

_PREDICTION_BATCH = 8192


class TorchClassifier(BinaryClassifier):
    """Trains a new module on the CPU, by minibatch descent on the cross-entropy.

    Args:
        build: Makes the module from the number of inputs. The module maps float32 rows to one
            logit for each row, or to two: one for each class.
        epochs: Passes over the training set. The rows are shuffled for each.
        batch_size: Rows in a step. A single row left over joins the last batch.
        learning_rate: Passed to the optimizer as `lr`.
        optimizer: Called as `optimizer(parameters, lr=learning_rate)`. The default is Adam.
        random_state: Seeds the first weights, the shuffles and any dropout. torch's global
            generator is left as it was.

    Attributes:
        module_: The trained module, in eval mode.
        n_iter_: The number of epochs trained.
    """

    _learned = "module_"

    def __init__(
        self,
        build: Callable[[int], torch.nn.Module],
        *,
        epochs: int = 20,
        batch_size: int = 50,
        learning_rate: float = 0.01,
        optimizer: Callable[..., torch.optim.Optimizer] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.build = build
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.optimizer = optimizer
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Build a module and train it."""
        _require_torch()
        import torch

        self._check_parameters()
        rows, positive = self._check_training_set(X, y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        # Modules draw from the global generator, so seed that one and restore it afterwards.
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            module = self.build(rows.shape[1])
            if not isinstance(module, torch.nn.Module):
                raise TypeError(f"build must return a torch.nn.Module; got {module!r}")
            self._train(module, _tensor(rows), _tensor(positive))
        self.module_ = module.eval()
        self.n_iter_ = self.epochs
        return self

    def _train(self, module: torch.nn.Module, rows: torch.Tensor, labels: torch.Tensor) -> None:
        import torch

        optimizer = (self.optimizer or torch.optim.Adam)(module.parameters(), lr=self.learning_rate)
        # Batch normalisation cannot train on one row, so no batch starts at the last.
        starts = list(range(self.batch_size, len(rows) - (self.batch_size > 1), self.batch_size))
        module.train()
        for epoch in range(1, self.epochs + 1):
            for batch in torch.randperm(len(rows)).tensor_split(starts):
                optimizer.zero_grad()
                logits = _logits(module, rows[batch])
                loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[batch])
                loss.backward()
                optimizer.step()
            if not loss.isfinite():
                raise ValueError(
                    f"The loss is {loss.item()} in epoch {epoch}. "
                    "Scale the inputs or lower learning_rate."
                )

    def _positive_probability(self, X: Rows) -> NDArray[np.float64]:
        import torch

        self.module_.eval()
        with torch.no_grad():
            logits = [_logits(self.module_, rows) for rows in _tensor(X).split(_PREDICTION_BATCH)]
            return torch.cat(logits).double().sigmoid().numpy()

    def _check_parameters(self) -> None:
        import torch

        if isinstance(self.build, torch.nn.Module) or not callable(self.build):
            raise TypeError(
                "build must be a function that makes a new module from the number of inputs, such "
                f"as `lambda n: torch.nn.Linear(n, 1)`; got a {type(self.build).__name__}"
            )
        if self.optimizer is not None and not callable(self.optimizer):
            raise TypeError(
                "optimizer must be a class or function, such as torch.optim.SGD; "
                f"got a {type(self.optimizer).__name__}"
            )
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_positive("learning_rate", self.learning_rate)


def paper_module(n_inputs: int) -> torch.nn.Sequential:
    """The paper's network: sigmoid layers of 25, 10 and 3 units, starting uniform in [-1, 1]."""
    _require_torch()
    import torch

    layers: list[torch.nn.Module] = []
    for inputs, units in pairwise([n_inputs, 25, 10, 3, 1]):
        layers += [torch.nn.Linear(inputs, units), torch.nn.Sigmoid()]
    module = torch.nn.Sequential(*layers[:-1])  # the output stays a logit
    for parameter in module.parameters():
        torch.nn.init.uniform_(parameter, -1, 1)
    return module


def _require_torch() -> None:
    if find_spec("torch") is None:
        raise ImportError("This needs torch, which is optional: pip install 'xaibench[torch]'")


def _tensor(values: Rows) -> torch.Tensor:
    import torch

    # A copy, because torch refuses read-only memory and a module may write to its input.
    return torch.from_numpy(np.array(values, dtype=np.float32, order="C"))


def _logits(module: torch.nn.Module, rows: torch.Tensor) -> torch.Tensor:
    """The log-odds of the second class, one for each row."""
    import torch

    output, count = module(rows), len(rows)
    if not isinstance(output, torch.Tensor):
        raise TypeError(f"The module must return a tensor; got a {type(output).__name__}")
    if output.shape == (count, 2):
        return output[:, 1] - output[:, 0]
    if output.shape in [(count,), (count, 1)] or (count == 1 and output.shape == ()):
        return output.reshape(count)
    raise ValueError(
        f"The module must give one or two logits for each row: shape ({count},), ({count}, 1) or "
        f"({count}, 2). It gave shape {tuple(output.shape)}."
    )
