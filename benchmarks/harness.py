"""What every benchmark shares: timing a job beside its peer in the same run."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """One row of the speed table. `ours` and `theirs` are in `unit`, and less is better."""

    job: str
    peer: str
    ours: float
    theirs: float
    unit: str = "s"
    target: float | None = None  # the least `ratio` that we aim for

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few runs, in seconds: other work on the machine can only add time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)
