"""The rules that compare two rows which differ in one thing: monotonicity and invariance."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from xaibench.data.draws import Draws, size_of
from xaibench.data.edges import at_landmarks
from xaibench.data.rows import Rows
from xaibench.data.specific import SpecificRows
from xaibench.logic.expressions import UNKNOWN, Array, Variable
from xaibench.logic.policy import Policy
from xaibench.logic.variables import Category, Number
from xaibench.rules import EDGES, NEAR, REAL, SPECIFIC
from xaibench.rules.rule import Answered, Probes, Rule
from xaibench.rules.scores import AnyScore

SMALL_STEP_DECADES = (-3, -0.5)


class Paired(Rule):
    """A row's partner has other values of the rule's variables, and is otherwise the same."""

    uses_scores = True

    def __init__(self, function: str, variables: tuple[Variable, ...]) -> None:
        if not variables or not all(isinstance(variable, Variable) for variable in variables):
            raise TypeError(f"{function} takes a variable, not {variables!r}")
        super().__init__(f"{function}({', '.join(sorted(v.name for v in variables))})", *variables)

    def shortfall(self, probes: Probes, own: Array, partners: Array) -> Array:
        """How far each partner's outcome or score went the wrong way. Above 0 is a violation."""
        raise NotImplementedError

    def probes(self, name: str, draws: Draws, size: SpecificRows) -> Iterator[tuple[str, Probes]]:
        rng, ordinary = draws.stream("pairs", name), draws.ordinary(size)
        variables, count = list(self.variables.values()), -(-size_of(size) // 2)

        rows = ordinary.sample(count, rng)
        anywhere = {v.name: v.draw_other(rows[v.name], rng) for v in variables}
        yield SPECIFIC, self._pairs(name, rows, rows.with_values(anywhere))

        rows = ordinary.sample(count, rng)
        steps = {v.name: _small_step(v, rows, rng) for v in variables}
        yield NEAR, self._pairs(name, rows, _one_of(rows, steps, rng))

        if draws.background is not None:
            others = {v.name: _another_real_value(v, ordinary, rng) for v in variables}
            yield REAL, self._pairs(name, ordinary, _one_of(ordinary, others, rng))

        partners = at_landmarks(ordinary.sample(len(ordinary), rng), variables)
        yield EDGES, self._pairs(name, partners.unchanged(), partners)._replace(ranked=True)

    def wrong(self, answered: Answered) -> Array:
        assert answered.partner_answers is not None
        outcomes = answered.answers.outcomes, answered.partner_answers.outcomes
        return self.shortfall(answered.probes, *outcomes) > 0

    def score(self, answered: Answered) -> AnyScore:
        assert answered.partner_answers is not None
        own, partners = answered.answers.scores, answered.partner_answers.scores
        if own is None or partners is None:
            return super().score(answered)
        move = float(self.shortfall(answered.probes, own, partners).max(initial=0))
        return replace(super().score(answered), largest_move=move)

    def _pairs(self, name: str, rows: Rows, partners: Rows) -> Probes:
        pairs = Probes(rows, partners).take(rows.hashes() != partners.hashes())
        if rows.policy.gives_labels and pairs.partners is not None:
            own, other = pairs.rows.outcomes, pairs.partners.outcomes
            if (
                (self.shortfall(pairs, own, other) > 0) & (own != UNKNOWN) & (other != UNKNOWN)
            ).any():
                raise ValueError(f"rule {name!r} ({self.text}) is broken by the decision itself")
        return pairs


class Monotone(Paired):
    def __init__(self, variable: Variable, sign: int) -> None:
        super().__init__("increasing" if sign > 0 else "decreasing", (variable,))
        if isinstance(variable, Category):
            raise TypeError(f"the category {variable.name!r} has no order: declare it an Integer")
        self.variable, self.sign = variable, sign

    def check(self, name: str, policy: Policy) -> None:
        if not policy.ordered:
            raise ValueError(
                f"rule {name!r} needs to know which outcome is better: "
                "list them from worst to best in labels="
            )

    def shortfall(self, probes: Probes, own: Array, partners: Array) -> Array:
        assert probes.partners is not None
        rises = probes.partners[self.variable.name] > probes.rows[self.variable.name]
        return np.asarray(np.where(rises, self.sign, -self.sign) * (own - partners))

    def _pairs(self, name: str, rows: Rows, partners: Rows) -> Probes:
        """An empty cell is neither more nor less."""
        own, other = (self.variable.is_empty(each[self.variable.name]) for each in (rows, partners))
        return super()._pairs(name, rows.take(~own & ~other), partners.take(~own & ~other))


class Invariant(Paired):
    def shortfall(self, probes: Probes, own: Array, partners: Array) -> Array:
        return np.asarray(np.abs(own - partners))


def increasing(variable: Variable) -> Rule:
    """More of this never gives a worse outcome, when nothing else changes."""
    return Monotone(variable, 1)


def decreasing(variable: Variable) -> Rule:
    """More of this never gives a better outcome, when nothing else changes."""
    return Monotone(variable, -1)


def invariant(*variables: Variable) -> Rule:
    """These never change the outcome, alone or together."""
    return Invariant("invariant", variables)


def _one_of(rows: Rows, values: dict[str, Array], rng: np.random.Generator) -> Rows:
    chosen = rng.integers(len(values), size=len(rows))
    return rows.with_values(
        {
            name: np.where(chosen == i, new, rows[name])
            for i, (name, new) in enumerate(values.items())
        }
    )


def _small_step(variable: Variable, rows: Rows, rng: np.random.Generator) -> Array:
    own = rows[variable.name]
    if not isinstance(variable, Number):
        return variable.draw_other(own, rng)
    scale = variable.scale_at(own)
    step = np.where(scale, scale, 1) * 10 ** rng.uniform(*SMALL_STEP_DECADES, len(own))
    if rows.base.holds_whole_numbers(variable.name):
        step = np.ceil(step)
    moved = own + step * rng.choice([-1, 1], len(own))
    return np.asarray(moved.clip(np.minimum(own, variable.low), np.maximum(own, variable.high)))


def _another_real_value(variable: Variable, rows: Rows, rng: np.random.Generator) -> Array:
    """Another row's value or, where that is the same, any other that occurs."""
    own = rows[variable.name]
    if not len(filled := own[~variable.is_empty(own)]):
        return own
    drawn, distinct = rng.choice(filled, len(own)), np.unique(filled)
    shifts = rng.integers(1, max(2, len(distinct)), len(own))
    return np.where(
        drawn == own, distinct[(np.searchsorted(distinct, drawn) + shifts) % len(distinct)], drawn
    )
