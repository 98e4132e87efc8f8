"""Rows for an event that cannot be counted: ratios of real numbers, or very many shared thresholds.

Each variable is first narrowed to the cells that its own conjuncts allow. Then:

- If the rest of the event is common there, rows are drawn and rejected. That is exactly uniform.
- Otherwise a small population is led into the event through ever nearer misses (subset
  simulation), and copies of it wander inside, one variable at a time (slice sampling). Every row
  meets the event. The spread is close to uniform, but rows are not independent, and parts that no
  single variable can move between keep the shares in which they were found.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np

from xaibench.logic import formulas
from xaibench.logic.cells import Cells
from xaibench.logic.expressions import Array, Comparison, Condition, Membership, Values, Variable
from xaibench.logic.formulas import Formula, every
from xaibench.logic.variables import Real

PILOT_ROWS = (2**11, 2**14)
COMMON = 0.02
BATCH_ROWS = 2**14
POPULATION, SURVIVORS = 200, 25
MAX_LEVELS, MAX_STALLS = 60, 4
MAX_SHRINKS, LAGGARDS = 30, 0.2
SMALLEST_MISS = 1e-12

Table = dict[str, Array]


def named_stream(*names: object) -> np.random.Generator:
    """A generator that depends on these names and on nothing else."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()))


