"""Training and general sets: half accepted rows, half refused by one of three recipes."""

from dataclasses import replace

import numpy as np

from xaibench.data.dataset import Dataset, checked_rows, complete
from xaibench.data.sampling import draw
from xaibench.rules.checks import share
from xaibench.rules.logic import Formula, being, every
from xaibench.rules.problem import Problem

RECIPES = ("at-least-one", "only-one", "all")
DEFAULT_RECIPE = RECIPES[0]
PAPER_ROWS = 150_000


def recipe_set(problem: Problem, rows: int, negatives: str, rng: np.random.Generator) -> Dataset:
    """Rows in random order, with the recipe's kinds of negative in equal shares."""
    rows = checked_rows("rows", rows, problem, minimum=max(10, 2 * len(problem.conditions)))
    kinds = _negative_events(problem, negatives)
    refused = rows // 2
    shares = [refused // len(kinds) + (i < refused % len(kinds)) for i in range(len(kinds))]
    which = np.repeat(np.arange(len(kinds) + 1), [rows - refused, *shares])
    rng.shuffle(which)
    return complete(problem, draw(problem, [problem.accepted, *kinds], which, rng), rng)


def require_labels(problem: Problem) -> None:
    if not problem.sufficient:
        raise ValueError(
            "a problem with sufficient=False gives no label to rows that pass its conditions, "
            "so it can only be audited: use xb.audit"
        )


def _negative_events(problem: Problem, negatives: str) -> list[Formula]:
    if negatives not in RECIPES:
        raise ValueError(f"negatives must be one of {RECIPES}, not {negatives!r}")
    if negatives == "only-one":
        return [problem.deciding(name, False) for name in problem.conditions]
    broken = [being(False, formula) for formula in problem.formulas.values()]
    if negatives == "at-least-one":
        return broken if problem.is_conjunction else [being(False, problem.accepted)]
    if not problem.is_conjunction:
        raise ValueError("negatives='all' needs a decision that all conditions hold")
    if not problem.space.chance(every(*broken)):
        raise ValueError(f"negatives='all', but no row fails all of {list(problem.conditions)}")
    return [every(*broken)]


def add_noise(dataset: Dataset, noise: float, rng: np.random.Generator) -> Dataset:
    """Change one of the rules' variables in this share of the rows, and keep their labels."""
    count = round(share("noise", noise) * len(dataset))
    if not count:
        return dataset
    variables = dataset.problem.rule_variables.values()
    noisy = rng.permutation(len(dataset))[:count]
    changed = rng.integers(len(variables), size=count)
    columns = dict(dataset.columns)
    for number, variable in enumerate(variables):
        rows = noisy[changed == number]
        values = columns[variable.name] = columns[variable.name].copy()
        values[rows] = variable.draw_other(values[rows], rng)
    return replace(dataset, columns=columns)
