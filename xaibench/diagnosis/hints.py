"""Signs that a model was wired up wrongly, and not merely that it is a poor one."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from xaibench.data.background import MIN_ROWS
from xaibench.data.rows import Rows
from xaibench.logic.expressions import UNKNOWN
from xaibench.logic.policy import ACCEPTED, REFUSED
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Answered, Answers

SWAPPED = 0.2  # Accepting the refused this much more often than the others is no accident.


def hints(
    problem: Problem,
    general: Answered,
    by_rule: Mapping[str, Mapping[str, Answered]],
    answers_to: Callable[[Rows], Answers],
) -> Iterator[str]:
    rows, accepted = general.probes.rows, general.answers.outcomes == ACCEPTED
    sides = [accepted[rows.outcomes == outcome] for outcome in (REFUSED, ACCEPTED)]
    if len(problem.labels) == 2 and min(map(len, sides)) >= MIN_ROWS:
        refused, others = (side.mean() for side in sides)
        if refused > others + SWAPPED:
            yield (
                f"the model gives {problem.labels[1]!r} to {refused:.0%} of the rows that the "
                f"rules do not, and to {others:.0%} of the others. Are the labels swapped? "
                "They go as labels=(refused, accepted)"
            )
    asked = (r for sets in by_rule.values() for each in sets.values() for r in each.probes.asked)
    made = [each for each in asked if each.changed]
    if made and not any(_moves(each, answers_to) for each in made):
        yield (
            f"the model's answers never change with any of {list(problem.rule_variables)}. "
            "If it should read them, check that it does not read a stored prediction or a "
            "column computed from them"
        )


def _moves(rows: Rows, answers_to: Callable[[Rows], Answers]) -> bool:
    now, before = answers_to(rows).outcomes, answers_to(rows.unchanged()).outcomes
    # Under a budget the real row may not have been asked about, but others made from it were.
    first = np.empty(rows.base.size, np.int8)
    first[rows.origin] = np.where(before == UNKNOWN, now, before)
    return bool((first[rows.origin] != now).any())
