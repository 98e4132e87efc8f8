"""Which of a table's rows match, for many inputs at once.

A column's thresholds cut its values into stretches, on each of which every cell has one truth.
So each stretch has a bit mask of the rows that it allows, and a match is one look-up per input:

    age          under 18   18 to 64   65 up        income       under 900   900 up
    rows 3 2 1   0 0 1      1 1 0      1 0 0        rows 3 2 1   1 0 1       1 1 1

Age 30 with income 500 gives 110 & 101 = 100, so only row 3 matches.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from xaibench.logic.expressions import UNKNOWN, Array, Columns, Values, Variable
from xaibench.logic.variables import Number
from xaibench.tables.entries import Entry


class _Lookup(NamedTuple):
    """Per stretch: where it starts, the rows true on it, and the rows true or unknown."""

    starts: Array
    true: Array
    possible: Array


class Matcher:
    """A last bit stands for a row that always matches and gives no outcome."""

    def __init__(
        self, entries: Sequence[Entry], inputs: Sequence[Variable], codes: Sequence[int]
    ) -> None:
        self._entries, self._inputs = entries, inputs
        self._codes = np.array([*codes, UNKNOWN], np.int8)
        self._earlier_rivals = _packed(np.tril(self._codes[:, None] != self._codes))
        self._lookups: dict[tuple[str, np.dtype[Any]], _Lookup] = {}

    def decide(self, columns: Columns) -> tuple[Array, Array]:
        """Per row of inputs: the number of the first table row to match, and the outcome."""
        true, possible = self._masks(columns)
        word = (true != 0).argmax(axis=1)
        bits = true[np.arange(len(true)), word]
        first = 64 * word + np.bitwise_count(~bits & (bits - np.uint64(1)))
        outcomes = self._codes[first]
        if possible is not true:
            outcomes[(possible & self._earlier_rivals[first]).any(axis=1)] = UNKNOWN
        return first, outcomes

    def truths(self, columns: Columns) -> Array:
        """Each table row's truth, on each row of inputs."""
        true, possible = self._masks(columns)
        if possible is true:
            return self._unpacked(true)
        return np.where(self._unpacked(possible ^ true), np.int8(UNKNOWN), self._unpacked(true))

    def _masks(self, columns: Columns) -> tuple[Array, Array]:
        true: Any = ~np.uint64(0)
        possible = true
        for variable in self._inputs:
            stored = columns[variable.name]
            lookup = self._lookup(variable, stored.dtype)
            if isinstance(variable, Number):
                stretch = np.searchsorted(lookup.starts, stored, side="right") - 1
            else:
                stretch = stored.astype(np.intp)  # An empty cell is -1, and so the last.
            all_known = possible is true and not variable.is_empty(stored).any()
            true = true & lookup.true.take(stretch, axis=0)
            possible = true if all_known else possible & lookup.possible.take(stretch, axis=0)
        return true, possible

    def _lookup(self, variable: Variable, dtype: np.dtype[Any]) -> _Lookup:
        # A float32 column meets a threshold at the nearest float32, as in pandas.
        dtype = dtype if dtype.kind == "f" else np.dtype(float)
        if (variable.name, dtype) not in self._lookups:
            if isinstance(variable, Number):
                with np.errstate(over="ignore"):
                    cuts = np.array(cuts_of(self._entries, variable)).astype(dtype)
                after = np.nextafter(cuts, dtype.type(np.inf))
                starts = np.unique(np.concatenate([cuts, after, [-np.inf, np.nan]]).astype(dtype))
            else:
                starts = np.append(variable.at(np.arange(variable.size)), variable.empty)
            truths = np.vstack([cell_truths(self._entries, variable, starts), np.ones(len(starts))])
            lookup = _Lookup(starts, _packed(truths.T == 1), _packed(truths.T != 0))
            self._lookups[variable.name, dtype] = lookup
        return self._lookups[variable.name, dtype]

    def _unpacked(self, masks: Array) -> Array:
        by_byte = np.ascontiguousarray(masks.view(np.uint8).T)
        bits = np.unpackbits(by_byte, axis=0, count=len(self._entries), bitorder="little")
        return bits.view(bool)


def cuts_of(entries: Iterable[Entry], variable: Variable) -> list[float]:
    """The constants that these rows hold one input against, in order."""
    cells = [entry.cells[variable.name] for entry in entries if variable.name in entry.cells]
    return sorted({cut for cell in cells for atom in cell.atoms for cut in atom.cuts or ()})


def cell_truths(entries: Sequence[Entry], variable: Variable, stored: Array) -> Array:
    """Per table row, the truth of its cell for this input on each of these values."""
    values, truths = Values({variable.name: stored}), np.ones((len(entries), len(stored)), np.int8)
    for number, entry in enumerate(entries):
        if variable.name in entry.cells:
            truths[number] = values[entry.cells[variable.name]]
    return truths


def _packed(truths: Array) -> Array:
    padded = np.pad(truths, ((0, 0), (0, -truths.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view("<u8")
