import base64
import io
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import xaibench as xb
from tests.results import confusion, refusals, result_of, run_of
from xaibench.cli import main
from xaibench.evaluation.scorecard import Place
from xaibench.reports import summaries
from xaibench.reports.evidence import evidence_rows
from xaibench.reports.results import Closing, Opening, Record, Run, read_runs
from xaibench.rules.scores import Tally

FORMAT_1 = Path(__file__).parents[1] / "gate/format1/results.jsonl"
NASTY = "<script>alert(1)</script> a|b $x^$ \"q\" 'r' ``` *s* 年齢"


def save(run, path):
    path.write_bytes(run.encode())
    return str(path)


def write_reports(run, folder):
    assert main(["report", save(run, folder / "r.jsonl"), f"--out={folder}"]) in (0, 1)


@pytest.fixture(scope="module")
def nasty():
    kind = xb.Category("k$", ["$a$", "<b>"])
    rule = (xb.Integer(NASTY, 0, 9) > 4) & (kind == "<b>")
    problem = xb.Problem({NASTY: rule}, name=NASTY, labels=("<i>", "</pre>"))
    result = xb.audit(problem, lambda X: np.where(X[NASTY] > 2, "</pre>", "<i>"), rows=200)
    return Record(
        f"t.py::test[{NASTY}]",
        "failed",
        result,
        failures=(f"{NASTY}: fell",),
        failed_places=(Place(NASTY, "specific"),),
    )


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
    assert re.search(
        r">[\d,]+ of [\d,]+</td>(\s*<td.*</td>){3}\s*</tr>", rendered
    )  # No cell moved.
    assert rendered.count("<pre>") == 1


def test_the_summary_stays_small_however_much_fails(nasty):
    records = [
        Record(
            f"{i}{NASTY * 9}", "failed", nasty.result, failures=(NASTY * 99,) * 9, notes=(NASTY,)
        )
        for i in range(2_000)
    ]
    text = summaries.markdown(run_of(*records))
    assert len(text.encode()) < 60_000
    assert re.search(r"and 1,99\d more", text)


def test_every_report_shows_every_set_and_ranks_by_the_weakest(tmp_path, capsys):
    at_the_line = result_of(near=confusion(700), real=refusals(3, 41), edges=refusals(0, 0))
    everywhere = result_of(specific=Tally(rows=900, violations=90), edges=refusals(6, 6))
    write_reports(
        run_of(Record("case-a", result=everywhere), Record("case-b", result=at_the_line)), tmp_path
    )
    files = [(tmp_path / name).read_text("utf-8") for name in ("summary.md", "report.html")]
    for text in [capsys.readouterr().out, files[0], files[1].partition('id="weakest"')[2]]:
        expected = ["case-b", "adult (near)", "700 of 2,000", "adult (real)", "3 of 41", "0 of 0"]
        expected += ["case-a", "90 of 900", "6 of 6"]
        positions = [text.index(each) for each in expected]
        assert positions == sorted(positions)
    assert Parsed(files[1]).sources == ["#case0", "#case1"]


def test_the_page_opens_with_rules_against_evidence_and_marks_what_a_twin_changed(tmp_path):
    rules = {"adult": xb.Integer("age", 0, 100) >= 18, "local": xb.Boolean("local")}
    result = xb.audit(xb.Problem(rules), lambda X: (X.age >= 17) & X.local, rows=500)
    failed = Record("case", "failed", result, failed_places=(Place("adult", "near"),))
    write_reports(run_of(failed), tmp_path)
    first, examples, *_ = re.findall(
        r"<table.*?</table>", (tmp_path / "report.html").read_text("utf-8"), re.DOTALL
    )
    assert re.findall(r"<th>(.*?)</th>", first) == ["rule", "specific", "near", "edges"]
    marks = [re.findall(r'<td class="(\w*)"', row)[1:] for row in first.splitlines()[2:4]]
    assert marks == [["", "failed", ""], ["clean"] * 3]
    assert ">17<" in examples
    assert re.findall(r"<mark>(.*?)</mark>", examples) == ["18"]


def test_any_name_survives_a_windows_console(tmp_path, monkeypatch):
    run = run_of(Record("case", result=result_of(specific={"≥ 18\x1b[2J": confusion()})))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["report", save(run, tmp_path / "r.jsonl")]) == 0
    assert rb"\u2265 18\x1b[2J" in sys.stdout.buffer.getvalue()


def test_format_1_results_open_whole(tmp_path):
    [run] = read_runs(FORMAT_1)
    record = run.records["test_old.py::test_sufficient"]
    assert record.result.specific["adult"].false_accepts > 0
    assert record.result.findings["adult"].boundaries[0].learned == 10
    assert record.baseline.bands["Größe"]["specific"]["accuracy"] == (99.5, 100, 100.5)
    assert "FAILED: 2 failed" in summaries.markdown(run)
    assert read_runs(Path(save(run, tmp_path / "again.jsonl"))) == [run]


def test_shards_that_are_all_empty_do_not_pass(tmp_path, capsys):
    shards = [Run(Opening.now(0, "quick", None, (i, 2)), closing=Closing(0, 1)) for i in (1, 2)]
    files = [save(run, tmp_path / f"{i}.jsonl") for i, run in enumerate(shards)]
    assert main(["report", *files]) == 1
    assert "no shard has a test" in capsys.readouterr().out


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
        (lambda text: text.replace(b'"format":2', b'"format":3'), 2, "Upgrade xaibench"),
        (lambda text: text.partition(b"\n")[2], 2, "does not start with"),
        (lambda text: b"[1]\n" + text, 2, "line 1, is damaged"),
        (lambda text: text.replace(b'"format":2', b'"format":1'), 2, "not a stored Result"),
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


def test_the_evidence_has_a_column_for_the_proof():
    problem = xb.Problem({"adult": xb.Integer("age", 0, 100) >= 18, "local": xb.Boolean("local")})
    result = xb.prove(problem, lambda X: (X.age >= 17) & X.local).result
    header, *rows = evidence_rows(Record("test_it", result=result))
    assert header[-1].text == "proof"
    assert {row[0].text: (row[-1].text, row[-1].mark) for row in rows if len(row) > 2} == {
        "adult": ("refuted", "failed"),
        "local": ("proved", "clean"),
    }
