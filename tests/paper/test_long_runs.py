"""Interruptions, resuming, workers and shards, on a few real cases of the grid."""

import shutil
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.projects import UPDATE, Project, posix_only
from xaibench.cli import main
from xaibench.gate import baselines
from xaibench.paper import grids
from xaibench.reports import summaries

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SUITE = """
import os, signal, time, pytest
from xaibench.paper import grids

CASES = grids.cases("pairs_all", "quick")[24:30]

@pytest.mark.parametrize("case", CASES, ids=[case.id for case in CASES])
def test_pairs_all(rationale, case):
    if case == CASES[3] and (trouble := os.environ.get("TROUBLE")):
        if trouble == "raise":
            raise RuntimeError("the model broke")
        os.kill(os.getpid(), getattr(signal, trouble))
        time.sleep(60)
    rationale.run(case)
"""


REPORT = "--xai-report=out"


def lay_out(folder):
    project = Project(folder)
    (folder / "test_pairs_all.py").write_text(SUITE)
    baselines.update(folder / "test_pairs_all.baseline.json", their_entries())
    return project


@cache
def their_entries():
    stored = baselines.load(BENCHMARKS / "test_pairs_all.baseline.json")
    keys = [f"test_pairs_all[{case.id}]" for case in grids.cases("pairs_all", "quick")[24:30]]
    return {key: stored[key] for key in keys}


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    project = lay_out(tmp_path_factory.mktemp("serial"))
    ended = project.run(REPORT, GITHUB_STEP_SUMMARY="")
    assert ended.status == 0, ended.output
    assert "3 of 486 cases" in ended.output
    return project.last_run()


@posix_only
@pytest.mark.parametrize(
    ("trouble", "arguments"),
    [("raise", []), ("SIGKILL", ["-n", "1"]), ("SIGINT", []), ("SIGTERM", [])],
    ids=["model raises", "worker crashes", "ctrl-c", "sigterm"],
)
def test_trouble_is_red_loses_nothing_and_resumes(tmp_path, serial, trouble, arguments):
    project = lay_out(tmp_path)
    launch = project.run if trouble == "raise" else project.spawn
    assert launch(REPORT, *arguments, TROUBLE=trouble).status != 0
    stopped = project.last_run()
    survives = trouble == "raise" or arguments
    assert (len(stopped.results), len(stopped.failed)) == ((5, 1) if survives else (3, 0))
    assert project.report() == 1

    with (tmp_path / "out/results.jsonl").open("ab") as file:
        file.write(b'{"type":"case","id":"half a li')
    assert (project.spawn if arguments else project.run)(
        REPORT, "--xai-resume", *arguments
    ).status == 0
    resumed = project.last_run()
    assert summaries.terminal(resumed) == summaries.terminal(serial)
    assert all(result in resumed.results for result in stopped.results)  # Their times, too.


def test_resuming_checks_bands_and_reuses_no_other_seed(tmp_path):
    project, trees = lay_out(tmp_path), (REPORT, "-k", "tree")
    project.run(*trees)
    (tmp_path / "test_pairs_all.baseline.json").unlink()
    assert project.run(*trees, "--xai-resume").status == 1
    project.run(*trees, "--xai-resume", "--xai-seed=1")
    assert {result.seed for result in project.last_run().results} == {1}


def test_shards_merge_into_the_serial_run(tmp_path, serial, capsys):
    project = lay_out(tmp_path)
    assert project.run("--xai-report=a", "--xai-shard=1/2").status == 0
    assert project.run("--xai-report=b", "--xai-shard=2/2").status == 0
    project.run("--xai-report=c", "--xai-shard=2/2", "--xai-seed=1", "-k", "none")
    first, second, other_seed = (str(tmp_path / name / "results.jsonl") for name in "abc")
    assert main(["report", first, second]) == 0
    assert capsys.readouterr().out == summaries.terminal(serial) + "\n"
    assert main(["report", first]) == 1
    assert "missing: shard 2 of 2" in capsys.readouterr().out
    assert main(["report", first, other_seed]) == 2
    assert "do not belong together" in capsys.readouterr().err


def test_an_update_of_the_quick_grid_keeps_the_full_grids_entries(project):
    (project.folder / "test_loans.py").write_text(
        "import pytest\n@pytest.mark.xai_experiment('studies')\ndef test_studies(case): pass"
    )
    shutil.copy(BENCHMARKS / "test_studies.baseline.json", project.baseline)
    assert project.run(*UPDATE).status == 0
    assert any("mlp" in key for key in project.entries())


def test_socket_workers_with_their_own_folders_match_the_serial_run(tmp_path, serial):
    servers, specs = [], []
    try:
        for name in ("first", "second"):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            servers.append(
                subprocess.Popen(
                    [sys.executable, "-um", "execnet.script.socketserver", address],
                    cwd=lay_out(tmp_path / name).folder,
                    stdout=subprocess.PIPE,
                )
            )
            servers[-1].stdout.readline()
            specs += ["--tx", f"socket={address}//chdir={tmp_path / name}"]
        controller = lay_out(tmp_path / "controller")
        ended = controller.spawn(REPORT, "--dist=load", *specs)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert ended.status == 0, ended.output
    assert summaries.terminal(controller.last_run()) == summaries.terminal(serial)
    assert not list(tmp_path.glob("[fs]*/out"))


def test_the_grid_runs_on_a_users_model_against_their_own_baseline(project, tmp_path):
    shutil.copy(BENCHMARKS / "test_studies.py", tmp_path)
    (tmp_path / "mine.py").write_text(
        "import os\nfrom sklearn.tree import DecisionTreeClassifier\n"
        "model = DecisionTreeClassifier(max_depth=int(os.environ['DEPTH']))\n"
    )
    arguments = ["--xai-model=mine:model", "-k", "tort and only-one"]
    assert project.run(REPORT, *arguments, "--xai-update", DEPTH="20").status == 0
    assert (tmp_path / "mine.model.baseline.json").exists()
    assert project.run(REPORT, *arguments, "--xai-resume", DEPTH="20").status == 0
    assert project.run(REPORT, *arguments, "--xai-resume", DEPTH="1").status == 1
