"""The summary at the end of a pytest run, and of `xaibench report`."""

from xaibench.reports import overview, paper
from xaibench.reports.grid import Grid
from xaibench.reports.records import Run

SHOWN = 10


def summary(run: Run, every_table: bool = True) -> str:
    grid = Grid(run)
    tables = [*(paper.statistics_tables(grid) if every_table else []), *paper.accuracy_tables(grid)]
    if ranked := overview.by_gap(run):
        tables.append(overview.gaps_table(ranked[:SHOWN], "Largest rationale gaps"))
    records = sorted(run.records.items())
    notes = [f"{overview.title(r)}: {note}" for _, r in records for note in r.notes]
    notes += [
        f"{overview.title(record)}: {reason}"
        for _, record in records
        if record.outcome == "skipped"
        for reason in record.failures
    ]
    parts = [
        *(table.text() for table in tables),
        overview.paradox(run),
        "\n".join(_first(notes)),
        "\n".join(f"ERROR: {warning}" for warning in _first(overview.warnings(run))),
        overview.status(run),
    ]
    return "\n\n".join(filter(None, parts))


def _first(lines: list[str]) -> list[str]:
    return lines[:SHOWN] + [f"and {len(lines) - SHOWN:,} more"] * (len(lines) > SHOWN)
