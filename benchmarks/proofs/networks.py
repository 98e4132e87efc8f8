"""The search against ten times as many uniform rows: python -m benchmarks.proofs.networks."""

import warnings

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import xaibench as xb
from xaibench.plugin.threads import one_thread
from xaibench.proof.claims import Claim
from xaibench.proof.limits import Clock
from xaibench.proof.prover import Prover
from xaibench.proof.search import generations
from xaibench.rules import GENERAL
from xaibench.rules.problem import draws_for

SEEDS, ROWS = 3, 5_000


def searched(claim: Claim, rng: np.random.Generator) -> tuple[int, int]:
    """The rows that it asked about and the different violations, with no test rows to start on."""
    asked, judge, found = [], claim.judge, []
    claim.judge = lambda points, **more: asked.append(len(points)) or judge(points, **more)
    for violations in generations(claim, np.empty((0, len(claim.axes)), int), rng):
        found.append(violations)
        if sum(asked) >= ROWS:
            break
    del claim.judge
    return sum(asked), len(np.unique(np.vstack(found), axis=0))


def uniform(claim: Claim, rows: int, rng: np.random.Generator) -> int:
    """Only rows that the rule applies to are counted, which favours this side."""
    kept: list[np.ndarray] = []
    while sum(map(len, kept)) < rows:
        points = np.column_stack([axis.draw(rows, rng) for axis in claim.axes])
        kept.append(points[claim.applies(points)])
    return int(claim.judge(np.vstack(kept)[:rows]).wrong.sum())


def main() -> None:
    problem, lines = xb.catalog.welfare(), []
    for rows in (2_400, 50_000):
        for seed in range(SEEDS):
            network = make_pipeline(problem.encoder(), MLPClassifier((24, 6), random_state=seed))
            model = xb.Model(network.fit(*xb.training_set(problem, rows=rows, seed=seed)))
            rng = np.random.default_rng(seed)
            claims = Prover(problem, draws_for(problem, seed), model, Clock(1)).claims
            for name in [name for name in claims if name != GENERAL]:
                asked, found = searched(claims[name], rng)
                lines.append((rows, name, asked, found, uniform(claims[name], 10 * asked, rng)))
    table = pd.DataFrame(lines, columns=["trained on", "rule", "asked", "search", "uniform"])
    table["search at least as many"] = table["search"] >= table["uniform"]
    table["search none"], table["uniform none"] = table["search"] == 0, table["uniform"] == 0
    print(table.groupby(["trained on", "rule"], sort=False).sum().to_string())
    print(table.drop(columns=["trained on", "rule"]).sum().to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with one_thread():
        main()
