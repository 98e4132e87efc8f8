"""Everything that goes into a report folder, beside `results.jsonl`."""

from pathlib import Path

from xaibench.reports import markdown, paper
from xaibench.reports.drawing import house_style, render
from xaibench.reports.figures import paper_figures
from xaibench.reports.grid import Grid
from xaibench.reports.page import page
from xaibench.reports.records import Run


def write_reports(run: Run, folder: Path) -> None:
    grid = Grid(run)
    tables = [*paper.accuracy_tables(grid), *paper.statistics_tables(grid)]
    files = {"summary.md": markdown.summary(run).encode()}
    for table in tables:
        for suffix, text in (
            ("md", table.markdown()),
            ("csv", table.csv()),
            ("tex", table.latex()),
        ):
            files[f"tables/{table.slug}.{suffix}"] = text.encode()
    figures = {}
    with house_style():
        for slug, caption, figure in paper_figures(grid):
            files[f"figures/{slug}.png"] = render(figure, "png")
            files[f"figures/{slug}.svg"] = figures[caption] = render(figure, "svg")
    files["report.html"] = page(run, tables, figures).encode()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
