"""Baseline files: versioned JSON, sorted, with one case on each line."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from filelock import FileLock

from xaibench.gate.bands import Entry

FORMAT = 2
LEGEND = "Bands are by rule, test set and metric: [lower limit, centre, upper limit], in percent."
LABEL = r"[\w.-]+"
LISTED = 40
LOCK_SECONDS = 120
Format1 = tuple[str, dict[str, list[Annotated[float, msgspec.Meta(ge=0)]]]]


class BaselineError(ValueError):
    pass


def without_label(key: str) -> str:
    """A case's key is its test's name, with `#2` or `#label` for a further call."""
    return re.sub(f"#{LABEL}$", "", key)


def load(path: Path) -> dict[str, Entry]:
    """A missing file is an empty baseline."""
    try:
        return parse(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BaselineError(f"cannot read the baseline {path}: {error.strerror}") from None


def parse(content: bytes, path: Path) -> dict[str, Entry]:
    if any(line.startswith((b"<<<<<<<", b">>>>>>>")) for line in content.splitlines()):
        raise BaselineError(
            f"the baseline {path} has a merge conflict. Keep either side, then run --xai-update"
        )
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
        version = msgspec.convert(document["format"], int)
        if version > FORMAT:
            raise BaselineError(
                f"the baseline {path} has format {version}, and this xaibench reads up to "
                f"{FORMAT}. Upgrade xaibench"
            )
        return {key: _entry(fields) for key, fields in document["cases"].items()}
    except BaselineError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise BaselineError(
            f"the baseline {path} is damaged: {reason}. Restore it from version control, "
            "or delete it and run --xai-update"
        ) from None


def update(
    path: Path, entries: Mapping[str, Entry], remove: Collection[str] = ()
) -> dict[str, Entry]:
    """Add, replace and remove these entries, keep all others, and return what was there before."""
    target = path.resolve()
    # A lock file cannot safely be deleted, so it goes where version control does not look.
    lock = target.parent / "__pycache__" / f"{target.name}.lock"
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock, timeout=LOCK_SECONDS):
        before = load(path)
        lines = [
            f"{_json(key)}: {_json(entry)}"
            for key, entry in sorted((before | dict(entries)).items())
            if key not in remove
        ]
        head = f'{{\n"format": {FORMAT},\n"legend": {_json(LEGEND)},\n"cases": {{\n'
        write_whole(target, (head + ",\n".join(lines) + "\n}\n}\n").encode())
    return before


def write_whole(path: Path, content: bytes) -> None:
    """A reader, or a kill, finds the old file or the new one. The caller holds a lock."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def describe_update(
    path: Path, before: Mapping[str, Entry], new: Mapping[str, Entry], removed: Collection[str] = ()
) -> str:
    created = sorted(new.keys() - before.keys())
    changed = sorted(key for key in new.keys() & before.keys() if new[key] != before[key])
    counts = (
        f"{path}: {len(created)} created, {len(changed)} changed, "
        f"{len(new) - len(created) - len(changed)} unchanged, {len(removed)} removed, "
        f"{len(before.keys() - new.keys() - set(removed))} kept from earlier runs"
    )
    lines = [f"  {key} (removed)" for key in sorted(removed)]
    lines += [line for key in changed + created for line in _lines(key, before.get(key), new[key])]
    more = [f"  and {len(lines) - LISTED:,} more lines: see the diff"] * (len(lines) > LISTED)
    return "\n".join([counts, *lines[:LISTED], *more])


def _lines(key: str, old: Entry | None, new: Entry) -> Iterator[str]:
    other_problem = old is not None and old.identity not in ("", new.identity)
    yield f"  {key}" + (" (new problem)" if other_problem else "" if old else " (new)")
    earlier = old.keyed if old and not other_problem else {}
    for (place, metric), band in new.keyed.items():
        if band and band != (was := earlier.get((place, metric))):
            start = f"{was.centre:.2f} -> " if was else ""
            yield f"    {place}: {metric} {start}{band.centre:.2f}%, band {band}"


def _entry(fields: Any) -> Entry:
    """By its shape, since merging two branches can leave a format 1 line in a format 2 file."""
    if isinstance(fields, list):
        return Entry.from_format_1(*msgspec.convert(fields, Format1))
    return msgspec.convert(fields, Entry)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} appears twice")
    return found
