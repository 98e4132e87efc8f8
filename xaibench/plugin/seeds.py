"""For --xai-update: run a test on the other seeds, before the run that pytest reports.

The whole test runs again, with its function-scoped fixtures, so that whatever it trains from
`rationale.seed` varies too.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import pytest
from _pytest.runner import runtestprotocol

from xaibench.evaluation.result import Result
from xaibench.plugin import options

KEY = pytest.StashKey["OtherSeeds"]()


@dataclass
class OtherSeeds:
    current: int | None = None
    results: dict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    error: str | None = None


def run_other_seeds(item: pytest.Item) -> None:
    chosen = item.config.stash[options.KEY]
    item.stash[KEY] = others = OtherSeeds()
    for others.current in range(chosen.seed + 1, chosen.seed + chosen.seeds):
        # With the parent as the next item, only the test's own fixtures are torn down.
        reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        if unfinished := [report for report in reports if not report.passed]:
            others.error = f"seed {others.current} did not pass:\n{unfinished[0].longreprtext}"
            break
    others.current = None
