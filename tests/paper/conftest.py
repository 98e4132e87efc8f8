from pathlib import Path

import pytest

from xaibench.reports.results import merge


@pytest.fixture(scope="package")
def reference():
    return merge([Path(__file__).parents[2] / "benchmarks/reference.jsonl.xz"])
