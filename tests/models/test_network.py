import _thread
import signal
import threading

import numpy as np
import pytest

from xaibench.models.network import Network, noise_floor


def parity(inputs, rows, noise=0.0):
    random = np.random.default_rng(0)
    X = random.random((rows, inputs)) < 0.5
    return X, (X.sum(axis=1) % 2 == 1) ^ (random.random(rows) < noise)


def floor_by_definition(X, y):
    shares = np.array([y[(row == X).all(axis=1)].mean() for row in X])
    return np.mean(2 * shares * (1 - shares))


def test_the_defaults_are_the_papers():
    assert Network().get_params() == {
        "hidden": (25, 10, 3),
        "learning_rate": 0.05,
        "batch_size": 50,
        "max_rounds": 2000,
        "stop": "settled",
        "patience": 10,
        "tolerance": 1e-4,
        "random_state": None,
    }


def test_weights_start_uniform_between_minus_one_and_one():
    network = Network((200, 100), learning_rate=1e-12, max_rounds=1, random_state=0)
    network.fit(*parity(20, 50))
    assert [coef.shape for coef in network.coefs_] == [(20, 200), (200, 100), (100, 1)]
    for arrays, tolerance in [(network.coefs_, 0.02), (network.intercepts_, 0.15)]:
        quartiles = np.quantile(np.concatenate(arrays, axis=None), [0, 0.25, 0.5, 0.75, 1])
        assert quartiles == pytest.approx([-1, -0.5, 0, 0.5, 1], abs=tolerance)


def test_settled_trains_through_the_plateau_where_flat_stops():
    X, y = parity(6, 20_000)
    flat = Network(stop="flat", random_state=0).fit(X, y)
    settled = Network(random_state=0).fit(X, y)
    assert flat.score(X, y) < 0.7
    assert settled.score(X, y) == 1
    assert flat.n_iter_ < settled.n_iter_ < settled.max_rounds


@pytest.mark.parametrize("stop", ["settled", "flat"])
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize(("patience", "tolerance"), [(10, 1e-4), (3, 1e-3)])
def test_training_stops_at_the_first_round_that_meets_the_rule(stop, noise, patience, tolerance):
    X, y = parity(3, 2000, noise)
    settings = {"learning_rate": 0.5, "max_rounds": 600, "random_state": 0}
    errors = Network(stop="never", **settings).fit(X, y).error_curve_
    assert len(errors) == 600
    ceiling = floor_by_definition(X, y) + 0.01 if stop == "settled" else np.inf
    expected = next(
        i + 1
        for i in range(patience, len(errors))
        if abs(errors[i] - errors[i - patience]) < tolerance and errors[i] < ceiling
    )
    network = Network(stop=stop, patience=patience, tolerance=tolerance, **settings).fit(X, y)
    assert network.n_iter_ == expected
    assert network.error_curve_ == errors[:expected]


@pytest.mark.parametrize("noise", [0, 0.1, 0.5])
def test_the_noise_floor_follows_its_definition(noise):
    X, y = parity(6, 300, noise)
    assert noise_floor(X, y) == pytest.approx(floor_by_definition(X, y))


def test_a_seed_fixes_the_result():
    X, y = parity(4, 200)
    first, again, other = (
        Network(max_rounds=3, random_state=seed).fit(X, y).predict_proba(X) for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_ctrl_c_ends_a_fit():
    X, y = parity(4, 200_000)
    Network(max_rounds=1).fit(X, y)  # compile first
    timer = threading.Timer(0.1, _thread.interrupt_main)
    # A run in the background starts with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            Network(stop="never", max_rounds=10_000).fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden", 25),
        ("hidden", "25"),
        ("hidden", (25, 0)),
        ("hidden", (2.5,)),
        ("learning_rate", 0),
        ("learning_rate", float("nan")),
        ("learning_rate", "fast"),
        ("batch_size", 0),
        ("batch_size", True),
        ("max_rounds", 1e3),
        ("patience", -1),
        ("tolerance", float("inf")),
        ("stop", "early"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must"):
        Network(**{name: value}).fit(*parity(2, 20))


def test_overflow_is_an_error():
    X, y = parity(2, 20)
    with pytest.raises(ValueError, match="overflowed"):
        Network((), learning_rate=1e30, max_rounds=5, random_state=0).fit(X * 1e30, y)


def test_weights_of_the_wrong_shape_never_reach_the_kernel():
    X, y = parity(8, 20)
    network = Network(max_rounds=1, random_state=0).fit(X, y)
    network.coefs_[0] = network.coefs_[0][:2]
    with pytest.raises(ValueError, match="for 2 inputs; the rows have 8"):
        network.predict(X)
