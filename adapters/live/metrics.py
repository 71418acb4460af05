"""Each key's standing and the counts of readings, served for Prometheus."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamtrack.adapters.live.monitor import Monitor
from streamtrack.adapters.live.outlook import TimesLeft, nearest
from streamtrack.adapters.live.source import Source
from streamtrack.errors import InputError

FORECAST_SECONDS = 1.0  # of one scrape
BY_KEY = {
    "estimate": "The hidden value now.",
    "estimate_std": "The standard deviation of that estimate.",
    "alarmed": "1 from an event until the estimate is clearly back.",
    "rejected_readings": "Readings that were taken for faults of the sensor. It falls if they prove to be a jump.",
    "readings_in_doubt": "The latest of those, while it is open whether they are a jump.",
    "time_left_seconds": "The median time from the last reading to the crossing, where times are dates.",
    "time_left": "The same where times are plain numbers, in their unit; in readings where there are no times.",
    "last_reading_age_seconds": "The time since the last usable reading arrived.",
}


class Metrics(Collector):
    def __init__(self, monitor: Monitor, source: Source, most_keys: int) -> None:
        self.monitor, self.source, self.most_keys = monitor, source, most_keys
        self._times_left = TimesLeft(monitor, FORECAST_SECONDS)
        self._one_scrape = threading.Lock()

    def collect(self) -> list[Metric]:
        with self._one_scrape:
            return [*self._by_key(), *self._totals()]

    def _by_key(self) -> Iterator[Metric]:
        families = {
            name: GaugeMetricFamily(f"streamtrack_{name}", text, labels=["key"]) for name, text in BY_KEY.items()
        }
        trackers = nearest(self.monitor, self.most_keys)
        left = self._times_left.of(trackers)
        with self.monitor.lock:
            notes, now = self.monitor.ledger.notes, time.time()
            rows = [(t, t.estimate, t.std, t.alarmed, now - notes[t.key].heard) for t in trackers if t.key in notes]
        for tracker, estimate, std, alarmed, age in rows:
            values = {"alarmed": float(alarmed), "last_reading_age_seconds": max(age, 0.0)}
            values |= {"rejected_readings": tracker.rejected, "readings_in_doubt": len(tracker.in_doubt)}
            if not math.isnan(estimate):
                values |= {"estimate": estimate, "estimate_std": std}
            if tracker.key in left:
                values["time_left_seconds" if tracker.clock.dated else "time_left"] = left[tracker.key]
            for name, value in values.items():
                families[name].add_metric(["" if tracker.key is None else tracker.key], value)
        return iter(families.values())

    def _totals(self) -> Iterator[Metric]:
        ledger, counts, now = self.monitor.ledger, self.monitor.counts, time.time()
        with self.monitor.lock:
            keys, alarmed = len(ledger.notes), sum([tracker.alarmed for tracker in ledger.fleet.detectors.values()])
            oldest = min([note.heard for note in ledger.notes.values()], default=now)
        gauges: dict[str, tuple[str, Any]] = {
            "keys": ("The number of keys, those beyond --metrics-keys included.", keys),
            "alarmed_keys": ("How many of them are alarmed.", alarmed),
            "oldest_reading_age_seconds": ("The longest that any key has been silent.", max(now - oldest, 0.0)),
            "source_up": ("0 while the broker is out of reach.", self.source.connected),
        }
        counters = {
            "readings": ("Readings that were taken, missing ones included.", counts.taken),
            "missing_readings": ("Readings that were marked as missing.", counts.missing),
            "bad_readings": ("Lines and messages that could not be used.", counts.bad),
            "late_readings": ("Readings whose time stepped back or was wild.", counts.late),
            "repeated_readings": ("Readings that came again with the same key, time and value.", counts.repeated),
            "clock_steps": ("How often a key's clock stepped, and its readings went on from there.", counts.steps),
            "events": ("Events and clears, those of earlier runs on the same state included.", ledger.events),
        }
        for name, (text, value) in gauges.items():
            yield GaugeMetricFamily(f"streamtrack_{name}", text, float(value))
        for name, (text, value) in counters.items():
            yield CounterMetricFamily(f"streamtrack_{name}", text, value)


@contextmanager
def serving(metrics: Metrics, host: str, port: int) -> Iterator[int]:
    """Serve from a thread, and yield the port: the system picks one if it is 0."""
    registry = CollectorRegistry(auto_describe=True)  # `?name[]=` finds only the names that it has been told
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        raise InputError(f"metrics cannot be served at {host}:{port}: {getattr(error, 'strerror', error)}") from None
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
