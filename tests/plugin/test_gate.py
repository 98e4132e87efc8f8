"""The fixture, in a project of its own with no conftest."""

import json
from xml.etree import ElementTree

import pytest

from xaibench.gate import store

PROJECT = """
import os, pytest, xaibench as xb

LIMIT = int(os.environ.get("LIMIT", 18))
problem = xb.Problem({"adult": xb.Integer("age", 0, 100) >= LIMIT, "local": xb.Boolean("local")})

def model(X):
    return X.local & (X.age >= int(os.environ.get("AGE", 18)))

@pytest.mark.parametrize("name", ["a", "b"])
def test_it(rationale, name):
    assert name != os.environ.get("BREAK") or rationale.seed != 3
    rationale.audit(problem, model, rows=400)
"""


@pytest.fixture
def project(pytester):
    pytester.makepyfile(test_loans=PROJECT)
    return pytester


def run(project, *arguments):
    return project.runpytest_subprocess(*arguments, timeout=300)


def test_record_then_gate(project, monkeypatch):
    missing = run(project)
    missing.assert_outcomes(failed=2)
    missing.stdout.fnmatch_lines(
        ["Record a baseline: pytest 'test_loans.py::test_it?a?' --xai-update"]
    )

    monkeypatch.setenv("AGE", "20")
    recorded = run(project, "--xai-update", "-n", "2")
    assert recorded.ret == 0
    recorded.stdout.fnmatch_lines(["*test_loans.baseline.json: 2 created, 0 changed*"])
    assert run(project, "--xai-seed=77").ret == 0

    monkeypatch.setenv("AGE", "18")
    better = run(project)
    assert better.ret == 0
    better.stdout.fnmatch_lines(["*improved: adult:*"])

    monkeypatch.setenv("AGE", "0")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.maketxtfile(step="earlier")))
    worse = run(project, "--junitxml=junit.xml", "--xai-seed=5")
    worse.assert_outcomes(failed=2)
    worse.stdout.fnmatch_lines(
        ["adult: balanced accuracy 50.00% is below its band 9*", "Rerun: pytest * --xai-seed=5"]
    )
    case = ElementTree.parse(project.path / "junit.xml").find(".//testcase")
    assert "acts as if `adult` were dropped" in case.find("failure").text
    assert case.find(".//property[@name='xaibench.worst']").get("value") == "adult"
    step = (project.path / "step.txt").read_text()
    assert step.startswith("earlier\n## xaibench FAILED: 2 failed")
    assert "example  age=" in step

    monkeypatch.setenv("LIMIT", "19")
    run(project).stdout.fnmatch_lines(["the baseline is stale*"])


def test_an_update_keeps_what_was_left_out_or_broke(project, monkeypatch):
    path = project.path / "test_loans.baseline.json"
    run(project, "--xai-update")
    first = store.load(path)
    monkeypatch.setenv("AGE", "30")
    monkeypatch.setenv("BREAK", "a")
    broken = run(project, "--xai-update", "test_loans.py::test_it[a]")
    assert broken.ret == 1
    broken.stdout.fnmatch_lines(["nothing was recorded, because seed 3 did not pass*"])
    assert store.load(path) == first
    run(project, "--xai-update", "-k", "b").stdout.fnmatch_lines(["*adult: 100.00 -> 9*"])
    assert store.load(path)["test_it[a]"] == first["test_it[a]"]
    assert store.load(path)["test_it[b]"] != first["test_it[b]"]


def test_fixtures_that_train_from_the_seed_vary_and_each_call_has_its_entry(pytester):
    pytester.makepyfile(
        """
        import pytest, xaibench as xb
        problem = xb.Problem({"big": xb.Integer("x", 0, 99) >= 50})

        @pytest.fixture
        def model(rationale):
            return lambda X: X.x >= 50 + 2 * rationale.seed

        class TestModels:
            def test_two(self, rationale, model):
                rationale.audit(problem, model, rows=200)
                rationale.audit(problem, lambda X: X.x >= 50, rows=200)
        """
    )
    assert run(pytester, "--xai-update", "--xai-seeds=5", "--xai-baseline=ci/all.json").ret == 0
    varied, steady = store.load(pytester.path / "ci/all.json").values()
    assert varied.bands("big")[1].centre == 96
    assert varied.bands("big")[1].margin > 10
    assert steady.bands("big")[1] == (100, 0.5)
    assert run(pytester, "--xai-baseline=ci/all.json", "-n", "1").ret == 0


