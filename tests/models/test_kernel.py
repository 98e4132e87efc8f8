"""The kernel against the plain step, torch autograd, pinned hashes and another CPU target."""

import hashlib
import json
import os
import platform
import subprocess
import sys
from itertools import chain, pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from xaibench.models import plain
from xaibench.models.network import Network, initial_weights
from xaibench.models.packed import PackedNetwork, to_columns
from xaibench.models.torch_adapter import paper_module

# The reference run depends on these bits. Inputs, hidden, batch size, Boolean rows, hash.
PINNED = [
    (20, (25, 10, 3), 50, True, "e39df07820b08e7a"),
    (20, (25, 10, 3), 50, False, "b04e2b65eec230bb"),
    (13, (25, 10, 3), 50, True, "5ae9cadf9661e444"),
    (2, (25, 10, 3), 49, True, "d3a2f7f4d08d409e"),
    (7, (12,), 48, False, "7462ed76a5a761c7"),
    (4, (24, 6), 51, True, "c5ad21b5a42b40c9"),
    (9, (4, 2, 1), 64, False, "308272c1c152b852"),
    (5, (6, 11), 65, True, "e3f1b8393cf4d421"),
    (33, (64, 32), 200, False, "08150aeba3a6a3d7"),
    (3, (), 1, False, "30675d3d628d8748"),
    (6, (7,), 17, True, "611cc54c5085f4f0"),
]


def hash_of_a_fit(inputs, hidden, batch_size, boolean):
    X = np.random.RandomState(0).uniform(-2, 2, (1237, inputs))
    y = (X[:, 0] > 0) ^ (X[:, -1] > 1)
    X = X > 0 if boolean else X
    network = Network(hidden, batch_size=batch_size, learning_rate=0.5, max_rounds=30)
    network.set_params(stop="never", random_state=0).fit(X, y)
    arrays = [*network.coefs_, *network.intercepts_, network.error_curve_, network.predict_proba(X)]
    numbers = np.concatenate(arrays, axis=None).astype("<f8")
    return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize(("inputs", "hidden", "batch_size", "boolean", "expected"), PINNED)
def test_a_fit_gives_the_pinned_bits(inputs, hidden, batch_size, boolean, expected):
    assert hash_of_a_fit(inputs, hidden, batch_size, boolean) == expected


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    inputs=st.integers(1, 70),
    hidden=st.lists(st.integers(1, 33), max_size=4),
    batch_sizes=st.lists(st.integers(1, 200) | st.integers(47, 52), min_size=1, max_size=4),
    boolean=st.booleans(),
)
@example(inputs=20, hidden=[25, 10, 3], batch_sizes=[50, 50, 64, 50, 51], boolean=True)
def test_each_step_matches_the_plain_step(inputs, hidden, batch_sizes, boolean):
    random = np.random.RandomState(0)
    coefs, intercepts = initial_weights([inputs, *hidden, 1], random)
    network = PackedNetwork(coefs, intercepts)
    for batch_size in batch_sizes:
        X = random.normal(size=(batch_size, inputs)).astype(np.float32)
        X, y = X > 0 if boolean else X, random.rand(batch_size) < 0.5
        outputs = plain.forward(coefs, intercepts, X)[-1][:, 0]
        np.testing.assert_allclose(network.predict(to_columns(X)), outputs, rtol=0, atol=1e-5)
        error = network.train_round(to_columns(X), to_columns(y[:, None])[0], batch_size, 0.3)
        assert error == pytest.approx(plain.step(coefs, intercepts, X, y, 0.3), abs=1e-5)
        for ours, expected in zip(chain(*network.unpack()), coefs + intercepts, strict=True):
            np.testing.assert_allclose(ours, expected, rtol=0, atol=3e-6)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def linear_layers(module):
    return list(module)[::2]


def set_weights(torch, module, coefs, intercepts):
    for layer, coef, intercept in zip(linear_layers(module), coefs, intercepts, strict=True):
        layer.weight.data = torch.tensor(coef.T, dtype=torch.float64)
        layer.bias.data = torch.tensor(intercept, dtype=torch.float64)


def autograd_step(torch, module, X, y, rate):
    """Take one step in float64. Returns the rows' summed absolute error before it."""
    logits = module(torch.tensor(X, dtype=torch.float64))[:, 0]
    labels = torch.tensor(y, dtype=torch.float64)
    module.zero_grad()
    torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
    for parameter in module.parameters():
        parameter.data -= rate * parameter.grad
    return (logits.sigmoid() - labels).abs().sum().item()


