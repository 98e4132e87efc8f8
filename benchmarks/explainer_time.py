"""Where an explainer audit's CPU time goes: python -m benchmarks.explainer_time."""

import time
from collections import Counter
from contextlib import ExitStack
from functools import wraps
from unittest import mock

from lime.lime_tabular import LimeTabularExplainer
from sklearn.pipeline import Pipeline, make_pipeline

import xaibench as xb
from xaibench.explainers.sheet import Sheet
from xaibench.explainers.subjects import RulesAsModel
from xaibench.explainers.with_lime import Column
from xaibench.paper.running import built_in_model
from xaibench.plugin.threads import one_thread
from xaibench.text import plain_table

OURS = "xaibench"
# The libraries call back into xaibench for frames and answers, and that time is ours again.
OWNERS = [
    (LimeTabularExplainer, "__init__", "lime"),
    (LimeTabularExplainer, "explain_instance", "lime"),
    (Pipeline, "predict", "model"),
    (Pipeline, "predict_proba", "model"),
    (Column, "cells", OURS),
    (Sheet, "joined", OURS),
    (xb.Model, "answer_frame", OURS),
    (RulesAsModel, "_acceptance", OURS),
]


class Clock:
    """Charges each moment to the innermost of the watched functions."""

    def __init__(self) -> None:
        self.seconds, self._stack, self._since = Counter(), [OURS], time.process_time()

    def charge(self) -> None:
        now = time.process_time()
        self.seconds[self._stack[-1]] += now - self._since
        self._since = now

    def watched(self, function, owner):
        @wraps(function)
        def call(*arguments, **options):
            self.charge()
            self._stack.append(owner)
            try:
                return function(*arguments, **options)
            finally:
                self.charge()
                self._stack.pop()

        return call


def trained(problem, name):
    estimator = make_pipeline(problem.encoder(), built_in_model(name, problem))
    return estimator.fit(*xb.training_set(problem, 2_400))


def lime_row(problem, name, rows):
    model, clock = trained(problem, name), Clock()
    with ExitStack() as patches:
        for kind, method, owner in OWNERS:
            watched = clock.watched(
                vars(kind)[method] if kind is not Pipeline else vars(kind)[method].fn, owner
            )
            patches.enter_context(mock.patch.object(kind, method, watched))
        xb.audit_explainer(problem, model, "lime", rows=rows)
    clock.charge()
    parts = [clock.seconds[owner] for owner in ("lime", "model", OURS)]
    return [
        problem.name,
        name,
        str(rows),
        *(f"{s:.2f}" for s in parts),
        f"{parts[-1] / sum(parts):.0%}",
    ]


def main() -> None:
    welfare = xb.catalog.welfare()
    model, started = trained(welfare, "boosting"), time.process_time()
    result = xb.audit_explainer(welfare, model, "shap")
    print(f"{result.model} on welfare: {time.process_time() - started:.1f} s, with shap's import\n")
    age, local = xb.Integer("age", 0, 100), xb.Boolean("local")
    small = xb.Problem({"adult": age >= 18, "local": local}, name="two columns")
    cases = [(welfare, "boosting", 10), (xb.catalog.tort(), "tree", 50), (small, "tree", 50)]
    header = ["problem", "model", "rows", "lime s", "model s", "xaibench s", "our share"]
    print(plain_table([header, *(lime_row(*case) for case in cases)], text_columns=2))


if __name__ == "__main__":
    with one_thread():
        main()
