"""Replay a file of several units and rank them: `python examples/replay.py [FILE LEVEL]` fires below LEVEL."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from streamtrack import Fleet, Tracker
from streamtrack.adapters.files import read


def replay(path: Path, level: float) -> None:
    fleet = Fleet(Tracker(below=level))
    with read(path) as recording:
        for batch in recording:
            for event in fleet.update_batch(batch):
                print(f"{event.key} fell below {level} at {event.time}")
        print(*recording.summary(), sep="\n")
    for unit in fleet.ranking():
        if not unit.alarmed:
            print(f"{unit.key} has {unit.time_left:.0f} left (90%: {unit.soonest:.0f} to {unit.latest:.0f})")


def write_sample(path: Path) -> None:
    rng = np.random.default_rng(0)
    fades = {"A": 0.004, "B": 0.0025, "C": 0.002}
    rows = [f"{cell},{i},{2 - fade * i + rng.normal(0, 0.02):.3f}" for i in range(200) for cell, fade in fades.items()]
    path.write_text("\n".join(["cell,cycle,capacity", *rows, ""]))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        replay(Path(sys.argv[1]), float(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_sample(Path(folder, "cells.csv"))
            replay(Path(folder, "cells.csv"), 1.4)
