"""Twin rows: alike but for one condition's variables, and decided differently."""

import numpy as np

from xaibench.data.crossings import crossings, either_side
from xaibench.data.rows import Rows
from xaibench.data.sampling import draw
from xaibench.logic.expressions import UNKNOWN, Array, count_true
from xaibench.logic.policy import Truths
from xaibench.logic.variables import Number

TRIES = 40
MOST_CANDIDATES = 2_000


def twins(rows: Rows, name: str, rng: np.random.Generator) -> tuple[Rows, Array]:
    """A twin for each row, and which rows have one. The others stand for themselves.

    A twin flips this condition and the outcome. It flips as few other conditions as could be
    found, and keeps every value that need not change.
    """
    policy, truths = rows.policy, rows.truths()
    condition, affected = policy.conditions[name], [name, *policy.neighbours(name)]
    own = policy.space.bits(condition.variables)
    flipped_truth = np.broadcast_to(truths[name] != 1, len(rows))
    # A few rows get all their tries at once, which is far quicker.
    copies = max(1, min(TRIES, MOST_CANDIDATES // max(1, len(rows)))) if len(affected) > 8 else 1
    each = np.tile(np.arange(len(rows)), copies)
    copied = rows.take(each)
    before = copied.truths()

    best = {variable: rows[variable] for variable in condition.variables}
    fewest = np.full(len(rows), np.inf)
    for _ in range(TRIES // copies if affected[1:] else 1):
        drawn = copied.with_values(
            draw(policy.space, policy.sides[name], flipped_truth[each], rng, own)
        )
        after = policy.truths(drawn, affected)
        outcomes = policy.decide(before | after)
        changes = (outcomes != rows.outcomes[each]) & (after[name] == flipped_truth[each])
        changes &= (outcomes != UNKNOWN) | (not policy.gives_labels)
        flips = np.where(changes, _differences(after, before), np.inf).reshape(copies, -1)
        picked, better = (
            flips.argmin(axis=0) * len(rows) + np.arange(len(rows)),
            flips.min(axis=0) < fewest,
        )
        best = {v: np.where(better, drawn[v][picked], best[v]) for v in best}
        fewest = np.minimum(fewest, flips.min(axis=0))
        if (fewest == 1).all():
            break

    wanted = policy.truths(rows.with_values(best), affected)
    for variable in rng.permutation(list(best)).tolist():
        restored = policy.truths(rows.with_values(best | {variable: rows[variable]}), affected)
        best[variable] = np.where(
            _differences(restored, wanted) == 0, rows[variable], best[variable]
        )
    return rows.with_values(best), np.isfinite(fewest)


def nearest(rows: Rows, twin: Rows, name: str, rng: np.random.Generator) -> Rows:
    """Twins with each changed number moved back to just across a threshold."""
    policy = rows.policy
    condition, affected = policy.conditions[name], [name, *policy.neighbours(name)]
    wanted = policy.truths(twin, affected)
    for variable in condition.variables.values():
        own = rows[variable.name]
        if not isinstance(variable, Number) or (own == twin[variable.name]).all():
            continue
        spots = [
            np.full(len(rows), cut) if atom.cuts else crossings(atom, variable, twin, rng)
            for atom in condition.atoms
            if variable.name in atom.variables
            for cut in (atom.cuts or [np.nan])[: MOST_CANDIDATES // 100]
        ]
        options = np.vstack([twin[variable.name], *either_side(variable, np.array(spots), rows)])
        each = np.tile(np.arange(len(rows)), len(options))
        tried = twin.take(each).with_values({variable.name: options.ravel()})
        same = (
            _differences(policy.truths(tried, affected), {n: t[each] for n, t in wanted.items()})
            == 0
        )
        valid = same.reshape(options.shape) & (options >= variable.low) & (options <= variable.high)
        distance = np.where(valid, np.nan_to_num(np.abs(options - own)), np.inf)
        twin = twin.with_values(
            {variable.name: options[distance.argmin(axis=0), np.arange(len(rows))]}
        )
    return twin


def _differences(first: Truths, second: Truths) -> Array:
    return count_true([truth != second[name] for name, truth in first.items()])
