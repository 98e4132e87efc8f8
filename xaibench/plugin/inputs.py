"""What a run reads before it trains: baselines, the user's model and results to resume from.

The controller checks each, and sends what options name to workers, which may not share its disk.
"""

from __future__ import annotations

import pkgutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from xaibench.gate import store
from xaibench.gate.entries import Entry
from xaibench.plugin import options
from xaibench.reports import journal
from xaibench.reports.records import ResultsError

BASELINES = pytest.StashKey[dict[Path, dict[str, Entry]]]()
REUSABLE = pytest.StashKey[dict[str, bytes]]()


def prepare(config: pytest.Config) -> None:
    chosen = config.stash[options.KEY]
    if chosen.model:
        model_factory(config)
    if chosen.baseline:
        baseline(config, chosen.baseline)
        if chosen.update:
            _require_writable(chosen.baseline.parent, "baseline")
    if chosen.report:
        _require_writable(chosen.report, "report")
    if chosen.report and chosen.resume:
        try:
            config.stash[REUSABLE] = journal.reusable(chosen.report)
        except ResultsError as error:
            raise pytest.UsageError(str(error)) from None


def send(config: pytest.Config, workerinput: dict[str, Any]) -> None:
    path = config.stash[options.KEY].baseline
    workerinput["xai_reusable"] = config.stash.get(REUSABLE, {})
    workerinput["xai_baseline"] = path.read_bytes() if path and path.exists() else None


def reusable(config: pytest.Config) -> dict[str, bytes]:
    sent: dict[str, bytes] = getattr(config, "workerinput", {}).get("xai_reusable", {})
    return config.stash.get(REUSABLE, sent)


def baseline(config: pytest.Config, path: Path) -> dict[str, Entry]:
    loaded = config.stash.setdefault(BASELINES, {})
    if path not in loaded:
        try:
            if hasattr(config, "workerinput") and config.stash[options.KEY].baseline:
                content = config.workerinput["xai_baseline"]
                loaded[path] = store.parse(content, path) if content else {}
            else:
                loaded[path] = store.load(path)
        except store.BaselineError as error:
            raise pytest.UsageError(str(error)) from None
    return loaded[path]


def model_factory(config: pytest.Config) -> Callable[[Any], Any]:
    """From a Problem to the estimator that --xai-model names."""
    name = str(config.stash[options.KEY].model)
    if (here := str(config.invocation_params.dir)) not in sys.path:
        sys.path.append(here)
    try:
        found = pkgutil.resolve_name(name)
        found = found() if isinstance(found, type) else found
    except Exception as error:
        raise pytest.UsageError(f"--xai-model={name} cannot be loaded: {error!r}") from None
    if hasattr(found, "fit"):
        return lambda problem: found
    if not callable(found):
        raise pytest.UsageError(
            f"--xai-model={name} must be an estimator, or a function from a Problem to one"
        )
    return found  # type: ignore[no-any-return]


def _require_writable(folder: Path, role: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise pytest.UsageError(
            f"cannot write to the {role} folder {folder}: {error.strerror}"
        ) from None
