"""The paradox of the paper's title, as an experiment: do explanations reveal an unsound model?

Each condition set has a sound and an unsound model. They differ only in how their refused
training rows were made, and they score alike on ordinary rows: those of the unsound one's recipe.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

from xaibench.evaluation.result import Result
from xaibench.paper.cases import CUSTOM, Case, Term
from xaibench.reports.tables import Table
from xaibench.rules import GENERAL
from xaibench.rules.problem import Problem
from xaibench.rules.scores import BALANCED_ACCURACY, Reasons

EXPERIMENT = "explanations"
EXPLAINERS = {"shap": "SHAP", "lime": "LIME"}
WEIGHT = "weight"  # The key in `Result.extra` of each condition's share of the attributions.
UNSOUND = (
    Case("tree", (Term("parity", 4), Term("exact", 6, 3)), recipe="all"),
    Case("tree", (Term("parity", 4), Term("m_of_n", 6, 4)), recipe="all"),
    Case("tree", (Term("m_of_n", 6, 3), Term("exact", 6, 3)), recipe="all"),
    Case("boosting", study="welfare", rows=30_000),
    Case("tree", study="tort", rows=500),
)
SOUND_RECIPES = {"all": "at-least-one", "at-least-one": "only-one"}


@dataclass(frozen=True, slots=True)
class ExplainerCase:
    """`unsound` says what is learned, and how ordinary rows are made."""

    unsound: Case
    sound: bool
    explainer: str

    @property
    def conditions(self) -> str:
        return self.unsound.study or "-".join(map(str, self.unsound.terms))

    @property
    def soundness(self) -> str:
        return "sound" if self.sound else "unsound"

    @property
    def recipe(self) -> str:
        return SOUND_RECIPES[self.unsound.recipe] if self.sound else self.unsound.recipe

    @property
    def id(self) -> str:
        return "-".join([self.unsound.model, self.conditions, self.soundness, self.explainer])

    def problem(self) -> Problem:
        return self.unsound.problem()


def explainer_cases(grid: str, *, custom: bool = False) -> list[ExplainerCase]:
    """The quick grid has one pair under both explainers, and welfare under SHAP."""
    return [
        ExplainerCase(replace(case, model=CUSTOM) if custom else case, sound, explainer)
        for case, explainer, sound in product(UNSOUND, EXPLAINERS, (True, False))
        if grid == "full" or case == UNSOUND[1] or (case.study, explainer) == ("welfare", "shap")
    ]


def by_case(results: Iterable[Result]) -> dict[ExplainerCase, list[Result]]:
    """This experiment's Results, in the order of its grid. A case has one for each seed."""
    found = defaultdict(list)
    for result in results:
        found[result.case].append(result)
    every = [*explainer_cases("full"), *explainer_cases("full", custom=True)]
    return {case: found[case.id] for case in every if case.id in found}


def reasons(result: Result) -> Reasons:
    assert isinstance(result.general, Reasons)
    return result.general


MEASURES: dict[str, Callable[[Result], float | None]] = {
    "general": lambda result: result.extra[BALANCED_ACCURACY][GENERAL],
    "worst specific": lambda result: result.specific[result.worst].followed,
    "true top reasons": lambda result: reasons(result).followed,
    "on the rules": lambda result: reasons(result).on_rules,
    "by chance": lambda result: reasons(result).chance,
    "least weight": lambda result: min(result.extra[WEIGHT].values(), default=None),
}


def measured(results: list[Result], measure: str) -> list[float]:
    """In percent, for each seed that has the figure."""
    return [100 * share for share in map(MEASURES[measure], results) if share is not None]


def explanation_tables(results: Iterable[Result]) -> list[Table]:
    """With several seeds, a cell is their mean."""
    rows = [["conditions", "explainer", "model", *MEASURES]]
    for case, seeds in by_case(results).items():
        columns = [measured(seeds, measure) for measure in MEASURES]
        means = [f"{fmean(column):.1f}" if column else "-" for column in columns]
        rows.append([case.conditions, EXPLAINERS[case.explainer], case.soundness, *means])
    title = "Explanations of ordinary refusals, for a sound and an unsound model (%)"
    note = (
        "General and worst specific: balanced accuracy. On the rules: true top reasons with the "
        "rules as the model.\nLeast weight: the smallest share of the attributions that any "
        "condition's variables get."
    )
    return [Table(EXPERIMENT, title, rows, text_columns=3, note=note)] if rows[1:] else []
