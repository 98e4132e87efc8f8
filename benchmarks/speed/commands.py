"""Speed rows for whole commands: starting up, collecting, and the plugin's own cost."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed.measure import Row, best_times

ROOT = Path(__file__).parents[2]
PYTEST = ["-m", "pytest", "-q", "-pno:cacheprovider"]
WITHOUT_PLUGIN = [*PYTEST, "-pno:xaibench.plugin"]
CASES = 500

PROBLEM = (
    "import xaibench as xb\nproblem = xb.Problem({'c': xb.at_least(2, xb.booleans('b', 4))})\n"
)
OUR_START = PROBLEM + "xb.evaluate(problem, xb.Network(max_rounds=20), rows=1000)"
PEER_START = """
import numpy as np
from sklearn.neural_network import MLPClassifier
X = np.random.default_rng(0).random((1000, 4)) < 0.5
model = MLPClassifier((25, 10, 3), "logistic", solver="sgd", batch_size=50, max_iter=20)
model.fit(X, X.sum(axis=1) >= 2).predict(X)
"""
MANY = "import pytest\n@pytest.mark.parametrize('i', range({}))\n"


def start_up() -> Iterator[Row]:
    peer = _python(ROOT, "-c", PEER_START)

    def cold() -> None:
        with tempfile.TemporaryDirectory() as empty:
            _python(ROOT, "-c", OUR_START, NUMBA_CACHE_DIR=empty)()

    for state, ours in [("compiling", cold), ("warm", _python(ROOT, "-c", OUR_START))]:
        times = best_times(ours, peer, repeats=2)
        yield Row(f"import and a small evaluate, {state}", times[0], "scikit-learn MLP", times[1])


def harness() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        audit = "audit(problem, lambda X: X.sum(axis=1) >= 2, rows=100"
        for file, source in {
            "empty.py": MANY.format(18_840) + "def test(i): pass",
            "one.py": "def test(): pass",
            "gated.py": f"{PROBLEM}{MANY.format(CASES)}def test(i, rationale):\n"
            f"    rationale.{audit}, floor=1)",
            "bare.py": f"{PROBLEM}{MANY.format(CASES)}def test(i):\n    xb.{audit})",
        }.items():
            (folder / file).write_text(source)

        ours, peer = best_times(
            _python(ROOT, *PYTEST, "--collect-only", "benchmarks", "--xai-grid=full"),
            _python(folder, *WITHOUT_PLUGIN, "--collect-only", "empty.py"),
            repeats=1,
        )
        yield Row("collect the full grid", ours, "18,840 empty tests", peer)
        ours, peer = best_times(
            _python(folder, *PYTEST, "gated.py"),
            _python(folder, *WITHOUT_PLUGIN, "bare.py"),
            repeats=1,
        )
        yield Row("a tiny audit as a case", ours / CASES, "the same as a plain test", peer / CASES)
        ours, peer = best_times(
            _python(folder, *PYTEST, "one.py"), _python(folder, *WITHOUT_PLUGIN, "one.py"), 7
        )
        yield Row("pytest with no xaibench case", ours, "without the plugin", peer)


def _python(folder: Path, *arguments: str, **environment: str) -> Callable[[], object]:
    return lambda: subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | environment,
        check=True,
        capture_output=True,
    )
