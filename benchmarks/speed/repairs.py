"""Speed rows for repair and Guard on the loan example, each beside the model's own work."""

from collections.abc import Iterator
from functools import partial

import xaibench as xb
from benchmarks.speed.measure import Row, best_times
from examples.loans import loans

FITS = 10  # As many as a repair makes.


def repairs() -> Iterator[Row]:
    for rows in (2_000, 100_000):
        yield _repair(rows)


def _repair(rows: int) -> Row:
    past, later = loans.applications(rows, seed=0), loans.applications(rows // 2, seed=1)
    ours, peer = best_times(
        lambda: xb.repair(
            loans.RULES, loans.estimator(0), training=past, held_out=later, progress=False
        ),
        lambda: [loans.estimator(0).fit(*past) for _ in range(FITS)],
        repeats=1,
    )
    return Row(f"repair boosting, {rows:,} real rows", ours, f"{FITS} fits", peer)


def guards() -> Iterator[Row]:
    """Every row keeps the rules, which is the worst case: the model is spared none."""
    model = loans.estimator(0).fit(*loans.applications(5_000, seed=0))
    guard = xb.Guard(loans.RULES, model)
    X, _ = loans.applications(400_000, seed=1)
    for rows in (1, 100_000):
        kept = X[guard.decided_by(X).isna()].head(rows)
        ours, peer = best_times(partial(guard.predict, kept), partial(model.predict, kept))
        yield Row(f"Guard predicts {len(kept):,}", ours, "its model alone", peer)
