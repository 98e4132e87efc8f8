"""Stores each case as it finishes, in the baseline and the results; at the end, writes reports."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from xaibench.gate import baselines
from xaibench.gate.bands import Entry
from xaibench.plugin import inputs, junit, options, timing, unused
from xaibench.plugin.survey import Address
from xaibench.reports import overview, summaries
from xaibench.reports.results import Closing, Opening, Outcome, Record, Run
from xaibench.reports.tables import printable

LONGEST_ERROR = 2_000


class Payload(msgspec.Struct):
    """What a test's last report carries. `records` are by each call's suffix."""

    address: Address = ("", "")
    params: dict[str, Any] = {}
    records: dict[str, Record] = {}


class Change(msgspec.Struct):
    """What an update has done to one baseline."""

    before: dict[str, Entry]
    written: dict[str, Entry] = {}
    removed: list[str] = []


class Recorder:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.options = chosen = config.stash[options.KEY]
        self.run = Run(Opening.now(chosen.seed, chosen.grid, chosen.model, chosen.shard))
        self.output: inputs.Output | None = None
        self.started = time.time()
        self.finished: dict[str, unused.Finished] = {}
        self.changes: dict[Path, Change] = {}
        self.errors: list[str] = []
        self.messages: list[str] = []

    def begin(self) -> None:
        if self.options.report:
            self.output = inputs.claim_report(self.config, self.options.report)
        inputs.check(self.config)
        if self.output:
            resumed = inputs.resume(self.config, self.output) if self.options.resume else None
            self.output.journal.begin(self.run, resumed)

    def expect(self, tests: Collection[str]) -> None:
        if self.output and not self.run.tests.issuperset(tests):
            self.run.tests.update(tests)
            self.output.journal.save(self.run)

    def receive(self, reports: Sequence[pytest.TestReport], encoded: str) -> None:
        """Take all the reports of one test."""
        test = reports[-1].nodeid
        self.started = min(self.started, reports[0].start or self.started)
        payload = msgspec.json.decode(encoded, type=Payload) if encoded else Payload()
        records = _with_outcomes(list(payload.records.values()), reports)
        if self.output:
            self.output.journal.add(self.run, test, records)
        self.run.records |= {record.id: record for record in records}
        junit.add(self.config, reports[-1], records)

        file, name = payload.address
        keyed = {self.options.key_for(file, name) + s: r for s, r in payload.records.items()}
        passed = options.passed(reports) and not any(record.failures for record in records)
        expected_to_fail = any(record.outcome == "xfailed" for record in records)
        self.finished[test] = unused.Finished(
            used=frozenset(keyed) if passed else None, unrecorded=not (passed or expected_to_fail)
        )
        timing.add(self.config, records, payload.params)
        entries = {key: record.baseline for key, record in keyed.items() if record.baseline}
        if self.options.update and passed and entries:
            self._update(self.options.baseline_for(self.config.rootpath / file), entries)

    def _update(self, path: Path, entries: dict[str, Entry], remove: Collection[str] = ()) -> None:
        """At once, so that an update that is killed keeps what it finished."""
        try:
            before = baselines.update(path, entries, remove)
        except (OSError, baselines.BaselineError) as error:
            self.errors.append(f"the baseline {path} was not updated: {error}")
            return
        change = self.changes.setdefault(path, Change(before))
        change.written |= entries
        change.removed += remove

    def finish(self, session: pytest.Session, plain_tests: Mapping[str, bool]) -> None:
        for test, passed in plain_tests.items():
            self.finished[test] = unused.Finished(frozenset() if passed else None, False)
            if self.output:  # A resumed test may have been a case before.
                self.output.journal.add(self.run, test, [])
        notes = self._settle_unused()
        for path, change in sorted(self.changes.items()):
            self.messages.append(baselines.describe_update(path, *msgspec.structs.astuple(change)))
        if missing := sorted(self.run.tests - self.finished.keys()):
            self.errors.append(
                f"{len(missing):,} of the {len(self.run.tests):,} tests of this report did not "
                f"run, such as {missing[0]}. Resume them all, or start afresh without --xai-resume"
            )
        if timing.regressed(self.config):
            self.errors.append("a case is slower than --benchmark-compare-fail allows")
        timing.condense(self.config)

        # A shard with no test still has to stand for its part in a merge.
        nothing = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        status = 0 if nothing and self.options.shard[1] > 1 else int(session.exitstatus)
        errors = tuple(dict.fromkeys(self.errors))
        self.run.closing = Closing(status, time.time() - self.started, errors, notes)
        if session.exitstatus == pytest.ExitCode.OK and not overview.is_green(self.run):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self.output:
            self.output.journal.save(self.run)
            self.output.folder.write(self.run)
            self.messages.append(f"Reports are in {self.options.report}")
        if self.run.records or (self.output and not overview.is_green(self.run)):
            self.messages += summaries.append_to_step_summary(self.run)

    def _settle_unused(self) -> tuple[str, ...]:
        """Remove those that an update may, and return a note on each that stays."""
        removable, staying = unused.after_run(self.config, self.finished)
        if not self.options.update:
            staying += removable
        else:
            by_file = defaultdict(list)
            for each in removable:
                by_file[each.path].append(each.key)
            for path, keys in by_file.items():
                self._update(path, {}, keys)
        advice = "An update that records its whole file removes it"
        return tuple(f"unused baseline entry: {each}. {advice}" for each in staying)

    def summarise(self, reporter: pytest.TerminalReporter) -> None:
        if self.run.closing and (self.run.records or self.run.closing.notes or self.changes):
            reporter.section("xaibench")
            every_table = self.options.grid == "full" or self.config.get_verbosity() > 0
            parts = [summaries.terminal(self.run, every_table), *self.messages]
            reporter.write_line(printable("\n\n".join(parts)))


def _with_outcomes(records: list[Record], reports: Sequence[pytest.TestReport]) -> list[Record]:
    """The test's records, with what pytest made of the test."""
    ended_by = next((report for report in reports if report.failed), None)
    if ended_by is None and not options.passed(reports):
        ended_by = next((report for report in reversed(reports) if report.skipped), None)
    if ended_by and not any(record.failures for record in records):
        # Something other than the gate ended the test: the model, a crash, another assertion.
        last = records.pop() if records else Record(ended_by.nodeid)
        records.append(replace(last, failures=(_reason(ended_by),)))
    outcome: Outcome = "failed"
    if not any(report.failed for report in reports):
        if any(report.skipped and hasattr(report, "wasxfail") for report in reports):
            outcome = "xfailed"
        elif ended_by:
            outcome = "skipped"
    return [replace(record, outcome=outcome) if record.failures else record for record in records]


def _reason(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longreprtext)[:LONGEST_ERROR]
