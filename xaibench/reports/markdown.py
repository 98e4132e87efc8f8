"""`summary.md`, sized for a pull request comment."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from xaibench.evaluation import display
from xaibench.reports import overview, paper
from xaibench.reports.grid import Grid
from xaibench.reports.records import Record, Run
from xaibench.reports.tables import escape_markdown

GAPS = 15
LONGEST_LINE = 400
FAILURES_BYTES, LIST_BYTES = 25_000, 3_000


def summary(run: Run) -> str:
    failed = [record for record in overview.by_concern(run) if record.outcome == "failed"]
    notes = [f"{overview.title(r)}: {n}" for _, r in sorted(run.records.items()) for n in r.notes]
    parts = [
        f"## xaibench {overview.status(run)}",
        _bullets(overview.warnings(run)),
        *_within(map(_failure, failed), len(failed), FAILURES_BYTES),
        overview.paradox(run),
        _bullets(notes),
    ]
    if ranked := overview.by_gap(run):
        parts.append(overview.gaps_table(ranked[:GAPS], "Largest rationale gaps").markdown())
    parts += [table.markdown() for table in paper.accuracy_tables(Grid(run))]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def append_to_step_summary(run: Run) -> None:
    """GitHub Actions shows this file on the run's page."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write("\n" + summary(run))


def _failure(record: Record) -> str:
    parts = [f"### {escape_markdown(overview.title(record))}", _bullets(list(record.failures))]
    if result := record.result:
        details = [
            display.explanation_text(result, n) for n in overview.conditions_to_explain(record)
        ]
        parts.append(_verbatim("\n\n".join([overview.score_table(record).text(), *details])))
    return "\n\n".join(parts)


def _bullets(lines: list[str]) -> str:
    bullets = (f"- {escape_markdown(overview.shortened(line, LONGEST_LINE))}" for line in lines)
    return "\n".join(_within(bullets, len(lines), LIST_BYTES))


def _verbatim(text: str) -> str:
    lines = [overview.shortened(line, LONGEST_LINE) for line in text.splitlines()]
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
