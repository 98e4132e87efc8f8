"""Tables against a plain interpreter, on every input that can differ."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest

import xaibench as xb
from tests.tables import plain
from tests.tables.plain import INPUTS, NAMES, VALUES, Plain, random_table

FRAME = pd.DataFrame(INPUTS, columns=NAMES)


def labels_of(table, frame):
    return [None if pd.isna(label) else label for label in table.label(frame)]


def values_of(example):
    return tuple(example[name] for name in NAMES)


def number_of(row):
    return int(row.removeprefix("row ")) - 1


@pytest.mark.parametrize("seed", range(40))
def test_labels_gaps_overlaps_and_idle_rows_are_the_interpreters(seed):
    truth = random_table(random.Random(seed))
    table = truth.read()
    assert labels_of(table, FRAME) == list(map(truth.outcome, INPUTS))

    assert all(truth.outcome(values_of(gap.example)) is None for gap in table.gaps)
    assert bool(table.gaps) == (None in map(truth.outcome, INPUTS))

    pairs = {pair for each in INPUTS for pair in itertools.combinations(truth.matching(each), 2)}
    assert {tuple(sorted(map(number_of, each.rows))) for each in table.overlaps} == pairs
    for rows, example in table.overlaps:
        assert set(map(number_of, rows)) <= set(truth.matching(values_of(example)))

    idle = set(range(len(truth.rows))) - set(map(truth.decider, INPUTS))
    assert {number_of(each.row) for each in table.idle_rows} == idle
    for row, example, decided_by in table.idle_rows:
        if example is None:
            assert not any(number_of(row) in truth.matching(each) for each in INPUTS)
        else:
            assert number_of(row) in truth.matching(values_of(example))
            assert number_of(decided_by) == truth.decider(values_of(example))


@pytest.mark.parametrize("seed", range(12))
def test_the_cells_of_the_gaps_close_just_the_gaps(seed):
    rng = random.Random(seed)
    while None not in map((truth := random_table(rng)).outcome, INPUTS):
        pass
    rows = pd.DataFrame([gap.cells for gap in truth.read().gaps], columns=NAMES).assign(gap=True)
    closing = xb.from_table(
        rows, outcome="gap", variables=plain.VARIABLES, hit_policy="any", otherwise=False
    )
    assert labels_of(closing, FRAME) == [truth.outcome(each) is None for each in INPUTS]


@pytest.mark.parametrize("seed", range(40))
def test_just_the_overlaps_that_the_hit_policy_forbids_are_refused(seed):
    rng = random.Random(seed)
    truth = random_table(rng)
    while truth.hit_policy not in ("unique", "any"):
        truth = random_table(rng)
    cells = [plain.random_cell(rng, name) for name in NAMES]
    truth.rows.append((cells, rng.choice(plain.OUTCOMES)))
    if truth.is_forbidden():
        with pytest.raises(ValueError, match=f"row {len(truth.rows)} both match .* forbids it"):
            truth.read()
    else:
        assert labels_of(truth.read(), FRAME) == list(map(truth.outcome, INPUTS))


@pytest.mark.parametrize("seed", range(12))
def test_an_empty_input_gets_a_label_only_if_every_value_would_give_it(seed):
    rng = random.Random(seed)
    truth = random_table(rng)
    table = truth.read()
    holed = [tuple(None if rng.random() < 0.3 else x for x in each) for each in INPUTS]
    frame = pd.DataFrame(holed, columns=NAMES)
    labels = labels_of(table, frame)
    for values, label in zip(holed, labels, strict=True):
        options = [VALUES[n] if x is None else [x] for n, x in zip(NAMES, values, strict=True)]
        assert label is None or set(map(truth.outcome, itertools.product(*options))) == {label}

    # Proofs and explainers read the conditions and the decision, and not the fast look-up.
    columns = {name: v.read(frame[name]) for name, v in table.variables.items()}
    truths = {name: each.evaluate(columns) for name, each in table.conditions.items()}
    assert [None if code < 0 else table.labels[code] for code in table.decide(truths)] == labels
    assert all(np.array_equal(truths[n], each) for n, each in table.truths(columns).items())


@pytest.mark.parametrize("seed", range(12))
def test_the_table_itself_scores_100(seed):
    truth = random_table(random.Random(seed))
    background = FRAME if seed % 2 else None
    result = xb.audit(truth.read(), truth.predict, rows=60, background=background)
    assert {score.followed for score in result.places.values()} <= {1, None}
    assert all(score.rows for score in (*result.specific.values(), *result.edges.values()))


def planted_edits(rng, truth, count):
    """Tables with one cell changed, that answer some labelled input differently."""
    expected = [(each, label) for each in INPUTS if (label := truth.outcome(each))]
    for _ in range(count):
        rows, column = list(truth.rows), rng.randrange(len(NAMES) + 1)
        cells, outcome = rows[number := rng.randrange(len(rows))]
        if column < len(NAMES):
            cells = list(cells)
            cells[column] = plain.random_cell(rng, NAMES[column], blank=0.15)
        rows[number] = cells, outcome if column < len(NAMES) else rng.choice(plain.OUTCOMES)
        edited = truth._replace(rows=rows)
        if any((edited.outcome(each) or "refer") != label for each, label in expected):
            yield edited


@pytest.mark.parametrize("seed", range(20))
def test_every_edit_that_changes_the_meaning_is_caught_with_no_help_from_chance(seed):
    rng = random.Random(seed)
    truth = random_table(rng)
    planned = xb.plan(truth.read(), rows=20, background=FRAME if seed % 2 else None)
    edges = [probes.rows.frame() for at, probes in planned.sets.items() if at.test_set == "edges"]
    rows = pd.concat(edges).drop_duplicates()
    expected = truth.predict(rows)
    caught = [edited.predict(rows) != expected for edited in planted_edits(rng, truth, 25)]
    assert caught
    assert all(caught)


def test_a_table_of_more_than_64_rows_agrees_with_the_interpreter():
    rng = random.Random(0)
    rows = [
        ([plain.random_cell(rng, name) for name in NAMES], rng.choice(plain.OUTCOMES))
        for _ in range(200)
    ]
    rows.sort(key=lambda row: sum(bool(Plain([row], "first", None).matching(x)) for x in INPUTS))
    truth = Plain(rows, "first", None)
    table = truth.read()
    assert labels_of(table, FRAME) == list(map(truth.outcome, INPUTS))
    deciding = set(map(truth.decider, INPUTS)) - {None}
    assert set(map(number_of, table.rules)) == deciding
    assert max(deciding) > 128
