"""`results.jsonl`: a line that opens a run, a line per case, and a line that closes it."""

from __future__ import annotations

import lzma
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from xaibench.gate.entries import Entry
from xaibench.evaluation.result import Result

FORMAT = 1


class ResultsError(ValueError):
    pass


class Opening(msgspec.Struct, frozen=True, tag="run"):
    """What runs must share to be merged, and which shard this one is."""

    format: int
    seed: int
    grid: str
    model: str | None
    source: str
    versions: dict[str, str]
    commit: str | None = None
    shard: tuple[int, int] = (1, 1)
    resumed: bool = False


class Record(msgspec.Struct, frozen=True, tag="case", omit_defaults=True):
    """One case. It has no Result where the model raised, the worker died or it was skipped."""

    id: str
    outcome: Literal["passed", "failed", "skipped"] = "passed"
    result: Result | None = None
    baseline: Entry | None = None
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    reuse_key: str | None = None


class Closing(msgspec.Struct, frozen=True, tag="end"):
    exit_status: int
    seconds: float


class _Versioned(msgspec.Struct):
    format: int = FORMAT


Line = Opening | Record | Closing


@dataclass
class Run:
    """`warnings` says why the records may not be all there should be."""

    opening: Opening
    records: dict[str, Record] = field(default_factory=dict)
    closing: Closing | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def results(self) -> list[Result]:
        return [record.result for _, record in sorted(self.records.items()) if record.result]

    @property
    def failed(self) -> list[Record]:
        return [record for _, record in sorted(self.records.items()) if record.outcome == "failed"]


def encode(line: Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def read_lines(path: Path) -> Iterator[Line]:
    """A last line that was cut short is passed over. Any other damage is an error."""
    decoder = msgspec.json.Decoder(Line)
    try:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
            for number, raw in enumerate(file, start=1):
                text = raw.removeprefix(b"\xef\xbb\xbf")
                try:
                    if number == 1 or b'"type":"run"' in text[:20]:
                        _require_known_format(path, text)
                    if text.strip():
                        yield decoder.decode(text)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    if raw.endswith(b"\n"):
                        raise ResultsError(f"{path}, line {number}, is damaged: {error}") from None
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise ResultsError(f"cannot read {path}: {error}") from None


def read_runs(path: Path) -> list[Run]:
    """A resumed run repeats its cases, so it takes the place of the attempt before it."""
    runs: list[Run] = []
    for line in read_lines(path):
        if isinstance(line, Opening):
            if line.resumed and runs:
                runs.pop()
            runs.append(Run(line))
        elif not runs:
            break
        elif isinstance(line, Record):
            runs[-1].records[line.id] = line
        else:
            runs[-1].closing = line
    if not runs:
        raise ResultsError(f"{path} does not start with a run's first line")
    return runs


def _require_known_format(path: Path, text: bytes) -> None:
    version = msgspec.json.decode(text, type=_Versioned).format
    if version > FORMAT:
        raise ResultsError(
            f"{path} has format {version}, and this xaibench reads up to {FORMAT}. Upgrade xaibench"
        )
