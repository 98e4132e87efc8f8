"""Training rows chosen by a model's mistakes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xaibench.data.dataset import Dataset, concatenate
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.data.source import Source
from xaibench.data.twins import twins
from xaibench.rules.expressions import Array

FEWEST_CANDIDATES = 2_000


@dataclass(frozen=True)
class Lessons:
    """Draws pairs of an accepted row and a refused one.

    With `plain`, irrelevant variables rest at their first value unless a mistake depends on them.
    A model then cannot memorise the hard pairs by their noise, and has to learn the rule.
    """

    source: Source
    plain: bool

    def opening(self, rows: int) -> Dataset:
        """Twins for every condition, in equal shares."""
        names = self.source.problem.conditions
        pairs = [self._twins(name, rows // (2 * len(names)), lesson=0) for name in names]
        drawn = concatenate(*(side for pair in pairs for side in pair))
        return self._plainly(drawn, np.asarray(self.plain))

    def from_mistakes(
        self, predict: Callable[[Dataset], Array], rows: int, lesson: int
    ) -> tuple[Dataset, float]:
        """Pairs that the model gets wrong, topped up with others; and the share that it does."""
        wanted = -(-rows // 2)
        pairs, wrong = self._examine(predict, max(FEWEST_CANDIDATES, wanted), lesson)
        shuffled = self.source.stream("choice", lesson).permutation(len(wrong))
        chosen = np.resize(shuffled[np.argsort(~wrong[shuffled], kind="stable")], wanted)
        good, bad = (concatenate(*side).take(chosen) for side in zip(*pairs, strict=True))
        if self.plain:
            everywhere = np.asarray(True)
            still = ~predict(self._plainly(good, everywhere)) | predict(
                self._plainly(bad, everywhere)
            )
            good, bad = (self._plainly(side, still | ~wrong[chosen]) for side in (good, bad))
        return concatenate(bad, good).take(np.arange(rows)), float(wrong.mean())

    def share_wrong(self, predict: Callable[[Dataset], Array], lesson: int) -> float:
        return float(self._examine(predict, FEWEST_CANDIDATES, lesson)[1].mean())

    def _examine(
        self, predict: Callable[[Dataset], Array], count: int, lesson: int
    ) -> tuple[list[tuple[Dataset, Dataset]], Array]:
        """Fresh pairs, and which of them the model gets wrong."""
        pairs = [self._twins(name, count, lesson) for name in self.source.problem.conditions]
        # Twins lie one step from the accepted rows. Ordinary rows keep the rest in view.
        ordinary = self.source.recipe(2 * count, DEFAULT_RECIPE, "lesson", lesson)
        pairs.append((ordinary.take(ordinary.accepted), ordinary.take(~ordinary.accepted)))
        return pairs, np.concatenate([~predict(good) | predict(bad) for good, bad in pairs])

    def _twins(self, name: str, count: int, lesson: int) -> tuple[Dataset, Dataset]:
        rng = self.source.stream("lesson twins", lesson, name)
        rows = self.source.specific(name, max(10, 2 * count), role=("lesson", lesson))
        return twins(rows.take(rng.permutation(np.flatnonzero(rows.accepted))[:count]), name, rng)

    def _plainly(self, rows: Dataset, where: Array) -> Dataset:
        return rows.with_values(
            {
                v.name: np.where(where, v.quantile(np.zeros(1)), rows.columns[v.name])
                for v in self.source.problem.irrelevant
            }
        )
