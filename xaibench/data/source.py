"""Every set of rows that a problem, a seed and an optional background give."""

from dataclasses import dataclass, field

import numpy as np

from xaibench.data.background import Background
from xaibench.data.dataset import Dataset
from xaibench.data.recipes import add_noise, recipe_set, require_labels
from xaibench.data.sampling import stream
from xaibench.data.specific import SpecificRows, check_specific_rows, specific_set
from xaibench.rules.expressions import Array
from xaibench.rules.problem import Problem


@dataclass
class Source:
    problem: Problem
    seed: int
    background: Background | None = None
    _usable: dict[str, Array] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.problem, Problem):
            raise TypeError(f"the first argument must be an xb.Problem, not {self.problem!r}")

    def stream(self, *role: object) -> np.random.Generator:
        return stream(self.seed, self.problem, *role)

    def for_training_and_testing(self) -> tuple["Source", "Source"]:
        """Two sources that share no background row."""
        if self.background is None:
            return self, self
        training, testing = self.background.halves(self.stream("halves"))
        return Source(self.problem, self.seed, training), Source(self.problem, self.seed, testing)

    def training(self, rows: int, negatives: str, noise: float = 0.0) -> Dataset:
        require_labels(self.problem)
        drawn = self.recipe(rows, negatives, "training")
        return add_noise(drawn, noise, self.stream("noise"))

    def general(self, rows: int, negatives: str) -> Dataset:
        """An independent draw from the recipe; with a background, the real rows as they are."""
        return self.background.rows if self.background else self.recipe(rows, negatives, "general")

    def recipe(self, rows: int, negatives: str, *role: object) -> Dataset:
        rng = self.stream(*role)
        drawn = recipe_set(self.problem, rows, negatives, rng)
        return self.background.surround(drawn, rng) if self.background else drawn

    def specific(self, name: str, rows: SpecificRows, role: object = "specific") -> Dataset:
        self.check_specific(name, rows)
        rng = self.stream(role, name)
        if self.background is None:
            return specific_set(self.problem, name, rows, rng)
        return self.background.specific_set(name, self._usable[name], int(rows), rng)

    def check_specific(self, name: str, rows: SpecificRows) -> None:
        """Raise now what would otherwise be raised after training."""
        if self.background and rows == "exhaustive":
            raise ValueError("specific_rows='exhaustive' cannot be combined with a background")
        check_specific_rows(self.problem, name, rows)
        if self.background and name not in self._usable:
            self._usable[name] = self.background.usable(name, self.stream("usable", name))

    def usable_rows(self, name: str) -> int | None:
        return len(self._usable[name]) if self.background else None
