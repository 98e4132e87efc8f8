import csv
import json
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.anova import AnovaRM

import xaibench as xb
from tests.results import confusion, result_of, run_of
from xaibench.evaluation.requirements import Requirements
from xaibench.gate.bands import Entry
from xaibench.gate.verdict import judge
from xaibench.paper import grids, tables
from xaibench.paper.protocols import Grid
from xaibench.reports import overview, summaries
from xaibench.reports.folder import ReportFolder
from xaibench.reports.results import Record

ROOT = Path(__file__).parents[2]


def test_the_anova_matches_statsmodels():
    scores = np.random.default_rng(0).normal([0, 0.4], 1, (20, 2))
    long = pd.DataFrame(scores).reset_index().melt("index")
    expected = AnovaRM(long, "value", "index", within=["variable"]).fit().anova_table.iloc[0]
    assert tables.repeated_measures(*map(tuple, scores.T)) == pytest.approx(
        (expected["F Value"], expected["Pr > F"])
    )


def test_table_cells_are_plain_means(reference):
    table = tables.accuracy_tables(Grid(reference))[0]
    pattern = re.compile(r"tree-parity\d+-exact\d+of\d+")
    values = [r.specific["parity"].accuracy for r in reference.results if pattern.fullmatch(r.case)]
    row = dict(zip(*list(csv.reader(table.csv().splitlines()))[:2], strict=True))
    assert (row["protocol"], row["extent"]) == ("as written", "486 cases")
    assert row["first"] == f"{100 * np.mean(values):.2f}"


def test_tables_do_not_depend_on_the_order_of_json_keys(reference):
    record = next(r for r in reference.records.values() if r.result.extra)
    text = json.dumps(json.loads(record.result.to_json()), sort_keys=True)
    resorted = Record(record.id, result=xb.Result.from_json(text))
    assert summaries.markdown(run_of(resorted)) == summaries.markdown(
        run_of(Record(record.id, result=record.result))
    )


def test_the_docs_quote_the_reference_run(reference):
    grid = Grid(reference)
    text = (ROOT / "docs/replication.md").read_text("utf-8")
    for table in tables.accuracy_tables(grid) + tables.statistics_tables(grid):
        assert table.markdown() in text


def test_a_partial_grid_is_marked_in_every_table_and_figure(tmp_path, reference):
    with closing(ReportFolder(tmp_path)) as folder:
        folder.write(run_of(*list(reference.records.values())[::151]))
    figures = sorted((tmp_path / "figures").glob("*.svg"))
    assert len(figures) == len(list((tmp_path / "figures").glob("*.png"))) == 8
    for path in [*figures, *(tmp_path / "tables").iterdir()]:
        text = path.read_text("utf-8")
        assert re.search(r"\d of [\d,]+ cases", text), path
        assert ("as published" in text) == ("reconstruction, wrong labels" in text), path
        assert path.suffix != ".tex" or not re.search(r"(?<!\\)%", text)

    # The next run's folder has none of them, and still has the user's own.
    (tmp_path / "figures/mine.png").touch()
    ReportFolder(tmp_path).close()
    assert [path.name for path in tmp_path.glob("*/*")] == ["mine.png"]


def test_a_cell_catches_a_drift_that_each_case_allows():
    entry = Entry.from_format_1("key", dict.fromkeys(["general", "parity"], (100, 5, 100, 5)))
    result = result_of(specific={"parity": confusion(40)})
    assert not judge(result, entry, Requirements(), two_sided=True).failures
    ids = [case.id for case in grids.cases("single", "full") if "tree-parity" in case.id]
    run = run_of(*(Record(i, result=replace(result, case=i), baseline=entry) for i in ids[:16]))
    assert overview.errors(run) == [
        f"table cell single, tree, Parity, parity: mean {metric} 98.00% "
        "is below its band 98.75..100.00"
        for metric in ("accuracy", "balanced accuracy")
    ]
