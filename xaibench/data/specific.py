"""Specific sets: uniform rows on which one condition alone decides the outcome."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from xaibench.data.rows import Rows, checked_rows, generated
from xaibench.data.sampling import draw
from xaibench.logic import formulas
from xaibench.logic.counting import MAX_ENUMERATION, assignments, enumerate_rows, truths_on
from xaibench.logic.expressions import Array
from xaibench.logic.formulas import Formula
from xaibench.logic.policy import Policy
from xaibench.logic.space import connected

SpecificRows = int | Literal["exhaustive"]
STABLE_ROWS = 10_000  # A standard error of at most half a point.
MANY_CONDITIONS, MANY_CELLS = 20, 20_000_000


class Balanced(NamedTuple):
    """Rows with their outcomes about equally often, and the shares that those have by nature."""

    rows: Rows
    natural_shares: tuple[float, ...]


class _Enumeration(NamedTuple):
    """Per event: the table's rows that give it, and what the other variables must then meet."""

    table: dict[str, Array]
    rows: list[Array]
    events: list[Formula]


def uniform_rows(
    policy: Policy,
    name: str,
    rows: SpecificRows,
    rng: np.random.Generator,
    shared: Callable[[Formula, int], Rows],
) -> Balanced:
    """An equal part of `rows` per outcome; where the assignments fit, each equally often instead.

    With "exhaustive", each assignment appears once, as in the paper. A large problem's sets have
    in common all the columns that they can, which `shared` draws for an event.
    """
    by_outcome = _events(policy, name)
    events = list(by_outcome.values())
    shares = dict(zip(by_outcome, policy.space.shares(events), strict=True))
    natural = tuple(shares.get(code, 0.0) for code in range(len(policy.labels)))
    part = 1 if rows == "exhaustive" else -(-rows // len(events))
    which = np.repeat(np.arange(len(events)), part)
    cells = len(which) * len(policy.conditions) * len(policy.variables)
    if rows != "exhaustive" and (len(policy.conditions) > MANY_CONDITIONS or cells > MANY_CELLS):
        outcomes = map(policy.outcome_event, range(len(policy.labels)))
        common = max(filter(policy.space.is_possible, outcomes), key=lambda e: len(e.conjuncts))
        own = {conjunct for event in events for conjunct in event.conjuncts} - {*common.conjuncts}
        variables = policy.space.variables_in(formulas.every(*own).leaves)
        drawn = draw(policy.space, events, which, rng, variables)
        return Balanced(shared(common, len(which)).with_values(drawn), natural)
    if listed := _enumerate(policy, name, MAX_ENUMERATION if rows == "exhaustive" else rows):
        picks = [np.tile(each, -(-part // len(each))) for each in listed.rows]
        which = np.repeat(np.arange(len(picks)), list(map(len, picks)))
        columns, picked = draw(policy.space, listed.events, which, rng), np.concatenate(picks)
        columns |= {variable: values[picked] for variable, values in listed.table.items()}
    else:
        columns = draw(policy.space, events, which, rng)
    return Balanced(generated(policy, columns, rng), natural)


def check_specific_rows(policy: Policy, name: str, rows: SpecificRows) -> None:
    if rows != "exhaustive":
        checked_rows("specific_rows", rows, policy, minimum=10)
    elif not _enumerate(policy, name, MAX_ENUMERATION):
        raise ValueError(
            f"an exhaustive set for {name!r} is past the limit of {MAX_ENUMERATION:,} "
            "assignments. Give a number of rows, and it is sampled"
        )


def _events(policy: Policy, name: str) -> dict[int, Formula]:
    events = {code: policy.deciding_event(name, code) for code in range(len(policy.labels))}
    return {code: event for code, event in events.items() if policy.space.is_possible(event)}


def _enumerate(policy: Policy, name: str, limit: int) -> _Enumeration | None:
    """List the variables that this condition is linked to or, failing that, all of them."""
    space, events = policy.space, list(_events(policy, name).values())
    own = space.bits(policy.conditions[name].variables)
    scopes = connected(space.bits(condition.variables) for condition in policy.conditions.values())
    for scope in (next(bits for bits in scopes if bits & own), sum(scopes)):
        variables = space.listed(scope)
        size = assignments(variables)
        if size > min(limit, MAX_ENUMERATION) or any(variable.missing for variable in variables):
            return None
        table = enumerate_rows(variables)
        atoms = space.atoms(formulas.some(*events).leaves)
        inside = {bit: atom for bit, atom in atoms.items() if atom.variables.keys() <= table.keys()}
        truths = truths_on(inside, table, int(size))
        ways = [
            (rest, rows)
            for event in events
            for rest, rows in formulas.split(event, truths).items()
            if space.is_possible(rest)
        ]
        # With several ways to an outcome, equal repeats would not be a uniform draw.
        if len(ways) == len(events):
            return _Enumeration(
                table, [formulas.positions(rows) for _, rows in ways], [rest for rest, _ in ways]
            )
    return None
