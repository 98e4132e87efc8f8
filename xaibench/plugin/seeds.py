"""For --xai-update: run a test on the other seeds, before the run that pytest reports.

The whole test runs again, with its function-scoped fixtures, so that whatever it trains from
`rationale.seed` varies too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pytest
from _pytest.runner import runtestprotocol

from xaibench.plugin import options
from xaibench.plugin.calls import CALLS

if TYPE_CHECKING:
    from xaibench.evaluation.result import Result

KEY = pytest.StashKey["OtherSeeds"]()
REHEARSAL = "xai_rehearsal"


@dataclass
class OtherSeeds:
    """`current` is None in the run that pytest reports. `results` are by a call's suffix."""

    current: int | None = None
    results: dict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    error: str | None = None


class SeedRunner:
    def __init__(self) -> None:
        self._found_late: set[pytest.Item] = set()

    # Outside every other wrapper, so that each seed gets its own timeout and warning filters.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        if KEY in item.stash:
            return (yield)
        if options.is_case(item):
            _run_other_seeds(item)
            done = yield
        else:
            # A test that asks for the fixture as it runs shows what it is only by running.
            done = yield
            if item not in self._found_late:
                return done
            _discard_instance(item)
            _run_other_seeds(item)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=nextitem)
        del item.stash[KEY]
        return done

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_protocol")
    def pytest_runtest_protocol_unreported(self, item: pytest.Item) -> bool | None:
        if KEY not in item.stash or item.stash[KEY].current is None:
            return None
        # With the parent as the next item, only the test's own fixtures are torn down.
        runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        others = item.stash.get(KEY, None)
        if others is None and CALLS in item.stash and report.when == "call":
            if report.passed:
                self._found_late.add(item)
                setattr(report, REHEARSAL, True)
            else:
                self._found_late.discard(item)
        elif others and others.current is not None and report.failed and not others.error:
            others.error = f"seed {others.current} did not pass:\n{report.longreprtext}"
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> Generator[None, object, object]:
        status = yield
        return ("", "", "") if hasattr(report, REHEARSAL) and report.passed else status


def _run_other_seeds(item: pytest.Item) -> None:
    chosen = item.config.stash[options.KEY]
    item.stash[KEY] = others = OtherSeeds()
    for others.current in range(chosen.seed + 1, chosen.seed + chosen.seeds):
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        _discard_instance(item)
        if others.error:
            break
    others.current = None


def _discard_instance(item: pytest.Item) -> None:
    """pytest keeps a test class's instance on the item, and the method bound to it."""
    if vars(item).pop("_instance", None) is not None:
        vars(item)["_obj"] = None
