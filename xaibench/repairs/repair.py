"""Spend a budget of training rows where a model is wrong, and measure what that did."""

import sys
import time
from dataclasses import replace
from typing import Any

import pandas as pd

from xaibench.checks import finite_number
from xaibench.data.draws import Draws
from xaibench.data.reading import Labelled, read_rows
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.data.rows import Base, Rows, checked_rows
from xaibench.data.specific import STABLE_ROWS
from xaibench.diagnosis.causes import coverage, summarise
from xaibench.evaluation.plan import Plan
from xaibench.evaluation.result import Result
from xaibench.models.model import Model
from xaibench.repairs.history import History
from xaibench.repairs.lessons import Lessons
from xaibench.repairs.proving import RESERVED_SHARE, until_proved
from xaibench.repairs.skill import Skill, cross_validated, skill_on
from xaibench.repairs.summary import Repair
from xaibench.repairs.teaching import teach
from xaibench.repairs.trainer import Fit, Trainer
from xaibench.rules.problem import Problem, draws_for

ROWS_PER_CONDITION = 10


def repair(
    problem: Problem,
    estimator: Any,
    *,
    rows: int = 2_400,
    training: Labelled | None = None,
    held_out: Labelled | None = None,
    background: Any = None,
    cutoff: float | None = None,
    prove: bool = False,
    seconds: float = 30.0,
    progress: bool = True,
    seed: int = 0,
) -> Repair:
    """Fit clones of `estimator`, adding rows that it gets wrong and that the rules can label.

    Args:
        rows: The budget of generated rows. Half are spread over the rules, and half follow the
            model's mistakes. If an earlier fit is clearly better than the last, it is returned
            with its fewer rows.
        training: Your own pair (X, y), to add the rows to. Labels that break a rule are corrected
            in a copy. `before` is the model trained on the pair as it is; without one, on `rows`
            rows of the default recipe.
        held_out: Another pair (X, y), to measure skill on. Without it, skill is cross-validated
            on `training`, which takes six more fits.
        background: Real rows to test the rules on; by default, those of `held_out`. New rows are
            built on those of `training` or, with no `training`, on one half of these.
        cutoff: The least probability of the accepting label at which a row is accepted.
        prove: Whether to keep a quarter of the rows for a proof's counterexamples.
        seconds: The time for those proofs and the fits between them.
        progress: Whether to write a line per round, and the verdict, to standard error.
        seed: Fixes every draw, and each `random_state` that the estimator leaves unset.
    """
    from xaibench.repairs.guard import Guard  # scikit-learn takes a second to import.

    started = time.perf_counter()
    draws = draws_for(problem, seed, background)
    rows = checked_rows("rows", rows, problem, ROWS_PER_CONDITION * (len(problem.conditions) + 1))
    if finite_number("seconds", seconds) <= 0:
        raise ValueError(f"seconds must be above 0, not {seconds}")
    history = None if training is None else History(problem, training, "training")
    unseen = None if held_out is None else History(problem, held_out, "held_out")
    teaching, testing = _teaching_and_testing(draws, history, unseen)
    if background is None and unseen is None and problem.gives_labels:
        general = testing.recipe(STABLE_ROWS, DEFAULT_RECIPE, "general")
    else:
        general = testing.general(STABLE_ROWS)
    plan = Plan(problem, testing, general, STABLE_ROWS)

    def scored(fit: Fit, method: str) -> Result:
        result = plan.ask(fit.model)
        covered = summarise(coverage(problem, fit.X, fit.y)) if problem.conditions else None
        settings: dict[str, Any] = result.settings | {"method": method, "rows": len(fit.y)}
        spent = time.perf_counter() - started
        return replace(result, coverage=covered, settings=settings, seconds=spent)

    def say(line: str) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    unrepaired = [] if history else [teaching.training(rows, DEFAULT_RECIPE)[0]]
    trainer = Trainer(problem, estimator, draws, cutoff, history, unrepaired)
    before = scored(trainer.first, "before repair")
    lessons = Lessons(problem, teaching.background, draws.seed)
    reserved = int(RESERVED_SHARE * rows) if prove else 0
    fit, proof = teach(lessons, trainer, rows - reserved, say), None
    if prove:
        fit, proof = until_proved(lessons, trainer, fit, rows, seconds, say)
    skill_before, skill_after = _skills(trainer, fit, history, unseen, draws)
    guard = Guard(problem, trainer.first.model.model, cutoff=cutoff)
    repaired = Repair(
        X=fit.X,
        y=fit.y,
        model=fit.model.model,
        before=before,
        after=scored(fit, "repair"),
        skill_before=skill_before,
        skill_after=skill_after,
        relabelled=history.relabelled()
        if history
        else pd.DataFrame(columns=["was", "now", "rule"]),
        proof=proof,
        cures=trainer.cures.notes,
        guard=guard,
        guarded=plan.ask(Model(guard), explain=False),
        overlap=_overlap(plan, fit.X),
    )
    say(repaired.verdict)
    return repaired


def _teaching_and_testing(
    draws: Draws, history: History | None, unseen: History | None
) -> tuple[Draws, Draws]:
    """Where new rows come from, and where test rows come from."""
    if history is None:
        if not draws.policy.gives_labels:
            raise ValueError(
                "these rules do not give every row a label, as with sufficient=False, so repair "
                "needs yours: pass training=(X, y)"
            )
        return draws.for_training_and_testing()
    if draws.background is not None:
        return draws.on(history.rows), draws
    if unseen is None and (undeclared := history.rows.base.undeclared):
        raise ValueError(
            f"the training data has the undeclared columns {undeclared}, so test rows need real "
            "values for them: pass held_out=(X, y), or held-out rows as background="
        )
    return draws.on(history.rows), draws.on((unseen or history).rows)


def _skills(
    trainer: Trainer, fit: Fit, history: History | None, unseen: History | None, draws: Draws
) -> tuple[Skill, Skill] | tuple[None, None]:
    if unseen:
        return skill_on(unseen, trainer.first.model), skill_on(unseen, fit.model)
    if not history:
        return None, None
    return (
        cross_validated(
            history, lambda kept: trainer.unrepaired([], kept).model, draws.stream("folds")
        ),
        cross_validated(
            history,
            lambda kept: trainer.repaired(fit.added, kept, fit.start).model,
            draws.stream("folds"),
        ),
    )


def _overlap(plan: Plan, X: Any) -> dict[str, float]:
    """Rows built on real ones are compared by their declared columns."""

    def declared(rows: Rows) -> pd.Index[Any]:
        return pd.Index(
            Base(plan.problem, {name: rows[name] for name in plan.problem.variables}).hashes
        )

    trained_on = declared(read_rows(plan.problem, X, "the training data"))
    return {
        str(place): float(declared(probes.rows).isin(trained_on).mean())
        for place, probes in plan.sets.items()
        if len(probes.rows)
    }
