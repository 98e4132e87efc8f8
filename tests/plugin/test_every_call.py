"""However a test reaches the fixture, and whatever it does with a failure, the call counts."""

import pytest

from tests.projects import UPDATE

ROUTES = {
    "subtests": """
        def test_it(rationale, subtests):
            for least in (25, AGE):
                with subtests.test(least=least):
                    audit(rationale, least)
    """,
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        def test_it(rationale):
            with ThreadPoolExecutor() as pool:
                for label, least in dict(old=25, new=AGE).items():
                    pool.submit(audit, rationale, least, label=label)
    """,
    "class": """
        class TestModel:
            def test_it(self, rationale):
                assert not vars(self)
                self.results = audit(rationale, 25), audit(rationale)
    """,
    "unittest": """
        import unittest
        class TestModel(unittest.TestCase):
            @pytest.fixture(autouse=True)
            def keep(self, rationale):
                assert not hasattr(self, "rationale")
                self.rationale = rationale
            def test_it(self):
                audit(self.rationale, 25), audit(self.rationale)
    """,
    "getfixturevalue": """
        def test_it(request):
            rationale = request.getfixturevalue("rationale")
            audit(rationale, 25), audit(rationale)
    """,
    "fixture": """
        @pytest.fixture
        def around(rationale):
            audit(rationale, 25)
            yield
            audit(rationale)
        def test_it(around): pass
    """,
    "rerun": """
        attempts = []
        @pytest.mark.flaky(reruns=1)
        def test_it(rationale):
            audit(rationale, 25), audit(rationale)
            attempts.append(rationale.seed)
            assert attempts.count(0) != 1
    """,
}


@pytest.mark.parametrize("route", ROUTES)
def test_each_call_is_recorded_and_gated(project, route):
    project.write(ROUTES[route])
    recorded = project.run(*UPDATE)
    assert recorded.status == 0, recorded.output
    assert "= 1 passed" in recorded.output
    assert len(project.entries()) == 2
    assert "PASSED: 2 passed" in project.run().output
    worse = project.run(AGE="0")
    assert worse.status == 1
    assert "FAILED: 1 failed, 1 passed" in worse.output


def test_a_late_request_is_recorded_on_a_worker_too(project):
    project.write(ROUTES["getfixturevalue"] + "\n        def test_plain(request): pass")
    assert "= 2 passed" in project.spawn(*UPDATE, "-n", "1").output
    assert list(project.entries()) == ["test_it", "test_it#2"]


@pytest.mark.parametrize("afterwards", ["pass", "pytest.skip()"])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("audit(rationale, 0, floor=0.9)", "is below the required 90.00%"),
        ("rationale.audit(LOANS, lambda X: 1 / 0, floor=0.9)", "division by zero"),
    ],
)
def test_a_swallowed_failure_still_fails(project, call, message, afterwards):
    project.write(f"""
        def test_it(rationale):
            try: {call}
            except BaseException: {afterwards}
    """)
    ended = project.run()
    assert (ended.status, message in ended.output) == (1, True)
    assert "= 1 failed in" in ended.output


def test_a_call_that_outlives_its_test_fails_it(project):
    project.write("""
        import threading
        started, finish = threading.Event(), threading.Event()
        def slow(X):
            started.set(), finish.wait()
            return X.local
        def test_it(rationale):
            global thread
            thread = threading.Thread(target=lambda: rationale.audit(LOANS, slow, floor=0))
            thread.start(), started.wait()
        def test_later(): finish.set(), thread.join()
    """)
    ended = project.run()
    assert (ended.status, "a thread was still in" in ended.output) == (1, True)


@pytest.mark.parametrize("swallow", ["()", "BaseException"])
def test_an_expected_failure_is_green_and_shown_as_such(project, swallow):
    project.write(f"""
        @pytest.mark.xfail(strict=True)
        def test_it(rationale):
            try: audit(rationale, floor=0.9)
            except {swallow}: pass
    """)
    assert project.run("--xai-report=out", AGE="0").status == 0
    assert project.report() == 0
    for name in ("summary.md", "report.html"):
        assert "PASSED: 1 xfailed" in project.read(f"out/{name}")
    assert project.run(*UPDATE, AGE="0").status == 0
    assert not project.baseline.exists()
    assert "FAILED: 1 failed" in project.run().output


def test_a_skipped_case_says_why(project):
    project.write("def test_it(rationale): pytest.skip('no GPU')")
    ended = project.run(*UPDATE)
    assert ended.status == 0
    assert "test_it skipped: Skipped: no GPU" in ended.output
