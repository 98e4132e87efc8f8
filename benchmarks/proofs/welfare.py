"""Refuting repaired welfare models: python -m benchmarks.proofs.welfare."""

import time

from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import xaibench as xb
from xaibench.plugin.threads import one_thread

SEEDS, ROWS = 3, 2_400


def main() -> None:
    problem = xb.catalog.welfare()
    for estimator in (
        HistGradientBoostingClassifier(),
        GradientBoostingClassifier(),
        LGBMClassifier(verbose=-1, n_jobs=1),
        XGBClassifier(n_jobs=1),
    ):
        for seed in range(SEEDS):
            pipeline = make_pipeline(problem.encoder(), estimator)
            model = xb.repair(problem, pipeline, rows=ROWS, seed=seed, progress=False).model
            audit = xb.audit(problem, model, explain=False, seed=seed)
            errors = sum(score.errors for score in audit.specific.values())
            started, cpu = time.perf_counter(), time.process_time()
            proof = xb.prove(problem, model, seconds=5)
            print(
                f"{type(estimator).__name__}, seed {seed}: {errors} errors on the specific sets; "
                f"{time.perf_counter() - started:.1f} s ({time.process_time() - cpu:.1f} of CPU); "
                f"{proof.result.headline}; {proof.decision.reason}",
                flush=True,
            )


if __name__ == "__main__":
    with one_thread():
        main()
