"""A PromQL query as a source, asked through `query_range` at whole multiples of its step, from a saved cursor.

A series that has gone stale is simply absent from a reply. One whose samples come late is absent at first, so each poll
also asks again for the latest few steps; the monitor takes only what is new for each series.
"""

import math
import threading
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import numpy as np

from streamtrack.adapters.live.settings import Table
from streamtrack.adapters.live.sources import Arrivals, Inlet, Source, SourceSettings
from streamtrack.adapters.live.sources.prometheus.matrix import Reply, error_of, labels_of, read_reply
from streamtrack.adapters.live.web import Endpoint, RequestError, wait_after
from streamtrack.adapters.store.units import Form
from streamtrack.batch import Batch
from streamtrack.clock import UNIVERSAL
from streamtrack.errors import LARGEST, InputError

DAY = 86400.0
STEP, BACKFILL, TIMEOUT = 300.0, 30 * DAY, 130.0  # Prometheus itself gives up on a query after two minutes
MOST_POINTS = 11_000  # of one series in a reply: Prometheus refuses more
FIRST_POINTS, GROWTH = 16, 8  # while the number of series is unknown
SAMPLES, MOST_BYTES = 500_000, 1 << 27  # that a reply should have, and may have
USUAL_STEPS, MOST_STEPS = 50_000, 10_000_000  # of a backfill: by default, which keeps a start short, and at all
LATE, LATE_STEPS = 300.0, (2, 60)  # how far back a poll asks again, by default, and in steps at least and at most
SCRAPE = 15.0  # a sample bears the time at which its scrape began, and is stored when that has ended
PARTIAL_TRIES = 3
SENDING = 0.005  # seconds for a request to go out, since compiled learning lets no other thread run
TOO_MUCH = (413, 422, 503, 504)  # such as too many samples, or a timeout: a shorter range may do
FINAL = (400, 401, 403, 404, 405)


@dataclass(frozen=True)
class QuerySettings(SourceSettings):
    endpoint: Endpoint
    query: str
    step: float = STEP
    backfill: float = BACKFILL
    delay: float | None = None  # how old a step must be before it is asked for
    late: float | None = None

    has_history = labelled = True
    expire = 7 * DAY  # series come and go, as containers do

    def __post_init__(self) -> None:
        if not self.query.strip():
            raise InputError("it needs a --query, in PromQL", setting="query")
        if not 0.001 <= self.step <= 366 * DAY:
            raise InputError("--step must be from 1ms to a year", setting="step")
        for name in ("backfill", "delay", "late"):
            if (getattr(self, name) or 0) > min(MOST_STEPS * self.step, 50 * 366 * DAY):
                raise InputError(f"--{name} must be at most {MOST_STEPS:,} steps, and 50 years", setting=name)

    def __str__(self) -> str:
        return f"the query {' '.join(self.query.split())}"

    def open(self, inlet: Inlet) -> "Query":
        return Query(self, inlet)

    def labels_of(self, key: Any) -> dict[str, str]:
        return labels_of(key)


def read(table: Table) -> QuerySettings | None:
    endpoint, query = Endpoint.of(table, "prometheus", TIMEOUT), table.get("query", str, default="")
    step = table.seconds("step", STEP)
    backfill = table.seconds("backfill", default_backfill(step), positive=False, off=0.0)
    delay, late = (table.seconds(name, positive=False) for name in ("delay", "late"))
    with table.at():
        return QuerySettings(endpoint, query, step, backfill, delay, late)
    return None


def default_backfill(step: float) -> float:
    return min(BACKFILL, USUAL_STEPS * step)


