"""The first and cheapest step: a small audit, on each rule's own edges and test rows."""

from collections.abc import Iterator

from xaibench.data.draws import Draws
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.evaluation.interview import Interview
from xaibench.evaluation.scorecard import Place
from xaibench.evaluation.scoring import GENERAL_SET
from xaibench.models.model import Model
from xaibench.proof.limits import Clock
from xaibench.rules import RULE_SETS
from xaibench.rules.conditional import Conditional
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Answered, Probes
from xaibench.rules.scores import AnyScore, Tally

ROWS = 1_000


def first_look(problem: Problem, draws: Draws, model: Model, clock: Clock) -> dict[Place, Answered]:
    """The rules that the time allows are tested in turn."""
    interview = Interview(model)
    found: dict[Place, Answered] = {}
    for sets in _sets(problem, draws):
        interview.ask(rows for probes in sets.values() for rows in probes.asked)
        found |= {at: Answered(p, *map(interview.answers, p.asked)) for at, p in sets.items()}
        if not clock.left:
            break
    return found


def scores_of(problem: Problem, seen: dict[Place, Answered]) -> dict[str, dict[str, AnyScore]]:
    """By test set and rule."""
    scores: dict[str, dict[str, AnyScore]] = {test_set: {} for test_set in RULE_SETS}
    scores["specific"] = dict.fromkeys(problem.rules, Tally(rows=0, violations=0))
    for (name, test_set), answered in seen.items():
        if name in problem.rules:
            scores[test_set][name] = problem.rules[name].score(answered)
    return scores


def _sets(problem: Problem, draws: Draws) -> Iterator[dict[Place, Probes]]:
    yield {GENERAL_SET: Probes(draws.general(max(ROWS, 2 * len(problem.rules)), DEFAULT_RECIPE))}
    for name, rule in problem.rules.items():
        sets = {}
        try:
            for test_set, probes in rule.probes(name, draws, ROWS):
                sets[Place(name, test_set)] = probes
        except ValueError:
            # A background may have too few rows to build a test set on. A proof needs none.
            if draws.background is None or not isinstance(rule, Conditional):
                raise
        yield sets
