"""Speed rows for large policies and large backgrounds, each beside work that it cannot avoid."""

import random
from collections.abc import Iterator
from functools import reduce
from itertools import permutations
from operator import and_

import numpy as np
import pandas as pd

import xaibench as xb
from benchmarks.speed.measure import Row, best_times


def policies() -> Iterator[Row]:
    """Built and audited, findings included. The model ignores nearly every rule."""
    chance, x = random.Random(1), [xb.Real(f"x{i}", 0, 100) for i in range(12)]

    def threshold(v: xb.Real) -> xb.Condition:
        return v <= chance.uniform(15, 40) if chance.random() < 0.5 else v >= chance.uniform(60, 85)

    pairs = chance.sample(list(permutations(x, 2)), 60)
    for task, rules in {
        "60 knock-outs on 12 reals": [
            ~reduce(and_, map(threshold, chance.sample(x, 3))) for _ in range(60)
        ],
        "60 ratios of 12 reals": [a <= chance.uniform(3, 6) * b for a, b in pairs],
        "200 independent rules": [xb.Real(f"x{i}", 0, 100) >= 10 for i in range(200)],
    }.items():
        yield _policy(task, {f"r{i}": rule for i, rule in enumerate(rules)})


def _policy(task: str, rules: dict[str, xb.Condition]) -> Row:
    columns = len({name for rule in rules.values() for name in rule.variables})

    def bare() -> None:
        rng = np.random.default_rng(0)
        for _ in rules:
            pd.DataFrame(rng.random((columns, 10_000)).T)

    ours, peer = best_times(
        lambda: xb.audit(xb.Problem(rules), lambda X: X.x0 >= 12), bare, repeats=1
    )
    return Row(f"audit {task}", ours, "as many free NumPy draws", peer)


def backgrounds() -> Iterator[Row]:
    """Real rows of 100 columns, and a model that costs next to nothing."""
    rng, words = np.random.default_rng(0), pd.Series(list("abcdefgh")).array
    for rows in (2_000, 1_000_000):
        columns = {f"x{i}": rng.lognormal(size=rows) for i in range(70)}
        columns |= {f"n{i}": rng.integers(50, size=rows) for i in range(20)}
        columns |= {f"k{i}": words.take(rng.integers(8, size=rows)) for i in range(10)}
        yield from _on_background(pd.DataFrame(columns))


def _on_background(frame: pd.DataFrame) -> Iterator[Row]:
    v = xb.variables(frame)
    rules = {"floor": v.x0 >= 0.3, "ratio": v.x1 <= 3 * v.x0, "kind": v.k0 != "a"}
    problem = xb.Problem(rules | {"blind": xb.invariant(v.k1)}, sufficient=False)

    def model(X: pd.DataFrame) -> pd.Series:
        return (X.x0 >= 0.25) & (X.k0 != "a")

    def offline() -> None:
        plan = xb.plan(problem, background=frame)
        plan.score(model(plan.rows.set_index("probe_id")))

    for task, job in {
        "audit": lambda: xb.audit(problem, model, background=frame),
        "audit with a budget of 2,000": lambda: xb.audit(
            problem, model, background=frame, budget=2_000
        ),
        "plan and score": offline,
    }.items():
        ours, peer = best_times(job, lambda: frame.sample(frac=1), repeats=1)
        yield Row(f"{task}, {len(frame):,} rows of 100 columns", ours, "pandas shuffles them", peer)
