"""Three solvers on each query in turn: python -m benchmarks.proofs.solvers results.jsonl.

Run it again to go on where it stopped. Veritas is left out unless `dtai-veritas` 0.3 is there.
"""

import argparse
import json
import os
import time
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

import xaibench as xb
from benchmarks.proofs import peers
from benchmarks.proofs.queries import QUERIES, Query, estimators, filled, loans, problem_for
from xaibench.plugin.threads import one_thread

OURS, PLAIN, VERITAS = "xb.prove", "plain CP-SAT", "Veritas"


def run(results: Path, csv: str | None, solvers: list[str], seconds: float) -> None:
    done = {(line["model"], line["query"], line["solver"]) for line in read(results)}
    raw, accepted = loans(csv)
    for name, as_it_is, estimator in estimators():
        todo = [(q, s) for q in QUERIES for s in solvers if (name, q.name, s) not in done]
        if not todo:
            continue
        frame = raw if as_it_is else filled(raw)
        trees = peers.Trees(estimator.fit(frame, accepted), frame)
        settle(OURS, estimator, trees, QUERIES[4], 1)  # Imports and compiling are not timed.
        for query, solver in todo:
            started, cpu = time.perf_counter(), time.process_time()
            status = settle(solver, estimator, trees, query, seconds)
            line = {"model": name, "query": query.name, "solver": solver, "status": status}
            line |= {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
            with results.open("a") as file:
                print(json.dumps(line | {"load": os.getloadavg()[0]}), file=file)


def settle(
    solver: str, estimator: object, trees: peers.Trees, query: Query, seconds: float
) -> str | None:
    if solver != OURS:
        return (peers.plain_cp_sat if solver == PLAIN else peers.veritas)(trees, query, seconds)
    problem, model = problem_for(query, trees.frame), xb.Model(estimator, cutoff=query.cutoff)
    return xb.prove(problem, model, background=trees.frame, seconds=seconds).status


def read(results: Path) -> list[dict]:
    return list(map(json.loads, results.read_text().splitlines())) if results.exists() else []


def report(results: Path) -> None:
    lines = pd.DataFrame(read(results)).dropna().set_index(["model", "query"])
    lines["settled"] = lines["status"] != "unknown"
    verdicts = lines[lines["settled"]].groupby(["model", "query"])["status"]
    if len(disputed := verdicts.nunique().loc[lambda count: count > 1]):
        raise SystemExit(f"the solvers disagree on {list(disputed.index)}")
    print(f"{verdicts.first().value_counts().to_dict()}; mean load {lines['load'].mean():.1f}")
    stated = lines.index.isin(lines.index[lines["solver"] == VERITAS])
    for title, part in (("All queries", lines), ("Those that Veritas can state", lines[stated])):
        totals = part.groupby("solver")[["settled", "seconds", "cpu"]].sum().round(1)
        print(f"\n{title}\n{totals.assign(queries=part.groupby('solver').size())}")
    by_model = lines.pivot_table(["settled", "seconds"], "model", "solver", "sum", sort=False)
    print(f"\n{by_model.round(1).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--csv", help="loans with the columns of HMEQ; by default they are made up")
    parser.add_argument("--seconds", type=float, default=10)
    available = [OURS, PLAIN, *[VERITAS] * bool(find_spec("veritas"))]
    parser.add_argument("--solvers", nargs="+", choices=available, default=available)
    given = parser.parse_args()
    with one_thread():
        run(given.results, given.csv, given.solvers, given.seconds)
    report(given.results)


if __name__ == "__main__":
    main()
