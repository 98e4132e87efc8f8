"""Interruptions, resuming, workers and shards, on a few real cases of the grid."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from xaibench.cli import main
from xaibench.reports import terminal
from xaibench.reports.results import read_runs

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SUITE = """
import os, time, pytest
from xaibench.paper import grids

CASES = grids.cases("pairs_all", "quick")[24:30]

@pytest.mark.parametrize("case", CASES, ids=[case.id for case in CASES])
def test_pairs_all(rationale, case):
    if case == CASES[3] and (trouble := os.environ.get("TROUBLE")):
        if trouble == "raise":
            raise RuntimeError("the model broke")
        os.kill(os.getpid(), int(trouble))
        time.sleep(60)
    rationale.run(case)
"""


def lay_out(folder):
    folder.mkdir(exist_ok=True)
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "test_pairs_all.py").write_text(SUITE)
    shutil.copy(BENCHMARKS / "test_pairs_all.baseline.json", folder)
    return folder


def run(folder, *arguments, **environment):
    command = [sys.executable, "-m", "pytest", "--xai-report=out", *arguments]
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        # A background shell ignores Ctrl-C, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def last_run(folder):
    [found] = read_runs(folder / "out/results.jsonl")
    return found


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = lay_out(tmp_path_factory.mktemp("serial"))
    outcome = run(folder)
    assert outcome.returncode == 0, outcome.stdout
    assert "3 of 486 cases" in outcome.stdout
    return last_run(folder)


@pytest.mark.parametrize(
    ("trouble", "arguments"),
    [
        ("raise", []),
        (signal.SIGKILL, ["-n", "2"]),
        (signal.SIGINT, []),
        (signal.SIGTERM, []),
        (signal.SIGKILL, []),
    ],
    ids=["model raises", "worker crashes", "ctrl-c", "sigterm", "sigkill"],
)
def test_trouble_is_red_loses_nothing_and_resumes(tmp_path, serial, trouble, arguments):
    folder = lay_out(tmp_path)
    assert run(folder, *arguments, TROUBLE=f"{trouble}").returncode != 0
    stopped = last_run(folder)
    survives = trouble == "raise" or arguments
    assert (len(stopped.results), len(stopped.failed)) == ((5, 1) if survives else (3, 0))
    assert main(["report", str(folder / "out")]) == 1

    with (folder / "out/results.jsonl").open("ab") as file:
        file.write(b'{"type":"case","id":"half a li')
    assert run(folder, "--xai-resume", *arguments).returncode == 0
    resumed = last_run(folder)
    assert terminal.summary(resumed) == terminal.summary(serial)
    assert all(result in resumed.results for result in stopped.results)  # Their times, too.


def test_resuming_checks_bands_and_reuses_no_other_seed(tmp_path):
    folder = lay_out(tmp_path)
    run(folder, "-k", "tree")
    (folder / "test_pairs_all.baseline.json").unlink()
    assert run(folder, "-k", "tree", "--xai-resume").returncode == 1
    run(folder, "-k", "tree", "--xai-resume", "--xai-seed=1")
    assert {result.seed for result in last_run(folder).results} == {1}
    earlier = (folder / "out/results.jsonl").read_bytes()
    run(folder, "-k", "tree")
    assert (folder / "out/results.previous.jsonl").read_bytes() == earlier


def test_shards_merge_into_the_serial_run(tmp_path, serial, capsys):
    folders = [lay_out(tmp_path / name) for name in "abc"]
    assert run(folders[0], "--xai-shard=1/2").returncode == 0
    assert run(folders[1], "--xai-shard=2/2", "-n", "2").returncode == 0
    run(folders[2], "--xai-shard=2/2", "--xai-seed=1")
    first, second, other_seed = (str(folder / "out/results.jsonl") for folder in folders)
    assert main(["report", first, second]) == 0
    assert capsys.readouterr().out == terminal.summary(serial) + "\n"
    assert main(["report", first]) == 1
    assert "missing: shard 2 of 2" in capsys.readouterr().out
    assert main(["report", first, other_seed]) == 2
    assert "do not belong together" in capsys.readouterr().err


def test_socket_workers_with_their_own_folders_match_the_serial_run(tmp_path, serial):
    servers, specs = [], []
    try:
        for name in ("first", "second"):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            servers.append(
                subprocess.Popen(
                    [sys.executable, "-um", "execnet.script.socketserver", address],
                    cwd=lay_out(tmp_path / name),
                    stdout=subprocess.PIPE,
                )
            )
            servers[-1].stdout.readline()
            specs += ["--tx", f"socket={address}//chdir={tmp_path / name}"]
        outcome = run(lay_out(tmp_path / "controller"), "--dist=load", *specs)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert outcome.returncode == 0, outcome.stdout
    assert terminal.summary(last_run(tmp_path / "controller")) == terminal.summary(serial)
    assert not list(tmp_path.glob("[fs]*/out"))


def test_the_grid_runs_on_a_users_model_against_their_own_baseline(tmp_path):
    shutil.copy(BENCHMARKS / "test_studies.py", tmp_path)
    (tmp_path / "mine.py").write_text(
        "import os\nfrom sklearn.tree import DecisionTreeClassifier\n"
        "model = DecisionTreeClassifier(max_depth=int(os.environ['DEPTH']))\n"
    )
    arguments = ["--xai-model=mine:model", "-k", "tort and only-one"]
    assert run(tmp_path, *arguments, "--xai-update", DEPTH="20").returncode == 0
    assert (tmp_path / "mine.model.baseline.json").exists()
    assert run(tmp_path, *arguments, "--xai-resume", DEPTH="20").returncode == 0
    assert run(tmp_path, *arguments, "--xai-resume", DEPTH="1").returncode == 1
