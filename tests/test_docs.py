"""The docs' examples run, and so does the example project, from an installed package."""

import ast
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import xaibench as xb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUOTED_WITH = {"numpy": "2.5.", "scikit-learn": "1.10.", "lightgbm": "4.7."}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_examples_run(page, pytester):
    """A page's blocks form one test module. Tests named `test_red...` must fail, others pass."""
    source = "\n".join(blocks(page, "python"))
    if re.search(r"^(import|from) torch", source, re.MULTILINE):
        pytest.importorskip("torch")
    pytester.makepyfile(test_page=source + "\ndef test_imported(): pass")
    outcome = pytester.runpytest_subprocess("-s", "-rf", timeout=600)
    red = re.findall(r"def (test_red\w*)", source)
    outcome.assert_outcomes(passed=source.count("def test_") - len(red) + 1, failed=len(red))
    assert re.findall(r"FAILED test_page.py::(\w+)", outcome.stdout.str()) == red
    printed = comparable(outcome.stdout.str())
    quoted = [line for line in "".join(blocks(page, "output")).splitlines() if line != "..."]
    assert [line for line in quoted if comparable(line) not in printed] == []


def comparable(text):
    """Without a table's padding. A trained model's figures hold only for the versions quoted."""
    text = re.sub(r"\s+", " ", re.sub(r"--+", " ", f"{text} ")).lstrip()
    same = all(version(name).startswith(series) for name, series in QUOTED_WITH.items())
    return text if same else re.sub(r"[\d\s.,-]", "", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_type_checkers_see_the_names_that_load_lazily():
    tree = ast.parse(Path(xb.__file__).read_text("utf-8"))
    [guarded] = [node for node in tree.body if isinstance(node, ast.If)]
    assert sorted(node.names[0].name for node in guarded.body) == dir(xb)
    assert all(getattr(xb, name) for name in dir(xb))


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert sorted(set(re.findall(r"`xb\.(\w+)", page))) == dir(xb)


def test_the_loan_example_runs_against_a_built_wheel(tmp_path):
    def python(*arguments, **options):
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    project = shutil.copytree(ROOT / "examples/loans", tmp_path / "loans")
    outside = {"cwd": project, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in python("-c", "import xaibench; print(xaibench.__file__)", **outside)
    assert "2 passed, 1 xfailed" in python("-m", "pytest", "--xai-report=report", **outside)
    assert "adult" in (project / "report/report.html").read_text("utf-8")
