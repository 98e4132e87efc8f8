"""Cases on other seeds, run on every core. Finished ones are kept, so a long job can resume."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path
from zlib import crc32

from joblib import Parallel, delayed

from xaibench.evaluation.result import Result
from xaibench.paper.cases import Case
from xaibench.paper.grids import cases
from xaibench.paper.running import run_case
from xaibench.paper.suite import Paper

KEPT = Path(__file__).parents[1] / ".calibration"
QUICK_SEEDS = range(1, 4)
# Per family, the fewest extra runs and their share of its cases. Trees cost a tenth as much.
SAMPLE = {"tree": (120, 0.15), "network": (24, 0.05)}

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


def families(experiment: str) -> list[list[Case]]:
    """The full grid's cases, grouped by model and kinds of condition."""
    grouped = defaultdict(list)
    for case in cases(experiment, "full"):
        grouped[case.model, case.family].append(case)
    return list(grouped.values())


def sample_of(experiment: str, family: list[Case]) -> list[Job]:
    """Its quick cases on three seeds, and a random part of the family on further ones."""
    quick = set(cases(experiment, "quick"))
    fewest, share = SAMPLE[family[0].model]
    shuffled = sorted(family, key=lambda case: crc32(f"sample {case.id}".encode()))
    further = ((case, seed) for seed in count(QUICK_SEEDS.stop) for case in shuffled)
    return [
        *((case, seed) for case in family if case in quick for seed in QUICK_SEEDS),
        *islice(further, max(fewest, round(share * len(family)))),
    ]
