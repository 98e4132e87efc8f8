"""The paper as a benchmark suite: what pytest and the reports find by its entry point."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from xaibench.evaluation.provenance import source_digest, versions
from xaibench.evaluation.result import Result
from xaibench.paper import grids
from xaibench.paper.cases import Case
from xaibench.paper.cells import drifted_cells
from xaibench.paper.protocols import Grid
from xaibench.paper.tables import accuracy_tables, statistics_tables
from xaibench.reports.results import Run
from xaibench.reports.tables import Table

if TYPE_CHECKING:
    from xaibench.reports.drawing import Drawing


class Paper:
    """Running needs scikit-learn and drawing matplotlib, so each is imported on demand."""

    def cases(self, experiment: str, grid: str, own_model: bool) -> list[Case]:
        if experiment not in grids.EXPERIMENTS:
            return []
        return grids.cases(experiment, grid, custom=own_model)

    def owns(self, case: object) -> bool:
        return isinstance(case, Case)

    def prepare(self, case: Case) -> None:
        import pytest

        from xaibench.paper.running import warm_up

        if case.model == "torch" and not find_spec("torch"):
            pytest.skip("torch is not installed; it is in the torch extra")
        warm_up(case.model)

    def reuse_key(self, case: Case, seed: int) -> str:
        torch = version("torch") if case.model == "torch" and find_spec("torch") else None
        made_by = (source_digest(), versions(), torch, case, seed)
        return hashlib.sha256(repr(made_by).encode()).hexdigest()[:16]

    def run(self, case: Case, seed: int, estimator: Any) -> Result:
        from xaibench.paper.running import run_case

        return run_case(case, seed, estimator)

    def tables(self, run: Run, every: bool) -> list[Table]:
        grid = Grid(run)
        return accuracy_tables(grid) + (statistics_tables(grid) if every else [])

    def figures(self, run: Run) -> Iterable[Drawing]:
        from xaibench.paper.figures import paper_figures

        return paper_figures(Grid(run))

    def errors(self, run: Run) -> list[str]:
        return drifted_cells(run)
