"""The experiments over seeds that docs/ reports: python -m benchmarks.followups NAME."""

import argparse
from collections.abc import Iterator
from statistics import fmean

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

import xaibench as xb
from benchmarks.sampling import results_of
from examples.loans import loans
from xaibench.paper.cases import Case, Term
from xaibench.paper.grids import cases
from xaibench.paper.running import built_in_model, run_case

SEEDS = range(10)
PARITY_SEEDS = range(5)
in_parallel = Parallel(n_jobs=-1)


def parity() -> Iterator[list[str]]:
    """Large parities, under each stop rule."""
    yield ["n", "stop", *(f"seed {seed}" for seed in PARITY_SEEDS)]
    for stop, sizes in (("settled", (16, 17, 18)), ("flat", (4, 6, 10, 18))):
        for n in sizes:
            case, network = Case("network", (Term("parity", n),)), xb.Network(stop=stop)
            results = in_parallel(delayed(run_case)(case, seed, network) for seed in PARITY_SEEDS)
            cells = [f"{100 * r.general.accuracy:.1f} ({r.rounds:,})" for r in results]
            yield [str(n), stop, *cells]


def welfare() -> Iterator[list[str]]:
    """The published MLP on each training set, scored as Steging, Renooij and Verheij score it."""
    yield ["training", "test A", "test B", "pension_age", "distance"]
    for recipe in ("at-least-one", "only-one"):
        scores = in_parallel(delayed(_welfare_scores)(recipe, seed) for seed in SEEDS)
        yield [recipe, *(f"{100 * mean:.2f}" for mean in np.mean(scores, axis=0))]


def _welfare_scores(recipe: str, seed: int) -> list[float]:
    problem = xb.catalog.welfare()
    model = built_in_model("mlp", problem).set_params(mlpclassifier__random_state=seed)
    model.fit(*xb.training_set(problem, 2_400, negatives=recipe, seed=seed))
    tests = [
        xb.training_set(problem, 10_000, negatives=kind, seed=len(SEEDS) + seed)
        for kind in ("at-least-one", "only-one")
    ]
    specific = xb.audit(problem, model, explain=False, seed=seed).specific
    return [model.score(*test) for test in tests] + [
        specific[name].accuracy for name in ("pension_age", "distance")
    ]


def recipes() -> Iterator[list[str]]:
    """The recipes and repair at equal budgets: the suite's studies, then the loan example."""
    yield ["case", "general", "worst condition"]
    for case in cases("studies", "full"):
        yield _means(case.id, results_of([(case, seed) for seed in SEEDS]))
    for recipe in ("at-least-one", "only-one", "repair"):
        results = in_parallel(delayed(_loan_result)(recipe, seed) for seed in SEEDS)
        yield _means(f"boosting-loans-{recipe}-rows2400", results)


def _means(name: str, results: list[xb.Result]) -> list[str]:
    general = fmean(result.general.accuracy for result in results)
    worst = fmean(min(s.accuracy for s in result.specific.values()) for result in results)
    return [name, f"{100 * general:.2f}", f"{100 * worst:.2f}"]


def _loan_result(recipe: str, seed: int) -> xb.Result:
    problem = xb.Problem(loans.RULES.conditions, labels=loans.RULES.labels, name="loans")
    if recipe == "repair":
        return xb.repair(problem, loans.estimator(), rows=2_400, seed=seed, progress=False).after
    return xb.evaluate(problem, loans.estimator(), rows=2_400, negatives=recipe, seed=seed)


if __name__ == "__main__":
    experiments = {function.__name__: function for function in (parity, welfare, recipes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=experiments)
    rows = list(experiments[parser.parse_args().name]())
    print(tabulate(rows, "firstrow", "github", disable_numparse=True))
