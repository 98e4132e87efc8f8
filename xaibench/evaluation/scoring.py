"""From a model's answers to a Result."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace

from xaibench.data.background import MIN_ROWS
from xaibench.data.draws import Draws
from xaibench.data.rows import Rows
from xaibench.diagnosis.diagnose import diagnose
from xaibench.diagnosis.hints import hints
from xaibench.evaluation.interview import Interview
from xaibench.evaluation.provenance import versions
from xaibench.evaluation.result import BackgroundFacts, Result
from xaibench.evaluation.scorecard import Place
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.logic.policy import REFUSED
from xaibench.logic.variables import Number
from xaibench.rules import GENERAL, RULE_SETS
from xaibench.rules.conditional import confusion
from xaibench.rules.problem import Problem
from xaibench.rules.rule import Answered, Answers, Probes
from xaibench.rules.scores import AnyScore, Confusion, Fraction, Refusals

GENERAL_SET = Place(GENERAL, GENERAL)


def result_of(
    problem: Problem,
    draws: Draws,
    sets: Mapping[Place, Probes],
    interview: Interview,
    settings: dict[str, Any],
    explain: bool,
    started: float,
) -> Result:
    general = _answered(sets[GENERAL_SET], interview)
    by_rule: dict[str, dict[str, Answered]] = {name: {} for name in problem.rules}
    scores: dict[str, dict[str, AnyScore]] = {test_set: {} for test_set in RULE_SETS}
    for (name, test_set), probes in sets.items():
        if name != GENERAL:
            rule = problem.rules[name]
            answered = by_rule[name][test_set] = _answered(probes, interview)
            scores[test_set][name] = _on_background(
                rule.score(answered), probes.rows, rule.judged(answered)
            )

    def ask(pieces: list[Rows]) -> list[Answers]:
        interview.ask(pieces)
        return list(map(interview.answers, pieces))

    facts = None if draws.background is None else _facts(draws.background, general)
    overall = general_score(general)
    if isinstance(overall, Refusals) and problem.conditions:
        _require_acceptances(overall.accepted or 0, overall.rows)
    return Result(
        problem=problem.name,
        identity=problem.identity,
        stream_key=problem.stream_key,
        model=interview.model.name if interview.model else "answers",
        seed=draws.seed,
        general=replace(overall, background_rows=overall.rows if facts else None),
        specific=scores["specific"],
        near=scores["near"],
        real=scores["real"],
        edges=scores["edges"],
        findings=diagnose(problem, by_rule, ask, draws) if explain else {},
        background=facts,
        background_left_out=facts.unknown if facts else None,
        notes=(
            *hints(problem, _with_known_outcome(general), by_rule, interview.answers),
            *(note for probes in sets.values() for note in probes.notes),
        ),
        settings=dict(settings),
        rounds=interview.model.rounds if interview.model else None,
        seconds=time.perf_counter() - started,
        versions=dict(versions()),
    )


def general_score(general: Answered) -> Confusion | Refusals:
    rows = general.probes.rows
    if rows.policy.gives_labels:
        return confusion(_with_known_outcome(general))
    accepted = general.answers.outcomes == len(rows.policy.labels) - 1
    breaking = rows.outcomes == REFUSED
    breaches = Fraction(int((accepted & breaking).sum()), int(breaking.sum()))
    return Refusals(rows=len(rows), breaches=breaches, accepted=int(accepted.sum()))


def mistakes(
    problem: Problem, sets: Mapping[Place, Probes], interview: Interview
) -> Iterator[tuple[Place, Answered, Array, Array]]:
    """Per test set: the answers, which of them are wrong, and the outcomes expected."""
    for place, probes in sets.items():
        answered = _answered(probes, interview)
        if place != GENERAL_SET:
            rule = problem.rules[place.rule]
            yield place, answered, rule.wrong(answered), rule.expected(probes.rows)
        else:
            expected = probes.rows.outcomes
            demanded = expected != UNKNOWN if problem.gives_labels else expected == REFUSED
            yield place, answered, demanded & (answered.answers.outcomes != expected), expected


def _require_acceptances(accepted: int, rows: int) -> None:
    if accepted < min(MIN_ROWS, rows / 50):
        raise ValueError(
            f"too few rows that the model accepts: {accepted} of {rows:,}. "
            "Only those can show whether breaking a condition changes its answer"
        )


def _answered(probes: Probes, interview: Interview) -> Answered:
    return Answered(probes, *map(interview.answers, probes.asked))


def _with_known_outcome(general: Answered) -> Answered:
    if (known := general.probes.rows.outcomes != UNKNOWN).all():
        return general
    return Answered(general.probes.take(known), Answers(general.answers.outcomes[known]))


def _on_background(score: AnyScore, rows: Rows, judged: Array) -> AnyScore:
    if rows.base.frame is None:
        return score
    used = np.zeros(rows.base.size, bool)
    used[rows.origin[judged]] = True
    return replace(score, background_rows=int(used.sum()))


def _facts(background: Rows, general: Answered) -> BackgroundFacts:
    policy = background.policy
    unknown = general.probes.rows.outcomes == UNKNOWN
    accepted = general.answers.outcomes == len(policy.labels) - 1
    all_asked = len(unknown) == len(background)
    outside = {
        name: int(np.count_nonzero((background[name] < v.low) | (background[name] > v.high)))
        for name, v in policy.variables.items()
        if isinstance(v, Number)
    }
    groups = {}
    for name in background.base.groupings:
        if grouping := background.grouping(name):
            counts = zip(grouping.labels, np.bincount(grouping.codes).tolist(), strict=False)
            groups[str(name)] = {
                "empty" if label is None else str(label): n for label, n in counts if n
            }
    return BackgroundFacts(
        rows=len(background),
        unknown=int(np.count_nonzero(background.outcomes == UNKNOWN)),
        unknown_accepted=int((unknown & accepted).sum()) if policy.ordered and all_asked else None,
        outside={name: count for name, count in outside.items() if count},
        groups=groups,
    )
