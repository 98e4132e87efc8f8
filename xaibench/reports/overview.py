"""What every report says first: the status, and the cases in order of concern."""

from collections import Counter
from collections.abc import Sequence

from xaibench.gate.entries import readings
from xaibench.evaluation import display
from xaibench.text import percent
from xaibench.evaluation.result import Result
from xaibench.reports.drift import drifted_cells
from xaibench.reports.records import Record, Run
from xaibench.reports.tables import Table

LOOKS_GOOD, NEAR_CHANCE = 0.99, 0.6
LONGEST_NAME = 120


def warnings(run: Run) -> list[str]:
    """Everything that makes a run red, other than a failed case."""
    found = [*run.warnings, *drifted_cells(run)]
    if run.closing is None or run.closing.exit_status == 2:
        found.append("the run was interrupted, so cases may be missing")
    elif run.closing.exit_status and not run.failed and not found:
        found.append(f"pytest exited with status {run.closing.exit_status}")
    return found


def is_green(run: Run) -> bool:
    return not run.failed and not warnings(run)


def status(run: Run) -> str:
    counts = Counter(record.outcome for record in run.records.values())
    listed = [f"{counts[o]:,} {o}" for o in ("failed", "passed", "skipped") if counts[o]]
    return f"{'PASSED' if is_green(run) else 'FAILED'}: {', '.join(listed) or 'no cases'}"


def paradox(run: Run) -> str:
    good = [r for r in run.results if (r.general.balanced_accuracy or 0) >= LOOKS_GOOD]
    blind = sum(result.specific[result.worst].followed <= NEAR_CHANCE for result in good)
    if not blind:
        return ""
    return (
        f"{len(good):,} of {len(run.results):,} models score {LOOKS_GOOD:.0%} or more in general; "
        f"{blind:,} of those score {NEAR_CHANCE:.0%} or less on one of their own rules."
    )


def by_gap(run: Run) -> list[Record]:
    """The records that have Results, worst first."""
    scored = {key: _gap(r.result) for key, r in run.records.items() if r.result}
    return [run.records[key] for key in sorted(scored, key=lambda key: (-scored[key], key))]


def by_concern(run: Run) -> list[Record]:
    """Failed cases, then the others; each by gap."""
    ranked = [record for record in run.failed if not record.result] + by_gap(run)
    return sorted(ranked, key=lambda record: record.outcome != "failed")


def title(record: Record) -> str:
    return shortened(record.result.case if record.result and record.result.case else record.id)


def shortened(text: str, length: int = LONGEST_NAME) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def changes(record: Record) -> dict[str, float]:
    """Per test set, points gained on the baseline's centre."""
    if not record.result or not record.baseline:
        return {}
    return {r.test_set: r.change for r in readings(record.result, record.baseline)}


def conditions_to_explain(record: Record) -> list[str]:
    """Those that a failure names or, with none, the weakest."""
    if not record.result:
        return []
    named = [
        name
        for name in record.result.specific
        if any(failure.startswith(f"{name}: ") for failure in record.failures)
    ]
    return named[: display.EXPLAINED_CONDITIONS] or display.weak_conditions(record.result)


def score_table(record: Record) -> Table:
    assert record.result
    header, *rows = display.score_rows(record.result)
    if changed := changes(record):
        header.append("change")
        for row in rows:
            row.append(_signed(changed.get(row[0])))
    return Table("scores", "", [header, *rows])


def gaps_table(records: Sequence[Record], heading: str) -> Table:
    rows = [["case", "worst condition", "general", "worst", "gap", "change", "decides"]]
    for record in records:
        if result := record.result:
            worst, coverage = result.worst, result.coverage
            rows.append(
                [
                    title(record) + (" (failed)" if record.outcome == "failed" else ""),
                    shortened(worst),
                    percent(result.general.balanced_accuracy),
                    percent(result.specific[worst].followed),
                    percent(result.gap),
                    _signed(changes(record).get(worst)),
                    f"{coverage.conditions[worst].decides:,} of {coverage.rows:,}"
                    if coverage
                    else "-",
                ]
            )
    note = (
        "Balanced accuracy %, with right labels. Change: against the baseline. "
        "Decides: training rows that the condition alone decides."
    )
    if any(row[4] == "-" for row in rows):
        note += " Where there is no gap, worst is the share of rule-breaking rows refused."
    return Table("gaps", heading, rows, text_columns=2, note=note)


def _gap(result: Result) -> float:
    return 1 - result.specific[result.worst].followed if result.gap is None else result.gap


def _signed(change: float | None) -> str:
    return "-" if change is None else f"{round(change, 2) + 0.0:+.2f}"
