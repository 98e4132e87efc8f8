"""A user's project in a temporary folder, and pytest run on it."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import textwrap
from typing import NamedTuple
from unittest import mock

import pytest

from xaibench.cli import main
from xaibench.gate import baselines
from xaibench.reports.results import read_runs

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

UPDATE = ("--xai-update", "--xai-seeds=5")
HEADER = """
import os, signal, time, numpy as np, pandas as pd, pytest, xaibench as xb

age = xb.Integer("age", 0, 100)
LOANS = xb.Problem({"adult": age >= int(os.environ.get("RULE", 18)), "local": xb.Boolean("local")})
AGE = int(os.environ.get("AGE", 18))

def lends_from(least):
    return lambda X: (X.age >= least) & X.local

def audit(rationale, least=AGE, **more):
    return rationale.audit(LOANS, lends_from(least), **{"rows": 200, "explain": False, **more})
"""


class Ended(NamedTuple):
    status: int
    output: str


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.baseline = folder / "test_loans.baseline.json"
        folder.mkdir(exist_ok=True)
        (folder / "pytest.ini").write_text("[pytest]\n")

    def write(self, source, name="test_loans.py"):
        (self.folder / name).write_text(HEADER + textwrap.dedent(source), "utf-8")

    def run(self, *arguments, **environment):
        """In this process, which saves a second of imports each time."""
        output = io.StringIO()
        with (
            contextlib.chdir(self.folder),
            mock.patch.dict(os.environ, environment),
            # Two versions of a test file may have one size and one time.
            mock.patch.object(sys, "dont_write_bytecode", True),
            mock.patch.object(sys, "path", list(sys.path)),
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
        ):
            quick = ["-pno:cacheprovider", "-pno:faulthandler", "-pno:unraisableexception"]
            try:
                status = pytest.main([*quick, "--capture=sys", "--assert=plain", *arguments])
            finally:
                for name, module in list(sys.modules.items()):
                    if (vars(module).get("__file__") or "").startswith(str(self.folder)):
                        del sys.modules[name]
        return Ended(int(status), output.getvalue())

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-B", "-m", "pytest", *arguments],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A background shell ignores Ctrl-C, and its children inherit that.
            preexec_fn=_default_interrupt if os.name == "posix" else None,
        )

    def spawn(self, *arguments, **environment):
        """In a process of its own, for workers, signals and imports."""
        process = self.start(*arguments, **environment)
        output = process.communicate(timeout=300)[0]
        return Ended(process.returncode, output)

    def report(self):
        """The exit status of `xaibench report out`."""
        return main(["report", str(self.folder / "out")])

    def last_run(self):
        [found] = read_runs(self.folder / "out/results.jsonl")
        return found

    def entries(self):
        return baselines.load(self.baseline)

    def read(self, name):
        return (self.folder / name).read_text("utf-8")


def _default_interrupt():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
