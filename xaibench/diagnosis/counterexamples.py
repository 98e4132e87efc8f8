"""A few of a model's mistakes, each beside a twin row."""

import numpy as np

from xaibench.data.dataset import Dataset
from xaibench.data.twins import twins
from xaibench.diagnosis.findings import Counterexample, Value
from xaibench.evaluation.calling import Predict
from xaibench.rules.expressions import Array

SHOWN = 3
CANDIDATES = 30
RARE = 0.1


def counterexamples(
    rows: Dataset, answers: Array, name: str, predict: Predict, rng: np.random.Generator
) -> tuple[Counterexample, ...]:
    kinds = [np.flatnonzero(answers & ~rows.accepted), np.flatnonzero(rows.accepted & ~answers)]
    # A kind of mistake that is rare beside the other would misrepresent the fault.
    mistakes = np.concatenate([k for k in kinds if len(k) >= RARE * max(map(len, kinds))])
    if not len(mistakes):
        return ()
    wrong, twin = twins(rows.take(rng.permutation(mistakes)[:CANDIDATES]), name, rng)
    if not len(wrong):
        return ()
    problem = rows.problem
    twin_answers = predict(twin)
    before, after = problem.truths(wrong.columns), problem.truths(twin.columns)
    others = problem.neighbours(name)
    also = [tuple(o for o in others if before[o][i] != after[o][i]) for i in range(len(wrong))]
    # The plainest pairs change one condition, and get one answer from the model.
    order = sorted(
        range(len(wrong)), key=lambda i: (len(also[i]), twin_answers[i] != twin.accepted[i])
    )

    found: dict[object, Counterexample] = {}
    for i in order:
        key = tuple(wrong.columns[variable][i] for variable in problem.conditions[name].variables)
        if key in found:
            continue
        row, other = _values(wrong, i), _values(twin, i)
        right, mistaken = (problem.labels[int(each.accepted[i])] for each in (wrong, twin))
        found[key] = Counterexample(
            row=row,
            twin={variable: value for variable, value in other.items() if value != row[variable]},
            rule_says=(right, mistaken if problem.sufficient else None),
            model_says=(mistaken, problem.labels[int(twin_answers[i])]),
            also_changed=also[i],
            background_index=_index_label(wrong, i),
        )
        if len(found) == SHOWN:
            break
    return tuple(found.values())


def _values(rows: Dataset, i: int) -> dict[str, Value]:
    return {name: v.plain(rows.columns[name][i]) for name, v in rows.problem.variables.items()}


def _index_label(rows: Dataset, i: int) -> str | None:
    if rows.source is None or rows.origin is None:
        return None
    return str(rows.source.index[rows.origin[i]])
