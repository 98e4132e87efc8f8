"""The life of `results.jsonl`: its lines, and how it is written, resumed, read and merged.

A line opens the run, one lists its tests, each case has one, and a last line closes it.
"""

import dataclasses
import lzma
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from xaibench.evaluation.provenance import source_digest, versions
from xaibench.evaluation.result import Result, from_format_1
from xaibench.evaluation.scorecard import Place
from xaibench.gate.bands import Entry
from xaibench.gate.baselines import without_label, write_whole

FORMAT = 2
RESULTS = "results.jsonl"
PREVIOUS = "results.previous.jsonl"
MUST_MATCH = ("seed", "grid", "model", "source", "versions", "commit")
INTERRUPTED, NOT_STARTED = 2, 4  # pytest's exit statuses.

Outcome = Literal["failed", "passed", "skipped", "xfailed"]


class ResultsError(ValueError):
    pass


class Opening(msgspec.Struct, frozen=True, tag="run"):
    """What runs must share to be merged, and which shard this one is.

    In format 1, a `resumed` run follows the attempt that it replaces.
    """

    format: int
    seed: int
    grid: str
    model: str | None
    source: str
    versions: dict[str, str]
    commit: str | None = None
    shard: tuple[int, int] = (1, 1)
    resumed: bool = False

    @classmethod
    def now(cls, seed: int, grid: str, model: str | None, shard: tuple[int, int]) -> Opening:
        commit = os.environ.get("GITHUB_SHA")
        return cls(FORMAT, seed, grid, model, source_digest(), versions(), commit, shard)


class Agenda(msgspec.Struct, frozen=True, tag="tests"):
    """Every test that the run set out to do. A resumed run owes them all."""

    tests: list[str]


class Record(msgspec.Struct, frozen=True, tag="case", omit_defaults=True):
    """One case. It has no Result where the model raised, the worker died or it was skipped."""

    id: str
    outcome: Outcome = "passed"
    result: Result | None = None
    baseline: Entry | None = None
    failures: tuple[str, ...] = ()
    failed_places: tuple[Place, ...] = ()
    notes: tuple[str, ...] = ()
    reuse_key: str | None = None


class Closing(msgspec.Struct, frozen=True, tag="end", omit_defaults=True):
    """`errors` make the run red, and `notes` do not."""

    exit_status: int
    seconds: float
    errors: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


Line = Opening | Agenda | Record | Closing


@dataclass
class Run:
    """`errors` says why the records may not be all there should be."""

    opening: Opening
    records: dict[str, Record] = field(default_factory=dict)
    closing: Closing | None = None
    tests: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)

    @property
    def results(self) -> list[Result]:
        return [record.result for _, record in sorted(self.records.items()) if record.result]

    @property
    def failed(self) -> list[Record]:
        return [record for _, record in sorted(self.records.items()) if record.outcome == "failed"]

    def encode(self) -> bytes:
        lines: list[Line] = [self.opening]
        lines += [Agenda(sorted(self.tests))] if self.tests else []
        lines += [record for _, record in sorted(self.records.items())]
        return _encode(lines + ([self.closing] if self.closing else []))


def _encode(lines: Iterable[Line]) -> bytes:
    return b"".join(msgspec.json.encode(line) + b"\n" for line in lines)


