"""A Plan: every row to ask a model about, fixed before any answer is known."""

import hashlib
import time
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.draws import Draws, size_of
from xaibench.data.frames import stacked, user_frame
from xaibench.data.reading import label_series, read_labels
from xaibench.data.recipes import DEFAULT_RECIPE
from xaibench.data.rows import MAX_CELLS, Rows, checked_rows
from xaibench.data.specific import STABLE_ROWS, SpecificRows
from xaibench.evaluation.budget import within_budget
from xaibench.evaluation.interview import Interview, distinct_batches
from xaibench.evaluation.result import Result
from xaibench.evaluation.scorecard import Place
from xaibench.evaluation.scoring import GENERAL_SET, mistakes, result_of
from xaibench.models.model import Model
from xaibench.rules.problem import Problem, draws_for
from xaibench.rules.rule import Answers, Probes

PROBE_ID = "probe_id"
MAX_ROWS = 30_000_000


class Plan:
    """Hand `rows` to a model anywhere, and give its answers to `score`.

    Args:
        general: The rows of the general set.
        specific_only: Leaves out the near, real and edge sets, as the paper does.
    """

    def __init__(
        self,
        problem: Problem,
        draws: Draws,
        general: Rows,
        size: SpecificRows,
        *,
        budget: int | None = None,
        specific_only: bool = False,
    ) -> None:
        started = time.perf_counter()
        self.problem, self.draws, self.budget = problem, draws, budget
        if size != "exhaustive":
            size = checked_rows("specific_rows", size, problem, minimum=10)
        if (total := size_of(size) * len(problem.rules)) > MAX_ROWS:
            raise ValueError(
                f"{len(problem.rules)} rules of {size:,} rows each come to {total:,}, past the "
                f"limit of {MAX_ROWS:,} rows in one plan"
            )
        self.settings = {"method": "audit", "rows": len(general), "specific_rows": size}
        self.sets = {GENERAL_SET: Probes(general)}
        for name, rule in problem.rules.items():
            made = islice(rule.probes(name, draws, size), 1 if specific_only else None)
            self.sets |= {Place(name, test_set): probes for test_set, probes in made}
        if budget is not None:
            self.sets = within_budget(self.sets, budget, draws.stream("budget"))
            self.settings["budget"] = int(budget)
        self._seconds = time.perf_counter() - started

    def ask(self, model: Model, *, explain: bool = True, progress: bool = False) -> Result:
        """The three steps in one, for a model that can be called."""
        scores = any(rule.uses_scores for rule in self.problem.rules.values())
        interview = Interview(model, scores=scores, budget=self.budget, progress=progress)
        started = time.perf_counter() - self._seconds
        interview.ask(self._asked)
        return result_of(
            self.problem, self.draws, self.sets, interview, self.settings, explain, started
        )

    @cached_property
    def rows(self) -> Any:
        """Each different row once, after a `probe_id` column, in the background's kind of frame."""
        return self._labelled(self._unlabelled, {PROBE_ID: self._ids.to_numpy(object)})

    def score(self, answers: Any, *, explain: bool = True) -> Result:
        """`answers` is a Series of labels indexed by `probe_id`, in any order.

        A frame with `probe_id` and one other column will do too.
        """
        started = time.perf_counter() - self._seconds
        interview = self._told(answers)
        return result_of(
            self.problem, self.draws, self.sets, interview, self.settings, explain, started
        )

    def failures(self, answers: Any) -> Any:
        """Every failing row, once for each test set that it fails in."""
        numbers = pd.Index(self._hashes)
        parts = []
        for place, answered, wrong, expected in mistakes(
            self.problem, self.sets, self._told(answers)
        ):
            own, *partner = (
                numbers.get_indexer(pd.Index(r.take(wrong).hashes())) for r in answered.probes.asked
            )
            columns = {
                "number": own,
                PROBE_ID: self._ids[own],
                "probe_rule": place.rule,
                "probe_set": place.test_set,
                "probe_expected": expected[wrong],
                "probe_answer": answered.answers.outcomes[wrong],
                "probe_partner": self._ids[partner[0]] if partner else None,
            }
            parts.append(pd.DataFrame(columns))
        table = pd.concat(parts, ignore_index=True)
        for name in ("probe_expected", "probe_answer"):
            table[name] = label_series(self.problem.labels, table[name].to_numpy())
        rows = user_frame(self._unlabelled, "the plan").take(table.pop("number").to_numpy(), {})
        return self._labelled(
            rows,
            {
                str(n): np.where(c.isna(), np.array(None), c.astype(object))
                for n, c in table.items()
            },
        )

    def __repr__(self) -> str:
        return f"Plan({len(self._hashes):,} rows for {self.problem.name})"

    @property
    def _asked(self) -> list[Rows]:
        return [rows for probes in self.sets.values() for rows in probes.asked]

    @cached_property
    def _hashes(self) -> np.ndarray:
        return distinct_batches(self._asked)[0]

    @cached_property
    def _unlabelled(self) -> Any:
        frame = self.sets[GENERAL_SET].rows.base.frame
        if len(self._hashes) * len(frame.columns if frame else self.problem.variables) > MAX_CELLS:
            raise ValueError(
                f"this plan's {len(self._hashes):,} rows are past the limit of {MAX_CELLS:,} cells "
                "in one frame. Give it a budget"
            )
        return stacked([batch.frame() for batch in distinct_batches(self._asked)[1]])

    @cached_property
    def _ids(self) -> pd.Index[str]:
        """They start with a digest of the plan, and stay text in any file format."""
        digest = hashlib.sha256(self.problem.identity.encode() + self._hashes.tobytes())
        if frame := self.sets[GENERAL_SET].rows.base.frame:
            digest.update(frame.digest())
        prefix, width = f"p{digest.hexdigest()[:6]}-", len(str(len(self._hashes)))
        return pd.Index([f"{prefix}{number:0{width}}" for number in range(len(self._hashes))])

    @staticmethod
    def _labelled(frame: Any, columns: dict[str, np.ndarray]) -> Any:
        own = user_frame(frame, "the plan")
        if taken := [name for name in columns if name in own.columns]:
            raise ValueError(f"the plan needs the column name {taken[0]!r}: rename yours")
        return own.after(columns)

    def _told(self, answers: Any) -> Interview:
        if not isinstance(answers, pd.Series):
            frame = (
                answers.reset_index()
                if getattr(getattr(answers, "index", 0), "name", 0) == PROBE_ID
                else answers
            )
            columns = list(getattr(frame, "column_names", getattr(frame, "columns", ())))
            if len(columns) != 2 or PROBE_ID not in columns:
                raise TypeError(
                    f"answers must be a Series indexed by {PROBE_ID}, or a frame of {PROBE_ID} and "
                    "one column of labels. Without the ids, their order is in doubt"
                )
            own = user_frame(frame, "answers")
            answers = own.series(columns[1 - columns.index(PROBE_ID)]).set_axis(
                pd.Index(own.series(PROBE_ID))
            )
        numbers = self._ids.get_indexer(answers.index)
        if (foreign := numbers < 0).any():
            example = answers.index[foreign].tolist()[0]
            cause = (
                "they come from a plan with another problem, background, size or seed"
                if str(example).startswith("p") and "-" in str(example)
                else f"their index is not {PROBE_ID}, so their order is in doubt"
            )
            raise ValueError(f"{foreign.sum():,} answers have an id such as {example!r}: {cause}")
        counts = np.bincount(numbers, minlength=len(self._ids))
        for complaint, bad in (("repeated", counts > 1), ("missing", counts == 0)):
            if bad.any():
                raise ValueError(
                    f"answers are {complaint} for {bad.sum():,} of {len(counts):,} rows, "
                    f"such as {self._ids[int(bad.argmax())]!r}"
                )
        interview = Interview(None)
        outcomes = read_labels(self.problem.labels, answers, len(answers), "the answers hold")
        interview.record(self._hashes[numbers], Answers(outcomes))
        return interview


def plan(
    problem: Problem,
    *,
    background: Any = None,
    rows: int = STABLE_ROWS,
    specific_rows: SpecificRows | None = None,
    budget: int | None = None,
    seed: int = 0,
) -> Plan:
    """The rows that `audit` would ask about, for a model that cannot be called from here.

    The same arguments give the same plan, so another process can make it again to score it.
    """
    draws = draws_for(problem, seed, background)
    size = rows if specific_rows is None else specific_rows
    return Plan(problem, draws, draws.general(rows, DEFAULT_RECIPE), size, budget=budget)
