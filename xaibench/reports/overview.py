"""What every report says first: the status, and the cases in order of concern."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from xaibench.evaluation.result import EXPLAINED_RULES, Result
from xaibench.evaluation.scorecard import Place
from xaibench.gate.bands import readings
from xaibench.reports import suites
from xaibench.reports.results import INTERRUPTED, Outcome, Record, Run
from xaibench.reports.tables import Table, shortened
from xaibench.rules import GENERAL
from xaibench.text import percent

LOOKS_GOOD, NEAR_CHANCE = 0.99, 0.6
DETAILED = 50


def errors(run: Run) -> list[str]:
    """Everything that makes a run red, other than a failed case."""
    found = [*run.errors, *(error for suite in suites.of(run) for error in suite.errors(run))]
    found += run.closing.errors if run.closing else ()
    if run.closing is None or run.closing.exit_status == INTERRUPTED:
        found.append("the run was interrupted, so cases may be missing")
    elif run.closing.exit_status and not run.failed and not found:
        found.append(f"pytest exited with status {run.closing.exit_status}")
    return found


def notes(run: Run) -> list[str]:
    """What is worth knowing and fails nothing."""
    found = list(run.closing.notes) if run.closing else []
    for _, record in sorted(run.records.items()):
        found += [f"{title(record)}: {note}" for note in record.notes]
        if record.outcome in ("skipped", "xfailed"):
            found += [f"{title(record)} {record.outcome}: {why}" for why in record.failures]
    return found


def is_green(run: Run) -> bool:
    return not run.failed and not errors(run)


def status(run: Run) -> str:
    counts = Counter(record.outcome for record in run.records.values())
    listed = [f"{counts[o]:,} {o}" for o in get_args(Outcome) if counts[o]]
    return f"{'PASSED' if is_green(run) else 'FAILED'}: {', '.join(listed) or 'no cases'}"


def paradox(run: Run) -> str:
    good = [r for r in run.results if (r.general.balanced_accuracy or 0) >= LOOKS_GOOD]
    blind = sum(_least_followed(result) <= NEAR_CHANCE for result in good)
    if not blind:
        return ""
    return (
        f"{len(good):,} of {len(run.results):,} models score {LOOKS_GOOD:.0%} or more in general; "
        f"{blind:,} of those score {NEAR_CHANCE:.0%} or less on one of their own rules."
    )


def by_weakness(run: Run) -> list[Record]:
    """The records that have Results, worst first."""
    scored = {key: _least_followed(r.result) for key, r in run.records.items() if r.result}
    return [run.records[key] for key in sorted(scored, key=lambda key: (scored[key], key))]


def by_concern(run: Run) -> list[Record]:
    """Failed cases, then the others; each by their weakest rule."""
    ranked = [record for record in run.failed if not record.result] + by_weakness(run)
    return sorted(ranked, key=lambda record: record.outcome != "failed")


def title(record: Record) -> str:
    return shortened(record.result.case if record.result and record.result.case else record.id)


def rules_to_explain(record: Record) -> list[str]:
    """Those that failed or, with none, the weakest."""
    if not (result := record.result):
        return []
    failed = list(dict.fromkeys(p.rule for p in record.failed_places if p.rule in result.specific))
    return failed[:EXPLAINED_RULES] or result.weak_rules


def score_table(record: Record) -> Table:
    """Every test set of one case."""
    assert record.result
    header, *rows = record.result.score_rows()
    if changes := _changes(record):
        header.append("change")
        for row, place in zip(rows, record.result.places, strict=True):
            row.append(changes.get(place, "-"))
    return Table("scores", "", [header, *rows])


def weakest_table(records: Sequence[Record], heading: str) -> Table:
    """Per case, its weakest rule and set, and then the weakest rule on each other set."""
    rows = [["case", "test set", "followed %", "rows wrong", "gap", "change", "decides"]]
    for record in records:
        if not (result := record.result):
            continue
        name = title(record) + ("" if record.outcome == "passed" else f" ({record.outcome})")
        places, changes = result.places, _changes(record)
        for place in _weakest_places(result):
            gap = None if place.rule == GENERAL else result.gap_of(*place)
            figures = [percent(places[place].followed), str(places[place].wrong_rows)]
            figures += [percent(gap), changes.get(place, "-"), _decides(result, place.rule)]
            rows.append([name, shortened(str(place)), *figures])
            name = ""
    note = (
        "The weakest rule on each set. Followed: balanced accuracy, or the share of rows that keep "
        "the rule.\nChange: against the baseline. Decides: training rows that it alone decides."
    )
    return Table("weakest", heading, rows, text_columns=2, note=note)


def _weakest_places(result: Result) -> list[Place]:
    shares = {p: 2 if s.followed is None else s.followed for p, s in result.places.items()}
    chosen = {result.weakest.test_set: result.weakest}
    for place in sorted(shares, key=lambda place: (place.rule == GENERAL, shares[place])):
        chosen.setdefault(place.test_set, place)
    return list(chosen.values())


def _least_followed(result: Result) -> float:
    return next(iter(result.ranking.values()), 1.0)


def _changes(record: Record) -> dict[Place, str]:
    """Per test set, the points by which `followed` has gained on the baseline's centre."""
    if not record.result or not record.baseline:
        return {}
    places = record.result.places
    return {
        place: f"{round(value - band.centre, 2) + 0.0:+.2f}"
        for place, metric, value, band in readings(record.result, record.baseline)
        if metric == places[place].metric
    }


def _decides(result: Result, rule: str) -> str:
    if not result.coverage or rule not in result.coverage.conditions:
        return "-"
    return f"{result.coverage.conditions[rule].decides:,} of {result.coverage.rows:,}"
