"""Every set of rows that a problem, a seed and an optional background give."""

from functools import cached_property

import numpy as np

from xaibench.checks import whole_number
from xaibench.data.background import Focus, balanced_rows, redrawn, require_enough, usable_rows
from xaibench.data.recipes import DEFAULT_RECIPE, add_noise, recipe_rows, require_labels
from xaibench.data.rows import Rows, concatenate, generated
from xaibench.data.sampling import draw
from xaibench.data.specific import (
    STABLE_ROWS,
    Balanced,
    SpecificRows,
    check_specific_rows,
    uniform_rows,
)
from xaibench.logic.expressions import Array
from xaibench.logic.formulas import Formula
from xaibench.logic.policy import Policy
from xaibench.logic.tangles import named_stream

MOST_REAL_ROWS = 50_000


class Draws:
    """Each use has a stream of its own. Nothing about the model or the run goes into one."""

    def __init__(self, policy: Policy, key: str, seed: int, background: Rows | None = None) -> None:
        self.policy, self._key, self.seed = policy, key, whole_number("seed", seed, minimum=0)
        self.background = (
            background if background is None else require_enough(background, "background rows")
        )
        self._generated: dict[object, Rows] = {}

    def stream(self, *role: object) -> np.random.Generator:
        return named_stream(self.seed, self._key, *role)

    def on(self, background: Rows) -> Draws:
        return Draws(self.policy, self._key, self.seed, background)

    def for_training_and_testing(self) -> tuple[Draws, Draws]:
        """Two that share no background row."""
        if self.background is None:
            return self, self
        halves = np.array_split(self.stream("halves").permutation(len(self.background)), 2)
        first, second = (
            self.on(require_enough(self.background.take(np.sort(half)), "background rows per half"))
            for half in halves
        )
        return first, second

    def training(self, rows: int, negatives: str, noise: float = 0.0) -> tuple[Rows, Array]:
        """Rows, and the outcomes that they had before the noise."""
        require_labels(self.policy)
        drawn = self.recipe(rows, negatives, "training")
        return add_noise(drawn, noise, self.stream("noise")), drawn.outcomes

    def general(self, rows: int, negatives: str = DEFAULT_RECIPE) -> Rows:
        """An independent draw from the recipe; with a background, the real rows as they are."""
        if self.background is not None:
            return self.background
        if (rows, negatives) not in self._generated:
            self._generated[rows, negatives] = self.recipe(rows, negatives, "general")
        return self._generated[rows, negatives]

    def recipe(self, rows: int, negatives: str, *role: object) -> Rows:
        """With a background, real rows give every column but the rules' variables."""
        rng = self.stream(*role)
        drawn = recipe_rows(self.policy, rows, negatives, rng)
        if self.background is None:
            return drawn
        real = self.background.take(rng.integers(len(self.background), size=len(drawn)))
        placed = real.with_values({name: drawn[name] for name in self.policy.rule_variables})
        return placed.take(placed.outcomes >= 0)  # A column's type can round a row into a gap.

    def ordinary(self, rows: SpecificRows) -> Rows:
        """Rows to build on: real ones or, with no background, those of the general set."""
        if self.background is None:
            return self.general(max(size_of(rows), 2 * len(self.policy.conditions)))
        return self._real_sample

    def deciding(self, name: str, rows: SpecificRows, role: object = "specific") -> Balanced:
        """Rows on which one of the decision's conditions alone decides."""
        if self.background is not None and rows == "exhaustive":
            raise ValueError("specific_rows='exhaustive' cannot be combined with a background")
        check_specific_rows(self.policy, name, rows)
        rng = self.stream(role, name)
        if self.background is None:
            return uniform_rows(
                self.policy, name, rows, rng, lambda e, n: self._meeting(e, n, role)
            )
        usable = usable_rows(self._real_sample, name)
        return balanced_rows(usable, Focus.on_decision(self.policy, name), int(rows), rng)

    def both_truths(self, focus: Focus, rows: SpecificRows) -> Rows:
        """Ordinary rows with a condition's variables redrawn, half to each truth."""
        usable, rng = self.ordinary(rows), self.stream("specific", focus.name)
        if focus.name in self.policy.conditions:
            usable = usable_rows(usable, focus.name)
        half = -(-size_of(rows) // 2)
        return concatenate(redrawn(usable, focus, truth, half, rng)[0] for truth in (False, True))

    @cached_property
    def _real_sample(self) -> Rows:
        assert self.background is not None
        if len(self.background) <= MOST_REAL_ROWS:
            return self.background
        return self.background.sample(MOST_REAL_ROWS, self.stream("sample"))

    def _meeting(self, event: Formula, rows: int, role: object) -> Rows:
        if (event, rows, role) not in self._generated:
            rng = self.stream(role, "shared", rows)
            columns = draw(self.policy.space, [event], np.zeros(rows, np.intp), rng)
            self._generated[event, rows, role] = generated(self.policy, columns, rng)
        return self._generated[event, rows, role]


def size_of(rows: SpecificRows) -> int:
    return STABLE_ROWS if rows == "exhaustive" else rows
