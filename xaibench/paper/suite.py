"""The paper as a benchmark suite: what pytest and the reports find by its entry point."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain
from typing import TYPE_CHECKING, Any

from xaibench.evaluation.provenance import source_digest, versions
from xaibench.evaluation.result import Result
from xaibench.paper import grids
from xaibench.paper.cases import Case
from xaibench.paper.cells import drifted_cells
from xaibench.paper.explanations import EXPERIMENT as EXPLANATIONS
from xaibench.paper.explanations import ExplainerCase, explainer_cases, explanation_tables
from xaibench.paper.protocols import Grid
from xaibench.paper.tables import accuracy_tables, statistics_tables
from xaibench.reports.results import Run
from xaibench.reports.tables import Table

if TYPE_CHECKING:
    from xaibench.reports.drawing import Drawing

AnyCase = Case | ExplainerCase


class Paper:
    """Running needs scikit-learn and drawing matplotlib, so each is imported on demand."""

    def cases(self, experiment: str, grid: str, own_model: bool) -> Sequence[AnyCase]:
        if experiment == EXPLANATIONS:
            return explainer_cases(grid, custom=own_model)
        if experiment not in grids.EXPERIMENTS:
            return []
        return grids.cases(experiment, grid, custom=own_model)

    def owns(self, case: object) -> bool:
        return isinstance(case, AnyCase)

    def prepare(self, case: AnyCase) -> None:
        from xaibench.paper.running import warm_up

        _skip_without_extra(case)
        if isinstance(case, Case):
            warm_up(case.model)

    def reuse_key(self, case: AnyCase, seed: int) -> str:
        extra = [version(library) for library in _extras(case) if find_spec(library)]
        made_by = (source_digest(), versions(), extra, case, seed)
        return hashlib.sha256(repr(made_by).encode()).hexdigest()[:16]

    def run(self, case: AnyCase, seed: int, estimator: Any) -> Result:
        if isinstance(case, ExplainerCase):
            from xaibench.paper.explaining import run_explainer_case

            _skip_without_extra(case)  # A user's own model comes here unprepared.
            return run_explainer_case(case, seed, estimator)
        from xaibench.paper.running import run_case

        return run_case(case, seed, estimator)

    def tables(self, run: Run, every: bool) -> list[Table]:
        grid = Grid(run)
        main = accuracy_tables(grid) + explanation_tables(run.results)
        return main + (statistics_tables(grid) if every else [])

    def figures(self, run: Run) -> Iterable[Drawing]:
        from xaibench.paper.explanation_figure import explanation_figures
        from xaibench.paper.figures import paper_figures

        return chain(paper_figures(Grid(run)), explanation_figures(run.results))

    def errors(self, run: Run) -> list[str]:
        return drifted_cells(run)


def _extras(case: AnyCase) -> dict[str, str]:
    """The optional libraries that a case needs, each with the extra that has it."""
    if isinstance(case, ExplainerCase):
        return {case.explainer: "explain"}
    return {"torch": "torch"} if case.model == "torch" else {}


def _skip_without_extra(case: AnyCase) -> None:
    import pytest

    for library, extra in _extras(case).items():
        if not find_spec(library):
            pytest.skip(f"{library} is not installed; it is in the {extra} extra")
