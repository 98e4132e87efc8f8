"""The fixture, in a project of its own with no conftest."""

import json
from xml.etree import ElementTree

import pytest

from tests.projects import UPDATE

TWO_CASES = """
@pytest.mark.parametrize("name", ["a", "b"])
def test_it(rationale, name):
    audit(rationale, explain=True)
"""


def test_record_then_gate(project):
    project.write(TWO_CASES)
    missing = project.run()
    assert "Record a baseline: pytest 'test_loans.py::test_it[a]' --xai-update" in missing.output

    recorded = project.spawn(*UPDATE, "-n", "2", AGE="20")
    assert recorded.status == 0
    assert "test_loans.baseline.json: 2 created, 0 changed" in recorded.output
    assert project.run("--xai-seed=77", AGE="20").status == 0

    better = project.run()
    assert better.status == 0
    assert "improved: adult" in better.output

    step = project.folder / "step.md"
    step.write_text("earlier")
    worse = project.run("--xai-seed=5", AGE="0", GITHUB_STEP_SUMMARY=str(step))
    assert worse.status == 1
    assert "adult: balanced accuracy 50.00% is below its band 9" in worse.output
    assert "Rerun: pytest 'test_loans.py::test_it[a]' --xai-seed=5" in worse.output
    assert project.read("step.md").startswith("earlier\n## xaibench FAILED: 2 failed")
    assert "example  age=" in project.read("step.md")

    assert "the baseline is stale" in project.run(RULE="19").output


@pytest.mark.parametrize(
    ("limits", "least", "passes"),
    [
        ("floor=1", 18, True),
        ("floor=1", 19, False),
        ("floor=0.6", 19, True),
        ("floor={'adult': 0.5}", 18, False),
        ("min_general=0.7, max_gap=0.05", 0, False),
        ("min_general=0.7, max_false_accepts=0", 19, True),
        ("min_general=0.7, max_false_accepts=0", 17, False),
        ("floor=0.9, min_general=0.7, known_gaps={'adult': 0.5}", 0, True),
        ("max_gap=0.1", 18, False),
        ("", 18, False),
    ],
)
def test_audit_check_and_require_give_one_verdict(project, limits, least, passes):
    project.write(f"""
        result = xb.audit(LOANS, lends_from({least}), rows=200, explain=False)
        def test_audit(rationale): audit(rationale, {least}, {limits})
        def test_check(rationale): assert rationale.check(result, {limits}) is result
        def test_require(): result.require({limits})
    """)
    assert f"= 3 {'passed' if passes else 'failed'} in" in project.run().output


def test_a_ready_result_has_a_baseline_too(project):
    project.write("""
        def test_it(rationale):
            rationale.check(xb.audit(LOANS, lends_from(AGE), rows=200, seed=rationale.seed))
    """)
    assert [project.run(*UPDATE).status, project.run().status] == [0, 0]
    assert project.run(AGE="0").status == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("audit(rationale, seed=1)", "the fixture sets the seed"),
        ("audit(rationale, label='a b')", "a label has letters"),
        ("[audit(rationale, label='a', floor=1) for _ in 'ab']", "two calls in this test"),
        ("rationale.check(LOANS, floor=1)", "check takes an xb.Result, not a Problem"),
        ("rationale.check(None, flor=1)", "not ['flor']"),
        ("rationale.evaluate(LOANS, None, floor={'adlt': 1})", "floor names ['adlt']"),
        ("rationale.run('tree')", "no installed suite has the case 'tree'"),
    ],
)
def test_a_wrong_call_names_its_fault(project, call, message):
    project.write(f"def test_it(rationale): {call}")
    ended = project.run("--tb=line")
    assert (ended.status, message in ended.output) == (1, True)


@pytest.mark.parametrize("option", ["--benchmark-skip", "--benchmark-only", "-pno:benchmark"])
def test_benchmark_options_skip_nothing(project, option):
    project.write("def test_it(rationale): audit(rationale, 0, floor=0.9)")
    assert project.run(option).status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "test_loans.baseline.json has a merge conflict"),
        (["-n", "1", "--xai-update"], "test_loans.baseline.json has a merge conflict"),
        (["--xai-baseline=bsae.json"], "bsae.json does not exist"),
        (["--xai-model=nowhere:model"], "--xai-model=nowhere:model cannot be loaded"),
        (["--xai-model=os:sep"], "must be an estimator"),
        (["--xai-report=test_loans.py/out"], "cannot write to the report folder"),
        (["--xai-resume"], "needs the --xai-report"),
        (["--xai-shard=3/2"], "must look like 2/3"),
    ],
)
def test_bad_input_gets_one_message_before_any_test(project, arguments, message):
    project.write(TWO_CASES)
    project.baseline.write_text("<<<<<<< HEAD")
    ended = (project.spawn if "-n" in arguments else project.run)(*arguments)
    assert ended.status == pytest.ExitCode.USAGE_ERROR
    assert ended.output.count(message) == 1
    assert "test_it" not in ended.output
    assert project.baseline.read_text() == "<<<<<<< HEAD"


