"""Training rows chosen by a model's mistakes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xaibench.data.draws import Draws
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.data.rows import Rows, concatenate
from xaibench.data.twins import twins
from xaibench.logic.expressions import Array
from xaibench.logic.policy import ACCEPTED, REFUSED

FEWEST_CANDIDATES = 2_000


@dataclass(frozen=True)
class Lessons:
    """Draws pairs of an accepted row and a refused one.

    With `hide_noise`, irrelevant variables keep their first value unless a mistake needs them.
    A model then cannot memorise the hard pairs by their noise, and has to learn the rule.
    """

    draws: Draws
    hide_noise: bool

    def opening(self, rows: int) -> Rows:
        """Twins for every condition, in equal shares."""
        names = self.draws.policy.conditions
        pairs = [self._twins(name, rows // (2 * len(names)), lesson=0) for name in names]
        drawn = concatenate(side for pair in pairs for side in pair)
        return self._without_noise(drawn, np.asarray(True))

    def from_mistakes(
        self, predict: Callable[[Rows], Array], rows: int, lesson: int
    ) -> tuple[Rows, float]:
        """Pairs that the model gets wrong, topped up with others; and the share that it does."""
        wanted = -(-rows // 2)
        pairs, wrong = self._examine(predict, max(FEWEST_CANDIDATES, wanted), lesson)
        shuffled = self.draws.stream("choice", lesson).permutation(len(wrong))
        chosen = np.resize(shuffled[np.argsort(~wrong[shuffled], kind="stable")], wanted)
        good, bad = (concatenate(side).take(chosen) for side in zip(*pairs, strict=True))
        if self.hide_noise:
            everywhere = np.asarray(True)
            still = ~predict(self._without_noise(good, everywhere)) | predict(
                self._without_noise(bad, everywhere)
            )
            good, bad = (self._without_noise(side, still | ~wrong[chosen]) for side in (good, bad))
        return concatenate([bad, good]).take(np.arange(rows)), float(wrong.mean())

    def share_wrong(self, predict: Callable[[Rows], Array], lesson: int) -> float:
        return float(self._examine(predict, FEWEST_CANDIDATES, lesson)[1].mean())

    def _examine(
        self, predict: Callable[[Rows], Array], count: int, lesson: int
    ) -> tuple[list[tuple[Rows, Rows]], Array]:
        """Fresh pairs, and which of them the model gets wrong."""
        pairs = [self._twins(name, count, lesson) for name in self.draws.policy.conditions]
        # Twins lie one step from the accepted rows. Ordinary rows keep the rest in view.
        ordinary = self.draws.recipe(2 * count, DEFAULT_RECIPE, "lesson", lesson)
        good, bad = (ordinary.take(ordinary.outcomes == code) for code in (ACCEPTED, REFUSED))
        pairs.append((good.head(len(bad)), bad.head(len(good))))
        return pairs, np.concatenate([~predict(good) | predict(bad) for good, bad in pairs])

    def _twins(self, name: str, count: int, lesson: int) -> tuple[Rows, Rows]:
        rng = self.draws.stream("lesson twins", lesson, name)
        rows = self.draws.deciding(name, max(10, 2 * count), role=("lesson", lesson)).rows
        good = rows.take(rng.permutation(np.flatnonzero(rows.outcomes == ACCEPTED))[:count])
        bad, found = twins(good, name, rng)
        return good.take(found), bad.take(found)

    def _without_noise(self, rows: Rows, where: Array) -> Rows:
        irrelevant = self.draws.policy.irrelevant if self.hide_noise else []
        return rows.with_values(
            {v.name: np.where(where, v.quantile(np.zeros(1)), rows[v.name]) for v in irrelevant}
        )
