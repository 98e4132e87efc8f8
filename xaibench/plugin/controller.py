"""Hooks of the one process that sees every report: the only one, or xdist's controller."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from xaibench.plugin import options
from xaibench.plugin.options import FIXTURE

if TYPE_CHECKING:
    from xaibench.plugin.recorder import Recorder


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.options = config, config.stash[options.KEY]
        self.cases: set[str] = set()
        self.checked: set[Path] = set()

    @cached_property
    def recorder(self) -> Recorder:
        from xaibench.plugin.recorder import Recorder

        return Recorder(self.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self.options.model or self.options.report or self.options.baseline:
            from xaibench.plugin import inputs

            inputs.prepare(self.config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.options.resume or self.options.baseline:
            from xaibench.plugin import inputs

            inputs.send(self.config, node.workerinput)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._check_baselines({item.path for item in session.items if options.is_case(item)})

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        files = {nodeid.partition("::")[0] for nodeid in ids}
        self._check_baselines(self.config.rootpath / file for file in files if file)

    def _check_baselines(self, test_files: Iterable[Path]) -> None:
        for path in sorted(set(map(self.options.baseline_for, test_files)) - self.checked):
            self.checked.add(path)
            if path.exists():
                from xaibench.plugin import inputs

                inputs.baseline(self.config, path)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A crashed worker's report has no payload, but the case's setup report had one.
        payload = vars(report).pop(FIXTURE, None)
        if payload is not None:
            self.cases.add(report.nodeid)
        if report.nodeid in self.cases:
            self.recorder.receive(report, payload)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # With no case, a report still has to replace an earlier green one if collection broke,
        # and to stand for its shard in a merge.
        status = session.exitstatus
        broke = status in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED)
        shard = self.options.shard[1] > 1 and status != pytest.ExitCode.USAGE_ERROR
        ran = not self.config.option.collectonly
        if self.cases or (self.options.report and ran and (broke or shard)):
            self.recorder.finish(session)

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        try:
            yield
        finally:  # A timing regression raises in here.
            if self.cases:
                self.recorder.summarise(terminalreporter)
