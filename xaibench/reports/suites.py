"""How a benchmark suite adds its cases to pytest, and its tables and checks to the reports.

A suite is found by its entry point, and only when a run has a suite's case. A results file never
says what to import.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from xaibench.evaluation.result import Result
    from xaibench.reports.drawing import Drawing
    from xaibench.reports.results import Run
    from xaibench.reports.tables import Table

ENTRY_POINT = "xaibench.suites"


class Suite(Protocol):
    """A case is any object with an `id`, which its Result carries as `case`, and a `problem()`."""

    def cases(self, experiment: str, grid: str, own_model: bool) -> Sequence[Any]:
        """Empty for another suite's experiment. With `own_model`, each problem appears once."""

    def owns(self, case: object) -> bool: ...

    def prepare(self, case: Any) -> None:
        """Do what should not count in the time of a case's own model, or skip the test."""

    def reuse_key(self, case: Any, seed: int) -> str:
        """Equal keys promise equal Results from the case's own model."""

    def run(self, case: Any, seed: int, estimator: Any) -> Result:
        """An estimator other than None takes the place of the case's own model.

        Where the own model misses a band, this is called again with further seeds.
        """

    def tables(self, run: Run, every: bool) -> list[Table]:
        """The main tables, or every one."""

    def figures(self, run: Run) -> Iterable[Drawing]: ...

    def errors(self, run: Run) -> list[str]:
        """What makes the run red, though no single case shows it."""


@cache
def installed() -> list[Suite]:
    return [point.load()() for point in entry_points(group=ENTRY_POINT)]


def of(run: Run) -> list[Suite]:
    has_cases = any(record.result and record.result.case for record in run.records.values())
    return installed() if has_cases else []


def tables(run: Run, *, every: bool) -> list[Table]:
    return [table for suite in of(run) for table in suite.tables(run, every)]
