"""Alerts to Alertmanager's API v2, which knows an alert by its labels and keeps none across its own restart.

So all that stand are sent again and again. A warning and a crossing differ in the label `kind`: with equal labels the
crossing would notify nobody. An alert's end is always given, or it would resolve whenever we are away for five minutes.
"""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from streamtrack.adapters.live.courier import Courier, Parcel
from streamtrack.adapters.live.rules import with_labels
from streamtrack.adapters.live.settings import Table
from streamtrack.adapters.live.sinks import Outlet, Sink, SinkSettings
from streamtrack.adapters.live.web import Endpoint, series_url
from streamtrack.adapters.records import event_id, to_json
from streamtrack.adapters.store.ledger import AlertName

PATH = "/api/v2/alerts"
TIMEOUT, RESEND = 10.0, 30.0  # seconds
# For so many seconds an alert stands after it was last sent. A change has no end of its own, and is sent only once.
VALID, CHANGE_VALID = 3600.0, 900.0
SKEW = 2.0  # a resolution is dated so far back, since one in Alertmanager's future would not count
PAUSE = 1.0  # between an alert and its end where both waited, so that it is seen to fire
MOST_EVENTS = 250  # of one request
ANNOTATED = ("level", "estimate", "expected", "soonest", "latest", "size")


@dataclass(frozen=True)
class AlertmanagerSettings(SinkSettings):
    endpoint: Endpoint
    resend: float = RESEND

    @property
    def cursor(self) -> str:
        return f"alertmanager {event_id(self.endpoint.url)}"

    def open(self, outlet: Outlet) -> Sink:
        return Alertmanager(self, outlet)


def read(table: Table) -> AlertmanagerSettings:
    endpoint = Endpoint.of(table, "alertmanager", TIMEOUT)
    return AlertmanagerSettings(endpoint, min(table.seconds("resend", RESEND), VALID / 4))


class Alertmanager(Courier):
    def __init__(self, settings: AlertmanagerSettings, outlet: Outlet) -> None:
        super().__init__("alertmanager", settings.cursor, settings.endpoint, outlet)
        self.resend = settings.resend
        self._resend_at, self._pause = 0.0, 0.0
        self._round: list[AlertName] = []  # those still to be sent again

    def parcel(self) -> Parcel | None:
        handed = self.ledger.handed
        alerts: list[dict[str, Any]] = []
        while self.waiting and not alerts:
            alerts, last = self._from_events()
            if not alerts:
                handed[self.cursor] = last
        if not alerts:
            alerts, last = self._standing(), handed[self.cursor]
        return Parcel(PATH, to_json(alerts).encode(), {}, last) if alerts else None

    def answered(self, accepted: bool) -> None:
        if accepted:
            self.not_before = time.monotonic() + self._pause
        else:
            self._resend_at, self._round = 0.0, []  # it may have restarted
        self._pause = 0.0

    def _from_events(self) -> tuple[list[dict[str, Any]], int]:
        news, last = self.news(self.ledger.handed[self.cursor], MOST_EVENTS)
        alerts: list[dict[str, Any]] = []
        raised = set()
        for number, record in news:
            event = json.loads(record.line)
            if (name := to_json([event["rule"], event["key"], event["labels"]])) in raised:
                self._pause = PAUSE
                return alerts, number - 1
            if event["previous"] not in (None, event["kind"]):  # a seasonal value crosses again at each peak
                alerts.append(self._alert(event, event["previous"], None))
            if event["kind"] != "cleared":
                alerts.append(self._alert(event, event["kind"], CHANGE_VALID if event["kind"] == "changed" else VALID))
                raised.add(name)
        return alerts, last

    def _standing(self) -> list[dict[str, Any]]:
        """Only while the ledger's alerts are those of the events that were sent."""
        if self.ledger.pending:
            return []
        if not self._round and time.monotonic() >= self._resend_at:
            self._round, self._resend_at = list(self.ledger.alerts), time.monotonic() + self.resend
        names, self._round = self._round[:MOST_EVENTS], self._round[MOST_EVENTS:]
        standing = [alert.event for name in names if (alert := self.ledger.alerts.get(name)) and not alert.held]
        return [self._alert(event, event["kind"], VALID) for event in standing if event["kind"] != "cleared"]

    def _alert(self, event: dict[str, Any], kind: str, valid: float | None) -> dict[str, Any]:
        """An alert that stands for so many seconds, or else has ended."""
        ours = {"alertname": event["rule"], "kind": kind, "source": event["source"]}
        now, known = time.time() - SKEW, [name for name in ANNOTATED if event.get(name) is not None]
        annotations = {"summary": event["text"]} | {name: str(event[name]) for name in known}
        alert = {"labels": with_labels(event["labels"], ours), "annotations": annotations}
        alert |= {"startsAt": _date(min(_seconds(event["time"], now), now)), "endsAt": _date(now + (valid or 0.0))}
        return alert | ({"generatorURL": series_url(self.page_url, event)} if self.page_url else {})


def _seconds(when: Any, otherwise: float) -> float:
    """An event's time, if it is known on the wall clock."""
    moment = datetime.fromisoformat(when) if isinstance(when, str) else None
    return max(moment.timestamp(), 1.0) if moment and moment.tzinfo else otherwise


def _date(seconds: float) -> Any:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
