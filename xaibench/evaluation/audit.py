"""Test a model that is already trained."""

from dataclasses import replace
from typing import Any

from xaibench.data.reading import Labelled
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.diagnosis.causes import coverage, summarise
from xaibench.evaluation.plan import plan
from xaibench.evaluation.result import Result
from xaibench.models.model import Model
from xaibench.rules.problem import Problem


def audit(
    problem: Problem,
    model: Any,
    *,
    background: Any = None,
    training: Labelled | None = None,
    rows: int = STABLE_ROWS,
    specific_rows: SpecificRows | None = None,
    budget: int | None = None,
    explain: bool = True,
    progress: bool = True,
    seed: int = 0,
) -> Result:
    """Score an `xb.Model`, or anything that one can be made of.

    Args:
        background: Real rows. They are the general set and each rule's real set, and supply every
            column of the other sets but the rule's own.
        training: The pair (X, y) that the model learned from, to show the cause beside each gap.
        rows: Rows in the general set and in each specific set, where those are generated.
        specific_rows: Another size for the specific sets, or "exhaustive".
        budget: The most rows that the model may be asked about, diagnosis included.
        explain: False leaves out the findings: counterexamples, boundaries and accounts.
        progress: Whether a long audit writes a line to standard error now and then.
        seed: Fixes every draw.
    """
    model = Model.of(model)
    sizes: dict[str, Any] = {"rows": rows, "specific_rows": specific_rows, "budget": budget}
    planned = plan(problem, background=background, seed=seed, **sizes)
    covered = None if training is None else summarise(coverage(problem, *training))
    return replace(planned.ask(model, explain=explain, progress=progress), coverage=covered)
