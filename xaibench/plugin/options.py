"""The --xai options, and where they put a test's baseline."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import pytest

FIXTURE = "rationale"
MARKER = "xai_experiment"
SUFFIX = ".baseline.json"
FEWEST_SEEDS = 5
# With any of these, pytest runs no test.
LISTINGS = (
    "help",
    "version",
    "markers",
    "cacheshow",
    "collectonly",
    "showfixtures",
    "show_fixtures_per_test",
    "setuponly",
    "setupplan",
)
KEY = pytest.StashKey["Options"]()


def declare(parser: pytest.Parser) -> None:
    add = parser.getgroup("xaibench", "xaibench (write paths as --option=PATH)").addoption
    add("--xai-grid", choices=("quick", "full"), default="quick", help="Which cases to run.")
    add("--xai-seed", type=int, default=0, metavar="N", help="The seed of every case.")
    add("--xai-model", metavar="MODULE:ATTR", help="Run the grid on your own model.")
    add("--xai-report", metavar="DIR", help="Write results.jsonl and the reports here.")
    add("--xai-baseline", metavar="PATH", help="One baseline, not one beside each test file.")
    add("--xai-update", action="store_true", help="Record baselines.")
    add("--xai-seeds", type=int, default=10, metavar="N", help="Seeds that --xai-update tries.")
    add("--xai-resume", action="store_true", help="Reuse finished cases from --xai-report.")
    add("--xai-shard", default="1/1", metavar="I/N", help="Run part I of N of the cases.")


def is_case(item: pytest.Item) -> bool:
    return FIXTURE in getattr(item, "fixturenames", ())


def passed(reports: Sequence[pytest.TestReport]) -> bool:
    """Whether one test ran to its end. Its own call is reported after any subtest's."""
    calls = [report for report in reports if report.when == "call"]
    return bool(calls) and calls[-1].passed and not any(report.failed for report in reports)


def report_folder(config: pytest.Config, given: Namespace) -> Path | None:
    """None also where pytest only lists things, which should not cost the last run's report."""
    if not given.xai_report or any(getattr(given, name, None) for name in LISTINGS):
        return None
    return config.invocation_params.dir / Path(given.xai_report).expanduser()


class Options(NamedTuple):
    grid: str
    seed: int
    model: str | None
    report: Path | None
    baseline: Path | None
    update: bool
    seeds: int
    resume: bool
    shard: tuple[int, int]

    @classmethod
    def read(cls, config: pytest.Config) -> Options:
        given, here = config.option, config.invocation_params.dir
        shard = re.fullmatch(r"(\d+)/(\d+)", given.xai_shard)
        if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
            raise pytest.UsageError(f"--xai-shard must look like 2/3, not {given.xai_shard!r}")
        if given.xai_seed < 0:
            raise pytest.UsageError(f"--xai-seed must be 0 or more, not {given.xai_seed}")
        if given.xai_seeds < FEWEST_SEEDS:
            raise pytest.UsageError(f"--xai-seeds must be {FEWEST_SEEDS} or more to show a spread")
        if given.xai_resume and not given.xai_report:
            raise pytest.UsageError("--xai-resume needs the --xai-report=DIR of the earlier run")
        if given.xai_model and not re.fullmatch(r"[\w.]+:[\w.]+", given.xai_model):
            raise pytest.UsageError(f"--xai-model must be module:attr, not {given.xai_model!r}")
        baseline = given.xai_baseline
        if given.xai_model and not baseline:
            baseline = given.xai_model.replace(":", ".") + SUFFIX
        return cls(
            grid=given.xai_grid,
            seed=given.xai_seed,
            model=given.xai_model,
            report=report_folder(config, given),
            baseline=here / Path(baseline).expanduser() if baseline else None,
            update=given.xai_update,
            seeds=given.xai_seeds,
            resume=given.xai_resume,
            shard=(int(shard[1]), int(shard[2])),
        )

    def baseline_for(self, test_file: Path) -> Path:
        return self.baseline or test_file.with_suffix(SUFFIX)

    def key_for(self, file: str, name: str) -> str:
        """In a baseline that several files share, a key starts with its file."""
        return f"{file}::{name}" if self.baseline else name

    def in_shard(self, item: pytest.Item) -> bool:
        index, count = self.shard
        return count == 1 or crc32(item.nodeid.encode()) % count == index - 1
