"""Rows built on the user's real ones, so that a model is probed near its own data."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from xaibench.data.dataset import Dataset, checked_rows, concatenate
from xaibench.data.reading import read_rows
from xaibench.data.sampling import draw_condition
from xaibench.rules.expressions import Array, Columns
from xaibench.rules.problem import Problem

MIN_ROWS = 20
TRIES = 30


class Background:
    def __init__(
        self, rows: Dataset, left_out: int = 0, described: str = "background rows"
    ) -> None:
        self.problem, self.rows = rows.problem, rows
        self.left_out, self.described = left_out, described
        if len(rows) < MIN_ROWS:
            gaps = f" ({left_out:,} more have an empty declared cell)" if left_out else ""
            raise ValueError(f"too few {described}: {len(rows)}{gaps}; {MIN_ROWS} are needed")

    @classmethod
    def read(cls, problem: Problem, frame: pd.DataFrame | None) -> Background | None:
        if frame is None:
            return None
        rows = read_rows(problem, frame, "background")
        return cls(rows, left_out=len(frame) - len(rows))

    @cached_property
    def truths(self) -> Columns:
        return self.problem.truths(self.rows.columns)

    def halves(self, rng: np.random.Generator) -> tuple[Background, Background]:
        """One part to train on and one to test on."""
        first, second = (
            Background(self.rows.take(np.sort(part)), self.left_out, f"{self.described} per half")
            for part in np.array_split(rng.permutation(len(self.rows)), 2)
        )
        return first, second

    def surround(self, drawn: Dataset, rng: np.random.Generator) -> Dataset:
        """Keep the rules' variables, and take every other column from real rows."""
        real = self.rows.take(rng.integers(len(self.rows), size=len(drawn)))
        return real.with_values({name: drawn.columns[name] for name in self.problem.rule_variables})

    def usable(self, name: str, rng: np.random.Generator) -> Array:
        """The rows on which some values of this condition's variables let it decide."""
        found = self.problem.decided_by(name, self.truths)
        for attempt in range(TRIES if self.problem.neighbours(name) else 0):
            rest = np.flatnonzero(~found)
            found[rest] = self._propose(name, rest, bool(attempt % 2), rng)[1]
        if found.sum() < MIN_ROWS:
            raise ValueError(
                f"too few usable {self.described} for condition {name!r}: it can decide on "
                f"{found.sum()} of {len(found):,}, and {MIN_ROWS} are needed"
            )
        return np.flatnonzero(found)

    def specific_set(
        self, name: str, usable: Array, rows: int, rng: np.random.Generator
    ) -> Dataset:
        """Usable rows with this condition's variables redrawn, half to each truth."""
        half = -(-checked_rows("specific_rows", rows, self.problem, minimum=10) // 2)
        chance = self.problem.space.chance(self.problem.formulas[name])
        sides, weights = [], []
        for truth in (False, True):
            side, kept_share = self._side(name, usable, truth, half, rng)
            sides.append(side)
            weights.append(np.full(half, kept_share * (chance if truth else 1 - chance)))
        both, weight = concatenate(*sides), np.concatenate(weights)
        # Where both truths lead to one outcome, as under xor, thin the rarer to stay uniform.
        heaviest = np.array([weight[both.accepted == o].max(initial=0) for o in (False, True)])
        if not heaviest.all():
            raise ValueError(f"on the background rows, condition {name!r} gives only one outcome")
        kept = rng.random(len(both)) * heaviest.take(both.accepted) <= weight
        share = weight[both.accepted].sum() / weight.sum()
        return replace(both if kept.all() else both.take(kept), natural_share=float(share))

    def _side(
        self, name: str, usable: Array, truth: bool, rows: int, rng: np.random.Generator
    ) -> tuple[Dataset, float]:
        """Rows with this truth on which the condition decides, and the share of tries that did."""
        parts: list[Dataset] = []
        for _ in range(10 * TRIES):
            picked = np.resize(rng.permutation(usable), rows)
            drawn, decides = self._propose(name, picked, truth, rng)
            own = {variable: values[decides] for variable, values in drawn.items()}
            parts.append(self.rows.take(picked[decides]).with_values(own))
            if (found := sum(map(len, parts))) >= rows:
                side = concatenate(*parts).take(np.arange(rows)) if parts[1:] else parts[0]
                return side, found / (rows * len(parts))
        raise ValueError(
            f"condition {name!r} is too rare to sample on the background rows: where it is "
            f"{str(truth).lower()}, {self.problem.neighbours(name)} nearly always settle the row"
        )

    def _propose(
        self, name: str, picked: Array, truth: bool, rng: np.random.Generator
    ) -> tuple[Columns, Array]:
        """New values for the condition's variables on these rows, and where it then decides."""
        drawn = draw_condition(self.problem, name, np.full(len(picked), truth), rng)
        truths = {other: values[picked] for other, values in self.truths.items()}
        for other in self.problem.neighbours(name):
            condition = self.problem.conditions[other]
            columns = {v: self.rows.columns[v][picked] for v in condition.variables}
            truths[other] = condition.evaluate(columns | drawn)
        return drawn, self.problem.decided_by(name, truths)
