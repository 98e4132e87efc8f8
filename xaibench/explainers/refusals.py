"""The rows worth explaining: those that one rule alone refuses, and the model refuses too."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xaibench.data.draws import Draws
from xaibench.data.rows import Rows
from xaibench.data.sampling import draw
from xaibench.logic.expressions import Array
from xaibench.logic.policy import REFUSED
from xaibench.models.model import Model
from xaibench.rules import REAL, SPECIFIC
from xaibench.rules.conditional import Conditional, When
from xaibench.rules.problem import Problem
from xaibench.rules.scores import Fraction

FEWEST_TRIED, TRIED_PER_ROW = 2_000, 10


class Picked(NamedTuple):
    """Rows to explain, out of those that the model refuses, out of those tried."""

    rows: Rows
    refused: Fraction


class Refusals:
    """Picks at most `size` rows for each set.

    Attributes:
        rules: Those that can be the one cause of a refusal.
    """

    def __init__(self, problem: Problem, model: Model, draws: Draws, size: int) -> None:
        if len(problem.labels) > 2 or not problem.ordered:
            raise ValueError(
                f"attributions run from refusal to acceptance, so the outcomes {problem.labels} "
                "must be two, in a known order: give the problem labels=(refused, accepted)"
            )
        self._problem, self._model, self._draws, self._size = problem, model, draws, size
        self._tried = max(FEWEST_TRIED, TRIED_PER_ROW * size)
        refusal = problem.labels[REFUSED]
        self.rules = {
            name: rule
            for name, rule in problem.rules.items()
            if isinstance(rule, Conditional)
            and (name in problem.conditions or name in _refusing_demands(problem))
            and getattr(rule, "outcome", refusal) == refusal  # A table's row may accept.
        }
        if not self.rules:
            raise ValueError(
                f"none of the rules {list(problem.rules)} refuses a row, so none gives a reason. "
                "An explainer is tested on conditions, and on xb.when(..., refused)"
            )

    def among(self, ordinary: Rows) -> Picked:
        """Ordinary rows, however many rules they break."""
        return self._picked(ordinary.take(refused_by_rules(self._problem, ordinary)), "ordinary")

    def of_rule(self, name: str) -> Iterator[tuple[str, Picked]]:
        sets = {SPECIFIC: self.rules[name].pool(name, self._draws, 2 * self._tried)[0]}
        if self._draws.background is not None:
            sets[REAL] = self._draws.background
        for test_set, rows in sets.items():
            rows = rows.take(self._alone_refuses(name, rows))
            if len(rows) and not self._problem.gives_labels:
                # A row that the model would refuse anyway may have a good reason that no rule has.
                rows = rows.take(~self._model_refuses(self._mended(name, rows)))
            yield test_set, self._picked(rows, test_set, name)

    def _alone_refuses(self, name: str, rows: Rows) -> Array:
        demands = {
            n: d.condition.evaluate(rows) == 1 for n, d in _refusing_demands(self._problem).items()
        }
        alone = rows.outcomes == REFUSED
        if name in demands:
            alone = demands.pop(name) & ~alone
        else:
            alone = alone & self._problem.turns_on(name, rows.truths())
        for other in demands.values():
            alone = alone & ~other
        return np.asarray(alone)

    def _mended(self, name: str, rows: Rows) -> Rows:
        """The same rows with the rule's own variables drawn anew, to give it the other truth."""
        condition, space = self.rules[name].condition, self._problem.space
        wanted, rng = condition.evaluate(rows) != 1, self._draws.stream("mended", name)
        own = space.bits(condition.variables)
        return rows.with_values(draw(space, space.sides(condition), wanted, rng, own))

    def _picked(self, rows: Rows, *role: str) -> Picked:
        refused = rows.take(self._model_refuses(rows))
        order = self._draws.stream("explained", *role).permutation(len(refused))
        return Picked(refused.take(order[: self._size]), Fraction(len(refused), len(rows)))

    def _model_refuses(self, rows: Rows) -> Array:
        if not len(rows):
            return np.zeros(0, bool)
        return np.asarray(self._model.answer(rows).outcomes == REFUSED)


def refused_by_rules(problem: Problem, rows: Rows) -> Array:
    refused = rows.outcomes == REFUSED
    for demand in _refusing_demands(problem).values():
        refused = refused | (demand.condition.evaluate(rows) == 1)
    return np.asarray(refused)


def _refusing_demands(problem: Problem) -> dict[str, When]:
    """Where the conditions label every row, a `when` can only repeat them."""
    return {
        name: rule
        for name, rule in problem.rules.items()
        if isinstance(rule, When)
        and rule.outcome == problem.labels[REFUSED]
        and not problem.gives_labels
    }
