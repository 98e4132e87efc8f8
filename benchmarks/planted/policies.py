"""Random lending-like policies, as plain data that pandas and xaibench each read for themselves."""

import operator
import random
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import xaibench as xb

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARE |= {"==": operator.eq}


class Span(NamedTuple):
    """A numeric column. Real rows lie around `typical`, however wide the declared range."""

    low: int
    high: int
    typical: int
    whole: bool


class Test(NamedTuple):
    """`column symbol value`; with `per`, the value is multiplied by that column."""

    column: str
    symbol: str
    value: Any
    per: str | None = None


class Join(NamedTuple):
    """True when at least `needed` parts are."""

    needed: int
    parts: tuple[Test | Join, ...]


def holds(node: Test | Join, rows: Any) -> Any:
    """`rows` gives a column by name: arrays, one row's values, or xaibench's variables."""
    if isinstance(node, Join):
        parts = [holds(part, rows) for part in node.parts]
        if not parts or not 0 < node.needed <= len(parts):
            return node.needed <= 0
        if node.needed in (1, len(parts)):
            return reduce(operator.or_ if node.needed == 1 else operator.and_, parts)
        if isinstance(parts[0], xb.Condition):
            return xb.at_least(node.needed, parts)
        return sum(part * 1 for part in parts) >= node.needed
    column = rows[node.column]
    if node.symbol in ("in", "not in"):
        found = column.isin(node.value) if hasattr(column, "isin") else np.isin(column, node.value)
        return found if node.symbol == "in" else ~found
    return COMPARE[node.symbol](column, node.value * rows[node.per] if node.per else node.value)


@dataclass
class Policy:
    """All the rules must hold. They never read "region" or "sex"."""

    rules: dict[str, Test | Join] = field(default_factory=dict)
    columns: dict[str, Span | list[str]] = field(default_factory=dict)

    def accepts(self, rows: Any) -> Any:
        return reduce(operator.and_, (holds(rule, rows) for rule in self.rules.values()))

    def problem(self, widened: int = 1) -> xb.Problem:
        variables = {
            name: (xb.Integer if c.whole else xb.Real)(name, c.low, c.high * widened)
            if isinstance(c, Span)
            else xb.Category(name, c)
            for name, c in self.columns.items()
        }
        rules = {name: holds(rule, variables) for name, rule in self.rules.items()}
        return xb.Problem(rules, irrelevant=[variables["region"], variables["sex"]])

    def uniform(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        def column(c: Span | list[str]) -> np.ndarray:
            if not isinstance(c, Span):
                return rng.choice(c, rows)
            return (
                rng.integers(c.low, c.high + 1, rows)
                if c.whole
                else rng.uniform(c.low, c.high, rows)
            )

        return pd.DataFrame({name: column(c) for name, c in self.columns.items()})

    def realistic(self, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """Skewed numbers, uneven groups, a few empty cells, and a column that no rule knows."""
        frame = pd.DataFrame({"tenure": rng.integers(0, 400, rows)})
        for name, c in self.columns.items():
            if isinstance(c, Span):
                numbers = (c.typical * rng.lognormal(0, 0.8, rows)).clip(c.low, c.high)
                empty = rng.random(rows) < 0.03
                frame[name] = (
                    numbers.astype(int) if c.whole else np.where(empty, np.nan, numbers.round(2))
                )
            else:
                weights = 1 / np.arange(1, len(c) + 1)
                frame[name] = rng.choice(c, rows, p=weights / weights.sum())
        return frame


def random_policy(chance: random.Random) -> Policy:
    """Two to five rules. A range may be a thousand times wider than its threshold."""
    policy = Policy()

    def number(whole: bool | None = None) -> tuple[str, Span]:
        typical = chance.choice([20, 60, 700, 5_000, 40_000, 300_000])
        whole = chance.random() < 0.5 if whole is None else whole
        name = f"x{len(policy.columns)}"
        policy.columns[name] = span = Span(
            0, typical * chance.choice([4, 10, 1_000]), typical, whole
        )
        return name, span

    def threshold(name: str, span: Span, rising: bool) -> Test:
        share = chance.uniform(0.2, 0.7) if rising else chance.uniform(1.5, 3)
        symbol = chance.choice([">", ">="] if rising else ["<", "<="])
        return Test(name, symbol, float(f"{share * span.typical:.2g}"))

    def simple() -> Test:
        return threshold(*number(), rising=chance.random() < 0.5)

    def category() -> Test:
        name = f"kind{len(policy.columns)}"
        policy.columns[name] = values = [f"k{i}" for i in range(chance.randint(3, 6))]
        return Test(name, "in", tuple(values[: chance.randint(1, len(values) - 1)]))

    def band() -> Join:
        column = number()
        return Join(2, (threshold(*column, rising=True), threshold(*column, rising=False)))

    def ratio() -> Test:
        """Half the time its base has a floor of its own, so that two rules share a column."""
        base, span = number(whole=False)
        if chance.random() < 0.5:
            policy.rules[f"floor of {base}"] = threshold(base, span, rising=True)
        factor, name = chance.choice([0.25, 0.4, 0.5, 0.8]), f"x{len(policy.columns)}"
        policy.columns[name] = Span(0, span.high, span.typical // 5, whole=False)
        return Test(name, chance.choice(["<", "<="]), factor, base)

    def blocklist() -> Test:
        name, span = number(whole=True)
        return Test(name, "not in", tuple(chance.sample(range(1, span.high), 4)))

    shapes = [
        simple,
        band,
        ratio,
        blocklist,
        category,
        lambda: Join(1, (simple(), Test(number()[0], "==", 0))),
        lambda: Join(1, (simple(), Join(2, (category(), simple())))),
        lambda: Join(2, (simple(), simple(), category())),
    ]
    for i in range(chance.randint(2, 5)):
        policy.rules[f"rule {i}"] = chance.choice(shapes)()
    policy.columns["region"] = [f"r{i}" for i in range(chance.choice([4, 12, 30]))]
    policy.columns["sex"] = ["f", "m"]
    return policy
