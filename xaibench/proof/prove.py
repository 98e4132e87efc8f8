"""`prove`, and the Proof that it returns."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaibench.checks import finite_number, whole_number
from xaibench.data.frames import stacked
from xaibench.data.reading import label_series
from xaibench.evaluation.provenance import versions
from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.evaluation.scoring import GENERAL_SET
from xaibench.evaluation.verdicts import REFUTED, UNKNOWN, Status, Verdict, overall
from xaibench.models.model import Model
from xaibench.proof.examples import Examples, finding
from xaibench.proof.first_look import first_look, general_score, scores_of
from xaibench.proof.limits import Clock
from xaibench.proof.prover import Prover
from xaibench.proof.shrinking import shrunk
from xaibench.rules import GENERAL
from xaibench.rules.problem import Problem, draws_for
from xaibench.rules.rule import Answered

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
        labelled = [part for part in parts if part.labels.notna().all()]
        if not labelled:
            return parts[0].rows[:0], parts[0].labels[:0]
        labels = pd.concat([part.labels for part in labelled], ignore_index=True)
        return stacked([part.rows for part in labelled]), labels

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

    nothing = Examples.none(seen[GENERAL_SET].probes.rows)
    verdicts, found = {}, {}
    for name in [*problem.rules, *[GENERAL] * (GENERAL in prover.claims)]:
        if name not in prover.claims:
            verdicts[name], found[name] = _on_its_own_rows(problem, name, seen, examples, nothing)
            continue
        status, reason, points = prover.rulings[name]
        verdicts[name], found[name] = Verdict(status, reason), nothing
        if points is not None:
            claim = prover.claims[name]
            found[name] = Examples.of(claim, shrunk(claim, points[:examples], clock))

    general = general_score(problem, seen[GENERAL_SET])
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
            name: finding(problem, name, each, model, prover.domain)
            for name, each in found.items()
            if len(each.rows)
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
            model.frame(each.rows),
            label_series(problem.labels, each.expected),
            None if each.partners is None else model.frame(each.partners),
        )
        for name, each in found.items()
    }
    decision = rules.pop(GENERAL, None)
    return Proof(rules, decision, result)


def _on_its_own_rows(
    problem: Problem, name: str, seen: dict[Place, Answered], most: int, nothing: Examples
) -> tuple[Verdict, Examples]:
    """A user's own kind of rule judges only the rows that it makes."""
    rule = problem.rules[name]
    for place, answered in seen.items():
        if place.rule == name and len(wrong := np.flatnonzero(rule.wrong(answered))):
            probes = answered.probes.take(wrong[:most])
            examples = Examples(probes.rows, probes.partners, rule.expected(probes.rows))
            return Verdict(REFUTED, "among its test rows"), examples
    reason = f"a rule of the kind {type(rule).__name__} can only be tested on its own rows"
    return Verdict(UNKNOWN, reason), nothing
