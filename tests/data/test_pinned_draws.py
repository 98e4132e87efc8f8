"""Hashes of sample draws. The reference run stands only while these do, so never update one."""

import hashlib

import pytest

import xaibench as xb

age, kind = xb.Integer("age", 0, 100), xb.Category("kind", ["a", "b", "c"])
income, debt = xb.Real("income", 1e4, 2e5), xb.Real("debt", 0, 1e5)
PROBLEMS = {
    "parity": xb.Problem({"parity": xb.parity(xb.booleans("p", 12))}),
    "rare": xb.Problem({"exact": xb.exactly(18, xb.booleans("e", 18))}),
    "pair": xb.Problem(
        {"m_of_n": xb.at_least(2, xb.booleans("m", 7)), "exact": xb.exactly(3, xb.booleans("e", 5))}
    ),
    "welfare": xb.catalog.welfare(),
    "tort": xb.catalog.tort(),
}
DRAWS = {
    "parity": ("a03d94326314", "3229c1d7b38f", "6667f2fb00c5", "b78833995e53"),
    "rare": ("e659649f16c6", "71b3040bb7cc", "cf6b9eba3f72", "d59b60a7b695"),
    "pair": ("feb8ae86da84", "cb58461210a6", "b9192c593115", "417ae53c68e5"),
    "welfare": ("a638c01277de", "e478b060fc31", "2f8b1df74130", "ae2c9ba5b42d"),
    "tort": ("ed80dd6a1b53", "0c17c8ef9369", "6f600fa151b7", "d8d44159db1b"),
}


def digest(frames):
    text = "".join(X.assign(label=y).to_csv(lineterminator="\n") for X, y in frames)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def draws(problem):
    recipes = ("at-least-one", "only-one", "all")
    return (
        digest(xb.training_set(problem, 1_001, negatives=recipe, seed=3) for recipe in recipes),
        digest([xb.training_set(problem, 1_000, noise=0.3)]),
        digest(xb.specific_set(problem, name, 600) for name in problem.conditions),
        digest(xb.specific_set(problem, name, "exhaustive") for name in problem.conditions),
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_draws_are_as_pinned(name):
    assert draws(PROBLEMS[name]) == DRAWS[name]


KEYED = {
    "160c659d2f": lambda: xb.Problem({"c": income >= 15_000}, sufficient=False),
    "821adcb302": lambda: xb.Problem(
        {"a": income >= 2e4, "b": debt <= 0.4 * income, "c": age >= 18}
    ),
    "1791744a1a": lambda: xb.Problem(
        {"a": (debt < 5e3) | (kind == "a"), "b": age > 60}, labels=("no", "yes")
    ),
    "34d3783705": lambda: xb.Problem(
        {"a": age > 5, "b": kind != "a"}, decision=(age > 5) ^ (kind != "a")
    ),
    "7135d67a9d": lambda: xb.Problem(
        {"c": xb.exactly(39, xb.booleans("w", 40))}, irrelevant=[debt]
    ),
    "f150672f67": lambda: xb.Problem({"c": xb.predicate(lambda d, a: d < 900 * a, debt, age)}),
    "aecec1d09c": lambda: xb.Problem({"c": xb.Integer("big", 0, 10**6).isin([5, 7]) | (age > 3)}),
}


@pytest.mark.parametrize("key", KEYED)
def test_stream_keys_are_what_format_1_baselines_hold(key):
    assert KEYED[key]().stream_key == key
