"""Each series' standing under each rule, and the counts of readings and events, for Prometheus to scrape."""

import math
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streamtrack.adapters.live.feed import Feed
from streamtrack.adapters.live.outlook import Standings, Watched, nearest, watched
from streamtrack.adapters.live.rules import with_labels
from streamtrack.standing import Standing

if TYPE_CHECKING:
    from streamtrack.adapters.live.service import Service

FORECAST_SECONDS = 1.0  # of one scrape
GAUGES = {
    "estimate": "The hidden value now.",
    "estimate_std": "The standard deviation of that estimate.",
    "level": "The rule's level; of a band, the nearer side.",
    "alarmed": "1 from a warning or a crossing until it has cleared.",
    "warned": "1 while a crossing is expected within the lead, and has not come.",
    "crossed": "1 from a crossing until the estimate is clearly back.",
    "rejected_readings": "Readings that were taken for faults of the sensor. It falls if they prove to be a jump.",
    "readings_in_doubt": "The latest of those, while it is open whether they are a jump.",
    "out_of_range": "Under a model of past units: 1 if this one reads unlike them, and goes by its own readings.",
    "time_left_seconds": "The median time from the last reading to the crossing, where times are dates.",
    "time_left_soonest_seconds": "The start of its 90% interval.",
    "time_left_latest_seconds": "The end of its 90% interval.",
    "time_left": "The median where times are plain numbers, in their unit; in readings where there are no times.",
    "time_left_soonest": "The start of its 90% interval.",
    "time_left_latest": "The end of its 90% interval.",
    "last_reading_age_seconds": "The time since the last usable reading arrived.",
    "keys": "The number of keys, those beyond --metrics-keys included.",
    "alarmed_keys": "How many of them are alarmed.",
    "oldest_reading_age_seconds": "The longest that any key has been silent.",
    "source_up": "0 while the source is out of reach.",
    "source_lag_seconds": "How far the reading of a queried source is behind the present.",
    "sink_up": "0 while the sink does not take events.",
    "sink_waiting_events": "The events that wait for it.",
    "rules_reloaded": "0 if the latest reload was refused, so that older rules are in force.",
}
COUNTERS = {
    "readings": "Readings that were taken, missing ones included.",
    "missing_readings": "Readings that were marked as missing.",
    "bad_readings": "Lines and messages that could not be used.",
    "late_readings": "Readings whose time stepped back or was wild.",
    "repeated_readings": "Readings that came again with the same key, time and value.",
    "clock_steps": "How often a key's clock stepped, and its readings went on from there.",
    "events": "Events and clears, those of earlier runs on the same state included.",
}
Sample = tuple[dict[str, str], dict[str, float]]  # labels, and the value of each metric that has them


class Metrics(Collector):
    def __init__(self, service: "Service") -> None:
        self.service = service
        self._standings = Standings(FORECAST_SECONDS)
        self._one_scrape = threading.Lock()

    def describe(self) -> list[Metric]:
        return list(_families().values())

    def collect(self) -> list[Metric]:
        families = _families()
        with self._one_scrape:
            for labels, values in self._samples():
                for name, value in values.items():
                    family = families[name]
                    family.add_sample(family.name + "_total" * (name in COUNTERS), labels, float(value))
        return list(families.values())

    def _samples(self) -> Iterator[Sample]:
        service, feeds = self.service, self.service.feeds
        every = list(watched(feeds))
        most = service.rules.serving.most_keys if service.rules.serving else 0
        rows = every if len(every) <= most else nearest(every, most)
        standings = self._standings.of(rows)
        yield from (_of_series(row, standings.get(row.tracker)) for row in rows)
        for feed in feeds:
            alarmed = {row.tracker.key for row in every if row.feed is feed and row.tracker.alarmed}
            yield _of_source(feed, len(alarmed))
        for sink in service.sinks.values():
            yield {"sink": sink.title, "id": sink.cursor}, {"sink_up": sink.up, "sink_waiting_events": sink.waiting}
        yield {}, {"events": service.ledger.events, "rules_reloaded": not service.reload_failed}


def _families() -> dict[str, Metric]:
    kinds = [(GAUGES, "gauge"), (COUNTERS, "counter")]
    return {name: Metric(f"streamtrack_{name}", text, kind) for texts, kind in kinds for name, text in texts.items()}


def _of_series(row: Watched, standing: Standing | None) -> Sample:
    tracker, stream, key = row.tracker, row.feed.stream, row.tracker.key
    estimate, above, below = tracker.estimate, tracker.rule.above, tracker.rule.below
    values = {"alarmed": tracker.alarmed, "warned": tracker.alarmed and not tracker.crossed, "crossed": tracker.crossed}
    values |= {"level": below if above == math.inf or estimate - below < above - estimate else above}
    values |= {"rejected_readings": tracker.rejected, "readings_in_doubt": len(tracker.in_doubt)}
    values |= {"last_reading_age_seconds": row.age}
    if not math.isnan(estimate):
        values |= {"estimate": estimate, "estimate_std": tracker.std}
    if standing is not None and not math.isnan(standing.time_left):
        times = {"": standing.time_left, "_soonest": standing.soonest, "_latest": standing.latest}
        values |= {f"time_left{end}{'_seconds' * tracker.clock.dated}": left for end, left in times.items()}
    if standing is not None and tracker.model.wear is not None:
        values["out_of_range"] = standing.out_of_range
    ours = {"key": "" if key is None else str(key)}
    if not stream.name:
        return ours, values
    labels = row.labels | dict(stream.rule_named(row.rule).labels)
    if not stream.source.labelled:
        labels.pop("key", None)
    return with_labels(labels, {"rule": row.rule, "source": stream.name} | ours), values


def _of_source(feed: Feed, alarmed: int) -> Sample:
    counts, now = feed.counts, feed.silence.now
    with feed.book.ledger.lock:
        keys, oldest = len(feed.book.notes), min([note.heard for note in feed.book.notes.values()], default=now)
    values = {"keys": keys, "alarmed_keys": alarmed, "oldest_reading_age_seconds": max(now - oldest, 0.0)}
    values |= {"source_up": feed.up, "readings": counts.taken, "missing_readings": counts.missing}
    values |= {"bad_readings": counts.bad, "late_readings": counts.late, "repeated_readings": counts.repeated}
    values |= {"clock_steps": counts.steps} | ({} if feed.source.present is None else {"source_lag_seconds": feed.lag})
    return {"source": feed.stream.book} if feed.stream.name else {}, values
