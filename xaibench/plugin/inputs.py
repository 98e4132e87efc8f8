"""What a run needs before it trains: baselines, the user's model, and the report folder.

The controller checks each, and sends what options name to workers, which may not share its disk.
"""

import pkgutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from xaibench.gate import baselines
from xaibench.gate.bands import Entry
from xaibench.plugin import options
from xaibench.reports.folder import ReportFolder
from xaibench.reports.results import Journal, ResultsError, Run

BASELINES = pytest.StashKey[dict[Path, dict[str, Entry]]]()
REUSABLE = pytest.StashKey[dict[str, str]]()
OUTPUT = pytest.StashKey["Output"]()


class Output(NamedTuple):
    folder: ReportFolder
    journal: Journal


def claim_report(config: pytest.Config, path: Path) -> Output:
    """Make the folder this run's, until pytest exits."""
    if OUTPUT not in config.stash:
        try:
            folder = ReportFolder(path)
            config.add_cleanup(folder.close)
            config.stash[OUTPUT] = Output(folder, Journal(path))
        except (ResultsError, OSError) as error:
            raise pytest.UsageError(str(error)) from None
    return config.stash[OUTPUT]


def check(config: pytest.Config) -> None:
    """Refuse now what would otherwise fail after training, or not at all."""
    chosen = config.stash[options.KEY]
    if chosen.model:
        model_factory(config)
    if not chosen.baseline:
        return
    baseline(config, chosen.baseline)
    if chosen.update:
        _require_writable(chosen.baseline.parent)
    elif config.option.xai_baseline and not chosen.baseline.exists():
        raise pytest.UsageError(
            f"the baseline {chosen.baseline} does not exist. Check the path, "
            "or record it with --xai-update"
        )


def resume(config: pytest.Config, output: Output) -> Run | None:
    """The folder's earlier run. Its reusable Results are kept for the fixture."""
    try:
        earlier = output.journal.earlier()
    except ResultsError as error:
        raise pytest.UsageError(str(error)) from None
    records = earlier.records.values() if earlier else ()
    config.stash[REUSABLE] = {
        record.reuse_key: record.result.to_json()
        for record in records
        if record.reuse_key and record.result
    }
    return earlier


def send(config: pytest.Config, workerinput: dict[str, Any]) -> None:
    path = config.stash[options.KEY].baseline
    workerinput["xai_reusable"] = config.stash.get(REUSABLE, {})
    workerinput["xai_baseline"] = path.read_bytes() if path and path.exists() else None


def reusable(config: pytest.Config) -> dict[str, str]:
    sent: dict[str, str] = getattr(config, "workerinput", {}).get("xai_reusable", {})
    return config.stash.get(REUSABLE, sent)


def baseline(config: pytest.Config, path: Path) -> dict[str, Entry]:
    loaded = config.stash.setdefault(BASELINES, {})
    if path not in loaded:
        try:
            if hasattr(config, "workerinput") and config.stash[options.KEY].baseline:
                content = config.workerinput["xai_baseline"]
                loaded[path] = baselines.parse(content, path) if content else {}
            else:
                loaded[path] = baselines.load(path)
        except baselines.BaselineError as error:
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


def _require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise pytest.UsageError(
            f"cannot write to the baseline folder {folder}: {error.strerror}"
        ) from None
