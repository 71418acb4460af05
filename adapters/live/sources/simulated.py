"""Invented disks, to try the service with no other server. After four weeks of history, time runs fast for a while."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamtrack.adapters.live.settings import Table
from streamtrack.adapters.live.sources import Arrivals, Inlet, Source, SourceSettings
from streamtrack.adapters.live.sources.prometheus.matrix import key_of, labels_of
from streamtrack.adapters.store.units import Form
from streamtrack.batch import Batch, Keys
from streamtrack.clock import UNIVERSAL, Timeline
from streamtrack.errors import InputError

DAY, STEP = 86400, 300
HISTORY, REPLAYED = 28 * DAY, 3 * DAY  # the latter at a step a second, until it has reached the present
# Percent used at the end of the history, its growth a day, and the size of its daily cycle.
DISKS = {
    ("db-1", "/var/lib/postgresql"): (84.5, 1.1, 3.0),
    ("db-2", "/var/lib/postgresql"): (71.0, 0.9, 3.0),
    ("logs-1", "/var/log"): (93.0, 1.5, 1.0),
    ("logs-2", "/var/log"): (79.0, 1.6, 2.0),
    ("build-1", "/var/cache"): (62.0, 0.0, 14.0),
    ("web-1", "/var"): (48.0, 0.2, 1.0),
    ("web-2", "/var"): (35.0, 0.0, 0.5),
}
WEEKLY, NOISE = 0.4, 0.5  # a share of the daily cycle; percent


@dataclass(frozen=True)
class SimulatedSettings(SourceSettings):
    has_history = labelled = True

    def __str__(self) -> str:
        return "simulated disks"

    def open(self, inlet: Inlet) -> Source:
        return SimulatedDisks(inlet)

    def labels_of(self, key: Any) -> dict[str, str]:
        return labels_of(key)


def read(table: Table) -> SimulatedSettings:
    if table.get("simulated", str) != "disks":
        raise InputError('only "disks" can be simulated')
    return SimulatedSettings()


class SimulatedDisks(Source):
    step = STEP

    def __init__(self, inlet: Inlet) -> None:
        super().__init__(inlet)
        origin = int(time.time()) // STEP * STEP - REPLAYED
        place: list[int] = inlet.saved or [origin, origin - HISTORY]
        self._origin, self._cursor = place
        self.present, self._next = self._cursor, 0.0
        self._keys = [key_of({"__name__": "disk_used_percent", "instance": at, "mountpoint": on}) for at, on in DISKS]

    @property
    def position(self) -> Any:
        return [self._origin, self._cursor]

    def poll(self, timeout: float) -> Arrivals:
        last = max(self._cursor + STEP, self._origin)
        if time.monotonic() < self._next or last > time.time():
            time.sleep(timeout)
            return []
        seconds = np.arange(self._cursor + STEP, last + 1, STEP, dtype=float)
        self.present = self._cursor = last
        self._next = time.monotonic() + 1
        days, (used, growth, daily) = (seconds - self._origin) / DAY, np.array(list(DISKS.values())).T[:, :, None]
        cycles = np.sin(2 * math.pi * days) + WEEKLY * np.sin(2 * math.pi * days / 7)
        noise = np.random.default_rng(last - self._origin).normal(0, NOISE, (len(DISKS), len(days)))
        readings = np.minimum(used + growth * days + daily * cycles + noise, 100.0)
        codes = np.repeat(np.arange(len(DISKS), dtype=np.int32), len(days))
        times = Timeline(np.tile(seconds, len(DISKS)), UNIVERSAL)
        return [(Form(UNIVERSAL), Batch(readings.ravel(), times, Keys(codes, self._keys)))]
