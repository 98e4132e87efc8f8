"""`report.html`: one file, with no scripts and nothing to fetch."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from xaibench.evaluation.result import EXAMPLE
from xaibench.reports import overview
from xaibench.reports.drawing import house_style, render, response_plot
from xaibench.reports.evidence import evidence_rows, example_rows
from xaibench.reports.overview import DETAILED
from xaibench.reports.results import Record, Run
from xaibench.reports.tables import Table, printable, shortened

LISTED = 1_000
PLOTS = 60  # Each takes about 40 ms. Every detailed case gets one before any gets a second.


def page(run: Run, tables: Sequence[Table], figures: Mapping[str, bytes]) -> str:
    """`figures` maps captions to SVG."""
    ranked = overview.by_concern(run)
    detailed = ranked[:DETAILED]
    environment = Environment(
        loader=PackageLoader("xaibench.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": _data_address, "shortened": shortened}
    with house_style():
        cases = [_details(record, PLOTS // len(detailed)) for record in detailed]
    scored = [record for record in ranked if record.result]
    html = environment.get_template("report.html.jinja").render(
        status=overview.status(run),
        green=overview.is_green(run),
        errors=overview.errors(run),
        notes=overview.notes(run)[:DETAILED],
        paradox=overview.paradox(run),
        opening=run.opening,
        worst=overview.weakest_table(scored[:DETAILED], ""),
        anchors=[i for i, record in enumerate(detailed) if record.result],
        others=overview.weakest_table(scored[DETAILED:LISTED], ""),
        listed=len(scored[DETAILED:LISTED]),
        unlisted=len(scored[LISTED:]),
        cases=cases,
        tables=tables,
        figures=figures,
    )
    return printable(html)


def _details(record: Record, plots: int) -> dict[str, Any]:
    details = {"title": overview.title(record), "record": record, "scores": None, "rules": []}
    if not (result := record.result):
        return details | {"headline": "no result", "remarks": record.notes}
    rules = []
    for position, name in enumerate(overview.rules_to_explain(record)):
        response = result.findings[name].response if name in result.findings else None
        plot = render(response_plot(response), "svg") if response and position < plots else None
        lines = [line for line in result.explanation(name) if line[0] != EXAMPLE]
        examples = example_rows(result.findings[name]) if name in result.findings else []
        rules.append({"name": name, "lines": lines, "examples": examples, "plot": plot})
    return details | {
        "headline": f"{result.model}: {result.headline}",
        "evidence": evidence_rows(record),
        "scores": overview.score_table(record),
        "rules": rules,
        "remarks": [*record.notes, *result.remarks()],
    }


def _data_address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg).decode()
