"""The evaluator beside a plain vectorised NumPy simulation."""

import math
import subprocess
import sys
from collections.abc import Iterator

import numpy as np
from harness import Comparison, best_time

from streamtrack import Model, Tracker
from streamtrack.evaluation import evaluate_simulated

LEVEL, RUNS = 1e6, 10_000
PEER_RUNS = 400  # the peer's time is proportional to its runs, and all of them would take minutes


def numpy_errors(runs: int) -> list[int]:
    """eta* with drift 1 and epsilon 1, every step drawn."""
    random, steps = np.random.default_rng(0), int(LEVEL + 6 * math.sqrt(LEVEL))
    line, errors = np.arange(1.0, steps + 1), []
    for _ in range(runs):
        wander, error = random.standard_normal((2, steps)).cumsum(axis=1)
        errors.append(int(np.argmax(line + (wander + error) / 2 >= LEVEL) - np.argmax(line + wander >= LEVEL)))
    return errors


def run() -> Iterator[Comparison]:
    model = Model.standard(drift=1, epsilon=1)
    rules = {"eta*": Tracker(above=LEVEL, model=model)}
    command = [sys.executable, "-m", "streamtrack", "evaluate", "--drift=1", "--epsilon=1", f"--above={LEVEL}"]
    theirs = best_time(lambda: numpy_errors(PEER_RUNS), repeats=1) * RUNS / PEER_RUNS
    peer = f"NumPy, eta* alone, scaled up from {PEER_RUNS} runs"
    ours = best_time(lambda: evaluate_simulated(rules, model, above=LEVEL, runs=RUNS))
    yield Comparison("`evaluate_simulated`, 10,000 runs at level 1e6", peer, ours, theirs, target=20)
    ours = best_time(lambda: subprocess.run([*command, f"--runs={RUNS}"], check=True, capture_output=True))
    yield Comparison("`streamtrack evaluate`, the same with start-up and four baselines", peer, ours, theirs, target=20)
