"""Writing `results.jsonl` as cases finish, and finding in it what a resumed run may reuse."""

import hashlib
import os
from pathlib import Path

import msgspec

from xaibench.catalog.cases import Case
from xaibench.evaluation.provenance import source_digest, torch_version, versions
from xaibench.reports.records import FORMAT, Closing, Line, Opening, Record, encode, read_lines

RESULTS = "results.jsonl"
PREVIOUS = "results.previous.jsonl"


def opening(seed: int, grid: str, model: str | None, shard: tuple[int, int]) -> Opening:
    commit = os.environ.get("GITHUB_SHA")
    return Opening(FORMAT, seed, grid, model, source_digest(), versions(), commit, shard)


def reuse_key(case: Case, seed: int) -> str:
    torch = torch_version() if case.model == "torch" else None
    made_by = (source_digest(), versions(), torch, case, seed)
    return hashlib.sha256(repr(made_by).encode()).hexdigest()[:16]


def reusable(folder: Path) -> dict[str, bytes]:
    """Results, as JSON, from every attempt in the folder's file."""
    path = folder / RESULTS
    return {
        line.reuse_key: msgspec.json.encode(line.result)
        for line in (read_lines(path) if path.exists() else ())
        if isinstance(line, Record) and line.reuse_key and line.result
    }


class Journal:
    """Each line goes to the operating system at once, so that a killed run loses none."""

    def __init__(self, folder: Path, first: Opening, *, resume: bool) -> None:
        # An earlier run's green summary must not outlive a run that gets killed.
        for name in ("summary.md", "report.html"):
            (folder / name).unlink(missing_ok=True)
        path = folder / RESULTS
        if path.exists() and resume:
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        elif path.exists():
            # Forgetting --xai-resume should not cost an hour's results.
            path.replace(folder / PREVIOUS)
        self._file = path.open("ab")
        self.append(msgspec.structs.replace(first, resumed=self._file.tell() > 0))

    def append(self, line: Line) -> None:
        self._file.write(encode(line))
        self._file.flush()

    def close(self, last: Closing) -> None:
        self.append(last)
        self._file.close()
