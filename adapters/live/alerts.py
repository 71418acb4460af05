"""The events of named rules, and the alerts that stand between them.

A rule has at most one alert on a series. An event that replaces or ends it names its kind in `previous`. While a source
reads its history, the event of an alert that stands is held back: it is stored as "backfill" if the alert ends within
that history, and as news if it outlasts it.

A tracker may go on warning after a crossing has cleared, which is no news. The clear then stays as the rule's alert, so
that a restart does not take that warning for one that was never sent.
"""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from streamtrack.adapters.live.rules import SERIES_SILENT, SOURCE_DOWN, Stream
from streamtrack.adapters.records import Record, event_fields, event_id, kind_of, side_of, to_json
from streamtrack.adapters.store.book import Book
from streamtrack.adapters.store.ledger import Alert, AlertName, Ledger
from streamtrack.clock import read_time
from streamtrack.events import StopEvent
from streamtrack.panel import UNNAMED, Panel
from streamtrack.standing import rounded_time

MEASUREMENTS = ("estimate", "reading", "expected", "soonest", "latest")  # which only a reading can give an event


class Alerts:
    """Those of one stream."""

    def __init__(self, stream: Stream, book: Book, backfilling: bool) -> None:
        self.stream, self.book, self.ledger, self.backfilling = stream, book, book.ledger, backfilling
        self._rules = {rule.name: rule for rule in stream.rules}

    def take(self, event: Any) -> None:
        """What a detector of the book's fleet has returned."""
        if self.stream.name == UNNAMED:
            self._take_unnamed(event)
            return
        for rule, own in event:
            if rule != UNNAMED:
                self._announce(rule, own)

    def standing(self, key: Any, rule: str) -> Alert | None:
        return self.ledger.alerts.get(AlertName(self.book.name, key, rule))

    def names(self) -> list[AlertName]:
        return [name for name in self.ledger.alerts if name.book == self.book.name]

    def reconcile(self) -> None:
        """End the alerts that the rules no longer bear out, and raise those that they have taken over."""
        alarmed = {(key, rule): tracker for key, rule, tracker in self._trackers() if tracker.alarmed}
        for name in self.names():
            event, tracker = self.ledger.alerts[name].event, alarmed.get(name[1:])
            if name.rule in (SERIES_SILENT, SOURCE_DOWN):
                if self.stream.stale == math.inf:
                    end(self.ledger, name, "silence is no longer watched for")
            elif name.rule == UNNAMED:
                continue
            elif tracker is None or event["labels"] != self._labels(name.key, name.rule):
                end(self.ledger, name, f"its rule {'has changed' if self._applies(name) else 'is gone'}")
            elif event["level"] not in (tracker.above, tracker.below):
                end(self.ledger, name, "its rule has changed")
        for key, rule in alarmed:
            if not self.standing(key, rule):
                self._announce(rule, self.book.fleet[key].standing_event(rule))

    def end_backfill(self) -> None:
        self.backfilling = False
        for name in self.names():
            if name.rule == UNNAMED:
                self._release_unnamed(name)
            elif (alert := self.ledger.alerts[name]).held:
                self.ledger.set_alert(name, Alert(alert.event))
                _queue(self.ledger, alert.event)

    def forget(self, key: Any, why: str) -> None:
        """Remove a series, and end its alerts."""
        tracker = self.book.fleet.detectors.get(key)
        if self.stream.name == UNNAMED and tracker is not None and tracker.clears and tracker.alarmed:
            level = self.book.notes[key].level  # that of its latest event
            self._take_unnamed(StopEvent(tracker.time, level, tracker.estimate, None, key, "cleared"))
        for rule in (*self._rules, SERIES_SILENT):
            if self.standing(key, rule):
                end(self.ledger, AlertName(self.book.name, key, rule), why)
        self.book.remove(key)

    def note_silence(self, key: Any, rule: str, text: str, heard: float) -> None:
        """A series, or the whole source, has given nothing since it was last `heard`."""
        labels = self.stream.labels_of(key) if rule == SERIES_SILENT else {}
        event = {"id": event_id(self.book.name, to_json(key), rule, heard), "key": key, "time": _now(), "kind": "stale"}
        event |= {"rule": rule, "source": self.stream.name, "labels": labels, "previous": None}
        event |= {"heard": datetime.fromtimestamp(heard, UTC).isoformat(), "text": f"{_title(rule, key)}{text}"}
        self.ledger.set_alert(AlertName(self.book.name, key, rule), Alert(event))
        _queue(self.ledger, event)

    def _take_unnamed(self, event: Any) -> None:
        """Flags keep no alerts, but in a history they too must hold back each key's latest event."""
        pending, first = self.ledger.pending, len(self.ledger.pending)
        self.book.add(event)
        if not self.backfilling:
            return
        name, records, pending[first:] = AlertName(self.book.name, event.key, UNNAMED), pending[first:], []
        if before := self.ledger.alerts.get(name):
            records.insert(0, Record(to_json(before.event["fields"]), before.event["what"]))
            self.ledger.set_alert(name, None)
        if event.kind != "cleared":
            line, what = records.pop()
            self.ledger.set_alert(name, Alert({"fields": json.loads(line), "what": what}, held=True))
        pending += [Record(to_json(json.loads(line) | {"backfill": True}), what) for line, what in records]

    def _release_unnamed(self, name: AlertName) -> None:
        held, tracker = self.ledger.alerts[name].event, self.book.fleet.detectors.get(name.key)
        ended = {} if tracker is not None and tracker.alarmed else {"backfill": True}
        self.ledger.pending.append(Record(to_json(held["fields"] | ended), held["what"]))
        self.ledger.set_alert(name, None)

    def _announce(self, rule: str, event: Any) -> None:
        name, kind = AlertName(self.book.name, event.key, rule), kind_of(event)
        before = self.ledger.alerts.get(name)
        if before and before.event["kind"] == "cleared":
            self.ledger.set_alert(name, before := None)
        if kind == "cleared" and before is None:
            return
        note = self.book.note(event.key)
        note.events += 1
        self.book.touch([event.key])
        fields = {"id": event_id(self.book.name, to_json(event.key), rule, read_time(event.time)[0], kind, note.events)}
        fields |= json.loads(to_json(event_fields(event)))
        more = {"kind": kind, "rule": rule, "source": self.stream.name, "labels": self._labels(event.key, rule)}
        text = _title(rule, event.key) + _sentence(event, self.book.fleet[event.key].members[rule])
        if before and kind != "cleared" and before.event["level"] != event.level:
            end(self.ledger, name, "the value has gone on to the other side")  # of a band
            before = None
        elif before and before.held:
            _queue(self.ledger, before.event, history=True)
        news = before is not None and not before.held
        record = fields | more | {"previous": before and before.event["kind"], "text": text}
        stands, held = kind in ("warning", "crossed"), self.backfilling and not news
        if stands or before:
            # No sink has heard of an alert that was held.
            kept = record | {"previous": None} if stands and not news else record
            self.ledger.set_alert(name, Alert(kept, held) if stands else None)
        if kind == "cleared" and record["previous"] == "crossed" and self._rules[rule].template.rule.lead:
            self.ledger.set_alert(name, Alert(record))
        if not (stands and held):
            _queue(self.ledger, record, history=held)

    def _labels(self, key: Any, rule: str) -> dict[str, str]:
        return self.stream.labels_of(key) | dict(self._rules[rule].labels)

    def _applies(self, name: AlertName) -> bool:
        panel = self.book.fleet.detectors.get(name.key)
        return isinstance(panel, Panel) and name.rule in panel.members

    def _trackers(self) -> Iterator[tuple[Any, str, Any]]:
        for key, panel in self.book.fleet.detectors.items() if self.stream.name != UNNAMED else ():
            assert isinstance(panel, Panel)
            yield from ((key, rule, tracker) for rule, tracker in panel.trackers().items() if rule != UNNAMED)


