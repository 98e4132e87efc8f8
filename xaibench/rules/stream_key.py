"""The key that seeds a problem's rows. It is frozen: never change what it gives.

The reference run was drawn with it, and format 1 baselines know their problem by it. It digests
each condition's truth on probe rows, so it can miss a small edit. `identity.py` does not.
"""

import hashlib

import numpy as np

from xaibench.logic.counting import (
    MAX_ENUMERATION,
    Counter,
    Group,
    TooManyStates,
    assignments,
    enumerate_rows,
)
from xaibench.logic.expressions import Array, Variable
from xaibench.logic.policy import Policy
from xaibench.logic.space import connected
from xaibench.logic.tangles import named_stream
from xaibench.logic.variables import Boolean

PROBE_ROWS = 2**15
SURVEY_ROWS = 2**18


def stream_key_of(policy: Policy) -> str:
    names = sorted(policy.conditions)
    declared = sorted(map(repr, policy.variables.values()))
    digest = hashlib.sha256(repr((declared, names, policy.labels, policy.gives_labels)).encode())
    space = policy.space
    groups = connected(space.bits(a.variables) for c in policy.conditions.values() for a in c.atoms)
    for name in names:
        condition = policy.conditions[name]
        probes = _probe_rows([variable for _, variable in sorted(condition.variables.items())])
        digest.update(np.packbits(condition.evaluate(probes) == 1).tobytes())
        digest.update(f"{_chance(policy, name, groups):.9e}".encode())
    patterns = _probe_rows([Boolean(name) for name in names])
    digest.update(np.packbits(policy.decide(patterns) == 1).tobytes())
    return digest.hexdigest()[:10]


def _chance(policy: Policy, name: str, groups: list[int]) -> float:
    """Counted on a table where a group of variables has one, and else on a fixed survey."""
    space, event = policy.space, policy.sides[name].true
    own = space.bits(policy.conditions[name].variables)
    surveyed = {g: assignments(space.listed(g)) > MAX_ENUMERATION for g in groups if g & own}
    if not any(surveyed.values()) and space.is_counted(event):
        return space.chance(event)
    tables = []
    for group, is_surveyed in surveyed.items():
        variables = space.listed(group & own)
        if is_surveyed:
            table = {v.name: v.draw(SURVEY_ROWS, named_stream(v.name)) for v in variables}
        else:
            table = enumerate_rows(variables)
        atoms = {
            b: a for b, a in space.atoms(event.leaves).items() if space.variables_in(b) & group
        }
        tables.append(Group(variables, atoms, table, []))
    try:
        return Counter(tables).chance(event)
    except TooManyStates:
        return 0.0


def _probe_rows(variables: list[Variable]) -> dict[str, Array]:
    if assignments(variables) <= MAX_ENUMERATION:
        return enumerate_rows(variables)
    lean = named_stream().random(PROBE_ROWS)
    columns = {}
    for variable in variables:
        side, within = named_stream(variable.name).random((2, PROBE_ROWS))
        columns[variable.name] = variable.quantile(((side < lean) + within) / 2)
    return columns
