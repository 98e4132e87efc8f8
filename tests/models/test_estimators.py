"""What all three classifiers promise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import estimator_checks_generator

from xaibench.models.network import Network
from xaibench.models.torch_adapter import TorchClassifier
from xaibench.models.tree import Tree


def linear(inputs):
    return pytest.importorskip("torch").nn.Linear(inputs, 1)


def usable(model):
    if isinstance(model, TorchClassifier):
        pytest.importorskip("torch")
    return clone(model)


MODELS = [
    Network(max_rounds=300, random_state=0),
    Tree(random_state=0),
    TorchClassifier(linear, epochs=5, learning_rate=0.1, random_state=0),
]
X = pd.DataFrame(np.random.default_rng(0).random((100, 3)) < 0.5, columns=["a", "b", "c"])
Y = X["a"] & X["b"]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return usable(request.param)


# scikit-learn's own ids would hold the address of `linear`, which differs between xdist workers.
@pytest.mark.parametrize(
    ("estimator", "check"),
    [pair for model in MODELS for pair in estimator_checks_generator(model)],
    ids=lambda value: value.func.__name__ if callable(value) else type(value).__name__,
)
def test_scikit_learn_checks(estimator, check):
    check(usable(estimator))


@pytest.mark.parametrize(
    "rows",
    [
        X.astype(float),
        X.astype("boolean"),
        X.astype({"b": int}),
        X.to_numpy(),
        np.ascontiguousarray(X),
        np.ascontiguousarray(X[::-1])[::-1],
        X.astype(int).to_numpy().tolist(),
    ],
    ids=["floats", "nullable", "mixed", "array", "row-major", "strided", "lists"],
)
def test_the_form_of_the_rows_changes_nothing(model, rows):
    expected = clone(model).fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(model.fit(rows, Y).predict_proba(rows), expected)


def test_a_model_of_booleans_predicts_on_other_numbers(model):
    mixed = pd.concat([X.astype(float), X.astype(float) / 2])
    model.fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(mixed)[: len(X)], model.predict_proba(X), 1e-5)


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_text_columns_point_to_the_encoder(model, dtype):
    rows = X.assign(b=X["b"].map({True: "f", False: "m"}).astype(dtype))
    with pytest.raises(ValueError, match=r"not numeric: \['b'\].*problem\.encoder\(\)"):
        model.fit(rows, Y)


@pytest.mark.parametrize("dtype", [float, "boolean"])
def test_missing_values_are_refused(model, dtype):
    rows = X.astype(dtype)
    rows.iloc[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(rows, Y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, Y).predict(rows)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X, np.ones(len(X), bool), "one class"),
        (X, np.arange(len(X)) % 3, "3 classes"),
        (X, Y[:-1], "inconsistent numbers"),
        (X[:0], Y[:0], "0 sample"),
    ],
    ids=["one class", "three classes", "too few labels", "no rows"],
)
def test_a_bad_training_set_leaves_the_model_unfitted(model, rows, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, labels)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_columns_must_match_those_of_the_fit(model):
    with pytest.raises(ValueError, match="same order"):
        model.fit(X, Y).predict(X[["b", "a", "c"]])