def end(ledger: Ledger, name: AlertName, why: str) -> None:
    """Clear an alert for another reason than its readings."""
    event, held = ledger.alerts[name]
    ledger.set_alert(name, None)
    if event["kind"] == "cleared":
        return
    if held:
        _queue(ledger, event, history=True)
    cleared = event | dict.fromkeys(event.keys() & MEASUREMENTS) | {"id": event_id(event["id"]), "time": _now()}
    text = f"{_title(name.rule, name.key)}is cleared, since {why}"
    _queue(ledger, cleared | {"kind": "cleared", "previous": event["kind"], "text": text}, history=held)


def _queue(ledger: Ledger, event: dict[str, Any], history: bool = False) -> None:
    ledger.pending.append(Record(to_json(event | {"backfill": True} if history else event), event["kind"]))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _title(rule: str, key: Any) -> str:
    return f"{rule}: " if key is None else f"{rule}: {key} "


def _sentence(event: Any, detector: Any) -> str:
    now, clock = read_time(event.time)
    if not isinstance(event, StopEvent):
        return f"has changed by {event.size:.4g}, after {clock.text(read_time(event.change_time)[0])}"
    level, estimate = f"{side_of(event.level, detector)} {event.level:.15g}", f"estimate {event.estimate:.6g}"
    if event.kind != "warning":
        what = f"has crossed {level}" if event.kind == "crossed" else f"is clear of its limit, {level},"
        return f"{what} at {clock.text(now)} ({estimate})"
    expected, soonest, latest = (
        "never" if time is None else rounded_time(read_time(time)[0] - now, now, clock)
        for time in (event.expected, event.soonest, event.latest)
    )
    when = f"may cross {level}" if event.expected is None else f"is expected to cross {level} at {expected}"
    return f"{when} (90% from {soonest} to {latest}; {estimate})"
