"""Training rows chosen by a model's mistakes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xaibench.data.recipes import equal_parts
from xaibench.data.rows import Base, Rows, concatenate
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.logic.variables import Number
from xaibench.models.model import Model
from xaibench.repairs.candidates import Candidates, Source, joined
from xaibench.rules.problem import Problem

FEWEST_CANDIDATES, MOST_CANDIDATES = 2_000, 30_000  # For each rule, and for all of them.
SHARP_SHARE = 0.25
SEPARATED = 0.75  # A model that cannot tell twins apart gets half of them right.
MARGIN_OF_RANGE, MARGIN_OF_VALUE = 0.036, 0.15
DOUBT_POWER = 1.5
GENERATIONS, VARIATIONS, SWAPPED_SHARE = 3, 3_000, 0.3


@dataclass(frozen=True)
class Lessons:
    """Picks rows from fresh candidates.

    Attributes:
        real: The rows to build on. Without them, irrelevant variables keep their first value
            unless a mistake needs them. A model then cannot memorise hard rows by their noise.
        smooth: For an estimator that cannot draw a sharp line, such as a small network. Rows on a
            threshold only stall it, so it gets rows that lie a margin to either side.
    """

    problem: Problem
    real: Rows | None
    seed: int
    smooth: bool = False

    def opening(self, rows: int) -> list[Source]:
        """An equal part for every rule, with a share of it on the thresholds."""
        candidates = self._candidates(0)
        by_rule, rng = candidates.opening(max(rows, 200)), candidates.draws.stream("choice")
        chosen = []
        for sources, part in zip(by_rule, equal_parts(rows, len(by_rule) or 1), strict=False):
            sharp = sum(source.sharp for source in sources)
            for source in sources:
                share = SHARP_SHARE if source.sharp else 1 - SHARP_SHARE * sharp
                share /= 1 if source.sharp else len(sources) - sharp
                count = int(part * share) // len(source.sides)
                picked = source.take(np.resize(rng.permutation(len(source.rows)), count))
                chosen.append(picked.changed(self._without_noise))
        return [source for source in chosen if len(source.rows)]

    def needs_margin(self, model: Model, opening: list[Source]) -> bool:
        """Whether it tells apart none of the kinds of sharp twin that it was trained on."""
        pairs = [joined([s])[0] for s in opening if s.sharp and s.twins is not None]
        return bool(pairs) and all(1 - self._wrong(model, p).mean() < SEPARATED for p in pairs)

    def with_margin(self, opening: list[Source]) -> Rows:
        rows = joined([source for source in opening if not source.sharp])[0]
        return rows.take(self._is_clear(rows))

    def from_mistakes(
        self, model: Model, rows: int, lesson: int, taught: list[Rows]
    ) -> tuple[Rows, float]:
        """Rows that the model gets wrong, topped up with others; and the share that it does."""
        candidates = self._candidates(lesson)
        pool, groups = self._pool(candidates, rows)
        rng, (wrong, doubt) = candidates.draws.stream("choice"), self._examined(model, pool)
        if self.smooth:
            groups = np.arange(len(pool))
            urgency = doubt**DOUBT_POWER * self._is_clear(pool) / rng.exponential(size=len(pool))
        else:
            # Mistakes first, then new rows. Among the others, those that it is least sure of.
            unsure = doubt / (doubt + rng.exponential(size=len(pool)))
            urgency = 2 * wrong + self._is_new(pool, taught, rng) + unsure
        by_group = pd.Series(urgency).groupby(groups).transform("max").to_numpy()
        picked = np.resize(np.lexsort((groups, -by_group)), rows)
        chosen = self._with_needed_noise(model, pool.take(picked), groups[picked])
        return chosen, float(wrong.mean())

    def from_counterexamples(self, model: Model, found: Rows, rows: int, lesson: int) -> Rows:
        """The rows themselves, and variations of them that the model is unsure of.

        They mostly lie where several columns are at an extreme at once, which no draw reaches.
        One row there only moves the mistake to the next such corner.
        """
        if self.real is None:
            found = Base(self.problem, found.base.columns).rows
        candidates = self._candidates(lesson)
        rng, donors = candidates.draws.stream("variations"), self._pool(candidates, 0)[0]
        chosen = found
        for _ in range(GENERATIONS):
            varied = chosen.sample(VARIATIONS, rng)
            swapped = {
                name: np.where(
                    rng.random(VARIATIONS) < SWAPPED_SHARE,
                    donors[name][rng.integers(len(donors), size=VARIATIONS)],
                    varied[name],
                )
                for name in self.problem.rule_variables
            }
            varied = concatenate([chosen, varied.with_values(swapped)])
            varied = varied.take(
                self._is_new(varied, [], rng) & (self.problem.demanded(varied) != UNKNOWN)
            )
            doubt = self._examined(model, varied)[1]
            chosen = varied.take(np.argsort(-doubt / rng.exponential(size=len(doubt)))[:rows])
        chosen = concatenate([found.sample(min(len(found), -(-rows // 2)), rng), chosen]).head(rows)
        return self._with_needed_noise(model, chosen, np.arange(len(chosen)))

    def shares_wrong(self, models: list[Model], lesson: int) -> list[float]:
        pool, _ = self._pool(self._candidates(lesson), 0)
        return [float(self._wrong(model, pool).mean()) for model in models]

    def _candidates(self, lesson: int) -> Candidates:
        return Candidates(self.problem, self.real, self.seed, lesson)

    def _pool(self, candidates: Candidates, rows: int) -> tuple[Rows, Array]:
        each = min(FEWEST_CANDIDATES, MOST_CANDIDATES // len(self.problem.rules))
        return joined(candidates.everything(max(each, rows), close=not self.smooth))

    def _wrong(self, model: Model, rows: Rows) -> Array:
        return np.asarray(model.answer(rows).outcomes != self.problem.demanded(rows))

    def _examined(self, model: Model, rows: Rows) -> tuple[Array, Array]:
        """Which rows it gets wrong, and how far it is from being sure of the right answer."""
        answers, demanded = model.answer(rows, scores=True), self.problem.demanded(rows)
        wrong = answers.outcomes != demanded
        if answers.scores is None:
            return wrong, np.where(wrong, 1, 0.01)
        doubt = np.abs(answers.scores - (demanded == len(self.problem.labels) - 1))
        return wrong, np.maximum(doubt, wrong / 2)

    def _is_clear(self, rows: Rows) -> Array:
        """The rows whose outcome stays the same when any one number moves by a margin."""
        demanded, clear = self.problem.demanded(rows), np.ones(len(rows), bool)
        for name, v in self.problem.rule_variables.items():
            if isinstance(v, Number):
                margin = MARGIN_OF_VALUE * v.scale_at(rows[name])
                margin = np.minimum(margin, MARGIN_OF_RANGE * (v.high - v.low))
                for moved in (rows[name] - margin, rows[name] + margin):
                    other = rows.with_values({name: moved.clip(v.low, v.high)})
                    clear &= self.problem.demanded(other) == demanded
        return clear

    def _is_new(self, pool: Rows, taught: list[Rows], rng: np.random.Generator) -> Array:
        """One copy of each row that is not a training row yet."""
        order = rng.permutation(len(pool))
        hashes = np.concatenate([*(rows.hashes() for rows in taught), pool.hashes()[order]])
        return np.asarray(~pd.Index(hashes).duplicated()[-len(pool) :][np.argsort(order)])

    def _with_needed_noise(self, model: Model, rows: Rows, groups: Array) -> Rows:
        """A group keeps its irrelevant values only if the model is right without them."""
        if self.real is not None or not self.problem.irrelevant:
            return rows
        still = self._wrong(model, self._without_noise(rows))
        return self._without_noise(
            rows, ~np.isin(groups, groups[self._wrong(model, rows) & ~still])
        )

    def _without_noise(self, rows: Rows, where: Array | bool = True) -> Rows:
        irrelevant = self.problem.irrelevant if self.real is None else []
        return rows.with_values(
            {v.name: np.where(where, v.quantile(np.zeros(1)), rows[v.name]) for v in irrelevant}
        )