class Tangle:
    """The event that each variable lies in its domain and that all the conjuncts hold.

    Attributes:
        chance: An estimate. It is 0 where no row was found, which does not prove that none exists.
    """

    def __init__(
        self,
        domains: Mapping[str, Cells],
        conjuncts: Mapping[Formula, Sequence[str]],
        atoms: Sequence[Condition],
    ) -> None:
        """`conjuncts` has the names that each one reads, and `atoms` is indexed by leaf."""
        self._domains, self._conjuncts, self._atoms = domains, conjuncts, atoms
        self._event = every(*conjuncts)
        self._scales: dict[int, float] = {}
        self._seeds: Table | None = None
        self._rate = (
            self._find_rate(named_stream("tangle")) if all(map(len, domains.values())) else 0
        )
        self.chance = self._rate * float(np.prod([c.weights.sum() for c in domains.values()]))

    def draw(self, rows: int, rng: np.random.Generator) -> Table:
        if self._seeds is not None:
            found = _take(self._seeds, np.resize(rng.permutation(_size(self._seeds)), rows))
            self._sweep(found, self._inside, rng)
            return found
        parts: list[Table] = []
        while (wanted := rows - sum(map(_size, parts))) > 0 or not parts:
            batch = self._free(min(BATCH_ROWS, int(1.1 * wanted / self._rate) + 32), rng)
            parts.append(_take(batch, np.flatnonzero(self._holds(self._event, batch))[:wanted]))
        return {name: np.concatenate([part[name] for part in parts]) for name in self._domains}

    def _find_rate(self, rng: np.random.Generator) -> float:
        for size in PILOT_ROWS:
            pilot = self._free(size, rng)
            hits = np.flatnonzero(self._holds(self._event, pilot))
            if len(hits) >= COMMON * size:
                return len(hits) / size
        if len(hits) >= SURVIVORS:
            self._seeds = _take(pilot, hits)
            return len(hits) / size
        return self._search(pilot, rng)

    def _search(self, rows: Table, rng: np.random.Generator) -> float:
        """Keep the nearest misses, spread copies of them over all rows as near, and repeat."""
        rate, level, stalls = 1.0, np.inf, 0
        for _ in range(MAX_LEVELS):
            misses = self._miss(self._event, rows)
            self._solve_equations(rows, misses)
            previous, level = level, np.partition(misses, SURVIVORS)[SURVIVORS]
            stalls = stalls + 1 if level > 0.98 * previous else 0
            if stalls:  # On a plateau, follow the few that have left it.
                level = misses[misses < level].max(initial=misses.min())
            kept = np.flatnonzero(misses <= level)
            rate *= len(kept) / len(misses)
            copies = np.resize(rng.permutation(kept), POPULATION)
            rows = _take(rows, copies)
            if level == 0:
                self._sweep(rows, self._inside, rng)
                self._seeds = rows
                return rate
            if stalls > MAX_STALLS:
                break
            self._sweep(rows, self._no_further_than(level, misses[copies]), rng)
        return 0.0

    def _sweep(self, rows: Table, test_for: _TestFor, rng: np.random.Generator) -> None:
        """Move each variable in turn. A refused move narrows the range that the next one tries."""
        for name, domain in self._domains.items():
            own = {part: names for part, names in self._conjuncts.items() if name in names}
            reads = {other for names in own.values() for other in names} - {name}
            allowed = test_for(every(*own), rows)
            here = domain.share(rows[name], rng)
            spread = 1.0 if domain.discrete and len(domain) > 1 else 3 * np.ptp(here) + 1e-13
            low = np.full(len(here), max(0.0, here.min() - spread))
            high = np.full(len(here), min(1.0, here.max() + spread))
            waiting = np.arange(len(here))
            for _ in range(MAX_SHRINKS):
                tried = low + (high - low) * rng.random(len(waiting))
                moved = {other: rows[other][waiting] for other in reads}
                moved[name] = domain.quantile(tried)
                good = allowed(moved, waiting)
                rows[name][waiting[good]] = moved[name][good]
                bad = np.flatnonzero(~good)
                if len(bad) <= LAGGARDS * len(rows[name]):
                    break
                waiting, here, tried = waiting[bad], here[bad], tried[bad]
                low = np.where(tried < here, tried, low[bad])
                high = np.where(tried < here, high[bad], tried)

    def _inside(self, part: Formula, rows: Table) -> _Test:
        return lambda moved, numbers: self._holds(part, moved)

    def _no_further_than(self, level: float, misses: Array) -> _TestFor:
        def test_for(part: Formula, rows: Table) -> _Test:
            elsewhere = misses - self._miss(part, rows)

            def allowed(moved: Table, numbers: Array) -> Array:
                now = elsewhere[numbers] + self._miss(part, moved)
                good = now <= level * (1 + 1e-9)
                misses[numbers[good]] = now[good]
                return np.asarray(good)

            return allowed

        return test_for

    def _solve_equations(self, rows: Table, misses: Array) -> None:
        """No random move makes two real numbers equal, so try setting one to the other."""
        for atom in (self._atoms[number] for number in formulas.members(self._event.leaves)):
            if not isinstance(atom, Comparison) or atom.symbol not in ("==", "!="):
                continue
            for own, other in (atom.operands, atom.operands[::-1]):
                if isinstance(own, Real):
                    solved = np.broadcast_to(other.evaluate(rows), misses.shape)
                    now = self._miss(self._event, rows | {own.name: solved})
                    better = (now < misses) & self._in_domain(own, solved)
                    rows[own.name][better], misses[better] = solved[better], now[better]

    def _in_domain(self, variable: Variable, stored: Array) -> Array:
        cells = self._domains[variable.name]
        offsets = stored[:, None] - cells.starts
        inside = np.where(cells.widths, (offsets > 0) & (offsets < cells.widths), offsets == 0)
        return np.asarray(inside.any(axis=1))

    def _free(self, rows: int, rng: np.random.Generator) -> Table:
        return {name: cells.quantile(rng.random(rows)) for name, cells in self._domains.items()}

    def _holds(self, formula: Formula, rows: Table) -> Array:
        values = Values(rows)

        def is_true(number: int) -> Array:
            truth = values[self._atoms[number]]
            return truth if truth.dtype == bool else truth == 1

        return np.broadcast_to(formulas.evaluate(formula, is_true), _size(rows))

    def _miss(self, formula: Formula, rows: Table) -> Array:
        """How far each row is from making the formula true: 0 where it is."""
        values = Values(rows)

        def at_leaf(number: int) -> tuple[Array, Array]:
            true, gap = values[self._atoms[number]] == 1, _gap(self._atoms[number], values)
            if gap is not None:
                if number not in self._scales:
                    self._scales[number] = float(np.median(gap[:POPULATION])) or 1.0
                gap = gap / (gap + self._scales[number]) + SMALLEST_MISS
            flip = 1.0 if gap is None else gap
            return flip * true, flip * ~true

        def at_gate(part: Formula, inputs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
            if len(inputs) < 2:
                return inputs[0][::-1] if inputs else (np.ones(1), np.zeros(_size(rows)))
            to_false, to_true = zip(*inputs, strict=True)
            if part.counts == [len(inputs)]:
                return reduce(np.minimum, to_false), reduce(np.add, to_true)
            # The cheapest way to each count: all false, then the cheapest ones true.
            changes = np.sort(np.subtract(to_true, to_false), axis=0)
            to_count = np.cumsum(np.vstack([np.sum(to_false, axis=0), changes]), axis=0).clip(0)
            true = np.isin(np.count_nonzero(changes < 0, axis=0), part.counts)
            other = np.delete(to_count, part.counts, axis=0)
            flip = np.where(true, other.min(axis=0), to_count[part.counts].min(axis=0))
            return (flip + SMALLEST_MISS) * true, (flip + SMALLEST_MISS) * ~true

        return formulas.fold(formula, at_leaf, at_gate)[1]


_Test = Callable[[Table, Array], Array]
"""Whether moved rows, which have these numbers in the population, may stay moved."""
_TestFor = Callable[[Formula, Table], _Test]


def _gap(atom: Condition, values: Values) -> Array | None:
    """How far an atom's number is from changing its truth, where it has a number."""
    with np.errstate(all="ignore"):
        if isinstance(atom, Comparison):
            gap = np.abs(np.subtract(values[atom.left], values[atom.right], dtype=float))
        elif isinstance(atom, Membership) and atom.listed and atom.cuts is None:
            gap = np.abs(values[atom.subject][:, None] - np.array(atom.listed)).min(axis=1)
        else:
            return None
    return np.asarray(np.fmin(gap, 1e300))


def _take(rows: Table, numbers: Array) -> Table:
    return {name: stored[numbers] for name, stored in rows.items()}


def _size(rows: Table) -> int:
    return len(next(iter(rows.values())))
