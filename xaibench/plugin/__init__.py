"""The pytest plugin's entry point.

It loads in every pytest run of a user's environment. So it imports only pytest and the standard
library, and everything else waits until a xaibench case, baseline or option turns up.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from xaibench.plugin import options
from xaibench.plugin.calls import CALLS, Calls
from xaibench.plugin.controller import Controller
from xaibench.plugin.options import FIXTURE, MARKER, Options
from xaibench.plugin.survey import Surveyor

if TYPE_CHECKING:
    from xaibench.plugin.fixture import Rationale


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This early, even a broken conftest.py or a mistyped option leaves no green report behind.
    folder = options.report_folder(early_config, early_config.known_args_namespace)
    if folder and "PYTEST_XDIST_WORKER" not in os.environ:
        from xaibench.plugin import inputs

        inputs.claim_report(early_config, folder)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(name): fill the `case` argument with an experiment's cases."
    )
    config.stash[options.KEY] = chosen = Options.read(config)
    config.pluginmanager.register(Surveyor(), "xaibench-surveyor")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Controller(config), "xaibench-controller")
    if chosen.update:
        from xaibench.plugin.seeds import SeedRunner

        config.pluginmanager.register(SeedRunner(), "xaibench-seeds")


@pytest.fixture
def rationale(request: pytest.FixtureRequest) -> Rationale:
    """Evaluate or audit a model, and hold the Result against requirements or a baseline."""
    from xaibench.plugin.fixture import Rationale

    request.node.stash[CALLS] = calls = Calls()
    return Rationale(request.node, calls)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker(MARKER):
        from xaibench.reports import suites

        chosen = metafunc.config.stash[options.KEY]
        asked = (marker.args[0], chosen.grid, chosen.model is not None)
        listed = [case for suite in suites.installed() for case in suite.cases(*asked)]
        if not listed:
            pytest.fail(f"no installed suite has the experiment {marker.args[0]!r}", pytrace=False)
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


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    try:
        yield
    except pytest.skip.Exception:
        _raise_swallowed(item)
        raise
    _raise_swallowed(item)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    yield
    _raise_swallowed(item, last_chance=True)


def _raise_swallowed(item: pytest.Item, last_chance: bool = False) -> None:
    __tracebackhide__ = True
    if CALLS in item.stash:
        item.stash[CALLS].raise_swallowed(last_chance)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    calls = item.stash.get(CALLS, None)
    if calls and call.excinfo and (report.failed or hasattr(report, "wasxfail")):
        calls.forget_failures()
    # The attribute marks a case's reports. It is a string, because xdist cannot carry much else.
    if calls and report.when == "teardown":
        del item.stash[CALLS]  # Another seed, or a rerun, counts its calls afresh.
        setattr(report, FIXTURE, calls.payload(item))
    elif calls or options.is_case(item):
        setattr(report, FIXTURE, "")
    return report
