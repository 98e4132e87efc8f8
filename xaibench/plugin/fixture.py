"""The `rationale` fixture."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import pytest

import xaibench as xb
from xaibench.gate.entries import Entry
from xaibench.evaluation.requirements import Requirements
from xaibench.gate.verdict import Verdict, judge
from xaibench.catalog.cases import CUSTOM, Case
from xaibench.catalog.running import run_case, warm_up
from xaibench.evaluation import display
from xaibench.evaluation.result import Result
from xaibench.plugin import inputs, options, seeds
from xaibench.plugin.payload import Payload
from xaibench.plugin.threads import one_thread
from xaibench.reports.journal import reuse_key
from xaibench.reports.records import Record
from xaibench.rules.problem import Problem


class Rationale:
    """Runs a case, records it, and fails the test if it misses its requirements or baseline.

    `evaluate` and `audit` take the arguments of their namesakes, and those of `Requirements`.
    """

    def __init__(self, item: pytest.Item) -> None:
        self._item, self._options = item, item.config.stash[options.KEY]
        self._others = item.stash.get(seeds.KEY, seeds.OtherSeeds())
        self._payload = Payload(os.path.relpath(item.path, item.config.rootpath))
        self._calls = 0
        self.seed = self._options.seed if self._others.current is None else self._others.current

    def evaluate(self, problem: Problem, estimator: Any, **arguments: Any) -> Result:
        __tracebackhide__ = True
        return self._measure(xb.evaluate, problem, estimator, arguments)

    def audit(self, problem: Problem, model: Any, **arguments: Any) -> Result:
        __tracebackhide__ = True
        return self._measure(xb.audit, problem, model, arguments)

    def run(self, case: Case) -> Result:
        """Run a case of the benchmark grid."""
        if case.model == CUSTOM:
            estimator = inputs.model_factory(self._item.config)(case.problem())
            with one_thread():
                return self._check(run_case(case, self.seed, estimator), Requirements())
        if case.model == "torch" and not find_spec("torch"):
            pytest.skip("torch is not installed; it is in the torch extra")
        key = reuse_key(case, self.seed)
        if finished := inputs.reusable(self._item.config).get(key):
            result = Result.from_json(finished)
        else:
            warm_up(case.model)
            with one_thread():
                result = run_case(case, self.seed)
        return self._check(result, Requirements(), reuse_key=key)

    def payload(self) -> str:
        payload, self._payload = self._payload, Payload()
        return msgspec.json.encode(payload).decode()

    def _measure(
        self, method: Callable[..., Result], problem: Problem, model: Any, arguments: dict[str, Any]
    ) -> Result:
        __tracebackhide__ = True
        if "seed" in arguments:
            raise TypeError("the fixture sets the seed: see --xai-seed and rationale.seed")
        limits = {
            f.name: arguments.pop(f.name) for f in fields(Requirements) if f.name in arguments
        }
        requirements = Requirements(**limits)
        if isinstance(problem, Problem):
            requirements.validate(problem)
        with one_thread() if hasattr(self._item.config, "workerinput") else nullcontext():
            result = method(problem, model, seed=self.seed, **arguments)
        return self._check(result, requirements)

    def _check(
        self, result: Result, requirements: Requirements, reuse_key: str | None = None
    ) -> Result:
        self._calls += 1
        suffix = "" if self._calls == 1 else f"#{self._calls}"
        # In a baseline that several files share, a key starts with its file.
        key = self._address(self._item.config.rootpath if self._options.baseline else None) + suffix
        if self._others.current is not None:
            self._others.results[key].append(result)
            return result

        entry = self._record(key, result) if self._options.update else self._baseline().get(key)
        verdict = judge(result, entry, requirements, two_sided=reuse_key is not None)
        self._payload.keys.append(key)
        self._payload.records.append(
            Record(
                id=self._item.nodeid + suffix,
                result=result,
                baseline=entry if entry and entry.fits(result) else None,
                failures=tuple(verdict.failures),
                notes=tuple(verdict.notes),
                reuse_key=reuse_key,
            )
        )
        self._item.user_properties += _properties(result, f"xaibench{suffix}")
        if verdict.failures:
            pytest.fail(self._failure_text(result, verdict), pytrace=False)
        return result

    def _address(self, folder: Path | None) -> str:
        """The test's name, after its file's path from a folder if one is given."""
        chain = self._item.listchain()
        module = max(i for i, node in enumerate(chain) if isinstance(node, pytest.File))
        file = [Path(os.path.relpath(self._item.path, folder)).as_posix()] if folder else []
        return "::".join([*file, *(node.name for node in chain[module + 1 :])])

    def _baseline(self) -> dict[str, Entry]:
        return inputs.baseline(self._item.config, self._options.baseline_for(self._item.path))

    def _record(self, key: str, result: Result) -> Entry:
        from xaibench.gate.calibration import calibrate  # SciPy's statistics load slowly.

        results = [result, *self._others.results.pop(key, [])]
        if self._others.error or len(results) < self._options.seeds:
            reason = self._others.error or f"only {len(results)} seed(s) reached this call"
            pytest.fail(f"nothing was recorded, because {reason}", pytrace=False)
        return calibrate(results)

    def _failure_text(self, result: Result, verdict: Verdict) -> str:
        config, chosen = self._item.config, self._options
        words = ["pytest", self._address(config.invocation_params.dir)]
        words += [f"--xai-grid={chosen.grid}"] * (chosen.grid != "quick")
        words += [f"--xai-seed={chosen.seed}"] * (chosen.seed != 0)
        for name in ("model", "baseline"):
            if value := config.getoption(f"xai_{name}"):
                words.append(f"--xai-{name}={value}")
        command = shlex.join(words)
        explained = [name for name in verdict.failed_sets if name in result.findings]
        return "\n\n".join(
            [
                "\n".join(verdict.failures),
                display.plain_table(display.score_rows(result)),
                *(display.explanation_text(result, name) for name in explained),
                *display.remarks(result),
                f"Record a baseline: {command} --xai-update"
                if verdict.needs_recording
                else f"Rerun: {command}",
            ]
        )


def _properties(result: Result, prefix: str) -> list[tuple[str, object]]:
    """For --junitxml."""
    figures = {
        f"{name}.{metric.replace(' ', '_')}": value
        for name, score in result.scores.items()
        for metric, value in score.metrics.items()
    }
    if result.gap is not None:
        figures["gap"] = result.gap
    listed = {name: f"{value:.6f}" for name, value in figures.items()}
    listed |= {"worst": result.worst, "seed": str(result.seed)}
    return [(f"{prefix}.{name}", text) for name, text in listed.items()]