def test_an_unknown_experiment_is_an_error_and_not_a_skip(project):
    project.write("@pytest.mark.xai_experiment('piars')\ndef test_it(rationale, case): pass")
    ended = project.run()
    assert ended.status == pytest.ExitCode.INTERRUPTED
    assert "no installed suite has the experiment 'piars'" in ended.output


def test_a_project_with_no_case_is_left_alone(project):
    (project.folder / "test_other.py").write_text("def test_other(benchmark): benchmark(int)")
    (project.folder / "conftest.py").write_text(
        "import sys\ndef pytest_unconfigure():\n"
        "    assert not {'numpy', 'msgspec', 'filelock'} & sys.modules.keys()"
    )
    step = str(project.folder / "step.md")
    ended = project.spawn(
        "--dist=load", "--tx=popen", "-pno:hypothesispytest", GITHUB_STEP_SUMMARY=step
    )
    assert ended.status == 0, ended.output
    assert "= xaibench =" not in ended.output
    assert not [*project.folder.glob("*.md"), *project.folder.glob("*.json*")]


def test_a_users_run_loads_nothing_of_the_paper(project):
    project.write("def test_it(rationale): audit(rationale, 0, explain=True); xb.catalog.tort()")
    (project.folder / "conftest.py").write_text(
        "import sys\ndef pytest_unconfigure():\n    print('loaded', sorted(sys.modules))"
    )
    ended = project.spawn(*UPDATE, "--xai-report=out")
    assert ended.status == 0
    assert "'xaibench.reports.page'" in ended.output
    assert "xaibench.paper" not in ended.output


def test_an_unwritable_step_summary_fails_nothing(project, monkeypatch):
    project.write("def test_it(rationale): audit(rationale, floor=1)")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.folder / "no/such/file"))
    ended = project.run("--xai-report=out")
    assert (ended.status, project.report()) == (0, 0)
    assert "was not written" in ended.output


@pytest.mark.parametrize(
    ("family", "holder", "name"),
    [
        ("xunit2", "testsuite", "xaibench.test_loans.py::test_it.worst"),
        ("legacy", "testcase", "xaibench.worst"),
    ],
)
def test_junit_has_properties_where_its_family_allows_them(project, family, holder, name):
    project.write(r"""
        def test_it(rationale):
            rationale.audit(xb.Problem({"≥\x1b": age >= 18}), lambda X: X.age >= 0, floor=1)
    """)
    assert project.run("--junitxml=j.xml", "-o", f"junit_family={family}").status == 1
    tree = ElementTree.parse(project.folder / "j.xml")
    assert [each.tag for each in tree.findall(".//properties/..")] == [holder]
    properties = {each.get("name"): each.get("value") for each in tree.iter("property")}
    assert properties[name].startswith("≥")
    assert properties[name.replace("worst", r"≥\x1b.balanced_accuracy")] == "0.500000"
    assert "is below the required 100.00%" in tree.find(".//failure").text


def test_timings_are_saved_grouped_and_compared_under_xdist(project):
    project.write("""
        import dataclasses
        @pytest.mark.parametrize("rows", [100, np.int64(200)])
        def test_it(rationale, rows):
            result = xb.audit(LOANS, lends_from(18), rows=rows)
            rationale.check(dataclasses.replace(result, seconds=float(AGE)), floor=1)
        def test_plain(rationale): audit(rationale, 18, floor=1)
    """)
    saving = ["--benchmark-json=t.json", "--benchmark-autosave", "--benchmark-group-by=param:rows"]
    saved = project.spawn("-n", "1", *saving)
    assert saved.status == 0
    assert "benchmark 'rows=200'" in saved.output
    timed = json.loads(project.read("t.json"))["benchmarks"]
    assert [entry["stats"]["mean"] for entry in timed if "test_it" in entry["name"]] == [18, 18]

    project.write(project.read("test_loans.py").replace("float(AGE)", "99.0"))
    compare = ["--benchmark-compare", "--benchmark-compare-fail=mean:60", "--xai-report=out"]
    assert project.spawn(*compare).status != 0
    assert "slower than" in project.read("out/summary.md")