def assert_same_weights(module, coefs, intercepts):
    for layer, coef, intercept in zip(linear_layers(module), coefs, intercepts, strict=True):
        np.testing.assert_allclose(coef.T, layer.weight.data, rtol=0, atol=3e-6)
        np.testing.assert_allclose(intercept, layer.bias.data, rtol=0, atol=3e-6)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    inputs=st.integers(1, 70),
    hidden=st.lists(st.integers(1, 33), max_size=4),
    batch_size=st.integers(1, 200),
    boolean=st.booleans(),
)
@example(inputs=20, hidden=[25, 10, 3], batch_size=50, boolean=True)
@example(inputs=2, hidden=[5, 5], batch_size=64, boolean=False)
@example(inputs=5, hidden=[6, 11], batch_size=65, boolean=True)
@example(inputs=1, hidden=[], batch_size=1, boolean=False)
def test_each_step_matches_autograd(torch, inputs, hidden, batch_size, boolean):
    random = np.random.RandomState(0)
    sizes, rate = [inputs, *hidden, 1], 0.3
    weights = initial_weights(sizes, random)
    network = PackedNetwork(*weights)
    layers = [f for shape in pairwise(sizes) for f in (torch.nn.Linear(*shape), torch.nn.Sigmoid())]
    module = torch.nn.Sequential(*layers[:-1])
    set_weights(torch, module, *weights)
    for _ in range(4):
        X = random.normal(size=(batch_size, inputs)).astype(np.float32)
        X, y = X > 0 if boolean else X, random.rand(batch_size) < 0.5
        error = network.train_round(to_columns(X), to_columns(y[:, None])[0], batch_size, rate)
        assert error == pytest.approx(autograd_step(torch, module, X, y, rate) / len(X), abs=1e-5)
        assert_same_weights(module, *network.unpack())


@pytest.mark.parametrize("batch_size", [7, 50, 64, 100, 1000])
def test_a_fit_with_a_short_last_batch_matches_autograd(torch, batch_size):
    X = np.random.default_rng(0).random((237, 20)) < 0.5
    y = X[:, 0] ^ X[:, 1]
    network = Network(batch_size=batch_size, max_rounds=3, random_state=1).fit(X, y)

    random, module = np.random.RandomState(1), paper_module(20)
    set_weights(torch, module, *initial_weights([20, 25, 10, 3, 1], random))
    batches = np.split(random.permutation(len(X)), range(batch_size, len(X), batch_size))
    errors = [
        sum(autograd_step(torch, module, X[batch], y[batch], 0.05) for batch in batches) / len(X)
        for _ in range(3)
    ]

    assert_same_weights(module, network.coefs_, network.intercepts_)
    assert network.error_curve_ == pytest.approx(errors, abs=1e-5)
    expected = module(torch.tensor(X, dtype=torch.float64)).sigmoid().data[:, 0]
    np.testing.assert_allclose(network.predict_proba(X)[:, 1], expected, atol=1e-5)


def test_the_sigmoid_is_accurate_and_stays_a_probability():
    z = np.concatenate([np.linspace(-30, 30, 100_001), [-3e38, 3e38]]).astype(np.float32)
    identity = PackedNetwork([np.ones((1, 1), np.float32)], [np.zeros(1, np.float32)])
    outputs = identity.predict(to_columns(z[:, None]))
    np.testing.assert_allclose(outputs, (1 + np.tanh(z.astype(float) / 2)) / 2, rtol=0, atol=1e-6)
    assert 1e-8 < outputs.min() < outputs.max() <= 1


@pytest.mark.parametrize("batch_size", [50, 100])
def test_splitting_a_round_into_calls_leaves_the_weights_alone(monkeypatch, batch_size):
    X = np.random.default_rng(0).random((1234, 6)) < 0.5
    network = Network(batch_size=batch_size, max_rounds=2, random_state=0)
    whole = network.fit(X, X[:, 0]).predict_proba(X)
    monkeypatch.setattr("xaibench.models.packed._PANELS_PER_CALL", 5)
    np.testing.assert_array_equal(network.fit(X, X[:, 0]).predict_proba(X), whole)


HASH_AND_DESCRIBE = f"""
import json, runpy
from xaibench.models import kernel

tests = runpy.run_path({__file__!r})
hashes = [tests["hash_of_a_fit"](*case[:-1]) for case in tests["PINNED"]]
assembly = "".join(kernel.train.inspect_asm().values())
print(json.dumps(dict(hashes=hashes, ymm="ymm" in assembly, zmm="zmm" in assembly)))
"""


def run(script, **environment):
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 CPU")
def test_an_avx2_target_gives_the_same_bits(tmp_path):
    # numba shows no assembly for cached code, so this one starts from an empty cache.
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    avx2 = run(HASH_AND_DESCRIBE, NUMBA_CACHE_DIR=str(tmp_path), **target)
    assert avx2["ymm"]
    assert not avx2["zmm"]
    assert avx2["hashes"] == [case[-1] for case in PINNED]


def test_the_kernel_works_without_a_writable_cache():
    script = """
import tempfile

def refuse(*args, **kwargs):
    raise PermissionError

tempfile.TemporaryFile = refuse  # how numba probes a cache folder
from xaibench.models import kernel
from xaibench.models.network import Network

assert kernel.train.stats.cache_path is None
print(Network(max_rounds=2).fit([[0], [1]], [0, 1]).n_iter_)
"""
    assert run(script) == 2
