"""Print the speed table: python -m benchmarks.speed [GROUP ...]. It needs the speed extra."""

import argparse
import os
from importlib import import_module

from tabulate import tabulate

GROUPS = {
    "steps": "models",
    "fits": "models",
    "prediction": "models",
    "generation": "data",
    "trees": "data",
    "evaluations": "library",
    "audits": "library",
    "policies": "policies",
    "backgrounds": "policies",
    "repairs": "repairs",
    "guards": "repairs",
    "reports": "library",
    "start_up": "commands",
    "harness": "commands",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    groups = parser.parse_args().groups or list(GROUPS)
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")

    # One core for us and for every peer. Libraries read these when they are first imported.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    table = [
        [row.task, _time(row.ours), row.peer_name, _time(row.peer), f"{row.peer / row.ours:.3g}"]
        for group in groups
        for row in getattr(import_module(f"benchmarks.speed.{GROUPS[group]}"), group)()
    ]
    header = ["task", "xaibench", "peer", "peer's time", "peer / xaibench"]
    print(tabulate(table, header, "github", disable_numparse=True))


def _time(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


main()
