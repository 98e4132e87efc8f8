"""A run in a screenful: for the terminal, and in Markdown for a pull request."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from xaibench.reports import overview, suites
from xaibench.reports.results import Record, Run
from xaibench.reports.tables import escape_markdown, printable, shortened

HEADING = "Weakest rules"
IN_TERMINAL, IN_MARKDOWN = 10, 12
LONGEST_LINE = 400
FAILURES_BYTES, LIST_BYTES = 20_000, 3_000


def terminal(run: Run, every_table: bool = True) -> str:
    tables = suites.tables(run, every=every_table)
    if ranked := overview.by_weakness(run):
        tables.append(overview.weakest_table(ranked[:IN_TERMINAL], HEADING))
    parts = [
        *(table.text() for table in tables),
        overview.paradox(run),
        "\n".join(_first(overview.notes(run))),
        "\n".join(f"ERROR: {error}" for error in _first(overview.errors(run))),
        overview.status(run),
    ]
    return printable("\n\n".join(filter(None, parts)))


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - IN_TERMINAL
    return lines[:IN_TERMINAL] + [f"and {more:,} more"] * (more > 0)


def markdown(run: Run) -> str:
    failed = [record for record in overview.by_concern(run) if record.outcome == "failed"]
    parts = [
        f"## xaibench {overview.status(run)}",
        _bullets(overview.errors(run)),
        *_within(map(_failure, failed), len(failed), FAILURES_BYTES),
        overview.paradox(run),
        _bullets(overview.notes(run)),
    ]
    if ranked := overview.by_weakness(run):
        parts.append(overview.weakest_table(ranked[:IN_MARKDOWN], HEADING).markdown())
    parts += [table.markdown() for table in suites.tables(run, every=False)]
    return printable("\n\n".join(part.strip() for part in parts if part) + "\n")


def append_to_step_summary(run: Run) -> list[str]:
    """GitHub Actions shows this file on the run's page. Returns what went wrong, to mention."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write("\n" + markdown(run))
        except OSError as error:  # Containers often inherit the name without the file.
            return [f"The step summary {path} was not written: {error.strerror}"]
    return []


def _failure(record: Record) -> str:
    parts = [f"### {escape_markdown(overview.title(record))}", _bullets(list(record.failures))]
    if result := record.result:
        details = map(result.explanation_text, overview.rules_to_explain(record))
        parts.append(_verbatim("\n\n".join([overview.score_table(record).text(), *details])))
    return "\n\n".join(parts)


def _bullets(lines: list[str]) -> str:
    bullets = (f"- {escape_markdown(shortened(line, LONGEST_LINE))}" for line in lines)
    return "\n".join(_within(bullets, len(lines), LIST_BYTES))


def _verbatim(text: str) -> str:
    lines = [shortened(line, LONGEST_LINE) for line in text.splitlines()]
    body = "\n".join(_within(lines, len(lines), FAILURES_BYTES // 2))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}text\n{body}\n{fence}"


def _within(parts: Iterable[str], count: int, budget: int) -> list[str]:
    """As many parts as fit, and a line that counts the rest."""
    kept: list[str] = []
    for part in parts:
        budget -= len(part.encode()) + 2
        if budget < 0:
            return [*kept, f"\n... and {count - len(kept):,} more, in report.html"]
        kept.append(part)
    return kept
