"""Hooks of the one process that sees every report: the only one, or xdist's controller."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from xaibench.plugin import options
from xaibench.plugin.options import FIXTURE
from xaibench.plugin.survey import SENT, SURVEY, Survey

if TYPE_CHECKING:
    from xaibench.plugin.recorder import Recorder


class Controller:
    """It hands each finished test to the Recorder, which loads only once there is work for it."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.options = config, config.stash[options.KEY]
        self._recorder: Recorder | None = None
        self._running: dict[tuple[str, object], list[pytest.TestReport]] = {}
        self._plain_tests: dict[str, bool] = {}  # Whether each passed.
        self._checked: set[Path] = set()

    def recorder(self) -> Recorder:
        """Made on first use, so that a run with no cases does not pay for its imports."""
        if self._recorder is None:
            from xaibench.plugin.recorder import Recorder

            self._recorder = Recorder(self.config)
        return self._recorder

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self.options.model or self.options.report or self.options.baseline:
            self.recorder().begin()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.options.resume or self.options.baseline:
            from xaibench.plugin import inputs

            inputs.send(self.config, node.workerinput)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        files = {item.path for item in session.items if options.is_case(item)}
        self._collected([item.nodeid for item in session.items], files)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        files = {nodeid.partition("::")[0] for nodeid in ids}
        self._collected(ids, (self.config.rootpath / file for file in files if file))

    def _collected(self, tests: list[str], files: Iterable[Path]) -> None:
        if self.options.report:
            self.recorder().expect(tests)
        for path in sorted(set(map(self.options.baseline_for, files)) - self._checked):
            self._checked.add(path)
            if path.exists():
                from xaibench.plugin import inputs

                inputs.baseline(self.config, path)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if sent := getattr(node, "workeroutput", {}).get(SENT):
            self.config.stash[SURVEY] = Survey(*sent)

    @pytest.hookimpl(tryfirst=True)  # Before JUnit's writer closes the test.
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        key = report.nodeid, getattr(report, "node", None)
        if report.when == "setup":
            self._running[key] = []  # Only the last attempt counts, as it does for pytest.
        self._running.setdefault(key, []).append(report)
        if report.when in ("setup", "call"):
            return
        # This is the teardown, or the report of a worker that crashed.
        reports = self._running.pop(key)
        payloads = [vars(each).pop(FIXTURE) for each in reports if hasattr(each, FIXTURE)]
        if any(str(each.outcome) == "rerun" for each in reports):
            return
        if payloads:
            self.recorder().receive(reports, payloads[-1])
        else:
            self._plain_tests[report.nodeid] = options.passed(reports)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._recorder or SURVEY in self.config.stash:
            self.recorder().finish(session, self._plain_tests)

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        try:
            yield
        finally:  # A timing regression raises in here.
            if self._recorder:
                self._recorder.summarise(terminalreporter)
