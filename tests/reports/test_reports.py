import base64
import csv
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from statsmodels.stats.anova import AnovaRM

import xaibench as xb
from xaibench.cli import main
from xaibench.reports import journal, markdown, paper
from xaibench.reports.folder import write_reports
from xaibench.paper.protocols import Grid
from xaibench.reports.merging import merge
from xaibench.reports.results import Closing, Record, Run, encode, read_runs

ROOT = Path(__file__).parents[2]
NASTY = "<script>alert(1)</script> a|b $x^$ \"q\" 'r' ``` *s* 年齢"


def run_of(*records):
    return Run(journal.opening(0, "quick", None, (1, 1)), {r.id: r for r in records}, Closing(0, 1))


def save(run, path):
    path.write_bytes(b"".join(map(encode, [run.opening, *run.records.values(), run.closing])))
    return str(path)


@pytest.fixture(scope="module")
def nasty():
    kind = xb.Category("k$", ["$a$", "<b>"])
    rule = (xb.Integer(NASTY, 0, 9) > 4) & (kind == "<b>")
    problem = xb.Problem({NASTY: rule}, name=NASTY, labels=("<i>", "</pre>"))
    result = xb.audit(problem, lambda X: np.where(X[NASTY] > 2, "</pre>", "<i>"), rows=200)
    return Record(f"t.py::test[{NASTY}]", "failed", result, failures=(f"{NASTY}: fell",))


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_the_page_its_plots_and_the_summary(tmp_path, nasty):
    write_reports(run_of(nasty), tmp_path)
    page = Parsed((tmp_path / "report.html").read_text("utf-8"))
    assert not page.tags & {"script", "i", "link"}
    assert NASTY in page.texts
    [plot] = [source for source in page.sources if not source.startswith("#")]
    svg = ElementTree.fromstring(base64.b64decode(plot.removeprefix("data:image/svg+xml;base64,")))
    assert "model, k$=$a$" in svg.itertext()
    assert any(text.startswith(NASTY[:40]) for text in svg.itertext())

    rendered = MarkdownIt().enable("table").render((tmp_path / "summary.md").read_text("utf-8"))
    summary = Parsed(rendered)
    assert not summary.tags & {"script", "i", "b", "em"}
    assert NASTY in summary.texts
    assert rendered.count("<td") == rendered.count("</th>")
    assert rendered.count("<pre>") == 1


def test_the_summary_stays_small_however_much_fails(nasty):
    records = [
        Record(
            f"{i}{NASTY * 9}", "failed", nasty.result, failures=(NASTY * 99,) * 9, notes=(NASTY,)
        )
        for i in range(2_000)
    ]
    text = markdown.summary(run_of(*records))
    assert len(text.encode()) < 60_000
    assert re.search(r"and 1,99\d more", text)


def test_the_anova_matches_statsmodels():
    scores = np.random.default_rng(0).normal([0, 0.4], 1, (20, 2))
    long = pd.DataFrame(scores).reset_index().melt("index")
    expected = AnovaRM(long, "value", "index", within=["variable"]).fit().anova_table.iloc[0]
    assert paper.repeated_measures(*map(tuple, scores.T)) == pytest.approx(
        (expected["F Value"], expected["Pr > F"])
    )


@pytest.fixture(scope="module")
def reference():
    return merge([ROOT / "benchmarks/reference.jsonl.xz"])


def test_table_cells_are_plain_means(reference):
    table = paper.accuracy_tables(Grid(reference))[0]
    pattern = re.compile(r"tree-parity\d+-exact\d+of\d+")
    values = [r.specific["parity"].accuracy for r in reference.results if pattern.fullmatch(r.case)]
    row = dict(zip(*list(csv.reader(table.csv().splitlines()))[:2], strict=True))
    assert (row["protocol"], row["extent"]) == ("as written", "486 cases")
    assert row["first"] == f"{100 * np.mean(values):.2f}"


def test_tables_do_not_depend_on_the_order_of_json_keys(reference):
    record = next(r for r in reference.records.values() if r.result.as_published)
    text = json.dumps(json.loads(record.result.to_json()), sort_keys=True)
    resorted = Record(record.id, result=xb.Result.from_json(text))
    assert markdown.summary(run_of(resorted)) == markdown.summary(
        run_of(Record(record.id, result=record.result))
    )


def test_the_docs_quote_the_reference_run(reference):
    grid = Grid(reference)
    text = (ROOT / "docs/replication.md").read_text("utf-8")
    for table in paper.accuracy_tables(grid) + paper.statistics_tables(grid):
        assert table.markdown() in text


def test_a_partial_grid_is_marked_in_every_table_and_figure(tmp_path, reference):
    write_reports(run_of(*list(reference.records.values())[::151]), tmp_path)
    figures = sorted((tmp_path / "figures").glob("*.svg"))
    assert len(figures) == len(list((tmp_path / "figures").glob("*.png"))) == 8
    for path in [*figures, *(tmp_path / "tables").iterdir()]:
        text = path.read_text("utf-8")
        assert re.search(r"\d of [\d,]+ cases", text), path
        assert ("as published" in text) == ("reconstruction, wrong labels" in text), path
        assert path.suffix != ".tex" or not re.search(r"(?<!\\)%", text)


def test_compacting_keeps_every_score(tmp_path, nasty):
    records = [Record(f"case{i}", result=replace(nasty.result, seed=i)) for i in range(60)]
    small = tmp_path / "small.jsonl.xz"
    assert main(["report", save(run_of(*records), tmp_path / "r.jsonl"), f"--compact={small}"]) == 0
    [loaded] = read_runs(small)
    assert len(loaded.results) == 60
    assert all(r.gap == pytest.approx(nasty.result.gap, abs=1e-6) for r in loaded.results)


@pytest.mark.parametrize(
    ("spoil", "status", "message"),
    [
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n", 0, "PASSED"),
        (lambda text: text[:-9], 1, "interrupted"),
        (lambda text: text.replace(b'"general"', b'"genera'), 2, "line 2, is damaged"),
        (lambda text: text.replace(b'"format":1', b'"format":2'), 2, "Upgrade xaibench"),
        (lambda text: text.partition(b"\n")[2], 2, "does not start with"),
        (lambda text: b"", 2, "does not start with"),
        (lambda text: text + text.replace(b'"rows":200', b'"rows":20'), 2, "disagree on case"),
        (lambda text: text + text.replace(b'"numpy":"', b'"numpy":"9'), 2, "has versions"),
    ],
)
def test_result_files_as_they_turn_up(tmp_path, capsys, nasty, spoil, status, message):
    path = Path(save(run_of(Record("case", result=nasty.result)), tmp_path / "r.jsonl"))
    path.write_bytes(spoil(path.read_bytes()))
    assert main(["report", str(path)]) == status
    assert message in "".join(capsys.readouterr())