class Fetch(threading.Thread):
    """One request, made aside so that a slow server holds up no other source. Times are in milliseconds."""

    def __init__(self, settings: QuerySettings, first: int, last: int, step: int) -> None:
        super().__init__(daemon=True)
        self.endpoint, self.first, self.last = settings.endpoint, first, last
        self.form = {"query": settings.query, "start": first / 1000, "end": last / 1000, "step": f"{step}ms"}
        self.result: Reply | RequestError = RequestError(f"the request to {self.endpoint} failed")
        self.server_time = math.inf  # in seconds
        self.start()

    def run(self) -> None:
        endpoint, kind = self.endpoint, {"Content-Type": "application/x-www-form-urlencoded"}
        try:
            status, body, date = endpoint.post("/api/v1/query_range", urlencode(self.form).encode(), kind, MOST_BYTES)
            if len(body) > MOST_BYTES:
                raise RequestError(f"{endpoint} sent over {MOST_BYTES >> 20} MiB", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            if status != HTTPStatus.OK:
                said = error_of(body)
                raise (
                    RequestError(f"{endpoint} refused the query ({said})", status) if said else endpoint.refusal(status)
                )
            self.result, self.server_time = read_reply(body), date + 1  # a date is rounded down
        except RequestError as error:
            self.result = error
        except ValueError as error:
            self.result = RequestError(f"{endpoint} sent no reply of Prometheus's: {error!s:.100}")


class Query(Source):
    """Times are in milliseconds, as Prometheus counts them. All steps up to `cursor` have been given.

    A reply with a warning may lack some series, as when a remote store is down. If that lasts, it is taken so that the
    others are watched, and `gap` remembers where to go back to once replies are whole again.
    """

    mixed = True

    def __init__(self, settings: QuerySettings, inlet: Inlet) -> None:
        super().__init__(inlet)
        self.settings, self.step, self._step = settings, settings.step, round(1000 * settings.step)
        self._delay = min(SCRAPE, settings.step) if settings.delay is None else settings.delay
        late = min(max(LATE / settings.step, LATE_STEPS[0]), LATE_STEPS[1])
        self._late_steps = math.ceil(late if settings.late is None else settings.late / settings.step)
        self._ahead = 0.0  # the seconds by which our clock is ahead of the server's
        saved = inlet.saved or {"cursor": self.latest() - round(1000 * settings.backfill) - self._step, "gap": None}
        self.cursor: int = max(saved["cursor"], 0)
        self.gap: int | None = saved["gap"]
        self.present, self.connected, self.recalled = self.cursor / 1000, False, False
        self.trouble: RequestError | None = None
        self.failures = 0  # in a row
        self._asks_again = inlet.saved is not None
        self._points, self._most_points = FIRST_POINTS, MOST_POINTS
        self._retry_at = 0.0
        self._asked_at = 0  # the latest step that there was when the current request went out
        self._refilled = 0  # the cursor from which it last went back
        self._ever_connected = False
        self._warnings: set[str] = set()
        self._fetch: Fetch | None = None

    @property
    def position(self) -> Any:
        return {"cursor": self.cursor, "gap": self.gap}

    def poll(self, timeout: float) -> Arrivals:
        if (fetch := self._fetch or self._ask()) is None:
            time.sleep(timeout)
            return []
        fetch.join(timeout or 0.01 * self.behind)
        if fetch.is_alive():
            return []
        self._fetch = None
        if isinstance(fetch.result, RequestError):
            self._fail(fetch.result, fetch)
            return []
        batch = self._take(fetch.result, fetch)
        if following := self._ask():  # the server works on the next while we learn from this one
            following.join(SENDING)
        return [(Form(UNIVERSAL), batch)] if batch else []

    def latest(self) -> int:
        return round(1000 * (time.time() - self._ahead - self._delay)) // self._step * self._step

    def _ask(self) -> Fetch | None:
        first, latest = (self.cursor // self._step + 1) * self._step, self.latest()
        self.recalled = self.recalled or (first > latest and self.connected)
        if first > latest and not self.connected:
            first = latest  # to see that the server is there
        if first <= latest and time.monotonic() >= self._retry_at:
            again = min(self._late_steps * self._asks_again, self._points - 1)
            first, self._asked_at = max(first - again * self._step, 0), latest
            self._fetch = Fetch(self.settings, first, min(first + (self._points - 1) * self._step, latest), self._step)
        return self._fetch

    def _fail(self, error: RequestError, fetch: Fetch) -> None:
        if (error.untrusted or error.status in FINAL or 300 <= error.status < 400) and not self._ever_connected:
            raise InputError(str(error))
        if error.status in TOO_MUCH and fetch.last > fetch.first:
            self._points = max((fetch.last - fetch.first) // self._step // 4, 1)
            if error.status != HTTPStatus.SERVICE_UNAVAILABLE:  # which it also answers while it starts
                self._most_points = max(2 * self._points, 1)
                return
        if str(error) != str(self.trouble):
            self.say(f"{error}; trying again")
        self.trouble, self.connected, self.behind = error, False, False
        self._back_off()
        if error.status == HTTPStatus.UNPROCESSABLE_ENTITY and fetch.first == fetch.last > self.cursor:
            self._pass_over(fetch.last)

    def _pass_over(self, step: int) -> None:
        """A query can fail at some steps for ever, as where a join matches twice. The rest must still be read."""
        if self.failures > PARTIAL_TRIES or step <= self._refilled:
            self.gap = self.cursor if self.gap is None and step > self._refilled else self.gap
            self.cursor, self._retry_at = step, 0.0
            self.behind = step < self.latest()

    def _back_off(self) -> None:
        self._retry_at = time.monotonic() + wait_after(self.failures)
        self.failures += 1

    def _take(self, reply: Reply, fetch: Fetch) -> Batch | None:
        if self.trouble:
            self.say(f"{self.settings.endpoint} is back")
        self.trouble, self.connected, self._ever_connected = None, True, True
        if self._is_partial(reply):
            if self.gap is None and fetch.last > self._refilled:
                if self.failures < PARTIAL_TRIES:
                    self.behind = False
                    self._back_off()
                    return None
                self.gap = self.cursor
        elif self.gap is not None:
            self._refilled, self.cursor, self.gap = fetch.last, self.gap, None
            self.present, self.behind = self.cursor / 1000, True
            return None
        self.failures = 0
        # A server whose clock is behind ours would answer for its future, with no samples or with old ones.
        self._ahead = max(time.time() - fetch.server_time - SCRAPE, 0.0)
        last, before = min(fetch.last, self.latest()), self.cursor
        self.cursor = max(last, before)
        self.present, self.behind = self.cursor / 1000, self.cursor < self.latest()
        # Samples can be missing from steps that were young when asked for, however long the reply then took.
        self._asks_again = last >= self._asked_at - self._late_steps * self._step
        self.recalled = self.recalled or last >= self._asked_at
        series = len(reply.batch.keys.names) if reply.batch.keys else 0
        self._points = max(min(SAMPLES // (series + 1), GROWTH * self._points, self._most_points), 1)
        self._most_points = min(self._most_points + self._most_points // 16 + 1, MOST_POINTS)
        if reply.histograms:
            self.counts.refuse(reply.histograms, "a series is a histogram: take a quantile or the like of it")
        return self._usable(reply.batch, fetch.first, last, before)

    def _is_partial(self, reply: Reply) -> bool:
        """PromQL's own remarks on a query are among the warnings, and say nothing of missing data."""
        for warning in set(reply.warnings[:10]) - self._warnings:
            self.say(f"{self.settings.endpoint} warns: {warning:.300}")
        self._warnings = set(reply.warnings[:10])
        return any(not warning.startswith("PromQL ") for warning in reply.warnings)

    def _usable(self, batch: Batch, first: int, last: int, cursor: int) -> Batch:
        """The finite samples that were asked for. Of the others, the new ones are counted."""
        assert batch.times is not None
        times = 1000 * batch.times.seconds
        asked, finite = (times > first - self._step) & (times < last + 0.5), np.abs(batch.readings) <= LARGEST
        if (usable := asked & finite).all():
            return batch
        unusable = batch.readings[asked & ~finite & (times > cursor + 0.5)]
        missing = int(np.isnan(unusable).sum())
        self.counts.taken, self.counts.missing = self.counts.taken + missing, self.counts.missing + missing
        if len(unusable) > missing:
            self.counts.refuse(len(unusable) - missing, "a sample is infinite")
        return batch[usable]
