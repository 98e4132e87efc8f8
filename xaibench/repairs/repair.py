"""Spend a budget of training rows where a model is wrong."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from xaibench.data.draws import Draws
from xaibench.data.frames import stacked
from xaibench.data.reading import Labelled, label_series, read_labelled, read_rows
from xaibench.data.recipes import DEFAULT_RECIPE, require_labels
from xaibench.data.rows import Base, Rows, checked_rows
from xaibench.data.specific import STABLE_ROWS
from xaibench.diagnosis.causes import coverage, summarise
from xaibench.evaluation.plan import Plan
from xaibench.evaluation.result import Result
from xaibench.logic.expressions import Array
from xaibench.logic.policy import ACCEPTED
from xaibench.models.model import Model
from xaibench.models.training import fit, fresh_copy
from xaibench.repairs.lessons import Lessons
from xaibench.rules import GENERAL, SPECIFIC
from xaibench.rules.problem import Problem, draws_for
from xaibench.text import percent, plain_table

ROUNDS = 8  # With a fit before and one after, ten fits in all.
ROWS_PER_CONDITION = 10
NOTICEABLE = 0.01


@dataclass(frozen=True)
class Repair:
    """`overlap` is, per test set, the share of its rows that are also training rows."""

    X: pd.DataFrame
    y: pd.Series[Any]
    model: Any
    before: Result
    after: Result
    overlap: dict[str, float]

    @property
    def helped(self) -> bool:
        """The worst set gained a point of balanced accuracy, or nine tenths of what it lacked."""
        before, after = _lowest(self.before), _lowest(self.after)
        return after - before > min(NOTICEABLE, 0.9 * (1 - before))

    @property
    def verdict(self) -> str:
        before, after = percent(_lowest(self.before)), percent(_lowest(self.after))
        return (
            f"Repair {'helped' if self.helped else 'did not help'}: the worst test set went from "
            f"{before}% to {after}% balanced accuracy."
        )

    def __repr__(self) -> str:
        rows = [["test set", "balanced % before", "after", "% also trained on"]]
        for name, share in self.overlap.items():
            scores = (result.scores[name].balanced_accuracy for result in (self.before, self.after))
            rows.append([name, *map(percent, scores), percent(share)])
        return f"{plain_table(rows)}\n\n{self.verdict}"


def repair(
    problem: Problem,
    estimator: Any,
    *,
    rows: int,
    training: Labelled | None = None,
    background: Any = None,
    progress: bool = True,
    seed: int = 0,
) -> Repair:
    """Fit clones of `estimator` ten times, adding twin rows that it gets wrong.

    Args:
        rows: The budget of generated rows. Half are twins for every condition; half follow the
            model's mistakes. If an earlier fit is clearly better than the last, it is returned
            with its fewer rows.
        training: Your own pair (X, y), to add the rows to. `before` is then the model trained on
            it alone; otherwise, on `rows` rows of the default recipe.
        background: Real rows to test on. New rows are built on those of `training` or, with no
            `training`, on one half of these, and the other half is tested on.
        progress: Whether to write a line per round, and the verdict, to standard error.
        seed: Fixes every draw, and each `random_state` that the estimator leaves unset.
    """
    started = time.perf_counter()
    draws = draws_for(problem, seed, background)
    require_labels(problem)
    rows = checked_rows("rows", rows, problem, ROWS_PER_CONDITION * (len(problem.conditions) + 1))
    own, teaching, testing = _starting_point(draws, training)
    lessons = Lessons(teaching, hide_noise=background is None and training is None)
    general = (
        testing.general(STABLE_ROWS)
        if background is not None
        else testing.recipe(STABLE_ROWS, DEFAULT_RECIPE, "general")
    )
    plan = Plan(problem, testing, general, STABLE_ROWS)

    def trained(X: pd.DataFrame, y: pd.Series[Any]) -> Any:
        return fit(fresh_copy(estimator, draws.stream("model")), stacked([X]), y.copy())

    def scored(model: Any, data: Labelled, method: str) -> Result:
        result = plan.ask(Model.of(model))
        return replace(
            result,
            coverage=summarise(coverage(problem, *data)),
            settings=result.settings | {"method": method, "rows": len(data[0])},
            seconds=time.perf_counter() - started,
        )

    def say(line: str) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    unrepaired = own or _joined(None, [teaching.training(rows, DEFAULT_RECIPE)[0]])
    before = scored(trained(*unrepaired), unrepaired, "before repair")
    (X, y), model = _teach(lessons, trained, own, rows, say)
    repaired = Repair(X, y, model, before, scored(model, (X, y), "repair"), _overlap(plan, X))
    say(repaired.verdict)
    return repaired


def _teach(
    lessons: Lessons,
    trained: Callable[[pd.DataFrame, pd.Series[Any]], Any],
    own: Labelled | None,
    rows: int,
    say: Callable[[str], None],
) -> tuple[Labelled, Any]:
    """The last fit and its rows, or an earlier one's if that was clearly better."""
    added = [lessons.opening(rows // 2)]
    fewest_wrong, best = math.inf, None
    for lesson in range(1, ROUNDS + 1):
        spent = sum(map(len, added))
        if not (share := (rows - spent) // (ROUNDS + 1 - lesson)):
            continue
        data = _joined(own, added)
        model = trained(*data)
        chosen, wrong = lessons.from_mistakes(_accepts(model), share, lesson)
        added.append(chosen)
        say(f"repair {lesson}/{ROUNDS}: {spent:,} new rows, wrong on {wrong:.1%} of fresh pairs")
        if wrong <= fewest_wrong:
            fewest_wrong, best = wrong, (data, model)

    data = _joined(own, added)
    model = trained(*data)
    # Any one fit can go astray, as when a network stops on a plateau.
    wrong = lessons.share_wrong(_accepts(model), ROUNDS + 1)
    if best and wrong > fewest_wrong + NOTICEABLE:
        say(f"the last fit is wrong on {wrong:.1%}, so the one wrong on {fewest_wrong:.1%} is kept")
        return best
    return data, model


def _starting_point(
    draws: Draws, training: Labelled | None
) -> tuple[Labelled | None, Draws, Draws]:
    """The user's own rows; where new rows come from; where test rows come from."""
    if training is None:
        return None, *draws.for_training_and_testing()
    rows, outcomes = read_labelled(draws.policy, training)
    own = rows.frame(), label_series(draws.policy.labels, outcomes)
    if draws.background is None and (undeclared := rows.base.undeclared):
        raise ValueError(
            f"the training data has the undeclared columns {undeclared}, so test rows need real "
            "values for them: pass held-out rows as background="
        )
    return own, draws.on(rows), draws.on(rows) if draws.background is None else draws


def _joined(own: Labelled | None, added: list[Rows]) -> Labelled:
    frames = [rows.frame() for rows in added]
    labels = [label_series(rows.policy.labels, rows.outcomes) for rows in added]
    if own:
        frames, labels = [own[0], *frames], [own[1], *labels]
    return stacked(frames), pd.concat(labels, ignore_index=True)


def _accepts(model: Any) -> Callable[[Rows], Array]:
    return lambda rows: Model.of(model).answer(rows).outcomes == ACCEPTED


def _overlap(plan: Plan, X: Any) -> dict[str, float]:
    def declared(rows: Rows) -> pd.Index[Any]:
        return pd.Index(
            Base(plan.problem, {name: rows[name] for name in plan.problem.variables}).hashes
        )

    trained_on = declared(read_rows(plan.problem, X, "the training data"))
    return {
        place.rule: float(declared(probes.rows).isin(trained_on).mean())
        for place, probes in plan.sets.items()
        if place.test_set in (GENERAL, SPECIFIC)
    }


def _lowest(result: Result) -> float:
    return min(score.followed or 0 for score in result.scores.values())
