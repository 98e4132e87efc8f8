"""Random decision tables, and an interpreter for them that shares no code with the package."""

import itertools
import operator
from typing import NamedTuple

import pandas as pd

import xaibench as xb

OUTCOMES = ("decline", "refer", "approve")
COLOURS = ["red", "dark green", "blue"]
VARIABLES = [
    xb.Integer("count", 0, 1_000),
    xb.Real("size", 0, 4),
    xb.Category("colour", COLOURS),
    xb.Boolean("flag"),
]
NAMES = [variable.name for variable in VARIABLES]
CUTS = {"count": [100, 101, 500, 900], "size": [1, 2, 3]}
# A value from every stretch that those cuts can make, so this is every input that can differ.
VALUES = {
    "count": [50, 100, 101, 300, 500, 700, 900, 950],
    "size": [0.5, 1, 1.5, 2, 2.5, 3, 3.5],
    "colour": COLOURS,
    "flag": [False, True],
}
INPUTS = list(itertools.product(*VALUES.values()))
OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Cell(NamedTuple):
    text: str
    holds: object


ANY = Cell("-", lambda value: True)


def random_cell(rng, name, blank=0.0):
    if rng.random() < blank:
        return ANY
    if name == "flag":
        truth = rng.random() < 0.5
        return Cell(str(truth).lower(), lambda value: value == truth)
    tests = [_random_test(rng, name) for _ in range(rng.choice([1, 1, 1, 2]))]
    text, negated = ", ".join(test.text for test in tests), rng.random() < 0.2
    return Cell(
        f"not({text})" if negated else text,
        lambda value: any(test.holds(value) for test in tests) != negated,
    )


def _random_test(rng, name):
    if name == "colour":
        colour = rng.choice(COLOURS)
        return Cell(f'"{colour}"', lambda value: value == colour)
    low, high = sorted(rng.sample(CUTS[name], 2))
    kind = rng.choice([*OPERATORS, "..", "..", "="])
    if kind == "=":
        return Cell(str(low), lambda value: value == low)
    if kind != "..":
        cut = rng.choice([low, high])
        return Cell(f"{kind} {cut}", lambda value: OPERATORS[kind](value, cut))
    left, right = rng.choice("[(]"), rng.choice("])[")
    return Cell(
        f"{left}{low}..{high}{right}",
        lambda x: low < x < high or (x == low and left == "[") or (x == high and right == "]"),
    )


class Plain(NamedTuple):
    """`rows` are pairs of cells and an outcome. Under "priority", the worst outcome wins."""

    rows: list
    hit_policy: str
    otherwise: str | None

    def matching(self, values):
        return [
            number
            for number, (cells, _) in enumerate(self.rows)
            if all(cell.holds(value) for cell, value in zip(cells, values, strict=True))
        ]

    def decider(self, values):
        found = self.matching(values)
        if self.hit_policy == "priority":
            found.sort(key=lambda number: OUTCOMES.index(self.rows[number][1]))
        return found[0] if found else None

    def outcome(self, values):
        number = self.decider(values)
        return self.otherwise if number is None else self.rows[number][1]

    def is_forbidden(self):
        hits = [[self.rows[number][1] for number in self.matching(each)] for each in INPUTS]
        counted = {"unique": len, "any": lambda hit: len(set(hit))}.get(self.hit_policy)
        return bool(counted) and max(map(counted, hits)) > 1

    def predict(self, frame):
        return [self.outcome(row) or "refer" for row in frame[NAMES].itertuples(index=False)]

    def read(self, variables=VARIABLES):
        cells = [[*(cell.text for cell in cells), outcome] for cells, outcome in self.rows]
        return xb.from_table(
            pd.DataFrame(cells, columns=[*NAMES, "outcome"]),
            outcome="outcome",
            variables=variables,
            hit_policy=self.hit_policy,
            priority=OUTCOMES if self.hit_policy == "priority" else None,
            otherwise=self.otherwise,
            labels=OUTCOMES,
        )


def random_row(rng):
    return [random_cell(rng, name, blank=0.4) for name in NAMES], rng.choice(OUTCOMES)


def random_table(rng):
    """One that its hit policy allows, and that gives two outcomes or more."""
    policy = rng.choice(["unique", "first", "first", "priority", "any"])
    table = Plain([], policy, rng.choice([None, *OUTCOMES]))
    size = rng.randint(2, 8)
    for _ in range(25):
        longer = table._replace(rows=[*table.rows, random_row(rng)])
        if len(table.rows) < size and not longer.is_forbidden():
            table = longer
    return table if len(set(map(table.outcome, INPUTS)) - {None}) > 1 else random_table(rng)
