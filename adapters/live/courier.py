"""A sink that posts over HTTP. Each request has a thread of its own, so that no reading waits for an answer."""

import random
import threading
import time
from typing import NamedTuple

from streamtrack.adapters.live.sinks import Outlet, Sink
from streamtrack.adapters.live.web import Endpoint, RequestError, wait_after

# These say that the content is at fault. It must not keep all later alarms from someone, so it is given up in the end.
UNACCEPTABLE, MOST_REFUSALS = (400, 413, 422), 8
SOON = 0.5  # seconds within which an answer is waited for eagerly
CLOSING = 2.0


class Parcel(NamedTuple):
    path: str
    body: bytes
    headers: dict[str, str]
    last: int  # the event up to which all is delivered with it


class Post(threading.Thread):
    def __init__(self, endpoint: Endpoint, parcel: Parcel) -> None:
        super().__init__(daemon=True)
        self.endpoint, self.parcel, self.began = endpoint, parcel, time.monotonic()
        self.error: RequestError | None = RequestError(f"the request to {endpoint} failed")
        self.start()

    def run(self) -> None:
        path, body, headers, _ = self.parcel
        try:
            status = self.endpoint.post(path, body, {"Content-Type": "application/json"} | headers).status
            self.error = None if 200 <= status < 300 else self.endpoint.refusal(status)
        except RequestError as error:
            self.error = error


class Courier(Sink):
    def __init__(self, kind: str, cursor: str, endpoint: Endpoint, outlet: Outlet) -> None:
        super().__init__(f"{kind} {endpoint}", cursor, outlet)
        self.kind, self.endpoint = kind, endpoint
        self.not_before = 0.0
        self._post: Post | None = None
        self._failures = self._refusals = 0
        self._trouble = ""

    def parcel(self) -> Parcel | None:
        """What to send next. It may move the cursor over events that need no sending."""
        raise NotImplementedError

    def answered(self, accepted: bool) -> None:
        """Called after each request."""

    def pump(self) -> None:
        self._collect()
        if self._post is None and time.monotonic() >= self.not_before and (parcel := self.parcel()):
            self._post = Post(self.endpoint, parcel)
        self.sending = self._post is not None and self.up and time.monotonic() - self._post.began < SOON

    def close(self) -> None:
        if self._post is not None:
            self._post.join(CLOSING)
            self._collect()

    def fail(self, trouble: str) -> None:
        if trouble != self._trouble:
            self.say(f"{self.kind}: {trouble}; events wait for it")
        wait = wait_after(self._failures) * random.uniform(0.5, 1)
        self.not_before, self._failures = time.monotonic() + wait, self._failures + 1
        self._trouble, self.up = trouble, False

    def _collect(self) -> None:
        if (post := self._post) is None or post.is_alive():
            return
        self._post, error = None, post.error
        self._refusals += error is not None and error.status in UNACCEPTABLE
        if error is not None and self._refusals < MOST_REFUSALS:
            self.fail(str(error))
            self.answered(False)
            return
        if error is not None:
            self.say(f"{self.kind}: {error} each time, so event {post.parcel.last} of the state is given up")
        elif not self.up:
            self.say(f"{self.kind}: {self.endpoint} is back")
        self.delivered = self.delivered or post.parcel.last > self.ledger.handed[self.cursor]
        self.ledger.handed[self.cursor] = post.parcel.last
        self._failures, self._refusals, self._trouble, self.up = 0, 0, "", error is None
        self.answered(True)
