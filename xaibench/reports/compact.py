"""A run in a file small enough to commit."""

import dataclasses
import lzma
from pathlib import Path

from msgspec.structs import replace

from xaibench.evaluation.result import Result, Score
from xaibench.reports import overview
from xaibench.reports.page import DETAILED
from xaibench.reports.records import Line, Run, encode

RATES = ("accuracy", "balanced_accuracy", "false_accept_rate", "false_reject_rate")
DIGITS = 7


def write_compact(run: Run, path: Path) -> None:
    """Every score is kept. Findings and baselines are kept for the cases that a report details."""
    detailed = {record.id for record in overview.by_concern(run)[:DETAILED]}
    lines: list[Line] = [run.opening]
    for key, record in sorted(run.records.items()):
        if record.result and key not in detailed:
            record = replace(record, result=_slim(record.result), baseline=None, reuse_key=None)
        lines.append(record)
    if run.closing:
        lines.append(run.closing)
    path.write_bytes(lzma.compress(b"".join(map(encode, lines))))


def _slim(result: Result) -> Result:
    wrong_labels = result.as_published
    return dataclasses.replace(
        result,
        general=_rounded(result.general),
        specific={name: _rounded(score) for name, score in result.specific.items()},
        as_published=wrong_labels
        and {n: round(share, DIGITS) for n, share in wrong_labels.items()},
        findings={},
        seconds=round(result.seconds, 2),
        fit_seconds=result.fit_seconds and round(result.fit_seconds, 2),
    )


def _rounded(score: Score) -> Score:
    rates = {name: getattr(score, name) for name in RATES}
    return dataclasses.replace(
        score, **{n: rate and round(rate, DIGITS) for n, rate in rates.items()}
    )
