"""Wide ranges, exact values, and rules too entangled to count."""

import random
from functools import reduce
from operator import and_

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import xaibench as xb

UNLIKELY = 1e-6


def test_thresholds_and_lists_have_exact_chances_in_any_range():
    pay, savings = xb.Real("pay", 0, 1e12), xb.Real("savings", 0, 1e12)
    X, y = xb.specific_set(xb.Problem({"c": (pay >= 100) & (savings >= 300)}), "c")
    assert (X[~y].pay < 100).mean() == pytest.approx(0.25, abs=0.02)
    assert 1 - y.attrs["natural_share"] == pytest.approx(4e-10, rel=1e-3)
    assert stats.kstest(X.pay[X.pay < 100], "uniform", (0, 100)).pvalue > UNLIKELY
    listed = [3, 10**15 - 1, 10**15]
    X, y = xb.specific_set(xb.Problem({"c": xb.Integer("n", 0, 10**15).isin(listed)}), "c")
    assert X[y].n.value_counts(normalize=True)[listed].tolist() == pytest.approx(
        [1 / 3] * 3, abs=0.03
    )


def test_exact_real_values_can_be_met():
    asked, given = xb.Real("asked", 0, 1e6), xb.Real("given", 0, 1e6)
    problem = xb.Problem({"whole": asked == given, "free": xb.Real("fee", 0, 99) == 0})
    X, y = xb.training_set(problem, 1_000)
    assert (y == ((X.asked == X.given) & (X.fee == 0))).all()
    assert y.sum() == 500
    assert X[y].asked.nunique() > 20


@pytest.mark.parametrize("room", [0.1, 0.01, 1e-5])
def test_a_rare_corner_is_filled_evenly(room):
    u, v = xb.Real("u", 0, 1), xb.Real("v", 0, 1)
    X, y = xb.training_set(xb.Problem({"corner": u + v > 2 - room}), 10_000)
    assert (y == (X.u + X.v > 2 - room)).all()
    assert y.sum() == 5_000
    # In a triangle, the distance from one side has this distribution.
    assert stats.kstest((1 - X[y].u) / room, "beta", (1, 2)).statistic < 0.1


@pytest.mark.parametrize("kind", ["thresholds", "ratios"])
def test_dozens_of_rules_on_shared_variables_match_plain_rejection(kind):
    chance, names = random.Random(1), [f"x{i}" for i in range(10)]
    specs = [
        [(a, b, chance.uniform(0.15, 0.35)) for a, b in zip(picked[:3], picked[3:], strict=True)]
        for picked in (chance.sample(names, 6) for _ in range(30))
    ]

    def compare(first, second, share, low):
        if kind == "ratios":
            return first < 1.5 * share * second
        return first < share if low else first > 1 - share

    def broken(rows):
        return [
            reduce(and_, [compare(rows[a], rows[b], c, a < b) for a, b, c in spec])
            for spec in specs
        ]

    rules = broken({name: xb.Real(name, 0, 1) for name in names})
    problem = xb.Problem({f"r{i}": ~rule for i, rule in enumerate(rules)})
    free = pd.DataFrame(np.random.default_rng(0).random((1_000_000, 10)), columns=names)
    count = np.sum(broken(free), axis=0)
    X, y = xb.specific_set(problem, "r0")
    assert (np.sum(broken(X), axis=0) == ~y).all()
    for ours, reference in (
        (X[y], free[count == 0][:9_000]),
        (X[~y], free[(count == 1) & broken(free)[0]]),
    ):
        assert max(stats.ks_2samp(ours[name], reference[name]).statistic for name in ours) < 0.15


def test_many_rare_rules_do_not_round_to_impossible():
    problem = xb.Problem({f"r{i}": xb.Real(f"x{i}", 0, 1e9) < 1 for i in range(50)})
    X, y = xb.specific_set(problem, "r7", 100)
    assert ((X < 1).sum(axis=1) == 49 + y).all()


def test_a_shared_part_costs_once():
    calls = []

    def counted(values):
        calls.append(len(values))
        return values > 0.01

    balance, rate = xb.Real("loan", 1, 2), xb.Real("rate", 0, 0.02)
    step = xb.predicate(counted, rate) * rate
    for _ in range(60):  # Written out, this has 2 ** 60 terms.
        balance = balance + balance * step
    problem = xb.Problem({"small": balance < 3})
    calls.clear()
    labels = problem.label(pd.DataFrame({"loan": [1.5, 1.5, 1.5], "rate": [0.005, 0.011, 0.012]}))
    assert (labels.tolist(), calls) == ([True, True, False], [3])
