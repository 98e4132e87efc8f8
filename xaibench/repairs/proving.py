"""Feed a proof's counterexamples to the next fit, until there are none or the budget ends."""

import time

from xaibench.data.reading import read_rows
from xaibench.evaluation.verdicts import REFUTED
from xaibench.proof.prove import Proof, prove
from xaibench.repairs.lessons import Lessons
from xaibench.repairs.teaching import Say
from xaibench.repairs.trainer import Fit, Trainer

RESERVED_SHARE = 0.25
PROOF_ROUNDS = 8
FIRST_LESSON = 100  # Past those of teaching, so that the candidates are fresh.
EXAMPLES = 20
SHORTEST_PROOF = 1.0


def until_proved(
    lessons: Lessons, trainer: Trainer, fit: Fit, rows: int, seconds: float, say: Say
) -> tuple[Fit, Proof]:
    """The last fit, and the proof of that very fit. `rows` counts those that it has already."""
    problem, deadline = lessons.problem, time.monotonic() + seconds
    # Counterexamples become training rows, so they are never built on held-out ones.
    background = None if lessons.real is None else lessons.real.frame()
    for done in range(PROOF_ROUNDS + 1):
        left = max(deadline - time.monotonic(), SHORTEST_PROOF)
        proof = prove(
            problem,
            fit.model,
            seconds=left,
            background=background,
            examples=EXAMPLES,
            seed=lessons.seed,
        )
        spent = sum(map(len, fit.added))
        say(f"proof {done + 1}: {spent:,} new rows, {proof.status}")
        wrong, _ = proof.counterexamples()
        spare = done < PROOF_ROUNDS and spent < rows and time.monotonic() < deadline
        if proof.status != REFUTED or not len(wrong) or not spare:
            break
        share = -(-(rows - spent) // (PROOF_ROUNDS - done))
        found = read_rows(problem, wrong, "a counterexample")
        added = lessons.from_counterexamples(fit.model, found, share, FIRST_LESSON + done)
        fit = trainer.repaired([*fit.added, added], start=fit.start)
    return fit, proof
