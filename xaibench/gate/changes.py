"""What an update did to a baseline."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from xaibench.gate.entries import Entry

LISTED = 40


def describe_update(path: Path, before: Mapping[str, Entry], new: Mapping[str, Entry]) -> str:
    created = sorted(new.keys() - before.keys())
    changed = sorted(key for key in new.keys() & before.keys() if new[key] != before[key])
    counts = (
        f"{path}: {len(created)} created, {len(changed)} changed, "
        f"{len(new) - len(created) - len(changed)} unchanged, "
        f"{len(before.keys() - new.keys())} kept from earlier runs"
    )
    lines = [line for key in changed + created for line in _lines(key, before.get(key), new[key])]
    more = [f"  and {len(lines) - LISTED:,} more lines: see the diff"] * (len(lines) > LISTED)
    return "\n".join([counts, *lines[:LISTED], *more])


def _lines(key: str, old: Entry | None, new: Entry) -> Iterator[str]:
    comparable = old is not None and old.problem == new.problem
    yield f"  {key}" + ("" if comparable else " (new problem)" if old else " (new)")
    for name in new.sets:
        was = old.bands(name) if old and comparable and name in old.sets else []
        if (bands := new.bands(name)) and bands != was:
            earlier = f"{was[-1].centre:.2f} -> " if was else ""
            yield f"    {name}: {earlier}{bands[-1].centre:.2f}%, band {bands[-1]}"
