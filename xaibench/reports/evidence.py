"""What someone who signs a model off reads: rules against evidence, and counterexamples."""

from typing import Literal, NamedTuple

from xaibench.diagnosis.findings import Finding, spell_value
from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.evaluation.verdicts import PROOF, PROVED, subject_of
from xaibench.reports.results import Record
from xaibench.reports.tables import shortened
from xaibench.rules import GENERAL, RULE_SETS
from xaibench.rules.scores import Score
from xaibench.text import percent

Mark = Literal["", "failed", "clean", "changed"]


class Cell(NamedTuple):
    text: str
    detail: str = ""
    mark: Mark = ""


def evidence_rows(record: Record) -> list[list[Cell]]:
    """A header, a row per rule with a column per kind of evidence, and the general set."""
    assert record.result
    result, places = record.result, record.result.places
    sets = [name for name in RULE_SETS if getattr(result, name)]
    rows = [[Cell("rule"), *map(Cell, sets), *[Cell(PROOF)] * bool(result.verdicts)]]
    for rule in result.specific:
        own = [Place(rule, name) for name in sets]
        scored = [_scored(places.get(place), place in record.failed_places) for place in own]
        rows.append([Cell(shortened(rule)), *scored, *_proof(result, rule)])
    general = _scored(result.general, Place(GENERAL, GENERAL) in record.failed_places)
    rows.append([Cell("general set"), general])
    if GENERAL in result.verdicts:
        rows.append([Cell(subject_of(GENERAL)), *_proof(result, GENERAL)])
    return rows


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


def _proof(result: Result, rule: str) -> list[Cell]:
    if (verdict := result.verdicts.get(rule)) is None:
        return []
    mark: Mark = "clean" if verdict.status == PROVED else "failed"
    return [Cell(verdict.status, shortened(verdict.reason), mark)]


def _scored(score: Score | None, failed: bool) -> Cell:
    if score is None or score.followed is None:
        return Cell("-", "no rows" if score else "", "failed" if failed else "")
    text, detail = f"{percent(score.followed)}%", f"{score.wrong_rows} wrong"
    if failed:
        return Cell(text, f"failed: {detail}", "failed")
    return Cell(text, detail, "" if score.errors else "clean")