class Journal:
    """Writes a folder's results as they arrive, so that a killed run loses none.

    From its creation on, the file no longer passes. Its creator holds the folder's lock.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / RESULTS
        self._earlier_size = 0
        self._carried: dict[str, list[Record]] = defaultdict(list)
        if self._path.exists():
            # The earlier results stay until this run starts, or a typing error would cost them.
            self._earlier_size = self._path.read_bytes().rfind(b"\n") + 1
            os.truncate(self._path, self._earlier_size)
            self._append([Closing(NOT_STARTED, 0, errors=("the latest run could not start",))])

    def earlier(self) -> Run | None:
        return read_runs(self._path)[-1] if self._earlier_size else None

    def begin(self, run: Run, resumed: Run | None) -> None:
        """A resumed run starts with the earlier cases, each until its test runs again."""
        new, old = run.opening, resumed and resumed.opening
        if resumed and old and (old.seed, old.model) == (new.seed, new.model):
            run.records |= resumed.records
            for key, record in resumed.records.items():
                self._carried[without_label(key)].append(record)
            run.tests |= resumed.tests | self._carried.keys()
        elif self._earlier_size:
            # Forgetting --xai-resume should not cost an hour's results.
            previous = self._path.read_bytes()[: self._earlier_size]
            write_whole(self._path.with_name(PREVIOUS), previous)
        self.save(run)

    def add(self, run: Run, test: str, records: Sequence[Record]) -> None:
        carried = self._carried.pop(test, [])
        for record in carried:
            del run.records[record.id]
        self._append(record for record in records if record not in carried)

    def save(self, run: Run) -> None:
        """Write the file anew, with one line for each case."""
        write_whole(self._path, run.encode())

    def _append(self, lines: Iterable[Line]) -> None:
        with self._path.open("ab") as file:
            file.write(_encode(lines))


def read_runs(path: Path) -> list[Run]:
    runs: list[Run] = []
    for line in _read_lines(path):
        if isinstance(line, Opening):
            if line.resumed and runs:
                runs.pop()
            runs.append(Run(replace(line, format=FORMAT, resumed=False)))
        elif not runs:
            break
        elif isinstance(line, Record):
            runs[-1].records[line.id] = line
        elif isinstance(line, Agenda):
            runs[-1].tests.update(line.tests)
        else:
            runs[-1].closing = line
    if not runs:
        raise ResultsError(f"{path} does not start with a run's first line")
    return runs


def _read_lines(path: Path) -> Iterator[Line]:
    """A last line that was cut short is passed over. Any other damage is an error."""
    version = FORMAT
    try:
        with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
            for number, raw in enumerate(file, start=1):
                if not (text := raw.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                try:
                    fields = msgspec.json.decode(text, type=dict[str, Any])
                    version = msgspec.convert(fields.get("format", version), int)
                    if version > FORMAT:
                        raise ResultsError(
                            f"{path} has format {version}, and this xaibench reads up to "
                            f"{FORMAT}. Upgrade xaibench"
                        )
                    yield msgspec.convert(_upgraded(fields) if version == 1 else fields, Line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    if raw.endswith(b"\n"):
                        raise ResultsError(f"{path}, line {number}, is damaged: {error}") from None
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise ResultsError(f"cannot read {path}: {error}") from None


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """A format 1 line's fields, as format 2 has them."""
    if fields.get("result"):
        fields["result"] = from_format_1(fields["result"])
    if old := fields.get("baseline"):
        try:
            entry = Entry.from_format_1(old["problem"], old["sets"])
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise msgspec.ValidationError(f"this is not a baseline's entry: {error!r}") from None
        fields["baseline"] = msgspec.to_builtins(entry)
    return fields


def merge(paths: Sequence[Path]) -> Run:
    """Several runs as one, if they belong together."""
    runs = [(path, run) for path in paths for run in read_runs(path)]
    first_path, first = runs[0]
    merged = Run(replace(first.opening, shard=(1, 1)))
    for path, run in runs:
        for name in MUST_MATCH:
            ours, theirs = getattr(first.opening, name), getattr(run.opening, name)
            if ours != theirs:
                raise ResultsError(
                    f"these runs do not belong together: {first_path} has {name} {ours}, "
                    f"and {path} has {theirs}"
                )
        for key, record in run.records.items():
            known = merged.records.setdefault(key, record)
            if known is not record and _substance(known) != _substance(record):
                raise ResultsError(f"these runs do not belong together: they disagree on {key}")

    shards = {run.opening.shard for _, run in runs}
    counts = sorted({count for _, count in shards})
    if counts[1:]:
        raise ResultsError(f"these runs do not belong together: they were cut into {counts} shards")
    if missing := [str(i) for i in range(1, counts[0] + 1) if (i, counts[0]) not in shards]:
        merged.errors.append(f"missing: shard {', '.join(missing)} of {counts[0]}")
    elif counts[0] > 1 and not any(run.tests or run.records for _, run in runs):
        merged.errors.append("no shard has a test")
    closings = [run.closing for _, run in runs if run.closing]
    if len(closings) == len(runs):
        merged.closing = Closing(
            max((closing.exit_status for closing in closings), key=abs),
            sum(closing.seconds for closing in closings),
            tuple(dict.fromkeys(error for closing in closings for error in closing.errors)),
            tuple(dict.fromkeys(note for closing in closings for note in closing.notes)),
        )
    return merged


def _substance(record: Record) -> object:
    return record.outcome, record.result and (record.result.identity, record.result.places)


def write_compact(run: Run, path: Path, detailed: Collection[str]) -> None:
    """A file small enough to commit: every score, and the `detailed` cases whole."""
    if run.errors:
        raise ResultsError(f"an incomplete run cannot be compacted: {run.errors[0]}")
    records = {key: r if key in detailed else _slim(r) for key, r in run.records.items()}
    path.write_bytes(lzma.compress(Run(run.opening, records, run.closing).encode()))


def _slim(record: Record) -> Record:
    if not (result := record.result):
        return record
    fit_seconds = result.fit_seconds and round(result.fit_seconds, 2)
    result = dataclasses.replace(
        result, findings={}, seconds=round(result.seconds, 2), fit_seconds=fit_seconds
    )
    return replace(record, result=result, baseline=None, reuse_key=None)
