"""Baseline files: versioned JSON, sorted, with one case on each line."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from xaibench.gate.entries import Entry

FORMAT = 1
LEGEND = (
    "Per test set, in percent: accuracy, its margin, balanced accuracy, its margin. "
    "For necessary conditions: refusal rate, its margin."
)
Percent = Annotated[float, msgspec.Meta(ge=0, le=101)]


class BaselineError(ValueError):
    pass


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
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise BaselineError(
            f"the baseline {path} is damaged: {reason}. Restore it from version control, "
            "or delete it and run --xai-update"
        ) from None


def update(path: Path, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Add or replace these entries, keep all others, and return what the file held before."""
    before = load(path)
    lines = [
        f"{_json(key)}: {_json([entry.problem, entry.sets])}"
        for key, entry in sorted((before | dict(entries)).items())
    ]
    head = f'{{\n"format": {FORMAT},\n"legend": {_json(LEGEND)},\n"cases": {{\n'
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    with draft.open("wb") as file:
        file.write((head + ",\n".join(lines) + "\n}\n}\n").encode())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(target)
    return before


def _entry(fields: Any) -> Entry:
    return Entry(*msgspec.convert(fields, tuple[str, dict[str, tuple[Percent, ...]]]))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} appears twice")
    return found
