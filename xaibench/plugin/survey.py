"""Which tests the collected files have, selected or not.

That tells a baseline entry whose test is gone from one whose test was only left out.
"""

import os
from collections.abc import Generator, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from xaibench.plugin import options

SURVEY = pytest.StashKey["Survey"]()
SENT = "xai_survey"

Address = tuple[str, str]
"""A test's file, as a path from pytest's root, and its name there: `TestLoans::test_it[a]`."""


def address(node: pytest.Item | pytest.Collector) -> Address:
    chain = node.listchain()
    file = max((i for i, each in enumerate(chain) if isinstance(each, pytest.File)), default=0)
    return from_root(node.config.rootpath, node.path), "::".join(
        each.name for each in chain[file + 1 :]
    )


@cache
def from_root(root: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # Another drive, on Windows.
        return path.as_posix()


class Survey(NamedTuple):
    """Plain data, so that a worker can send it.

    Attributes:
        tests: Per file, the names of its tests.
        unseen: Per file, prefixes under which it may have more: a class that pytest did not open,
            or a suite's experiment, whose other grid has other cases.
        selected: The tests that run, by node id.
    """

    tests: dict[str, set[str]]
    unseen: dict[str, set[str]]
    selected: dict[str, Address]

    def lacks(self, file: str, name: str) -> bool:
        """Whether a collected file is known to have no such test."""
        seen = file in self.tests and not name.startswith(tuple(self.unseen[file]))
        return seen and name not in self.tests[file]


class Surveyor:
    def __init__(self) -> None:
        self._modules: list[pytest.Module] = []
        self._children: dict[pytest.Collector, list[pytest.Item | pytest.Collector]] = {}

    @pytest.hookimpl(wrapper=True, trylast=True)  # Inside --last-failed's filter.
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Module):
            self._modules.append(collector)
        # --last-failed passes a file off as empty, to save importing it.
        if report.passed and (report.result or not collector.config.getoption("lf", False)):
            self._children[collector] = list(report.result)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config = session.config
        folders = {module.path.parent for module in self._modules}
        chosen = config.stash[options.KEY]
        if not chosen.baseline and not any(any(f.glob(f"*{options.SUFFIX}")) for f in folders):
            return
        survey = Survey({}, {}, {item.nodeid: address(item) for item in session.items})
        for module in self._modules:
            file = address(module)[0]
            tests, unseen = (each.setdefault(file, set()) for each in (survey.tests, survey.unseen))
            for name, node in self._leaves(module, ""):
                if isinstance(node, pytest.Collector):
                    unseen.add(name)
                elif node.get_closest_marker(options.MARKER):
                    unseen.add(name.partition("[")[0] + "[")
                else:
                    tests.add(name)
        config.stash[SURVEY] = survey
        if hasattr(config, "workeroutput"):
            config.workeroutput[SENT] = tuple(survey)

    def _leaves(
        self, collector: pytest.Collector, prefix: str
    ) -> Iterator[tuple[str, pytest.Item | pytest.Collector]]:
        if collector not in self._children:
            yield prefix, collector
        for node in self._children.get(collector, ()):
            if isinstance(node, pytest.Collector):
                yield from self._leaves(node, f"{prefix}{node.name}::")
            else:
                yield prefix + node.name, node
