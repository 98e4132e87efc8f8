"""Gathers cases as they finish; at the end, writes baselines and reports."""

from __future__ import annotations

import time
from collections import defaultdict
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from xaibench.gate import store
from xaibench.gate.changes import describe_update
from xaibench.gate.entries import Entry
from xaibench.plugin import options, timing
from xaibench.plugin.payload import Payload
from xaibench.reports import journal, markdown, terminal
from xaibench.reports.drift import drifted_cells
from xaibench.reports.records import Closing, Record, Run

LONGEST_ERROR = 2_000


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.options = chosen = config.stash[options.KEY]
        self.run = Run(journal.opening(chosen.seed, chosen.grid, chosen.model, chosen.shard))
        self.journal = None
        if chosen.report:
            self.journal = journal.Journal(chosen.report, self.run.opening, resume=chosen.resume)
        self.started = time.time()
        self.updates: dict[Path, dict[str, Entry]] = defaultdict(dict)
        self.messages: list[str] = []

    def receive(self, report: pytest.TestReport, encoded: str | None) -> None:
        self.started = min(self.started, report.start or self.started)
        payload = msgspec.json.decode(encoded, type=Payload) if encoded else Payload()
        records = payload.records
        if not report.passed and not any(record.failures for record in records):
            # Something other than a band ended the test: the model, a crash, another assertion.
            earlier = self.run.records.get(report.nodeid) if report.when == "teardown" else None
            last = records.pop() if records else earlier or Record(report.nodeid)
            records.append(replace(last, failures=(*last.failures, _reason(report))))
        for record in records:
            if record.failures and not report.passed:
                record = replace(record, outcome="failed" if report.failed else "skipped")
            self.run.records[record.id] = record
            if self.journal:
                self.journal.append(record)
            if record.result and report.when == "call":
                timing.add(self.config, record.id, record.result)
        if self.options.update and report.passed and records:
            path = self.options.baseline_for(self.config.rootpath / payload.test_file)
            for key, record in zip(payload.keys, records, strict=True):
                if record.baseline:
                    self.updates[path][key] = record.baseline

    def finish(self, session: pytest.Session) -> None:
        failed = bool(drifted_cells(self.run)) or timing.regressed(self.config)
        for path, entries in sorted(self.updates.items()):
            try:
                self.messages.append(describe_update(path, store.update(path, entries), entries))
            except (OSError, store.BaselineError) as error:
                self.messages.append(f"ERROR: the baseline {path} was not updated: {error}")
                failed = True
        if failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        empty_shard = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        status = 0 if empty_shard else int(session.exitstatus)
        self.run.closing = Closing(status, time.time() - self.started)
        timing.condense(self.config)
        if self.journal and self.options.report:
            from xaibench.reports.folder import write_reports  # matplotlib loads slowly.

            self.journal.close(self.run.closing)
            write_reports(self.run, self.options.report)
            self.messages.append(f"Reports are in {self.options.report}")
        markdown.append_to_step_summary(self.run)

    def summarise(self, reporter: pytest.TerminalReporter) -> None:
        reporter.section("xaibench")
        every_table = self.options.grid == "full" or self.config.get_verbosity() > 0
        reporter.write_line("\n\n".join([terminal.summary(self.run, every_table), *self.messages]))


def _reason(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longreprtext)[:LONGEST_ERROR]
