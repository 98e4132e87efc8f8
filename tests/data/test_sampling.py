"""Labels and distributions, against brute force."""

from collections import Counter
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import xaibench as xb
from tests.strategies import problems

UNLIKELY = 1e-6


def assert_distributed(frame, weights):
    """`weights` maps each possible row, as a tuple, to its relative chance."""
    counts = Counter(frame.itertuples(index=False, name=None))
    assert counts.keys() <= weights.keys()
    if len(weights) > 1:
        expected = np.array(list(weights.values())) / sum(weights.values()) * len(frame)
        assert stats.chisquare([counts[row] for row in weights], expected).pvalue > UNLIKELY


def mixture(*pools):
    weights = Counter()
    for pool in pools:
        for row in pool:
            weights[tuple(row.values())] += 1 / len(pool)
    return weights


@given(problems())
def test_each_recipe_draws_what_it_says(truth):
    rows, names = truth.rows, list(truth.conditions)
    refused = [row for row in rows if not truth.accepts(row)]
    conjunction = all(truth.accepts(row) == all(truth.truths(row).values()) for row in rows)
    pools = {
        "at-least-one": [[r for r in rows if not truth.truths(r)[name]] for name in names]
        if conjunction
        else [refused],
        "only-one": [[row for row in refused if truth.decides(name, row)] for name in names],
        "all": [[row for row in rows if conjunction and not any(truth.truths(row).values())]],
    }
    for recipe, negatives in pools.items():
        if not negatives[0]:
            with pytest.raises(ValueError, match="negatives='all'"):
                xb.training_set(truth.problem, 100, negatives=recipe)
            continue
        X, y = xb.training_set(truth.problem, 24_000, negatives=recipe)
        assert y.sum() == 12_000
        assert_distributed(X[y], mixture([row for row in rows if truth.accepts(row)]))
        assert_distributed(X[~y], mixture(*negatives))


@given(problems())
def test_specific_sets_are_uniform_over_the_deciding_rows(truth):
    for name in truth.conditions:
        deciding = [row for row in truth.rows if truth.decides(name, row)]
        X, y = xb.specific_set(truth.problem, name, 12_000)
        for outcome in (False, True):
            pool = [row for row in deciding if truth.accepts(row) == outcome]
            assert_distributed(X[y == outcome], mixture(pool))
        assert y.attrs["natural_share"] == pytest.approx(len(pool) / len(deciding))


@given(problems())
def test_a_uniform_background_gives_the_same_specific_sets(truth):
    background = pd.DataFrame(truth.rows * 20)
    for name in truth.conditions:
        deciding = [row for row in truth.rows if truth.decides(name, row)]
        X, y = xb.specific_set(truth.problem, name, 8_000, background=background)
        for outcome in (False, True):
            pool = [row for row in deciding if truth.accepts(row) == outcome]
            assert_distributed(X[y == outcome], mixture(pool))
        assert y.attrs["natural_share"] == pytest.approx(len(pool) / len(deciding), abs=0.03)


def test_an_exhaustive_set_has_each_assignment_once_and_the_others_true():
    problem = xb.Problem(
        {"p": xb.parity(xb.booleans("p", 6)), "e": xb.exactly(3, xb.booleans("e", 8))}
    )
    X, y = xb.specific_set(problem, "e", "exhaustive")
    assert len(X) == len(X.filter(like="e").drop_duplicates()) == 256
    assert (X.filter(like="p").sum(axis=1) % 2 == 1).all()
    assert (y == (X.filter(like="e").sum(axis=1) == 3)).all()


@pytest.mark.parametrize(("m", "n"), [(18, 18), (1, 18), (40, 60), (200, 200)])
def test_counts_are_binomial_however_rare_the_condition(m, n):
    X, y = xb.training_set(xb.Problem({"c": xb.at_least(m, xb.booleans("b", n))}), 20_000)
    ones = X.sum(axis=1)
    assert (y == (ones >= m)).all()
    for rows, counts in ((ones[y], range(m, n + 1)), (ones[~y], range(m))):
        mean = sum(k * comb(n, k) for k in counts) / sum(comb(n, k) for k in counts)
        assert rows.mean() == pytest.approx(mean, abs=5 * rows.std() / 100 + 1e-9)


