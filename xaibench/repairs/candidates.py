"""Rows that could be added to a training set. The rules give each its label."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xaibench.data.crossings import rounded
from xaibench.data.draws import Draws
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.data.rows import Rows, concatenate
from xaibench.data.twins import nearest, twins
from xaibench.logic.expressions import UNKNOWN, Array, Condition
from xaibench.logic.policy import REFUSED
from xaibench.logic.variables import Number, Real
from xaibench.rules import EDGES, NEAR, REAL
from xaibench.rules.conditional import Deciding
from xaibench.rules.paired import Paired
from xaibench.rules.problem import Problem

FLOAT32_DIGITS = 6
HAIR, WIDENING = 1e-8, 1e4


class Source(NamedTuple):
    """Rows of one kind. With `twins`, each has a twin with another outcome, and they go together.

    Attributes:
        sharp: Whether they lie one step from a threshold.
    """

    rows: Rows
    twins: Rows | None = None
    sharp: bool = False

    @property
    def sides(self) -> list[Rows]:
        return [self.rows] if self.twins is None else [self.rows, self.twins]

    def take(self, picked: Array) -> Source:
        return self.changed(lambda side: side.take(picked))

    def changed(self, change: Callable[[Rows], Rows]) -> Source:
        twins = None if self.twins is None else change(self.twins)
        return Source(change(self.rows), twins, self.sharp)


class Candidates:
    """One lesson's draw. It shares no random stream with another lesson, or with a test set."""

    def __init__(self, problem: Problem, real: Rows | None, seed: int, lesson: int) -> None:
        self._problem = problem
        self.draws = Draws(problem, f"{problem.stream_key} lesson {lesson}", seed, real)

    def opening(self, count: int) -> list[list[Source]]:
        """Per rule that labels rows, what to start from: about `count` of each kind."""
        return list(filter(None, (self._first(name, count) for name in self._problem.rules)))

    def everything(self, count: int, *, close: bool) -> list[Source]:
        """The same kinds, and more. Without `close`, none that crowds around a threshold."""
        found = []
        for name, rule in self._problem.rules.items():
            # Trees can only memorise the rows along a formula's slanting threshold.
            wanted = close and (type(rule) is not Deciding or _has_plain_thresholds(rule))
            found += [source for source in self._first(name, count) if wanted or not source.sharp]
            if wanted and type(rule) is Deciding:
                found += self._probes(name, count, only=(NEAR, EDGES))
        if self._problem.gives_labels:
            # Twins lie one step from the accepted rows. Ordinary rows keep the rest in view.
            found.append(Source(self.draws.recipe(2 * count, DEFAULT_RECIPE, "ordinary")))
        return found

    def _first(self, name: str, count: int) -> list[Source]:
        """A plain condition starts from twins, and any other rule from rows like its test rows."""
        if isinstance(rule := self._problem.rules[name], Paired):
            return []
        return self._twins(name, count) if type(rule) is Deciding else self._probes(name, count)

    def _twins(self, name: str, count: int) -> list[Source]:
        """Twins anywhere and, for a condition on numbers, twins on either side of a threshold."""
        rng = self.draws.stream("twins", name)
        rows = self.draws.deciding(name, max(10, 2 * count)).rows
        good = rows.take(rng.permutation(np.flatnonzero(rows.outcomes != REFUSED))[:count])
        bad, found = twins(good, name, rng)
        sources = [Source(good, bad).take(found)]
        if _has_numbers(self._problem.conditions[name]):
            good, bad = (side.head(max(10, count // 4)) for side in sources[0].sides)
            bad = nearest(good, bad, name, rng)
            good = nearest(bad, good, name, rng)
            alike = np.ones(len(good), bool)  # A twin in another category is across no threshold.
            for variable in self._problem.rules[name].variables.values():
                alike &= isinstance(variable, Number) | (good[variable.name] == bad[variable.name])
            sources.append(Source(self._widened(good), self._widened(bad), sharp=True).take(alike))
        return self._labelled(sources)

    def _probes(self, name: str, count: int, only: tuple[str, ...] = ()) -> list[Source]:
        """Real rows are left out: they are training rows already."""
        return self._labelled(
            [
                Source(
                    self._widened(probes.rows.head(count) if probes.ranked else probes.rows),
                    sharp=test_set == EDGES,
                )
                for test_set, probes in self._problem.rules[name].probes(name, self.draws, count)
                if test_set != REAL and (test_set in only or not only)
            ]
        )

    def _labelled(self, sources: list[Source]) -> list[Source]:
        known = [
            source.take(np.all([self._problem.demanded(s) != UNKNOWN for s in source.sides], 0))
            for source in sources
        ]
        return [source for source in known if len(source.rows)]

    def _widened(self, rows: Rows) -> Rows:
        """Many libraries round to float32, where a hair past a threshold is on it.

        If training rows lie on it too, they would then get two labels. So the hair is widened.
        """
        real, moved = self.draws.background, {}
        for name, variable in self._problem.rule_variables.items():
            if isinstance(variable, Real):
                values = rows[name].astype(float)
                on = rounded(values, FLOAT32_DIGITS)
                close = np.abs(values - on) < HAIR * np.abs(on)
                if real is not None and not self._problem.gives_labels:
                    close &= np.isin(on.astype(np.float32), real[name].astype(np.float32))
                if close.any():
                    moved[name] = np.where(close, on + (values - on) * WIDENING, values)
        return rows.with_values(moved)


def _has_plain_thresholds(rule: Deciding) -> bool:
    """Whether it reads numbers, and holds each only against constants."""
    atoms = [atom for atom in rule.condition.atoms if _has_numbers(atom)]
    return bool(atoms) and all(atom.cuts is not None for atom in atoms)


def _has_numbers(condition: Condition) -> bool:
    return any(isinstance(variable, Number) for variable in condition.variables.values())


def joined(sources: list[Source]) -> tuple[Rows, Array]:
    """All their rows, and a number for each that only its twin shares."""
    starts = np.cumsum([0, *(len(source.rows) for source in sources)])
    groups = [
        start + np.arange(len(side))
        for start, source in zip(starts, sources, strict=False)
        for side in source.sides
    ]
    return concatenate(side for source in sources for side in source.sides), np.concatenate(groups)
