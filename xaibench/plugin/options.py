"""The --xai options, and where they put a test's baseline."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import pytest

FIXTURE = "rationale"
MARKER = "xai_experiment"
FEWEST_SEEDS = 5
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
            baseline = f"{given.xai_model.replace(':', '.')}.baseline.json"
        return cls(
            grid=given.xai_grid,
            seed=given.xai_seed,
            model=given.xai_model,
            report=here / Path(given.xai_report).expanduser() if given.xai_report else None,
            baseline=here / Path(baseline).expanduser() if baseline else None,
            update=given.xai_update,
            seeds=given.xai_seeds,
            resume=given.xai_resume,
            shard=(int(shard[1]), int(shard[2])),
        )

    def baseline_for(self, test_file: Path) -> Path:
        return self.baseline or test_file.with_suffix(".baseline.json")

    def in_shard(self, item: pytest.Item) -> bool:
        index, count = self.shard
        return count == 1 or crc32(item.nodeid.encode()) % count == index - 1
