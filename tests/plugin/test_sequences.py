"""Random sequences of updates, runs, renames, selections, kills and resumes, beside a model."""

import multiprocessing
import random
import signal
from zlib import crc32

import pytest

from tests.projects import UPDATE, posix_only

STEPS = 25
CASE = """
def test_{name}(rationale):
    if os.environ.get("KILL") == "{name}": os.kill(os.getpid(), signal.SIGKILL)
    audit(rationale, 0 if os.environ.get("REGRESS") == "{name}" else 18, floor=0.4, rows=50)
"""


class History:
    """The model is three sets: the tests, those with an entry, and those that the report owes."""

    def __init__(self, project, rng):
        self.project, self.rng = project, rng
        self.names, self.made = ["n00", "n01", "n02"], 3
        self.write()
        assert project.run(*UPDATE).status == 0
        self.recorded, self.owed = set(self.names), set()

    def write(self):
        self.project.write("".join(CASE.format(name=name) for name in self.names))

    def select(self):
        name, shard = self.rng.choice(self.names), self.rng.randint(1, 2)
        ids = {n: f"test_loans.py::test_{n}" for n in self.names}
        in_shard = [n for n in self.names if crc32(ids[n].encode()) % 2 == shard - 1]
        choices = [([], self.names)] * 2 + [(["-k", name], [name]), ([ids[name]], [name])]
        return self.rng.choice(choices + [([f"--xai-shard={shard}/2"], in_shard)] * bool(in_shard))

    def launch(self, arguments, selected, **environment):
        """The exit status, and the tests that finished. One run in four is killed."""
        if self.rng.random() < 0.75:
            return self.project.run(*arguments, **environment).status, selected
        victim = self.rng.choice(selected)
        process = multiprocessing.get_context("fork").Process(
            target=self.project.run, args=arguments, kwargs=environment | {"KILL": victim}
        )
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        return process.exitcode, selected[: selected.index(victim)]

    def rename(self):
        self.names[self.rng.randrange(3)] = f"n{self.made:02}"
        self.made += 1
        self.write()

    def update(self):
        arguments, selected = self.select()
        status, finished = self.launch([*UPDATE, *arguments], selected)
        assert status in (0, -signal.SIGKILL)
        self.recorded = set(finished) | (set() if finished == self.names else self.recorded)

    def run(self, resume=False):
        arguments, selected = self.select()
        regressed = self.rng.choice([*self.names, "", "", ""])
        arguments = [*arguments, "--xai-report=out", *["--xai-resume"] * resume]
        status, finished = self.launch(arguments, selected, REGRESS=regressed)
        self.owed = set(selected) | (self.owed if resume else set())
        sound = regressed not in finished and self.recorded.issuperset(finished)
        green = sound and self.owed == set(finished)
        assert (status == 0) == green
        assert ("PASSED" in self.project.read("out/summary.md")) == green
        is_shard = "--xai-shard" in arguments[0]
        assert (self.project.report() == 0) == (green and not is_shard)

    def resume(self):
        self.run(resume=True)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_loses_an_entry_or_passes_a_regression(project, seed):
    rng = random.Random(seed)
    history = History(project, rng)
    steps = [history.rename, history.update, history.run, history.resume]
    for step in rng.choices(steps, weights=[1, 2, 2, 2], k=STEPS):
        step()
        assert project.entries().keys() == {f"test_{name}" for name in history.recorded}
