"""Fit, add the rows that the fit gets wrong, and fit again."""

import math
from collections.abc import Callable
from dataclasses import replace

from xaibench.repairs.candidates import joined
from xaibench.repairs.lessons import Lessons
from xaibench.repairs.trainer import Fit, Trainer

ROUNDS = 8  # With a fit before and one after, ten fits in all.
SMOOTH_ROUNDS, SMOOTH_STARTS = 3, 3  # A network gains more from a new start than from a round.
NOTICEABLE = 0.01

Say = Callable[[str], None]


def teach(lessons: Lessons, trainer: Trainer, rows: int, say: Say) -> Fit:
    """The last fit, or an earlier one if that was clearly better."""
    if not (opening := lessons.opening(rows // 2)):
        return trainer.repaired(trainer.first.added)
    fit, rounds = trainer.repaired([joined(opening)[0]]), ROUNDS
    if lessons.needs_margin(fit.model, opening):
        say("the estimator draws no sharp line, so new rows keep a margin from each threshold")
        lessons, rounds = replace(lessons, smooth=True), SMOOTH_ROUNDS
        fit = trainer.repaired([lessons.with_margin(opening)])

    fewest_wrong, best = math.inf, fit
    for lesson in range(1, rounds + 1):
        spent = sum(map(len, fit.added))
        if not (share := (rows - spent) // (rounds + 1 - lesson)):
            continue
        chosen, wrong = lessons.from_mistakes(fit.model, share, lesson, fit.added)
        say(f"repair {lesson}/{rounds}: {spent:,} new rows, wrong on {wrong:.1%} of fresh ones")
        if wrong <= fewest_wrong:
            fewest_wrong, best = wrong, fit
        fit = trainer.repaired([*fit.added, chosen])

    # Any one fit can go astray, as when a network stops on a plateau.
    starts = range(1, SMOOTH_STARTS) if lessons.smooth else ()
    fits = [fit, *(trainer.repaired(fit.added, start=start) for start in starts)]
    shares = lessons.shares_wrong([each.model for each in fits], rounds + 1)
    if (wrong := min(shares)) > fewest_wrong + NOTICEABLE:
        say(f"the last fit is wrong on {wrong:.1%}, so the one wrong on {fewest_wrong:.1%} is kept")
        return best
    return fits[shares.index(wrong)]
