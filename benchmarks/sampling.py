"""Cases on other seeds, run on every core. Finished ones are kept, so a long job can resume."""

from collections.abc import Sequence
from pathlib import Path

from joblib import Parallel, delayed

from xaibench.evaluation.result import Result
from xaibench.paper.cases import Case
from xaibench.paper.running import run_case
from xaibench.paper.suite import Paper

KEPT = Path(__file__).parents[1] / ".calibration"

Job = tuple[Case, int]


def results_of(jobs: Sequence[Job]) -> list[Result]:
    KEPT.mkdir(exist_ok=True)
    paths = [KEPT / f"{Paper().reuse_key(*job)}.json" for job in jobs]
    missing = [(job, path) for job, path in zip(jobs, paths, strict=True) if not path.exists()]
    Parallel(n_jobs=-1, batch_size=1)(delayed(_keep)(*each) for each in missing)
    return [Result.from_json(path.read_bytes()) for path in paths]


def _keep(job: Job, path: Path) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(run_case(*job).to_json().encode())
    draft.replace(path)
