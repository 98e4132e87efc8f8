"""Hands each case's time to pytest-benchmark, for its table, JSON, save and compare.

pytest-benchmark turns its own fixture off under xdist. A Result carries its time, so the
controller adds it to the benchmark session, the same way with workers and without.
This is the only file that knows pytest-benchmark's internals.
"""

from collections import defaultdict
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import pytest

from xaibench.evaluation.result import Result
from xaibench.reports.results import Record

GROUP = "xaibench"
SHOWN = 5


def add(config: pytest.Config, records: Sequence[Record], params: dict[str, Any]) -> None:
    if (session := _session(config)) is not None:
        session.benchmarks += [_entry(r.id, r.result, params) for r in records if r.result]


def _entry(case_id: str, result: Result, params: dict[str, Any]) -> Any:
    from pytest_benchmark.stats import Metadata

    name = case_id.partition("::")[2]
    fixture = SimpleNamespace(
        name=name,
        fullname=case_id,
        group=GROUP,
        param=name.partition("[")[2].removesuffix("]") or None,
        # Grouping by a parameter asks every benchmark for it, and a case may have none.
        params=defaultdict(str, params),
        extra_info={"gap": result.gap, "rounds": result.rounds, "fit_seconds": result.fit_seconds},
        cprofile_stats=None,
        has_error=False,
    )
    entry = Metadata(fixture, iterations=1, options={})
    entry.update(result.seconds)
    return entry


def regressed(config: pytest.Config) -> bool:
    return bool(getattr(_session(config), "performance_regressions", None))


def condense(config: pytest.Config) -> None:
    """Keep the slowest cases in the terminal's table. Files and comparisons have them all."""
    session = _session(config)
    for i, (group, rows) in enumerate(getattr(session, "groups", None) or []):
        times = {row["fullname"]: row["mean"] for row in rows}
        if group == GROUP and len(times) > SHOWN and not session.verbose:
            slowest = sorted(times, key=times.__getitem__)[-SHOWN:]
            title = f"{GROUP}, the {SHOWN} slowest of {len(times):,}"
            session.groups[i] = (title, [row for row in rows if row["fullname"] in slowest])
    # Each of our cases runs once, so the other columns would repeat this one.
    only_ours = session and all(entry.group == GROUP for entry in session.benchmarks)
    if only_ours and not config.getoption("benchmark_columns"):
        session.columns = ["mean", "rounds"]


def _session(config: pytest.Config) -> Any:
    off = config.getoption("benchmark_disable", False) or config.getoption("benchmark_skip", False)
    if off and not config.getoption("benchmark_enable"):
        return None
    return config.pluginmanager.get_plugin("pytest-benchmark")
