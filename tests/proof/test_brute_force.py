"""Every verdict against the model's own answers on every row. PROOF_CASES=1000 runs that many."""

import os
import re

import numpy as np
import pytest

import xaibench as xb
from tests.proof.cases import random_case
from xaibench.data.reading import read_rows
from xaibench.proof import atoms
from xaibench.proof.limits import Clock
from xaibench.proof.prover import Prover
from xaibench.rules.paired import Invariant, Monotone
from xaibench.rules.problem import draws_for
from xaibench.tables.rule import RowRule

CASES = int(os.environ.get("PROOF_CASES", 42))
PROVED_FALSELY_WITH_PRESOLVE = (588, 864, 907)
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def brute_force(case):
    problem, rows = case.problem, read_rows(case.problem, case.rows, "the rows")
    said = case.model.answer(rows).outcomes
    wrong = (rows.outcomes >= 0) & (said != rows.outcomes)
    broken = {}
    for name, rule in problem.rules.items():
        table = said.reshape(case.shape)
        axes = tuple(list(case.rows).index(variable) for variable in rule.variables)
        if isinstance(rule, Invariant):
            broken[name] = np.ptp(table, axis=axes)
        elif isinstance(rule, Monotone):
            filled = table.take(range(case.shape[axes[0]] - rule.variable.missing), axes[0])
            broken[name] = rule.sign * np.diff(filled, axis=axes[0]) < 0
        elif isinstance(rule, RowRule):
            own = rows.outcomes == problem.labels.index(rule.outcome)
            broken[name] = wrong & own & (rule.condition.evaluate(rows) == 1)
        else:
            broken[name] = rule.at_stake(name, rows) & (said != rule.expected(rows))
    if problem.conditions:
        broken["general"] = wrong if problem.gives_labels else wrong & (rows.outcomes == 0)
    return {name: "refuted" if each.any() else "proved" for name, each in broken.items()}


@pytest.mark.parametrize("seed", sorted({*range(CASES), *PROVED_FALSELY_WITH_PRESOLVE}))
def test_exact_reasoning_alone_agrees(seed, monkeypatch):
    """Spaces this small would be enumerated, so the other steps are left out."""
    case = random_case(seed)
    if seed % 5 < 2:  # Numbers are then cut by bisection, as those of a wide range are.
        monkeypatch.setattr("xaibench.proof.axes.FEW_VALUES", 0)
    if seed % 4:  # Bounds then go before the solver, as they do for a large model.
        monkeypatch.setattr("xaibench.proof.exact.FEW_LEAVES", 0)
    if seed % 5 == 0:
        tabulated = atoms.is_tabulated

        def unless_linear(atom, domain):
            solved = atom.cuts is None and atoms.is_linear(atom, domain)
            return not solved and tabulated(atom, domain)

        monkeypatch.setattr("xaibench.proof.events.is_tabulated", unless_linear)
        monkeypatch.setattr("xaibench.proof.atoms.is_tabulated", unless_linear)
    draws = draws_for(case.problem, seed, case.background)
    prover = Prover(case.problem, draws, case.model, Clock(80))
    prover.reason_exactly()
    found = {name: ruling.status for name, ruling in prover.rulings.items()}
    assert found == brute_force(case), {each.reason for each in prover.rulings.values()}


@pytest.mark.parametrize("seed", range(CASES // 4))
def test_prove_agrees_and_its_rows_are_wrong(seed):
    case = random_case(seed)
    try:
        proof = xb.prove(case.problem, case.model, background=case.background, seconds=600)
    except ValueError as error:
        if idle := re.search(r"'(\w+)' .* never matters while it is (true|false)", str(error)):
            truths = read_rows(case.problem, case.rows, "the rows").truths()
            so = truths[idle[1]] == (idle[2] == "true")
            assert not (so & case.problem.turns_on(idle[1], truths)).any()
        else:
            assert "broken by the decision itself" in str(error)
            assert "refuted" in brute_force(case).values()
        return
    assert {name: v.status for name, v in proof.result.verdicts.items()} == brute_force(case)

    def said(frame):
        return case.model.answer_frame(case.problem, frame).outcomes

    for each in proof.rules.values():
        assert bool(len(each.rows)) == (each.status == "refuted")
        if each.partners is not None:
            assert (said(each.rows) != said(each.partners)).all()
    X, y = proof.counterexamples()
    if len(X):
        assert case.problem.label(X).tolist() == y.tolist()
        assert (np.take(case.problem.labels, said(X)) != y).all()
