"""Asking a model about rows: each different row once, in few calls, and within a budget."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from xaibench.data.rows import Base, Rows, concatenate
from xaibench.logic.expressions import UNKNOWN, Array
from xaibench.models.model import Model
from xaibench.rules.rule import Answers

BATCH_CELLS = 4_000_000
QUIET_SECONDS = 10


class Interview:
    """The answers so far, by the hash of their row. Without a model, it can only be told them."""

    def __init__(
        self,
        model: Model | None,
        *,
        scores: bool = False,
        budget: int | None = None,
        progress: bool = False,
    ) -> None:
        self.model, self._scores, self._left, self._progress = model, scores, budget, progress
        self._rounds: list[tuple[pd.Index[Any], Answers]] = []

    def ask(self, pieces: Iterable[Rows]) -> None:
        """Rows past the budget stay unanswered."""
        if self.model is None or self._left == 0:
            return
        hashes, batches = distinct_batches(pieces, [index for index, _ in self._rounds])
        parts: list[Answers] = []
        done, last_shown = 0, time.monotonic()
        for batch in batches:
            if self._left is not None:
                if not len(batch := batch.head(self._left)):
                    break
                self._left -= len(batch)
            parts.append(self.model.answer(batch, scores=self._scores, once=self._left is not None))
            done += len(batch)
            if self._progress and time.monotonic() - last_shown > QUIET_SECONDS:
                print(
                    f"xaibench: {done:,} of {len(hashes):,} rows answered",
                    file=sys.stderr,
                    flush=True,
                )
                last_shown = time.monotonic()
        if parts:
            scores = [part.scores for part in parts if part.scores is not None]
            outcomes = np.concatenate([part.outcomes for part in parts])
            self.record(
                hashes[:done], Answers(outcomes, np.concatenate(scores) if scores else None)
            )

    def record(self, hashes: Array, answers: Answers) -> None:
        self._rounds.append((pd.Index(hashes), answers))

    def answers(self, rows: Rows) -> Answers:
        """UNKNOWN for a row that was never answered."""
        hashes, outcomes, scores = rows.hashes(), np.full(len(rows), UNKNOWN, np.int8), None
        waiting = np.arange(len(rows))
        for index, known in self._rounds:
            found = index.get_indexer(pd.Index(hashes[waiting]))
            here, found, waiting = waiting[found >= 0], found[found >= 0], waiting[found < 0]
            outcomes[here] = known.outcomes[found]
            if known.scores is not None:
                scores = np.full(len(rows), np.nan) if scores is None else scores
                scores[here] = known.scores[found]
        return Answers(outcomes, scores)


def distinct_batches(
    pieces: Iterable[Rows], known: Iterable[pd.Index[Any]] = ()
) -> tuple[Array, Iterator[Rows]]:
    """The hashes of the rows that are new, and those rows in the same order.

    Real rows come first and in batches of their own, so that nothing touches their types.
    """
    used: dict[Base, Array] = {}
    made = []
    for rows in pieces:
        if rows.changed or rows.base.frame is None:
            made.append(rows)
        else:
            used.setdefault(rows.base, np.zeros(rows.base.size, bool))[rows.origin] = True
    ordered = [*(base.rows.take(mask) for base, mask in used.items()), *made]
    hashes = np.concatenate([np.empty(0, np.uint64), *(rows.hashes() for rows in ordered)])
    everything = pd.Index(hashes)
    new = ~everything.duplicated()
    for index in known:
        new &= index.get_indexer(everything) < 0
    masks = np.split(new, np.cumsum(list(map(len, ordered))))
    kept = (
        rows if mask.all() else rows.take(mask) for rows, mask in zip(ordered, masks, strict=False)
    )
    return hashes[new], _batched(kept)


def _batched(pieces: Iterable[Rows]) -> Iterator[Rows]:
    waiting: list[Rows] = []
    for rows in filter(len, pieces):
        frame = rows.base.frame
        most = max(1, BATCH_CELLS // len(frame.columns if frame else rows.policy.variables))
        if waiting and (sum(map(len, waiting)) + len(rows) > most or not _alike(waiting[0], rows)):
            yield concatenate(waiting)
            waiting = []
        if len(rows) <= most:
            waiting.append(rows)
        else:
            yield from map(rows.take, np.array_split(np.arange(len(rows)), -(-len(rows) // most)))
    if waiting:
        yield concatenate(waiting)


def _alike(first: Rows, second: Rows) -> bool:
    real = first.base.frame is not None
    return not real or (first.base is second.base and bool(first.changed) == bool(second.changed))