def test_real_variables_match_plain_rejection():
    u, v, w = (xb.Real(name, 0, 1) for name in "uvw")
    problem = xb.Problem({"first": u <= 0.4 * v, "second": (v + w > 1) | xb.Boolean("z")})
    X, y = xb.training_set(problem, 40_000, negatives="only-one")
    free = pd.DataFrame(np.random.default_rng(0).random((600_000, 4)), columns=list("uvwz"))
    free["z"] = free.z < 0.5

    def split(rows):
        first, second = rows.u <= 0.4 * rows.v, (rows.v + rows.w > 1) | rows.z
        return [rows[first & second], rows[~first & second], rows[first & ~second]]

    assert [len(part) for part in split(X)] == [20_000, 10_000, 10_000]
    assert y[split(X)[0].index].all()
    assert X.u.is_unique
    for ours, reference in zip(split(X), split(free), strict=True):
        for name in "uvwz":
            assert stats.ks_2samp(ours[name], reference[name]).pvalue > UNLIKELY


@pytest.mark.parametrize("limit", [3, 400])
def test_a_large_table_is_uniform_whether_its_branch_is_rare_or_common(limit):
    problem = xb.Problem({"c": xb.Integer("u", 0, 499) + xb.Integer("v", 0, 499) < limit})
    X, y = xb.training_set(problem, 40_000)
    assert y.sum() == 20_000
    assert_distributed(X[y][["u"]], {(u,): limit - u for u in range(limit)})


def test_a_lookup_rule_over_many_categories_stays_small():
    region, income = xb.Category("region", list(range(60))), xb.Real("income", 0, 100)
    rule = xb.at_least(1, [(region == r) & (income > r) for r in range(60)])
    X, y = xb.training_set(xb.Problem({"local": rule}), 5_000)
    assert (y == (X.income > X.region.astype(int))).all()


@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_noise_inverts_one_variable_and_keeps_the_label(noise):
    problem = xb.Problem({"c": xb.parity(xb.booleans("p", 5))}, irrelevant=[xb.Boolean("other")])
    clean, labels = xb.training_set(problem, 5_000)
    noisy, kept = xb.training_set(problem, 5_000, noise=noise)
    changed = clean != noisy
    assert kept.equals(labels)
    assert changed.sum(axis=1).max() == 1
    assert changed.to_numpy().sum() == 5_000 * noise
    assert not changed.other.any()
    assert stats.chisquare(changed.drop(columns="other").sum()).pvalue > UNLIKELY


def test_noise_keeps_other_variables_in_their_domains():
    problem = xb.catalog.welfare()
    clean, _ = xb.training_set(problem, 2_000)
    noisy, _ = xb.training_set(problem, 2_000, noise=1)
    assert ((clean != noisy).sum(axis=1) == 1).all()
    assert noisy.age.between(0, 100).all()


def test_rows_follow_the_seed_alone():
    first, _ = xb.training_set(xb.catalog.tort(), 500, seed=3)
    assert first.equals(xb.training_set(xb.catalog.tort(), 500, seed=np.int64(3))[0])
    assert not first.equals(xb.training_set(xb.catalog.tort(), 500, seed=4)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"noise": 20}, "noise must be between 0 and 1"),
        ({"noise": float("nan")}, "noise must be finite"),
        ({"rows": 3}, "rows=3 is too few"),
        ({"rows": 10**9}, "past the limit"),
        ({"rows": 1e5}, "rows must be a whole number"),
        ({"negatives": "one"}, "negatives must be one of"),
        ({"negatives": "all", "rows": 100, "seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xb.training_set(xb.catalog.tort(), **arguments)


def test_an_enumeration_past_the_limit_is_refused():
    problem = xb.Problem({"wide": xb.parity(xb.booleans("p", 21))})
    with pytest.raises(ValueError, match=r"'wide' is past the limit of 1,048,576"):
        xb.specific_set(problem, "wide", "exhaustive")
