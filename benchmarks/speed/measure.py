"""A row of the speed table, and a timer that treats both sides alike."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Seconds that one task takes here and in a peer, measured in the same run."""

    task: str
    ours: float
    peer_name: str
    peer: float


def best_times(
    ours: Callable[[], object], peer: Callable[[], object], repeats: int = 5
) -> tuple[float, float]:
    """The shortest of `repeats` runs of each, in seconds, after one run to warm up.

    The two take turns, so that a busy spell on the machine slows both.
    """
    ours()
    peer()
    times = [(_seconds(ours), _seconds(peer)) for _ in range(repeats)]
    return min(pair[0] for pair in times), min(pair[1] for pair in times)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
