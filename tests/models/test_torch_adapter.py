import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from xaibench.models.torch_adapter import TorchClassifier, paper_module

torch = pytest.importorskip("torch")
nn = torch.nn

X = np.random.default_rng(0).random((201, 4)) < 0.5  # one row more than four batches
Y = X[:, 0] & X[:, 1]


def with_dropout(inputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))


@pytest.mark.parametrize(
    "build",
    [
        lambda n: nn.Linear(n, 1),
        lambda n: nn.Linear(n, 2),
        lambda n: nn.Sequential(nn.Linear(n, 1), nn.Flatten(0)),
        paper_module,
    ],
    ids=["one logit", "two logits", "flat", "paper"],
)
def test_it_learns_with_each_output_shape(build):
    model = TorchClassifier(build, epochs=60, learning_rate=0.03, random_state=0).fit(X, Y)
    assert model.score(X, Y) == 1
    assert model.predict(X[:1]) == Y[:1]
    assert model.n_iter_ == 60


def test_a_seed_fixes_the_result_and_spares_the_global_generator():
    before = torch.get_rng_state()
    first, again, other = (
        TorchClassifier(with_dropout, epochs=2, random_state=seed).fit(X, Y).predict_proba(X)
        for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert torch.equal(torch.get_rng_state(), before)


def test_prediction_uses_eval_mode():
    model = TorchClassifier(with_dropout, epochs=1, random_state=0).fit(X, Y)
    model.module_.train()
    assert (model.predict_proba(X) == model.predict_proba(X)).all()


def test_the_optimizer_gets_the_rate_and_one_step_for_each_batch():
    rates = []

    class Recording(torch.optim.SGD):
        def step(self):
            rates.append(self.defaults["lr"])

    optimizer = partial(Recording, momentum=0.9)
    settings = {"epochs": 2, "batch_size": 80, "learning_rate": 0.25, "random_state": 0}
    TorchClassifier(paper_module, optimizer=optimizer, **settings).fit(X, Y)
    assert rates == [0.25] * 6


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"build": nn.Linear(4, 1)}, TypeError, "makes a new module.*got a Linear"),
        ({"build": "mlp"}, TypeError, "makes a new module"),
        ({"build": lambda n: None}, TypeError, "must return a torch.nn.Module"),
        ({"build": lambda n: nn.Linear(n, 3)}, ValueError, r"gave shape \(50, 3\)"),
        ({"build": lambda n: nn.GRU(n, 1)}, TypeError, "must return a tensor; got a tuple"),
        ({"optimizer": "adam"}, TypeError, "optimizer must"),
        ({"epochs": 0}, ValueError, "epochs must"),
        ({"batch_size": 0.5}, ValueError, "batch_size must"),
        ({"learning_rate": -1}, ValueError, "learning_rate must"),
    ],
)
def test_a_bad_parameter_is_explained(settings, error, message):
    with pytest.raises(error, match=message):
        TorchClassifier(**{"build": paper_module} | settings).fit(X, Y)


def test_divergence_is_an_error():
    model = TorchClassifier(
        lambda n: nn.Linear(n, 1), optimizer=torch.optim.SGD, learning_rate=1e30, random_state=0
    )
    with pytest.raises(ValueError, match="The loss is"):
        model.fit(X * 1e30, Y)


def test_missing_torch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"xaibench\[torch\]"):
        TorchClassifier(paper_module).fit(X, Y)


def test_importing_the_adapter_does_not_import_torch():
    script = "import sys, xaibench.models.torch_adapter; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
