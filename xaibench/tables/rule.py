"""One row of a table as a rule. It is tested inside, and across each of its cells."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from xaibench.data.brinks import ZERO_DECADES
from xaibench.data.crossings import either_side
from xaibench.data.draws import Draws
from xaibench.data.edges import MOST_VALUES
from xaibench.data.rows import Rows, concatenate
from xaibench.data.specific import SpecificRows
from xaibench.logic.expressions import UNKNOWN, Array, Values, Variable, count_true
from xaibench.logic.policy import Policy
from xaibench.logic.variables import Number
from xaibench.rules import EDGES, NEAR, REAL, SPECIFIC
from xaibench.rules.conditional import FEWEST_NEAR, NEAR_SHARE, Deciding
from xaibench.rules.rule import Probes
from xaibench.tables.layout import Layout, sample
from xaibench.tables.matching import cuts_of
from xaibench.tables.witnesses import Witness, witnesses

FULL_SETS = 20
"""A longer table's rows share this many specific sets among them."""
RARE_OUTCOME = 0.2
FEWEST_EDGES = 12  # Along each input.


class RowRule(Deciding):
    """Inside are the inputs that the row decides. Across are those that fail just one of its
    cells, are overruled by no other row, and get another outcome."""

    def __init__(self, layout: Layout, number: int, notes: tuple[str, ...] = ()) -> None:
        self._layout, self._number, self._notes = layout, number, notes
        self._entry = entry = layout.entries[number]
        super().__init__(entry.condition, f"{entry.condition.text} gives {entry.outcome!r}")
        self.outcome = entry.outcome
        # Whether a row decides depends on the other rows, and so on every input.
        self.variables = {variable.name: variable for variable in layout.inputs}

    def check(self, name: str, policy: Policy) -> None:
        """Only a row that decides somewhere becomes a rule."""

    def at_stake(self, name: str, rows: Rows) -> Array:
        layout, values = self._layout, Values(rows)
        first, outcomes = layout.matcher.decide(rows)
        holding = count_true([values[cell] == 1 for cell in self._entry.cells.values()])
        across = (holding == len(self._entry.cells) - 1) & (outcomes != layout.codes[self._number])
        across &= layout.ranks[first] >= self._entry.rank
        return np.asarray(((first == self._number) | across) & (outcomes != UNKNOWN))

    def pool(self, name: str, draws: Draws, size: SpecificRows) -> tuple[Rows, Probes]:
        """Half inside, and the other half shared among the cells."""
        grid, count = self._layout.grid, self._share_of(size)
        own = grid.rows[self._number]
        sides: dict[int, list[int]] = {own: []}
        for box, axis, _, across in self._witnesses:
            sides.setdefault(own ^ axis.field * across, []).append(box)
        counts = np.full(len(sides), -(-count // (2 * len(sides) - 2 or 1)))
        counts[0] = count // 2 if len(sides) > 1 else count
        rng, starts = draws.stream(SPECIFIC, name), draws.ordinary(size)
        rows = sample(
            sides,
            counts,
            lambda boxes, which: self._placed(starts, boxes, which, rng),
            lambda rows, _: self.at_stake(name, rows),
            rng,
        )
        return rows, Probes(self._without_rare_outcomes(rows))

    def probes(self, name: str, draws: Draws, size: SpecificRows) -> Iterator[tuple[str, Probes]]:
        pool, specific = self.pool(name, draws, size)
        yield SPECIFIC, specific._replace(notes=self._notes)
        if (real := draws.background) is not None:
            yield REAL, Probes(real.take(self._layout.deciders(real) == self._number))
        rng = draws.stream("brinks", name)
        if self._entry.cells and len(pool):
            near = self._near(pool, max(FEWEST_NEAR, int(NEAR_SHARE * self._share_of(size))), rng)
            yield NEAR, Probes(self._without_rare_outcomes(self.built(name, near).rows))
        yield EDGES, self.built(name, self._edges(draws.ordinary(size), rng))._replace(ranked=True)

    def twins(self, name: str, rows: Rows, rng: np.random.Generator) -> tuple[Rows, Array]:
        """The least change of one input that crosses a cell and changes the outcome."""
        options, distances = [rows], [np.full(len(rows), np.finfo(float).max)]
        for variable in map(self.variables.__getitem__, self._entry.cells):
            values = self._values_to_try(variable, rows)
            tried = rows.take(np.tile(np.arange(len(rows)), len(values)))
            moved = values.repeat(len(rows))
            span = variable.high - variable.low if isinstance(variable, Number) else np.inf
            distance = np.abs(np.subtract(moved, tried[variable.name], dtype=float)) / span
            options.append(tried.with_values({variable.name: moved}))
            distances.append(np.nan_to_num(distance, nan=1.0))
        tried = concatenate(options)
        outcomes = tried.outcomes.reshape(-1, len(rows))
        truths = self.condition.evaluate(tried).reshape(-1, len(rows))
        crosses = (outcomes != UNKNOWN) & (outcomes != outcomes[0]) & (truths != truths[0])
        best = np.where(crosses, np.concatenate(distances).reshape(-1, len(rows)), np.inf).argmin(0)
        return tried.take(best * len(rows) + np.arange(len(rows))), best > 0

    @cached_property
    def _witnesses(self) -> list[Witness]:
        return witnesses(self._layout.grid, self._layout.entries, self._number)

    def _share_of(self, size: SpecificRows) -> int:
        if size == "exhaustive":
            raise ValueError("a table's rows have no exhaustive sets. Give a number of rows")
        return max(10, min(size, size * FULL_SETS // len(self._layout.deciding)))

    def _placed(
        self, starts: Rows, boxes: Sequence[int], which: Array, rng: np.random.Generator
    ) -> Rows:
        """Row i lies in `boxes[which[i]]`. A real row keeps the inputs that its box leaves free."""
        grid, rows = self._layout.grid, starts.take(rng.integers(len(starts), size=len(which)))
        drawn = grid.draw(boxes, which, rng)
        for axis in grid.axes if starts.base.frame is not None else ():
            name = axis.variable.name
            free = np.array([not grid.whole & axis.field & ~box for box in boxes])[which]
            drawn[name] = np.where(free, rows[name], drawn[name])
            if free.all():
                del drawn[name]
        return rows.with_values(drawn)

    def _near(self, pool: Rows, count: int, rng: np.random.Generator) -> Rows:
        """An equal part for each cell, on rows that meet all the others."""
        truths = {name: cell.evaluate(pool) == 1 for name, cell in self._entry.cells.items()}
        holding, parts = count_true(list(truths.values())), []
        for name, truth in truths.items():
            variable, starts = self.variables[name], pool.take(holding - truth == len(truths) - 1)
            starts = starts.sample(-(-count // len(truths)), rng) if len(starts) else starts
            if isinstance(variable, Number) and len(cuts := self._cuts(variable)):
                starts = starts.with_values({name: _around(variable, cuts, len(starts), rng)})
            parts.append(starts)
        return concatenate(parts)

    def _edges(self, starts: Rows, rng: np.random.Generator) -> Rows:
        """The ends of what each witness shows. The row's own thresholds come first."""
        found, spots = self._witnesses, {}
        owners: list[int] = []
        for axis in self._layout.grid.axes:
            marks = [(n, x) for n, w in enumerate(found) if w.axis is axis for x in w.marks()]
            repeats = max(1, FEWEST_EDGES // len(marks))
            owner, at = (np.repeat(each, repeats) for each in zip(*marks, strict=True))
            if isinstance(axis.variable, Number) and not axis.cells.discrete:
                with np.errstate(invalid="ignore"):
                    at = either_side(axis.variable, at, starts).ravel()
                owner, at = np.tile(owner, 3), at.clip(axis.variable.low, axis.variable.high)
            spots[axis.variable] = slice(len(owners), len(owners) + len(owner)), at
            owners += owner.tolist()
        rows = self._placed(starts, [witness.box for witness in found], np.array(owners), rng)
        columns, distance = {}, np.full(len(rows), 2.0)
        for variable, (part, at) in spots.items():
            own = rows[variable.name]
            columns[variable.name] = np.concatenate([own[: part.start], at, own[part.stop :]])
            if isinstance(variable, Number) and len(cuts := self._cuts(variable)):
                distance[part] = np.abs(at[:, None] - cuts).min(axis=1) > 1
            elif variable.name in self._entry.cells:
                distance[part] = 0.5
        return rows.with_values(columns).take(np.lexsort((rng.random(len(rows)), distance)))

    def _cuts(self, variable: Number) -> Array:
        cuts = np.array(cuts_of([self._entry], variable))
        return np.asarray(cuts[(cuts >= variable.low) & (cuts <= variable.high)])

    def _values_to_try(self, variable: Variable, rows: Rows) -> Array:
        if not isinstance(variable, Number):
            return variable.at(np.arange(min(variable.size, MOST_VALUES)))
        spots = either_side(variable, self._cuts(variable)[:MOST_VALUES], rows)
        return np.unique(spots.clip(variable.low, variable.high))

    def _without_rare_outcomes(self, rows: Rows) -> Rows:
        """Balanced accuracy counts outcomes equally, so a stray row would sway the score."""
        counts = np.bincount(rows.outcomes, minlength=len(rows.policy.labels))
        own = np.arange(len(counts)) == self._layout.codes[self._number]
        even_share = counts[~own].sum() / max(1, np.count_nonzero(counts[~own]))
        return rows.take((own | (counts >= RARE_OUTCOME * even_share))[rows.outcomes])


def _around(variable: Number, cuts: Array, count: int, rng: np.random.Generator) -> Array:
    """Either side of each threshold, on its own scale but no further than the next one."""
    number, upward = rng.integers(len(cuts), size=count), rng.integers(2, size=count)
    at, stops = cuts[number], np.concatenate([[variable.low], cuts, [variable.high]])
    scale = variable.scale_at(at)
    scale = np.where(scale, scale, 10 ** rng.uniform(0, ZERO_DECADES, count))
    reach = (stops[number + 2 * upward] - at).clip(-scale, scale)
    return np.asarray(at + reach * rng.random(count))
