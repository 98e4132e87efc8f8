"""A Table: a Problem whose conditions are the rows of a decision table."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from xaibench.data.recipes import equal_parts
from xaibench.data.rows import Base, Rows, generated
from xaibench.logic import formulas
from xaibench.logic.expressions import UNKNOWN, Array, Columns, Variable, merge_variables
from xaibench.logic.policy import Evaluated, Label, first_match
from xaibench.rules.identity import identity_of_cases
from xaibench.rules.problem import Problem, checked_labels, checked_rules
from xaibench.rules.rule import Rule
from xaibench.tables import review
from xaibench.tables.boxes import Grid
from xaibench.tables.entries import OTHERWISE, Entry
from xaibench.tables.layout import Layout, sample
from xaibench.tables.rule import RowRule


class Table(Problem):
    """What `from_table` and `from_dmn` return. Each row that ever decides is a rule.

    Attributes:
        idle_rows: The rows that never decide, in the declared ranges.
    """

    sufficient = True

    def __init__(
        self,
        entries: Sequence[Entry],
        inputs: Sequence[Variable],
        hit_policy: str,
        irrelevant: Iterable[Variable],
        labels: tuple[Label, ...] | None,
        name: str,
    ) -> None:
        inputs, irrelevant = list(merge_variables(inputs).values()), list(irrelevant)
        self._arguments = {"entries": entries, "inputs": inputs, "hit_policy": hit_policy}
        self._arguments |= {"irrelevant": irrelevant, "labels": labels, "name": name}
        self.hit_policy, self._entries = hit_policy, entries
        listed, ordered = _labels(entries, labels)
        self._layout = layout = Layout(entries, inputs, listed)
        if hit_policy != "first":
            # A real row may lie outside the declared ranges, and must not get two outcomes there.
            for grid in (layout.grid, Grid(entries, inputs, unbounded=True)):
                review.refuse_overlaps(grid, entries, hit_policy)
        self.idle_rows = [
            review.idle_row(layout.grid, entries, number)
            for number, entry in enumerate(entries)
            if number not in layout.deciding and entry.name != OTHERWISE
        ]
        if len({layout.codes[number] for number in layout.deciding}) < 2:
            raise ValueError(
                "the table gives fewer than two outcomes in the declared ranges"
                + "".join(f". {idle}" for idle in self.idle_rows[:3])
            )
        rules: dict[str, Rule] = {}
        for number in layout.deciding:
            rules[entries[number].name] = RowRule(layout, number, () if rules else self._notes())
        conditions = {entry.name: entry.condition for entry in entries}
        for entry in entries:
            checked_rules({entry.name: entry.condition})
        cases = [(code, formulas.leaf(number)) for number, code in enumerate(layout.codes)]
        decision = first_match(cases, UNKNOWN, len(listed))
        self._assemble(rules, conditions, decision, listed, ordered, irrelevant, name)

    @cached_property
    def gaps(self) -> list[review.Gap]:
        """The inputs in the declared ranges that no row matches: the first 100 boxes of them."""
        return review.gaps(self._layout.grid)

    @cached_property
    def overlaps(self) -> list[review.Overlap]:
        """Each pair of rows that match one input in the declared ranges."""
        grid = self._layout.grid
        return [
            review.Overlap((first.name, second.name), grid.example(box))
            for first, second, box in review.overlapping(grid, self._entries)
        ]

    @cached_property
    def identity(self) -> str:
        cases = [((e.name, e.outcome, e.rank), e.condition) for e in self._entries]
        return identity_of_cases(self, cases)

    @cached_property
    def stream_key(self) -> str:
        return self.identity

    def outcomes(self, rows: Evaluated) -> Array:
        return self._layout.matcher.decide(rows)[1]

    def truths(self, columns: Columns, names: Iterable[str] | None = None) -> dict[str, Array]:
        found = dict(zip(self.conditions, self._layout.matcher.truths(columns), strict=True))
        return found if names is None else {name: found[name] for name in names}

    def ways_to_ignore(self, name: str) -> list[bool]:
        return [False]  # To ignore a row is to strike it out.

    def own_recipe(self, rows: int, rng: np.random.Generator) -> Rows:
        """Each outcome equally often, and its table rows in equal parts of that."""
        layout, grid = self._layout, self._layout.grid
        numbers = np.array(list(layout.deciding))
        codes, counts = np.take(layout.codes, numbers), np.zeros(len(numbers), int)
        for code, part in zip(np.unique(codes), equal_parts(rows, len(set(codes))), strict=True):
            counts[codes == code] = equal_parts(part, int(np.count_nonzero(codes == code)))
        drawn = sample(
            {grid.rows[number]: [box] for number, box in layout.deciding.items()},
            counts,
            lambda boxes, which: generated(self, grid.draw(boxes, which, rng), rng),
            lambda drawn, which: layout.deciders(drawn) == numbers[which],
            rng,
        )
        order = rng.permutation(len(drawn))
        return Base(self, {name: drawn[name][order] for name in self.variables}).rows

    def __repr__(self) -> str:
        listed = [f"  {e.name}: {e.condition.text} gives {e.outcome!r}" for e in self._entries]
        return "\n".join([f"Table {self.name!r}, hit policy {self.hit_policy}", *listed])

    def _notes(self) -> tuple[str, ...]:
        """What an audit cannot test."""
        first: list[object] = [*review.gaps(self._layout.grid, 1), *self.idle_rows[:1]]
        return tuple(
            f"{each}. That is not tested: see the table's "
            + ("gaps" if isinstance(each, review.Gap) else "idle_rows")
            for each in first
        )


def _essence(word: str) -> str:
    """What is left without the differences that a slip of the hand makes."""
    return re.sub(r"\s|[.,;]$", "", unicodedata.normalize("NFKC", word).casefold())


def _labels(
    entries: Sequence[Entry], labels: tuple[Label, ...] | None
) -> tuple[tuple[Label, ...], bool]:
    first_row = {entry.outcome: entry.name for entry in reversed(entries)}
    spellings: dict[str, Label] = {}
    for outcome, row in first_row.items():
        if isinstance(labels, tuple | list) and outcome not in labels:
            raise ValueError(f"{row}: the outcome {outcome!r} is not one of the labels {labels}")
        other = spellings.setdefault(_essence(str(outcome)), outcome)
        mixed = isinstance(outcome, str) != isinstance(entries[0].outcome, str)
        if labels is None and (other != outcome or mixed):
            other = entries[0].outcome if mixed else other
            raise ValueError(
                f"{row} gives {outcome!r} and {first_row[other]} gives {other!r}. Spell outcomes "
                "in one way, or name them with labels="
            )
    if len(first_row) < 2:
        raise ValueError(f"every row of the table gives {entries[0].outcome!r}")
    # In a fixed order, so that moving a row changes no label's code.
    return checked_labels(labels, sorted(first_row, key=str), named=True)
