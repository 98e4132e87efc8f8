"""An explainer's scores in words: chance, whose fault, examples, and a flipped sign."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xaibench.data.rows import Rows
from xaibench.diagnosis.findings import spell_values
from xaibench.evaluation.scorecard import Place
from xaibench.explainers.marking import Explained, top_reasons
from xaibench.rules import GENERAL, SPECIFIC
from xaibench.rules.scores import Reasons
from xaibench.text import percent

EXAMPLES = 2
CLEARLY_BETTER = 0.2


def summary(place: Place, score: Reasons) -> Iterator[str]:
    if not score.rows:
        if place.test_set == SPECIFIC and score.refused.whole:
            yield (
                f"{place}: no score, since the model refuses none of the "
                f"{score.refused.whole:,} rows that this rule alone refuses"
            )
        elif place.test_set == SPECIFIC:
            yield f"{place}: no score, since no row was found whose refusal turns on it alone"
        return
    parts = [f"{percent(score.followed)}% against {percent(score.chance)}% by chance"]
    if score.irrelevant_weight:
        parts.append(f"{percent(score.irrelevant_weight)}% of the weight on irrelevant columns")
    if score.errors and score.explainers_fault is not None:
        theirs, models = (round(n or 0, 1) for n in (score.explainers_fault, score.models_fault))
        parts.append(f"wrong rows: {theirs:,g} the explainer's fault, {models:,g} the model's")
    if place.rule != GENERAL and score.refused.part < score.refused.whole:
        parts.append(f"the model refuses {score.refused} such rows")
    yield f"{place}: {'; '.join(parts)}"


def examples(place: Place, rows: Rows, explained: Explained, features: list[Any]) -> Iterator[str]:
    names, variables = np.array(features, object), rows.policy.variables
    top = top_reasons(explained.attributions)
    for row in np.flatnonzero(explained.marks(explained.attributions) < 1)[:EXAMPLES]:
        true = {
            name: variables[name].plain(rows[name][row]) for name in names[explained.reasons[row]]
        }
        first, *tied = names[top[row]]
        blamed = f"{len(tied) + 1} columns alike" if tied else first
        where = ""
        if rows.base.frame is not None:
            where = f" (on background row {rows.base.frame.index_labels(rows.origin[[row]])[0]})"
        yield f"{place}: refused for {spell_values(true)}{where}, but it blames {blamed}"


def flipped_sign(explained: Explained) -> Iterator[str]:
    if not len(explained.attributions):
        return
    given, flipped = (explained.marks(sign * explained.attributions).mean() for sign in (1, -1))
    if flipped > max(given, explained.reasons.mean()) + CLEARLY_BETTER:
        yield (
            f"is the sign flipped? The opposite attributions score {percent(flipped)}%, and these "
            f"{percent(given)}%. They must be positive toward acceptance"
        )
