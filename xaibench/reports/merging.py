"""Several runs as one, if they belong together."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from xaibench.reports.records import Closing, Record, ResultsError, Run, read_runs

MUST_MATCH = ("seed", "grid", "model", "source", "versions", "commit")


def merge(paths: Sequence[Path]) -> Run:
    runs = [(path, run) for path in paths for run in read_runs(path)]
    first_path, first = runs[0]
    merged = Run(replace(first.opening, shard=(1, 1), resumed=False))
    for path, run in runs:
        for name in MUST_MATCH:
            ours, theirs = getattr(first.opening, name), getattr(run.opening, name)
            if ours != theirs:
                raise ResultsError(
                    f"these runs do not belong together: {first_path} has {name} {ours}, "
                    f"and {path} has {theirs}"
                )
        for key, record in run.records.items():
            if _substance(merged.records.setdefault(key, record)) != _substance(record):
                raise ResultsError(f"these runs do not belong together: they disagree on {key}")

    shards = {run.opening.shard for _, run in runs}
    counts = sorted({count for _, count in shards})
    if counts[1:]:
        raise ResultsError(f"these runs do not belong together: they were cut into {counts} shards")
    if missing := [str(i) for i in range(1, counts[0] + 1) if (i, counts[0]) not in shards]:
        merged.warnings.append(f"missing: shard {', '.join(missing)} of {counts[0]}")
    closings = [run.closing for _, run in runs if run.closing]
    if len(closings) == len(runs):
        status = max(closing.exit_status for closing in closings)
        merged.closing = Closing(status, sum(closing.seconds for closing in closings))
    return merged


def _substance(record: Record) -> object:
    return record.outcome, record.result and (record.result.identity, record.result.scores)
