"""`prove`, and the Proof that it returns."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaibench.checks import finite_number, whole_number
from xaibench.data.frames import stacked, user_frame
from xaibench.data.reading import label_series
from xaibench.evaluation.provenance import versions
from xaibench.evaluation.result import Result
from xaibench.evaluation.scoring import GENERAL_SET, general_score
from xaibench.evaluation.verdicts import Status, Verdict, overall
from xaibench.models.model import Model
from xaibench.proof.examples import finding
from xaibench.proof.first_look import first_look, scores_of
from xaibench.proof.limits import Clock
from xaibench.proof.prover import Prover
from xaibench.proof.shrinking import shrunk
from xaibench.rules import GENERAL
from xaibench.rules.problem import Problem, draws_for
from xaibench.rules.rule import Probes

SHRINKING_SHARE = 0.05


@dataclass(frozen=True)
class RuleProof:
    """The verdict on one rule, or on the whole decision.

    Attributes:
        reason: How it was settled, or why it was not.
        rows: Rows that the model gets wrong, in the form that it is given. Empty unless refuted.
        labels: What the rules demand of each of those rows. Empty cells for a rule about pairs.
        partners: For a rule about pairs, the second row of each.
    """

    status: Status
    reason: str
    rows: Any
    labels: pd.Series[Any]
    partners: Any = None


@dataclass(frozen=True, repr=False)
class Proof:
    """`decision` is None where the problem has no plain conditions, and so no decision."""

    rules: dict[str, RuleProof]
    decision: RuleProof | None
    result: Result

    @property
    def status(self) -> Status:
        """Refuted if anything is, proved if everything is, and otherwise unknown."""
        return overall(self.result.verdicts)

    @property
    def domain(self) -> dict[str, str]:
        """For each column, the values that the verdicts cover."""
        return self.result.domain

    def counterexamples(self) -> tuple[Any, pd.Series[Any]]:
        """Every wrong row that the rules give a label, as a pair (X, y) to train on."""
        parts = [*self.rules.values(), *filter(None, [self.decision])]
        labelled = [part for part in parts if part.labels.notna().any()]
        if not labelled:
            return parts[0].rows[:0], parts[0].labels[:0]
        labels = pd.concat([part.labels for part in labelled], ignore_index=True)
        rows = user_frame(stacked([part.rows for part in labelled]), "the counterexamples")
        first = np.sort(np.unique(rows.row_ids(rows.columns), return_index=True)[1])
        return rows.take(first, {}), labels.take(first).reset_index(drop=True)

    def __repr__(self) -> str:
        return repr(self.result)

    def _repr_html_(self) -> str:
        return self.result._repr_html_()


def prove(
    problem: Problem,
    model: Any,
    *,
    seconds: float = 10.0,
    background: Any = None,
    examples: int = 5,
    seed: int = 0,
) -> Proof:
    """Prove that a model follows each rule on every row, or find rows on which it does not.

    Args:
        model: An `xb.Model`, or anything that one can be made of.
        seconds: For the whole call. What is not settled by then is unknown.
        background: Real rows. They give the columns their types, supply the undeclared ones, and
            widen the domain to hold each of them.
        examples: The most wrong rows to return for each rule.
        seed: Fixes every draw.
    """
    if finite_number("seconds", seconds) <= 0:
        raise ValueError(f"seconds must be above 0, not {seconds}")
    examples = whole_number("examples", examples, minimum=1)
    started, clock = time.perf_counter(), Clock(seconds)
    draws, model = draws_for(problem, seed, background), Model.of(model)
    seen = first_look(problem, draws, model, clock.part(0.5))
    prover = Prover(problem, draws, model, clock.part(1 - SHRINKING_SHARE))
    prover.run(seen)

    verdicts = {name: Verdict(*ruling[:2]) for name, ruling in prover.rulings.items()}
    found = {}
    for name, (_, _, wrong) in prover.rulings.items():
        claim = prover.claims.get(name)
        if wrong is None:
            wrong = seen[GENERAL_SET].probes.take(np.empty(0, int))
        elif isinstance(wrong, Probes):
            wrong = wrong.take(np.arange(min(examples, len(wrong.rows))))
        else:
            assert claim is not None
            wrong = claim.probes(shrunk(claim, wrong[:examples], clock))
        found[name] = wrong, (claim or problem.rules[name]).expected(wrong.rows)

    general = general_score(seen[GENERAL_SET])
    refuses_all = getattr(general, "accepted", None) == 0
    result = Result(
        problem=problem.name,
        identity=problem.identity,
        stream_key=problem.stream_key,
        model=model.name,
        seed=draws.seed,
        general=general,
        **scores_of(problem, seen),  # type: ignore[arg-type]
        verdicts=verdicts,
        domain=prover.domain.stated(),
        findings={
            name: finding(problem, name, wrong, expected, model, prover.domain)
            for name, (wrong, expected) in found.items()
            if len(expected)
        },
        notes=(f"the model accepts none of {general.rows:,} ordinary rows",) * refuses_all,
        settings={"method": "prove"},
        rounds=model.rounds,
        seconds=time.perf_counter() - started,
        versions=dict(versions()),
    )
    rules = {
        name: RuleProof(
            verdicts[name].status,
            verdicts[name].reason,
            model.frame(wrong.rows),
            label_series(problem.labels, expected),
            None if wrong.partners is None else model.frame(wrong.partners),
        )
        for name, (wrong, expected) in found.items()
    }
    decision = rules.pop(GENERAL, None)
    return Proof(rules, decision, result)
