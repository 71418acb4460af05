"""What every benchmark shares: timing a job beside its peer in the same run."""

import time
from collections.abc import Callable, Sequence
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


def per_reading(make_update: Callable[[], Callable[[float], object]], ys: Sequence[float]) -> float:
    """The time of one call in a plain Python loop, with a fresh detector for each run."""

    def job() -> None:
        update = make_update()
        for y in ys:
            update(y)

    return best_time(job) / len(ys)
