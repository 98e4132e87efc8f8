"""A report folder describes the latest run, and is green only if all of that was."""

from contextlib import closing

import pytest

from xaibench.cli import main
from xaibench.reports.folder import ReportFolder

REPORT = "--xai-report=out"
CASES = """
def test_sound(rationale): audit(rationale, 18, floor=0.9)
def test_other(rationale):
    if os.environ.get("STOP"): raise KeyboardInterrupt
    audit(rationale, floor=0.9)
def test_plain(): assert not os.environ.get("PLAIN")
"""


def is_green(project):
    said = "PASSED" in project.read("out/summary.md")
    assert said == (project.report() == 0)
    assert said == any("PASSED" in p.read_text("utf-8") for p in project.folder.glob("out/*.html"))
    return said


@pytest.fixture
def green(project):
    project.write(CASES)
    assert project.run(REPORT).status == 0
    assert is_green(project)
    return project


@pytest.mark.parametrize(
    ("file", "text", "arguments"),
    [
        ("test_loans.py", "import nowhere", []),
        ("conftest.py", "import nowhere", []),
        ("test_loans.baseline.json", "<<<<<<< HEAD", []),
        ("conftest.py", "", ["--no-such-option"]),
        ("conftest.py", "", ["--xai-shard=0"]),
        ("conftest.py", "", ["--xai-baseline=missing.json"]),
        ("conftest.py", "", ["test_missing.py"]),
        ("conftest.py", "", ["-k", "mistyped"]),
    ],
)
def test_a_run_that_cannot_start_leaves_no_green_report(green, file, text, arguments):
    (green.folder / file).write_text(text)
    assert green.run(REPORT, *arguments).status != 0
    assert not is_green(green)


def test_listing_the_tests_leaves_the_report_alone(green):
    assert green.run(REPORT, "--collect-only").status == 0
    assert len(green.last_run().records) == 2
    assert is_green(green)


@pytest.mark.parametrize("trouble", [{"AGE": "0"}, {"STOP": "1"}, {"PLAIN": "1"}, {}])
def test_only_a_whole_resume_is_green(project, trouble):
    project.write(CASES)
    project.run(REPORT, **trouble)
    partial = project.run(REPORT, "--xai-resume", "-k", "sound")
    assert partial.status == 1
    assert "2 of the 3 tests of this report did not run" in partial.output
    assert not is_green(project)
    assert len(project.last_run().failed) == ("AGE" in trouble)

    assert project.run(REPORT, "--xai-resume").status == 0
    assert is_green(project)
    assert project.read("out/results.jsonl").count('"type":"case"') == 2


def test_a_new_run_keeps_the_earlier_results_aside(green):
    earlier = green.read("out/results.jsonl")
    green.run(REPORT, "-k", "sound")
    assert green.read("out/results.previous.jsonl") == earlier
    assert len(green.last_run().records) == 1


def test_two_runs_cannot_share_a_folder(green, capsys):
    results = green.read("out/results.jsonl")
    with closing(ReportFolder(green.folder / "out")):
        second = green.spawn(REPORT)
        assert main(["report", str(green.folder / "out"), f"--out={green.folder / 'out'}"]) == 2
    assert second.status == pytest.ExitCode.USAGE_ERROR
    assert "another run is using the report folder" in second.output
    assert "another run is using the report folder" in capsys.readouterr().err
    assert green.read("out/results.jsonl") == results


def test_a_merge_that_fails_leaves_no_green_report(green):
    assert main(["report", str(green.folder / "missing"), f"--out={green.folder / 'out'}"]) == 2
    assert "FAILED" in green.read("out/summary.md")


def test_an_empty_shard_stands_for_its_part(project):
    project.write("def test_it(rationale): audit(rationale, floor=1)")
    statuses = [project.run(f"--xai-report={i}", f"--xai-shard={i}/2").status for i in (1, 2)]
    assert sorted(statuses) == [0, pytest.ExitCode.NO_TESTS_COLLECTED]
    assert main(["report", str(project.folder / "1"), str(project.folder / "2")]) == 0
