"""The `rationale` fixture."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from xaibench.evaluation.audit import audit
from xaibench.evaluation.evaluate import evaluate
from xaibench.evaluation.requirements import Requirements
from xaibench.evaluation.result import Result
from xaibench.gate.baselines import LABEL
from xaibench.gate.confirmation import Retrain
from xaibench.gate.verdict import Verdict, hold_to_requirements, judge
from xaibench.plugin import inputs, options, seeds, unused
from xaibench.plugin.calls import Calls
from xaibench.plugin.survey import address
from xaibench.plugin.threads import one_thread
from xaibench.reports import suites
from xaibench.reports.results import Record
from xaibench.reports.tables import printable
from xaibench.rules.problem import Problem

if TYPE_CHECKING:
    from xaibench.proof.prove import Proof

LIMITS = [field.name for field in fields(Requirements)]


class Rationale:
    """Runs a case, records it, and fails the test if it misses its requirements or baseline.

    Besides its own arguments, a method takes those of `Requirements`, and a `label` that names
    the call in the baseline and the reports.
    """

    def __init__(self, item: pytest.Item, calls: Calls) -> None:
        self._item, self._calls, self._config = item, calls, item.config
        self._options = item.config.stash[options.KEY]
        self._others = item.stash.get(seeds.KEY, None)
        other_seed = self._others.current if self._others else None
        self.seed = self._options.seed if other_seed is None else other_seed

    def evaluate(self, problem: Problem, estimator: Any, **arguments: Any) -> Result:
        """`xb.evaluate`, gated."""
        __tracebackhide__ = True
        return self._gate(self._seeded(evaluate, problem, estimator), arguments, problem)

    def audit(self, problem: Problem, model: Any, **arguments: Any) -> Result:
        """`xb.audit`, gated."""
        __tracebackhide__ = True
        return self._gate(self._seeded(audit, problem, model), arguments, problem)

    def prove(self, problem: Problem, model: Any, **arguments: Any) -> Proof:
        """`xb.prove`, gated: only a proof of every rule passes."""
        __tracebackhide__ = True
        from xaibench.proof.prove import prove

        proofs: list[Proof] = []

        def proved(*first: Any, **others: Any) -> Result:
            proofs.append(prove(*first, **others))
            return proofs[0].result

        self._gate(self._seeded(proved, problem, model), arguments, problem)
        return proofs[0]

    def audit_explainer(
        self, problem: Problem, model: Any, explainer: Any, **arguments: Any
    ) -> Result:
        """`xb.audit_explainer`, gated."""
        __tracebackhide__ = True
        from xaibench.explainers.audit import audit_explainer

        return self._gate(self._seeded(audit_explainer, problem, model, explainer), arguments)

    def check(self, result: Result, **limits: Any) -> Result:
        """Gate a Result that is already made. Make it from `rationale.seed`, so that it varies."""
        __tracebackhide__ = True

        def given(**unknown: Any) -> Result:
            if unknown:
                raise TypeError(f"check takes label and the limits {LIMITS}, not {list(unknown)}")
            if not isinstance(result, Result):
                raise TypeError(f"check takes an xb.Result, not a {type(result).__name__}")
            return result

        return self._gate(given, limits)

    def run(self, case: Any) -> Result:
        """Run a benchmark suite's case.

        The suite's model fails on either side of a band, once further seeds confirm it. A user's
        model is gated like any other test.
        """
        __tracebackhide__ = True
        suite = next((each for each in suites.installed() if each.owns(case)), None)
        if suite is None:
            raise TypeError(f"no installed suite has the case {case!r}")
        own_model = self._options.model is not None
        reuse_key = None if own_model else suite.reuse_key(case, self.seed)

        def train(seed: int) -> Result:
            estimator = inputs.model_factory(self._config)(case.problem()) if own_model else None
            if not own_model:
                suite.prepare(case)
            with one_thread():
                return suite.run(case, seed, estimator)

        def measure() -> Result:
            if reuse_key and (finished := inputs.reusable(self._config).get(reuse_key)):
                return Result.from_json(finished)
            return train(self.seed)

        return self._gate(measure, {}, retrain=None if own_model else train, reuse_key=reuse_key)

    def _seeded(self, function: Callable[..., Result], *first: Any) -> Callable[..., Result]:
        def measure(**arguments: Any) -> Result:
            if "seed" in arguments:
                raise TypeError("the fixture sets the seed: see --xai-seed and rationale.seed")
            with one_thread() if hasattr(self._config, "workerinput") else nullcontext():
                return function(*first, seed=self.seed, **arguments)

        return measure

    def _gate(
        self,
        measure: Callable[..., Result],
        arguments: dict[str, Any],
        problem: Problem | None = None,
        *,
        retrain: Retrain | None = None,
        reuse_key: str | None = None,
    ) -> Result:
        """The one way through. `measure` gets the arguments that are not the gate's own.

        With `problem`, a wrong limit is refused before anything is trained. Only a suite's own
        model has `retrain`.
        """
        __tracebackhide__ = True
        label = arguments.pop("label", None)
        with self._calls.call(None if label is None else str(label)) as suffix:
            if label is not None and not re.fullmatch(LABEL, str(label)):
                raise ValueError(f"a label has letters, digits, '.', '-' and '_', unlike {label!r}")
            requirements = Requirements(**{n: arguments.pop(n) for n in LIMITS if n in arguments})
            if isinstance(problem, Problem):
                requirements.validate(list(problem.rules), problem.gives_labels)
            result = measure(**arguments)
            requirements.validate_for(result, result.settings.get("budget"))

            if self._options.update:
                verdict = self._record(suffix, result, requirements)
            else:
                verdict = self._compare(suffix, result, requirements, retrain)
            self._calls.records[suffix] = Record(
                id=self._item.nodeid + suffix,
                result=result,
                baseline=verdict.entry,
                failures=tuple(verdict.failures),
                failed_places=tuple(dict.fromkeys(verdict.failed_places)),
                notes=tuple(verdict.notes),
                reuse_key=reuse_key,
            )
            if verdict.failures:
                pytest.fail(self._failure_text(result, verdict), pytrace=False)
        return result

    def _compare(
        self, suffix: str, result: Result, requirements: Requirements, retrain: Retrain | None
    ) -> Verdict:
        file, name = address(self._item)
        stored = inputs.baseline(self._config, self._options.baseline_for(self._item.path))
        entry = stored.get(self._options.key_for(file, name) + suffix)
        verdict = judge(result, entry, requirements, two_sided=retrain is not None, retrain=retrain)
        if entry is None and (earlier := unused.predecessor(self._config, file, result)):
            verdict.ask_for_recording(
                f"this case has no baseline entry, and no test has {earlier}. "
                "If it was renamed or moved, it fails until it is recorded"
            )
        return verdict

    def _record(self, suffix: str, result: Result, requirements: Requirements) -> Verdict:
        """Every seed is held to the requirements. The last one sets the bands."""
        from xaibench.gate.calibration import CalibrationError, calibrate  # SciPy loads slowly.

        verdict, others = hold_to_requirements(result, requirements), self._others
        if verdict.failures or others is None:
            return verdict
        if others.current is not None:
            others.results[suffix].append(result)
            return verdict
        results = [result, *others.results[suffix]]
        try:
            if others.error or len(results) < self._options.seeds:
                raise CalibrationError(
                    others.error or f"only {len(results)} seed(s) passed as far as this call"
                )
            verdict.entry, verdict.notes = calibrate(results)
        except CalibrationError as error:
            verdict.failures.append(f"nothing was recorded, because {error}")
        return verdict

    def _failure_text(self, result: Result, verdict: Verdict) -> str:
        file = Path(os.path.relpath(self._item.path, self._config.invocation_params.dir))
        words = ["pytest", f"{file.as_posix()}::{address(self._item)[1]}"]
        words += [f"--xai-grid={self._options.grid}"] * (self._options.grid != "quick")
        words += [f"--xai-seed={self.seed}"] * (self.seed != 0)
        for name in ("model", "baseline"):
            if value := self._config.getoption(f"xai_{name}"):
                words.append(f"--xai-{name}={value}")
        if verdict.needs_recording:
            advice = f"Record a baseline: {shlex.join(words)} --xai-update"
        else:
            advice = f"Rerun: {shlex.join(words)}" + " --xai-update" * self._options.update
        text = result.failure_text(verdict.failures, verdict.failed_rules)
        return printable(f"{text}\n\n{advice}")
