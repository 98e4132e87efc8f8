"""The pytest plugin's entry point.

It loads in every pytest run of a user's environment. So it imports only pytest and the standard
library, and everything else waits until a xaibench case or option turns up.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from xaibench.plugin import options
from xaibench.plugin.options import FIXTURE, MARKER, Options

if TYPE_CHECKING:
    from xaibench.plugin.fixture import Rationale

RATIONALE = pytest.StashKey["Rationale"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(name): fill the `case` argument with an experiment's cases."
    )
    config.stash[options.KEY] = Options.read(config)
    if not hasattr(config, "workerinput"):
        from xaibench.plugin.controller import Controller

        config.pluginmanager.register(Controller(config), "xaibench-controller")


@pytest.fixture
def rationale(request: pytest.FixtureRequest) -> Rationale:
    """Evaluate or audit a model, and hold the Result against requirements or a baseline."""
    from xaibench.plugin.fixture import Rationale

    request.node.stash[RATIONALE] = fixture = Rationale(request.node)
    return fixture


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker(MARKER):
        from xaibench.catalog.grids import cases

        chosen = metafunc.config.stash[options.KEY]
        listed = cases(marker.args[0], chosen.grid, custom=chosen.model is not None)
        metafunc.parametrize("case", listed, ids=[case.id for case in listed])


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None]:
    # --benchmark-only skips every test that lacks this name, and our cases are benchmarks.
    only = config.getoption("benchmark_only", False)
    posing = [item for item in items if only and options.is_case(item)]
    for item in posing:
        item.fixturenames.append("benchmark")  # type: ignore[attr-defined]
    yield
    for item in posing:
        item.fixturenames.pop()  # type: ignore[attr-defined]
    chosen = config.stash[options.KEY]
    if others := [item for item in items if not chosen.in_shard(item)]:
        items[:] = filter(chosen.in_shard, items)
        config.hook.pytest_deselected(items=others)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> None:
    if item.config.stash[options.KEY].update and options.is_case(item):
        from xaibench.plugin.seeds import run_other_seeds

        run_other_seeds(item)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if options.is_case(item) or RATIONALE in item.stash:
        # A string, because xdist cannot carry much else.
        payload = ""
        if report.when == "call" and RATIONALE in item.stash:
            payload = item.stash[RATIONALE].payload()
            del item.stash[RATIONALE]
        setattr(report, FIXTURE, payload)
    return report
