"""Baseline entries that no test uses: finding them, and when an update may remove them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from xaibench.evaluation.result import Result
from xaibench.gate import baselines
from xaibench.gate.bands import Entry
from xaibench.plugin import inputs, options
from xaibench.plugin.survey import SURVEY, Address, from_root

ORPHANS = pytest.StashKey["list[Stored]"]()


class Stored(NamedTuple):
    """An entry, where it is kept, and the test that it was recorded for."""

    path: Path
    key: str
    entry: Entry
    file: str
    test: str

    def __str__(self) -> str:
        return f"{self.key} in {self.path.name}"


class Finished(NamedTuple):
    """How a test ended.

    Attributes:
        used: The keys that it used, if it ran to its end and passed.
        unrecorded: It is a case that failed or was skipped, so an update recorded nothing for it.
    """

    used: frozenset[str] | None
    unrecorded: bool


def predecessor(config: pytest.Config, file: str, result: Result) -> Stored | None:
    """For a case with no entry, one that may have been its own before a rename or a move."""
    if ORPHANS not in config.stash:
        config.stash[ORPHANS] = [each for each in _stored(config) if _is_orphan(config, each)]
    likely = (o for o in config.stash[ORPHANS] if o.file == file or o.entry.describes(result))
    return next(likely, None)


def after_run(
    config: pytest.Config, finished: Mapping[str, Finished]
) -> tuple[list[Stored], list[Stored]]:
    """The unused entries that an update can safely remove, and the other unused ones.

    Any test of a file may be the new name of such an entry, so all of them must have been recorded.
    """
    if (survey := config.stash.get(SURVEY, None)) is None:
        return [], []
    stored = list(_stored(config))
    ended = {survey.selected[i]: how for i, how in finished.items() if i in survey.selected}
    recorded = {(each.file, each.test) for each in stored}

    def is_settled(test: Address) -> bool:
        return test in ended and (not ended[test].unrecorded or test in recorded)

    whole = {
        file: not survey.unseen[file] and all(is_settled((file, name)) for name in names)
        for file, names in survey.tests.items()
    }
    folders = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
    removable: list[Stored] = []
    others: list[Stored] = []
    for each in stored:
        used = ended[each.file, each.test].used if (each.file, each.test) in ended else None
        if _is_orphan(config, each) or (used is not None and each.key not in used):
            path = (config.rootpath / each.file).resolve()
            swept = all(whole.values()) and any(map(path.is_relative_to, folders))
            (removable if whole.get(each.file, swept) else others).append(each)
    return removable, others


def _is_orphan(config: pytest.Config, stored: Stored) -> bool:
    survey = config.stash[SURVEY]
    if stored.file in survey.tests:
        return survey.lacks(stored.file, stored.test)
    return not (config.rootpath / stored.file).exists()


def _stored(config: pytest.Config) -> Iterator[Stored]:
    """The entries of the collected files, and of files that have gone from their folders."""
    if (survey := config.stash.get(SURVEY, None)) is None:
        return
    chosen = config.stash[options.KEY]
    if chosen.baseline:
        for key, entry in inputs.baseline(config, chosen.baseline).items():
            file, _, test = baselines.without_label(key).partition("::")
            yield Stored(chosen.baseline, key, entry, file, test)
        return
    for folder in sorted({(config.rootpath / file).parent for file in survey.tests}):
        for path in sorted(folder.glob(f"*{options.SUFFIX}")):
            owner = path.with_name(path.name.removesuffix(options.SUFFIX) + ".py")
            file = from_root(config.rootpath, owner)
            if file in survey.tests or not owner.exists():
                # Without an owner, it may be another tool's file, or one for --xai-baseline.
                with suppress(pytest.UsageError):
                    for key, entry in inputs.baseline(config, path).items():
                        if not re.match(r"[^\[]*\.py::", key):
                            yield Stored(path, key, entry, file, baselines.without_label(key))
