"""Each case's figures, as properties in the file that --junitxml writes."""

from collections.abc import Iterator, Sequence

import pytest
from _pytest.junitxml import xml_key

from xaibench.evaluation.result import Result
from xaibench.reports.results import Record
from xaibench.reports.tables import printable
from xaibench.rules import GENERAL, SPECIFIC


def add(config: pytest.Config, teardown: pytest.TestReport, records: Sequence[Record]) -> None:
    if (xml := config.stash.get(xml_key, None)) is None:
        return
    for record in records:
        for name, value in _properties(record.result) if record.result else ():
            # The default family, xunit2, allows properties only on the suite.
            if xml.family == "xunit2":
                xml.add_global_property(printable(f"xaibench.{record.id}.{name}"), value)
            else:
                suffix = record.id.removeprefix(teardown.nodeid)
                teardown.user_properties.append((printable(f"xaibench{suffix}.{name}"), value))


def _properties(result: Result) -> Iterator[tuple[str, str]]:
    for (rule, test_set), score in result.places.items():
        prefix = rule if test_set in (GENERAL, SPECIFIC) else f"{rule}.{test_set}"
        for metric, value in score.metrics.items():
            yield f"{prefix}.{metric.replace(' ', '_')}", f"{value:.6f}"
        yield f"{prefix}.wrong", str(score.errors)
        yield f"{prefix}.rows", str(score.wrong_rows.whole)
    if result.gap is not None:
        yield "gap", f"{result.gap:.6f}"
    yield "worst", result.worst
    yield "weakest", str(result.weakest)
    yield "seed", str(result.seed)