def test_requirements_need_no_baseline_and_benchmark_options_skip_nothing(project):
    project.makepyfile(test_loans=PROJECT.replace("rows=400", "floor=dict(a=0.9, b=1)[name]"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGE", "19")
        for option in ("--benchmark-skip", "--benchmark-only", "-pno:benchmark"):
            run(project, option).assert_outcomes(passed=1, failed=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "*test_loans.baseline.json has a merge conflict*"),
        (["-n", "2", "--xai-update"], "*test_loans.baseline.json has a merge conflict*"),
        (["--xai-model=nowhere:model"], "*--xai-model=nowhere:model cannot be loaded*"),
        (["--xai-model=os:sep"], "*must be an estimator*"),
        (["--xai-report=test_loans.py/out"], "*cannot write to the report folder*"),
        (["--xai-resume"], "*needs the --xai-report*"),
        (["--xai-shard=3/2"], "*must look like 2/3*"),
    ],
)
def test_bad_input_gets_one_message_before_any_test(project, arguments, message):
    baseline = project.makefile(".baseline.json", test_loans="<<<<<<< HEAD")
    outcome = run(project, *arguments)
    assert outcome.ret == pytest.ExitCode.USAGE_ERROR
    outcome.stderr.fnmatch_lines([message])
    assert len(list(filter(None, outcome.errlines))) == 1
    outcome.stdout.no_re_match_line(r".*\d (passed|failed)")
    assert baseline.read_text() == "<<<<<<< HEAD"


def test_a_collection_error_replaces_a_green_report(project):
    project.makepyfile(test_loans=PROJECT.replace("rows=400", "floor=1"))
    assert run(project, "--xai-report=out").ret == 0
    project.makepyfile(test_loans="import nowhere")
    assert run(project, "--xai-report=out").ret != 0
    assert "FAILED" in (project.path / "out/summary.md").read_text()


def test_a_project_with_no_case_is_left_alone(pytester, monkeypatch):
    pytester.makepyfile(
        """
        import sys
        def test_other(benchmark):
            assert benchmark.disabled
            benchmark(int)
            assert not {"numpy", "msgspec"} & sys.modules.keys()
        """
    )
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(pytester.path / "step.md"))
    outcome = run(pytester, "--dist=load", "--tx=popen", "-pno:cacheprovider")
    outcome.assert_outcomes(passed=1)
    outcome.stdout.no_fnmatch_line("*= xaibench =*")
    assert not [*pytester.path.glob("*.md"), *pytester.path.glob("*.json*")]


def test_timing_is_recorded_and_compared_under_xdist(project):
    slow = "import time\ndef model(X):\n    time.sleep(float(os.environ.get('NAP', 0)))\n"
    source = PROJECT.replace("def model(X):\n", slow).replace("rows=400", "floor=1")
    project.makepyfile(test_loans=source)
    assert run(project, "-n", "2", "--benchmark-json=t.json", "--benchmark-autosave").ret == 0
    timed = json.loads((project.path / "t.json").read_text())["benchmarks"]
    assert sorted(entry["name"] for entry in timed) == ["test_it[a]", "test_it[b]"]
    assert all(entry["stats"]["rounds"] == 1 for entry in timed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAP", "1.5")
        compare = ["--benchmark-compare", "--benchmark-compare-fail=mean:1", "--xai-report=out"]
        slower = run(project, "-n", "2", *compare)
    assert slower.ret != 0
    slower.stderr.fnmatch_lines(["*Performance has regressed*"])
    assert "FAILED" in (project.path / "out/summary.md").read_text()
