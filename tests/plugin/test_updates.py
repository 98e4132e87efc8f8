"""What --xai-update records, keeps and removes, and a baseline that would stop applying."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.projects import UPDATE, posix_only
from xaibench.gate import baselines

FORMAT_1 = Path(__file__).parents[1] / "gate/format1"


def cases(*names):
    """Their floor is so low that only a baseline can fail them."""
    return "".join(f"def test_{name}(rationale): audit(rationale, floor=0.4)\n" for name in names)


def test_every_seed_is_held_to_the_requirements(project):
    project.write("def test_it(rationale): audit(rationale, 18 * (rationale.seed != 3), floor=0.9)")
    ended = project.run(*UPDATE)
    assert ended.status == 1
    assert "nothing was recorded, because seed 3 did not pass" in ended.output
    assert "adult: balanced accuracy 50.00% is below the required 90.00%" in ended.output
    assert not project.baseline.exists()


def test_seeds_that_disagree_are_shown_and_not_recorded(project):
    project.write("def test_it(rationale): audit(rationale, 18 * (rationale.seed % 2))")
    ended = project.run(*UPDATE)
    assert ended.status == 1
    assert "no band could fail" in ended.output
    assert "50.00, 100.00, 50.00, 100.00, 50.00%" in ended.output
    assert not project.baseline.exists()


def test_a_rule_at_chance_is_recorded_in_plain_words(project):
    project.write(cases("a"))
    ended = project.run(*UPDATE, AGE="0")
    assert (ended.status, "recorded at chance: adult" in ended.output) == (0, True)
    assert project.run(AGE="0").status == 0


def test_fixtures_vary_with_the_seed_in_a_shared_baseline(project):
    project.write("""
        @pytest.fixture
        def least(rationale): return 18 + 2 * rationale.seed
        def test_it(rationale, least): audit(rationale, least), audit(rationale, 18)
    """)
    assert project.run(*UPDATE, "--xai-baseline=ci/all.json").status == 0
    stored = baselines.load(project.folder / "ci/all.json")
    assert list(stored) == ["test_loans.py::test_it", "test_loans.py::test_it#2"]
    varied, steady = (e.bands["adult"]["specific"]["balanced accuracy"] for e in stored.values())
    assert varied.low < 95 < varied.centre < 99
    assert steady == (99.5, 100, 100)
    assert project.spawn("--xai-baseline=ci/all.json", "-n", "1").status == 0


def test_each_seed_has_its_own_timeout(project):
    (project.folder / "conftest.py").write_text(
        "def pytest_timeout_set_timer():\n    print('<set', end='')\n    return True\n"
        "def pytest_timeout_cancel_timer():\n    print('cancel>', end='')\n    return True\n"
    )
    project.write("def test_it(rationale): print(f' {rationale.seed} ', end=''); audit(rationale)")
    output = project.run(*UPDATE, "--timeout=100", "-s").output
    assert all(f"<set {seed} cancel>" in output for seed in range(1, 5))


def test_an_update_keeps_what_was_left_out_or_broke(project):
    project.write(cases("b") + "def test_a(rationale): audit(rationale); assert AGE == 18")
    project.run(*UPDATE)
    first = project.entries()
    assert project.run(*UPDATE, "-k", "test_a", AGE="30").status == 1
    assert project.entries() == first
    changed = project.run(*UPDATE, "-k", "test_b", AGE="30")
    assert "adult: balanced accuracy 100.00 -> 9" in changed.output
    assert [project.entries()[key] == entry for key, entry in first.items()] == [True, False]


@posix_only
def test_a_killed_update_keeps_what_it_finished(project):
    project.write(cases("a") + "def test_b(): os.kill(os.getpid(), signal.SIGKILL)")
    assert project.spawn(*UPDATE).status == -signal.SIGKILL
    assert list(project.entries()) == ["test_a"]


def test_a_baseline_that_cannot_be_written_fails_the_update(project):
    project.write(cases("a") + "def test_b(): pass")
    (project.folder / ".test_loans.baseline.json.draft").mkdir()
    ended = project.run(*UPDATE)
    assert (ended.status, "was not updated" in ended.output) == (1, True)


@pytest.mark.parametrize("selection", [[], ["-k", "new"], ["test_loans.py::test_new"]])
def test_a_renamed_test_fails_until_it_is_recorded(project, selection):
    project.write(cases("old", "other"))
    project.run(*UPDATE)
    project.write(cases("new", "other"))
    ended = project.run(*selection)
    assert ended.status == 1
    assert "no test has test_old in test_loans.baseline.json" in ended.output
    assert project.run(*UPDATE, *selection).status == 0
    assert ("test_old" in project.entries()) == bool(selection)
    ended = project.run()
    assert (ended.status, "unused baseline entry: test_old" in ended.output) == (0, bool(selection))


@pytest.mark.parametrize("shared", [[], ["--xai-baseline=all.json"]])
@pytest.mark.parametrize("left_behind", [None, "", "def test_plain(): pass"])
def test_a_test_that_moved_to_another_file_fails_too(project, shared, left_behind):
    project.write(cases("a"))
    project.run(*UPDATE, *shared)
    (project.folder / "test_loans.py").rename(project.folder / "test_moved.py")
    if left_behind is not None:
        project.write(left_behind)
    assert project.run(*shared).status == 1
    assert "1 removed" in project.run(*UPDATE, *shared).output
    ended = project.run(*shared)
    assert (ended.status, "unused" in ended.output) == (0, False)


def test_workers_tell_the_controller_what_is_unused(project):
    project.write(cases("a", "b"))
    project.run(*UPDATE)
    project.write(cases("a"))
    assert project.spawn(*UPDATE, "-n", "1").status == 0
    assert list(project.entries()) == ["test_a"]


@pytest.mark.parametrize("ending", ["assert False", "pytest.skip()"])
def test_an_entry_stays_while_its_heir_is_unrecorded(project, ending):
    project.write(cases("old"))
    project.run(*UPDATE)
    project.write(f"def test_new(rationale): {ending}")
    project.run(*UPDATE)
    assert list(project.entries()) == ["test_old"]


def test_a_call_that_is_no_longer_made_is_listed_and_removed(project):
    project.write("def test_a(rationale): audit(rationale), audit(rationale)\n" + cases("b"))
    project.run(*UPDATE)
    project.write(cases("a") + "def test_b(): pass")
    output = project.run().output
    assert "entry: test_a#2 in" in output
    assert "entry: test_b in" in output
    project.run(*UPDATE)
    assert list(project.entries()) == ["test_a"]


def test_tests_that_were_only_left_out_are_not_unused(project):
    project.write("class TestA:\n def test_a(self, rationale): audit(rationale)\n" + cases("b"))
    project.run(*UPDATE)
    project.write(project.read("test_loans.py") + cases("c"))
    (project.folder / "other_tool.baseline.json").write_text("[]")
    for selection in (["test_loans.py::test_c"], ["-k", "test_c"]):
        ended = project.run(*selection)
        assert (ended.status, "unused" in ended.output) == (0, False)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("rows=1_500", "rows was 2000, and is 1500"),
        ("specific_rows=100", "specific_rows was 400, and is 100"),
        ("negatives='only-one'", "negatives was at-least-one, and is only-one"),
        ("noise=0.01", "noise was 0.0, and is 0.01"),
        ("rows=3_000, specific_rows=500", None),
    ],
)
def test_a_weaker_test_makes_its_baseline_stale(project, change, reason):
    source = """
        def test_it(rationale):
            arguments = dict(rows=2_000, specific_rows=400, explain=False) | dict({})
            rationale.evaluate(LOANS, xb.Tree(), **arguments)
    """
    project.write(source.format(""))
    project.run(*UPDATE)
    project.write(source.format(change))
    ended = project.run()
    assert ended.status == (1 if reason else 0)
    assert (f"the baseline is stale: {reason}" in ended.output) == bool(reason)


@pytest.mark.parametrize("budget", [None, 300])
def test_real_rows_may_be_refreshed_but_not_cut(project, budget):
    project.write(f"""
        real = pd.DataFrame({{"age": np.arange(3_000) % 101, "sex": ["f", "m"] * 1_500}})
        def test_it(rationale):
            rows = real.query(os.environ.get("KEEP", "age >= 0"))
            policy = xb.Problem({{"adult": age >= 18}}, sufficient=False)
            model = lambda X: X.age >= AGE
            rationale.audit(policy, model, background=rows, rows=200, budget={budget})
    """)
    assert project.run(*UPDATE).status == 0
    assert project.run(KEEP="index < 2929").status == 0
    assert "the background had 3,000 rows, and has 505" in project.run(KEEP="index < 505").output
    assert "the group sex = f had 1,500 real rows" in project.run(KEEP="sex == 'm'").output
    assert "general: acceptance rate" in project.run(AGE="96").output


def test_format_1_gates_and_an_update_converts_it_whole(project):
    shutil.copy(FORMAT_1 / "project.py", project.folder / "test_loans.py")
    shutil.copy(FORMAT_1 / "baseline.json", project.baseline)
    ended = project.run("-k", "not unsteady")
    assert ended.status == 0
    assert "not recorded in this format 1 baseline: general" in ended.output
    assert "= 2 failed" in project.run("-k", "not unsteady", AGE="10").output
    assert "its band on balanced accuracy cannot fail" in project.run("-k", "unsteady").output

    before = project.entries()
    assert project.run(*UPDATE, "-k", "necessary").status == 0
    assert '"format": 2' in project.baseline.read_text("utf-8")
    assert [project.entries()[key] == entry for key, entry in before.items()] == [False, True, True]
    assert project.run("-k", "sufficient", AGE="10").status == 1
