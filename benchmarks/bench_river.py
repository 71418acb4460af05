"""One `update` of each river detector, beside river's PageHinkley."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import Comparison, best_time
from river.drift import PageHinkley

from streamtrack.adapters.river import ChangeDriftDetector, LevelDriftDetector

COUNT = 200_000


def feed(template: Any, inputs: list[Any]) -> None:
    update = template.clone().update
    for x in inputs:
        update(x)


def run() -> Iterator[Comparison]:
    random = np.random.default_rng(0)
    streams = {
        "0/1 errors at 10%": (random.random(COUNT) < 0.1).tolist(),
        "squared errors": (0.1 * random.normal(size=COUNT) ** 2).tolist(),
    }
    for name, inputs in streams.items():
        theirs = best_time(partial(feed, PageHinkley(), inputs), 5) / COUNT
        for detector in (LevelDriftDetector(above=0.2), ChangeDriftDetector()):
            ours = best_time(partial(feed, detector, inputs), 5) / COUNT
            yield Comparison(f"`{detector}.update`, {name}", "river `PageHinkley`", ours, theirs, target=2)
