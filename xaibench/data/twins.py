"""Twin rows: alike but for one condition's variables, and decided differently."""

import numpy as np

from xaibench.data.dataset import Dataset
from xaibench.data.sampling import draw_condition
from xaibench.rules.expressions import Array, Columns, count_true

TRIES = 40


def twins(rows: Dataset, name: str, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
    """The rows that have a twin, and those twins.

    A twin flips this condition and the decision. It flips as few other conditions as could be
    found, and keeps every value that need not change.
    """
    problem = rows.problem
    truths = problem.truths(rows.columns)
    affected = [name, *problem.neighbours(name)]

    def truths_with(own: Columns) -> Columns:
        return {other: problem.conditions[other].evaluate(rows.columns | own) for other in affected}

    def differences(first: Columns, second: Columns) -> Array:
        return count_true([first[other] != second[other] for other in affected])

    best = {variable: rows.columns[variable] for variable in problem.conditions[name].variables}
    fewest = np.full(len(rows), np.inf)
    for _ in range(TRIES if affected[1:] else 1):
        drawn = draw_condition(problem, name, ~truths[name], rng)
        after = truths_with(drawn)
        flipped = differences(after, truths)
        better = (problem.decide(truths | after) != rows.accepted) & (flipped < fewest)
        best = {variable: np.where(better, drawn[variable], best[variable]) for variable in best}
        fewest = np.where(better, flipped, fewest)
        if (fewest == 1).all():
            break

    wanted = truths_with(best)
    for variable in rng.permutation(list(best)).tolist():
        original = rows.columns[variable]
        needless = differences(truths_with(best | {variable: original}), wanted) == 0
        best[variable] = np.where(needless, original, best[variable])
    found = np.isfinite(fewest)
    return rows.take(found), rows.with_values(best).take(found)
