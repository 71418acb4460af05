"""The page: the most urgent series, and each one's history, forecast and events. It is plain HTML, with no script."""

import json
import math
import threading
from copy import copy
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from streamtrack.adapters.live.chart import chart_of
from streamtrack.adapters.live.feed import Feed
from streamtrack.adapters.live.outlook import Standings, Watched, watched
from streamtrack.panel import UNNAMED, trackers_of
from streamtrack.standing import Standing, standing_of

if TYPE_CHECKING:
    from streamtrack.adapters.live.service import Service

MOST_ROWS, MOST_EVENTS = 50, 50
FORECAST_SECONDS = 1.0  # of one view


class Page:
    def __init__(self, service: "Service") -> None:
        self.service = service
        loader = PackageLoader(__name__.rpartition(".")[0])
        self._templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        self._standings = Standings(FORECAST_SECONDS)
        self._one_view = threading.Lock()  # so that many viewers take no more from the readings than one

    def overview(self, query: dict[str, str]) -> str:
        words, service = query.get("q", "").casefold().split(), self.service
        with self._one_view:
            rows = [row for row in watched(service.feeds) if not words or _has(row, words)]
            shown = [_row(*pair) for pair in self._standings.ranked(rows, MOST_ROWS)]
        troubles = [f"The source {feed.stream.book} cannot be read." for feed in service.feeds if not feed.up]
        troubles += [
            f"{sink.waiting:,} events wait for {sink.title}." for sink in service.sinks.values() if not sink.up
        ]
        troubles += [
            f"The source {feed.stream.book} is reading its history." for feed in service.feeds if feed.backfilling
        ]
        troubles += ["The latest reload of the rules was refused."] * service.reload_failed
        crossed, alarmed = (sum(getattr(row.tracker, state) for row in rows) for state in ("crossed", "alarmed"))
        counts = {"all": len(rows), "crossed": crossed, "warned": alarmed - crossed}
        return self._render("overview", rows=shown, counts=counts, troubles=troubles, q=query.get("q", ""))

    def series(self, query: dict[str, str]) -> str | None:
        key = query.get("key")
        for feed in self.service.feeds:
            if feed.stream.name == query.get("source", "") and feed.stream.field in (None, query.get("field")):
                with self._one_view:
                    with feed.book.ledger.lock:
                        detector = copy(feed.book.fleet.detectors.get(key))
                    return None if detector is None else self._series(feed, detector)
        return None

    def _series(self, feed: Feed, detector: Any) -> str:
        stream, labels = feed.stream, feed.stream.labels_of(detector.key)
        records = feed.book.ledger.events_of(detector.key, MOST_EVENTS)
        events = [
            {"text": record.what, "rule": UNNAMED, "kind": "crossed"} | json.loads(record.line) for record in records
        ]
        events = [each for each in events if each.get("source", UNNAMED) in (stream.name, UNNAMED)]
        events = [
            each for each in events if stream.field is None or each.get("labels", {}).get("field") == stream.field
        ]
        rules = []
        for rule, tracker in trackers_of(detector).items():
            if rule != UNNAMED or not stream.name:
                chart = chart_of(tracker, [event for event in events if event["rule"] == rule])
                rules.append(_row(Watched(feed, rule, tracker), standing_of(tracker)) | {"chart": chart})
        for event in events:
            event["when"] = _when(event["time"])
            event["text"] = event["text"].removeprefix(f"{event['rule']}: ").removeprefix(f"{detector.key} ")
        return self._render("series", name=_name(feed, detector.key), labels=labels, rules=rules, events=events)

    def _render(self, template: str, /, **values: Any) -> str:
        return self._templates.get_template(f"{template}.html").render(values)


def _row(row: Watched, standing: Standing) -> dict[str, Any]:
    tracker, stream = row.tracker, row.feed.stream
    place = {"source": stream.name, "field": stream.field, "key": tracker.key}
    levels = [f"{side} {level:.15g}" for side in ("below", "above") if (level := getattr(tracker, side)) is not None]
    state = "crossed" if tracker.crossed else "warning" if tracker.alarmed else "ok"
    known = not math.isnan(standing.estimate)
    return {
        "name": _name(row.feed, tracker.key),
        "link": "series?" + urlencode({name: text for name, text in place.items() if text}),
        "rule": row.rule,
        "state": state,
        "remark": row.remark(standing),
        "estimate": _with_error(standing.estimate, standing.shown_std) if known else "-",
        "level": ", ".join(levels),
        "left": "-" if tracker.crossed else row.time_left(standing),
        "interval": row.interval(standing) if not tracker.crossed else "",
        "age": row.heard,
    }


def _with_error(value: float, std: float) -> str:
    """To the second digit of its standard deviation."""
    rounded = round(value, 1 - math.floor(math.log10(std))) if 0 < std < math.inf else value
    return f"{rounded:.12g} ± {std:.2g}"


def _name(feed: Feed, key: Any) -> str:
    name = feed.stream.name or "the readings" if key is None else str(key)
    return name if feed.stream.field is None else f"{name} ({feed.stream.field})"


def _has(row: Watched, words: list[str]) -> bool:
    text = f"{row.tracker.key} {row.rule} {row.feed.stream.book}".casefold()
    return all(word in text for word in words)


def _when(time: Any) -> str:
    return datetime.fromisoformat(time).isoformat(" ", "seconds") if isinstance(time, str) else f"{time:.15g}"
