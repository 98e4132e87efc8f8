"""A problem's identity changes when its meaning does, and not when it is respelled."""

import pickle

import pytest
from hypothesis import given

import xaibench as xb
from tests.strategies import problems

age, income, debt = xb.Integer("age", 0, 100), xb.Real("income", 1, 9), xb.Real("debt", 0, 5)
flag, three = xb.Boolean("flag"), xb.booleans("b", 3)
cents = xb.Integer("cents", 0, 10**12)


def identity(condition, **arguments):
    return xb.Problem({"c": condition}, **arguments).identity


def test_identities_stay_as_stored_baselines_have_them():
    job, owed = xb.Category("job", ["a", "b", "c"]), xb.Real("debt", 0, 1e5, missing=True)
    prime = xb.when((job == "a") & (age >= 18) & (owed <= 5), True)
    rules = {"adult": age >= 18, "low": owed <= 100 * age, "prime": prime, "up": xb.increasing(age)}
    stored = xb.catalog.welfare(), xb.catalog.tort(), xb.Problem(rules, sufficient=False)
    assert [each.identity for each in stored] == ["5caf861b2a", "84b78ecf02", "895f5695d3"]


def test_identity_ignores_spelling():
    assert identity(age >= 60) == identity(~(age < 60)) == identity(age > 59)
    assert identity(debt <= 0.5 * income) == identity(income >= 2 * debt)
    assert identity(xb.at_least(1, three)) == identity(three[2] | three[0] | three[1])


def test_identity_sees_every_change_of_meaning():
    wide, big = xb.booleans("w", 40), xb.Integer("big", 0, 10**6)
    rules = [
        age >= 60,
        age >= 61,
        debt <= 0.4 * income,
        debt <= 0.4001 * income,
        big == 5,
        big == 6,
    ]
    rules += [xb.exactly(1, wide), xb.exactly(39, wide), xb.Integer("age", 0, 99) >= 60]
    found = [*map(identity, rules), identity(age >= 60, irrelevant=[flag])]
    both = {"old": age >= 60, "flag": flag}
    found += [xb.Problem(both, decision=d).identity for d in (None, both["old"] | flag)]
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (~(flag | (age > 5)), (age <= 5) & ~flag),
        ((age > 5) & flag & (age < 9), flag & age.isin([6, 7, 8])),
        (debt + 1 < income, ~(2 * income - 2 * debt <= 2)),
        (debt * income > 4, income * debt > 4),
        (xb.predicate(lambda a: a > 9, age), xb.predicate(lambda years: years >= 10, age)),
    ],
)
def test_respellings(first, second):
    assert identity(first) == identity(second)


def above(limit):
    return xb.predicate(lambda values: values > limit, cents)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (cents >= 10**9, cents > 10**9),
        (income >= 5, income > 5),
        (debt <= 0.5 * income, debt < 0.5 * income),
        (flag & ~cents.isin([1, 2]), flag & ~cents.isin([1, 3])),
        (age >= 60, (age >= 60) & (age <= 100)),  # Real rows may lie outside the range.
        (age >= 60, age.notna() & (age >= 60)),
        (debt / income < 1, ~(debt / income >= 1)),  # They differ on 0 / 0.
        (above(10**11), above(10**11 + 1)),
        (xb.predicate(lambda c: c > 10**11, cents), xb.predicate(lambda c: c >= 10**11, cents)),
    ],
)
def test_small_edits(first, second):
    assert identity(first) != identity(second)


def test_kinds_of_rule_and_outcomes_count():
    rules = [age > 9, xb.when(age > 9, True), xb.when(age > 9, False), xb.increasing(age)]
    found = [*map(identity, [*rules, xb.decreasing(age), xb.invariant(age)])]
    found += [identity(age > 9, sufficient=False), identity(age > 9, labels=(1, 0))]
    assert len(set(found)) == len(found)


MEANINGS = {}


@given(problems())
def test_one_identity_has_one_meaning_and_survives_pickling(truth):
    rows = sorted(truth.rows, key=lambda row: sorted(row.items()))
    meaning = [(truth.truths(row), truth.accepts(row)) for row in rows]
    assert MEANINGS.setdefault(truth.problem.identity, meaning) == meaning
    if "lambda" not in repr(truth.problem):
        assert pickle.loads(pickle.dumps(truth.problem)).identity == truth.problem.identity
