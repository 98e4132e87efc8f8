"""A table's rows as conditions, from the cells that either reader found."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from xaibench.logic.expressions import Condition, IsEmpty, Variable, always
from xaibench.logic.policy import Label
from xaibench.rules.problem import MAX_RULES
from xaibench.tables.unary import ANYTHING, joined, number_in, parse, read_cell

OTHERWISE = "otherwise"
HIT_POLICIES = ("unique", "first", "priority", "any")
MULTI_HIT = ("collect", "rule order", "output order")
MAX_INPUTS = 50


class Entry(NamedTuple):
    """One row of a table.

    Attributes:
        cells: By input. An input that anything matches is left out.
        rank: A row overrules those of a higher rank. Rows of one rank must not disagree.
    """

    name: str
    cells: dict[str, Condition]
    condition: Condition
    outcome: Label
    rank: int


class Written(NamedTuple):
    """One row as it was found: a cell per input column. `priority` sorts the winner first."""

    name: str
    cells: Sequence[object]
    outcome: Label
    priority: tuple[int, ...] = ()


def checked_hit_policy(hit_policy: object) -> str:
    spelled = str(hit_policy).strip().lower().replace("_", " ")
    if spelled in MULTI_HIT:
        raise ValueError(
            f"the hit policy {spelled.upper()} takes several rows at once, and a model gives "
            f"one outcome. Only {', '.join(HIT_POLICIES)} can be read"
        )
    if spelled not in HIT_POLICIES:
        raise ValueError(f"the hit policy must be one of {HIT_POLICIES}, not {hit_policy!r}")
    return spelled


def check_size(rows: int, inputs: int) -> None:
    for count, limit, counted in ((rows, MAX_RULES, "rows"), (inputs, MAX_INPUTS, "inputs")):
        if not 1 <= count <= limit:
            raise ValueError(f"a table must have 1 to {limit} {counted}, not {count:,}")


@contextmanager
def reading(row: str, column: str, cell: object) -> Iterator[None]:
    """Errors raised inside name the cell."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{row}, column {column!r}: cannot read {cell!r:.80}: {error}") from None


def read_outcome(cell: Any, bare_words: bool) -> Label:
    if isinstance(cell, str):
        cell = _outcome_in(cell.strip(), bare_words)
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if not isinstance(cell, bool | int | str):
        raise ValueError("an outcome must be a word, a whole number, true or false")
    return cell


def entries_of(
    written: Sequence[Written],
    columns: Sequence[Variable],
    hit_policy: str,
    otherwise: Label | None,
    bare_words: bool,
) -> list[Entry]:
    """In the order in which they are tried. A default outcome is a last row that always holds."""
    read = [_cells(row, columns, bare_words) for row in written]
    with_null = {name for cells in read for name, cell in cells.items() if names_null(cell)}
    priorities = sorted({row.priority for row in written})
    entries = []
    for number, (row, cells) in enumerate(zip(written, read, strict=True)):
        # A column that says what an empty input gets leaves nothing unknown about it.
        for name in with_null & cells.keys():
            if not names_null(cells[name]):
                cells[name] = cells[name].variables[name].notna() & cells[name]
        rank = number if hit_policy == "first" else priorities.index(row.priority)
        entries.append(Entry(row.name, cells, _all_of(cells, columns), row.outcome, rank))
    if otherwise is not None:
        entries.append(Entry(OTHERWISE, {}, _all_of({}, columns), otherwise, len(written)))
    return sorted(entries, key=lambda entry: entry.rank)


def names_null(cell: Condition) -> bool:
    return any(isinstance(atom, IsEmpty) for atom in cell.atoms)


def _cells(row: Written, columns: Sequence[Variable], bare_words: bool) -> dict[str, Condition]:
    cells: dict[str, Condition] = {}
    for variable, cell in zip(columns, row.cells, strict=True):
        with reading(row.name, variable.name, cell):
            test = read_cell(cell, variable, bare_words)
        if test is not None:  # Two columns may bound one input.
            cells[variable.name] = cells[variable.name] & test if variable.name in cells else test
    return cells


def _all_of(cells: Mapping[str, Condition], columns: Sequence[Variable]) -> Condition:
    if cells:
        return joined("&", list(cells.values()))
    return always(min(columns, key=lambda variable: variable.name))


def _outcome_in(text: str, bare_words: bool) -> object:
    if text in (*ANYTHING, "null"):
        raise ValueError("the row has no outcome")
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if (number := number_in(text)) is not None:
        return number
    if bare_words and text[0] not in "\"“”„'\N{LEFT SINGLE QUOTATION MARK}=#":
        return text
    with suppress(ValueError):
        [literal] = (parsed := parse(text)).literals
        if literal.quoted and parsed.is_list:
            return literal.text
    raise ValueError("an outcome must be one value, and expressions are not read")
