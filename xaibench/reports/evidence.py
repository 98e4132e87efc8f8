"""What someone who signs a model off reads: rules against evidence, and counterexamples."""

from typing import Literal, NamedTuple

from xaibench.diagnosis.findings import Finding, spell_value
from xaibench.evaluation.scorecard import Place
from xaibench.gate.verdict import wrong_rows
from xaibench.reports.results import Record
from xaibench.reports.tables import shortened
from xaibench.rules import GENERAL, RULE_SETS
from xaibench.rules.scores import Score
from xaibench.text import percent


class Cell(NamedTuple):
    text: str
    detail: str = ""
    mark: Literal["", "failed", "clean", "changed"] = ""


def evidence_rows(record: Record) -> list[list[Cell]]:
    """A header, a row per rule with a column per kind of evidence, and the general set."""
    assert record.result
    result, places = record.result, record.result.places
    sets = [name for name in RULE_SETS if getattr(result, name)]
    rows = [[Cell("rule"), *map(Cell, sets)]]
    for rule in result.specific:
        own = [Place(rule, name) for name in sets]
        scored = [_scored(places.get(place), place in record.failed_places) for place in own]
        rows.append([Cell(shortened(rule)), *scored])
    general = _scored(result.general, Place(GENERAL, GENERAL) in record.failed_places)
    return [*rows, [Cell("general set"), general]]


def example_rows(finding: Finding) -> list[list[Cell]]:
    """Each counterexample and then its twin, with the cells that differ marked."""
    if not finding.counterexamples:
        return []
    rows = [[Cell(shortened(title)) for title in ("row", *finding.variables, "rule", "model")]]
    for example in finding.counterexamples:
        index = example.background_index
        titles = ["generated" if index is None else f"on row {index}", "its twin"]
        for i, changes in enumerate([{}, example.twin] if example.twin else [{}]):
            values, rule, model = example.row | changes, example.rule_says[i], example.model_says[i]
            rows.append(
                [
                    Cell(shortened(titles[i])),
                    *(
                        Cell(
                            shortened(spell_value(values[name])),
                            mark="changed" if name in changes else "",
                        )
                        for name in finding.variables
                    ),
                    Cell("-" if rule is None else str(rule)),
                    Cell(str(model), mark="" if rule in (None, model) else "failed"),
                ]
            )
    return rows


def _scored(score: Score | None, failed: bool) -> Cell:
    if score is None or score.followed is None:
        return Cell("-", "no rows" if score else "", "failed" if failed else "")
    text, detail = f"{percent(score.followed)}%", f"{wrong_rows(score)} wrong"
    if failed:
        return Cell(text, f"failed: {detail}", "failed")
    return Cell(text, detail, "" if score.errors else "clean")
