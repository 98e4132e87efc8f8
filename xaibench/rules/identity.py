"""A digest of what a problem means, however its rules are spelled."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from xaibench.rules import logic
from xaibench.rules.expressions import Columns, Condition
from xaibench.rules.space import MAX_ENUMERATION, assignments, enumerate_rows, named_stream
from xaibench.rules.variables import Boolean, Variable

if TYPE_CHECKING:
    from xaibench.rules.problem import Problem

PROBE_ROWS = 2**15


def identify(problem: Problem) -> str:
    names = sorted(problem.conditions)
    declared = sorted(map(repr, problem.variables.values()))
    digest = hashlib.sha256(repr((declared, names, problem.labels, problem.sufficient)).encode())
    for name in names:
        digest.update(np.packbits(_probe(problem.conditions[name])).tobytes())
        # The chance notices a threshold that moved by less than the probes are apart.
        digest.update(f"{problem.space.chance(problem.formulas[name]):.9e}".encode())
    patterns = _probe_rows([Boolean(name) for name in names])
    decisions = logic.evaluate(problem.decision, [patterns[name] for name in problem.conditions])
    digest.update(np.packbits(decisions).tobytes())
    return digest.hexdigest()[:10]


def _probe(condition: Condition) -> np.ndarray:
    return condition.evaluate(_probe_rows([v for _, v in sorted(condition.variables.items())]))


def _probe_rows(variables: list[Variable]) -> Columns:
    if assignments(variables) <= MAX_ENUMERATION:
        return enumerate_rows(variables)
    # Each row leans low or high as a whole, so that "39 of 40" and "40 of 40" are both met.
    lean = named_stream().random(PROBE_ROWS)
    columns = {}
    for variable in variables:
        side, within = named_stream(variable.name).random((2, PROBE_ROWS))
        columns[variable.name] = variable.quantile(((side < lean) + within) / 2)
    return columns
