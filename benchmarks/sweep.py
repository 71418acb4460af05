"""Every feature through every interface, at several sizes and on awkward inputs, compiled and not.

The inputs are drawn afresh for each run, so that nothing can be tuned to them.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sweep_features
from harness import amount, best_time, heading, loop, measure, python, show

import streamtrack
import streamtrack.adapters
from streamtrack import Fleet, Model, Tracker
from streamtrack.changepoint import ChangeDetector, locate
from streamtrack.fit import fit

SIZES = (100, 100_000, 1_000_000, 10_000_000)
GIVEN = Model(0, 0.1, 1)
DETECTORS: dict[str, Callable[[], Any]] = {
    "given": partial(Tracker, above=5, model=GIVEN),
    "learned": partial(Tracker, above=5),
    "learned, confidence": partial(Tracker, above=5, confidence=0.95),
    "change": ChangeDetector,
}
COMMANDS = {
    "track": ["--above", 5],
    "track --trace --plot": ["--above", 5, "--trace", "{}.parquet", "--plot", "{}.png"],
    "track --state": ["--above", 5, "--state", "{}.db"],
    "changepoint --online": ["--online"],
    "changepoint": [],
    "fit": [],
    "evaluate": ["--above", 5, "--reference", "x"],
}
rng = np.random.default_rng()


def library_jobs(size: int) -> Iterator[tuple[str, Callable[[], object]]]:
    from streamtrack.adapters.river import ChangeDriftDetector, LevelDriftDetector

    ys, keys = rng.standard_normal(size), rng.integers(0, 10, size)
    plain, errors = ys.tolist(), (ys > 1.5).tolist()
    for name, make in DETECTORS.items():
        yield f"`update`, {name}", lambda make=make: loop(make().update, plain)
        yield f"`update_many`, {name}", lambda make=make: make().update_many(ys)
        yield f"`Fleet` of 10, {name}", lambda make=make: Fleet(make()).update_many(keys, ys)
    yield "`trace`, learned", lambda: Tracker(above=5).trace(ys)
    yield "`LevelDriftDetector`", lambda: loop(LevelDriftDetector(above=0.2).update, errors)
    yield "`ChangeDriftDetector`", lambda: loop(ChangeDriftDetector().update, errors)
    yield "`locate`", lambda: locate(ys)
    yield "`fit`", lambda: fit(ys)


def library_times(size: int) -> dict[str, float]:
    repeats = 20 if size < 1000 else 3 if size <= 100_000 else 1
    return {name: best_time(job, repeats) / size for name, job in library_jobs(size)}


def uncompiled_times(size: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        sources = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
        shutil.copytree(streamtrack.__path__[0], Path(folder, "streamtrack"), ignore=sources)
        shutil.copytree(streamtrack.adapters.__path__[0], Path(folder, "streamtrack", "adapters"), dirs_exist_ok=True)
        printed = subprocess.check_output(python(__file__, size), env=os.environ | {"PYTHONPATH": folder})
    return dict(json.loads(printed))


def library() -> None:
    from river.drift import PageHinkley

    heading("Per reading", "1e2", "1e5", "1e7", "1e7 over 1e6", "Not compiled, 1e4")
    small, middle, large, largest = map(library_times, SIZES)
    for name, plain in uncompiled_times(10_000).items():
        times = (amount(sized[name], "s") for sized in (small, middle, largest))
        show(name, *times, f"{10 * largest[name] / large[name]:.1f}", amount(plain, "s"))
    peer = [
        best_time(partial(loop, PageHinkley().update, rng.standard_normal(size).tolist()), 1) / size
        for size in (*SIZES[:2], SIZES[3])
    ]
    show("river `PageHinkley`", *(amount(time, "s") for time in peer), "", "")


def awkward_inputs(size: int) -> Iterator[tuple[str, Any, Any, Any]]:
    """A name, and keys, readings and times."""
    ys, steps = rng.standard_normal(size), np.arange(size)
    yield "uneven times", None, ys, np.cumsum(rng.exponential(1, size))
    yield "`datetime` objects", None, ys, [datetime(2026, 1, 1) + timedelta(seconds=step) for step in range(size)]
    yield "`datetime64`", None, ys, np.datetime64("2026-01-01T00:00:00", "ns") + steps * 10**9
    yield (
        "half missing, as None",
        None,
        [None if gap else y for y, gap in zip(ys.tolist(), rng.random(size) < 0.5, strict=True)],
        None,
    )
    yield "float32, strided", None, np.repeat(ys, 3).astype(np.float32)[::3], None
    yield "constant", None, np.ones(size), None
    yield "hovering at the level", None, ys + 4.9, None
    yield "an event every 12 readings", None, ys + 40.0 * (steps % 12 < 6) - 15, None
    yield "1,000 keys of 200 letters", [f"{key:x>200}" for key in rng.integers(0, 1000, size)], ys, None


def awkward() -> None:
    from river.drift import PageHinkley

    size = 100_000
    heading("1e5 readings: `update`, `update_many`", *DETECTORS, "`PageHinkley`")
    for name, keys, ys, ts in awkward_inputs(size):
        columns = [column for column in (keys, ys, ts) if column is not None]
        items = [c.tolist() if getattr(c, "dtype", None) == np.float64 else list(c) for c in columns]
        cells = []
        for make in DETECTORS.values():
            new = make if keys is None else lambda make=make: Fleet(make())
            one = best_time(lambda new=new, items=items: loop(new().update, *items))
            many = best_time(lambda new=new, columns=columns: new().update_many(*columns))
            cells.append(f"{amount(one / size, 's')}, {amount(many / size, 's')}")

        def peer(keys: Any = keys, ys: Any = items[keys is not None]) -> None:
            detectors: defaultdict[Any, PageHinkley] = defaultdict(PageHinkley)
            for key, y in zip(keys or [None] * size, ys, strict=True):
                if y is not None:
                    detectors[key].update(y)

        show(name, *cells, amount(best_time(peer) / size, "s"))


def commands() -> None:
    heading("Whole process: time, peak memory", "1e2", "1e5", "1e6", "1e7")
    cells = defaultdict(list)
    with TemporaryDirectory() as folder:
        for size in SIZES:
            file, command = Path(folder, f"{size}.csv"), partial(python, "-m", "streamtrack")
            walk = ["--drift", 10 / size, "--volatility", size**-0.5, "--noise", 1, "--seed", rng.integers(1000)]
            jobs = {"simulate": command("simulate", *walk, "--steps", size, "--output", file)}
            for name, options in COMMANDS.items():
                jobs[name] = command(name.split()[0], file, *(str(word).format(file) for word in options))
            for name, job in jobs.items():
                seconds, megabytes = measure(job)
                cells[name].append(f"{seconds:.2g} s, {megabytes:.0f} MB")
    for name, row in cells.items():
        show(f"`{name}`", *row)


def main() -> None:
    commands()
    library()
    awkward()
    sweep_features.main()


if __name__ == "__main__":
    print(json.dumps(library_times(int(sys.argv[1]))))
