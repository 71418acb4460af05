"""What every benchmark shares: timing a job beside its peer in the same run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A small process starts the one to be measured, since a child's peak memory starts from that of its parent.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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


def python(*arguments: object) -> list[str]:
    return [sys.executable, *map(str, arguments)]


def measure(command: list[str], given: Path | str = os.devnull) -> tuple[float, float]:
    """A process's seconds and peak megabytes. It is `given` this file as its standard input."""
    with open(given, "rb") as source:
        seconds, peak = map(float, subprocess.check_output(python("-c", MEASURE, *command), stdin=source).split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{v:.2f}' if isinstance(v, float) else str(v) for v in row)} |", flush=True)


def show(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{' --- |' * len(names)}")


def loop(update: Callable[..., object], *columns: Any) -> None:
    if len(columns) == 1:
        for y in columns[0]:
            update(y)
    else:
        for row in zip(*columns, strict=True):
            update(*row)


def amount(value: float, unit: str) -> str:
    if unit == "s":
        for size, name in ((1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms")):
            if value < 999.5 * size:
                return f"{value / size:.3g} {name}"
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
