"""The loop of `watch`: read, update, commit, and only then print, publish and acknowledge."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streamtrack.adapters.live.messages import UNIVERSAL
from streamtrack.adapters.live.monitor import Monitor
from streamtrack.adapters.live.source import Source
from streamtrack.adapters.store.units import Form
from streamtrack.batch import Batch
from streamtrack.cli.output import say
from streamtrack.cli.report import print_records
from streamtrack.clock import Timeline
from streamtrack.errors import InputError

if TYPE_CHECKING:
    from streamtrack.adapters.live.publisher import Publisher
    from streamtrack.cli.live_table import LiveTable

TICK = 0.1  # seconds. A held row waits for two or three
LONGEST_HOLD = 2.0  # a tick's length while the source has a backlog, in which a key's next row may well lie
WARNING_PERIOD = 10.0
COMMIT_PERIOD = 1.0  # while no event and no sender waits


@dataclass
class Loop:
    source: Source
    monitor: Monitor
    json: bool
    check_model: Callable[[bool], object]  # refuses model options that do not suit dates, or plain numbers
    stamp: bool = False  # give readings the time of their arrival
    expire: float | None = None
    publisher: "Publisher | None" = None
    table: "LiveTable | None" = None

    def __post_init__(self) -> None:
        self.ledger, self.counts = self.monitor.ledger, self.monitor.counts
        self._suits: set[bool] = set()
        self._ticked = self._swept = self._listening_since = time.monotonic()
        self._warned, self._warned_of = -math.inf, 0
        self._stamped = max(
            [unit.now for unit in self.monitor.fleet.detectors.values()] if self.stamp else [], default=0
        )

    def run(self, stop: threading.Event) -> None:
        self._commit()  # the state must know the broker's session before the broker does
        while not (stop.is_set() or self.source.ended):
            busy = self.ledger.pending or self.source.owes or (self.publisher and self.publisher.sending)
            for form, batch in self.source.poll(0.002 if busy else TICK):
                self._take(form, batch)
            self._tend()
            if self._commit_is_due():
                self._commit()
            if self.publisher:
                self.publisher.pump()
            if self.table:
                self.table.refresh()
        self._end()

    def _take(self, form: Form, batch: Batch) -> None:
        if self.stamp:
            # Rising strictly, or equal readings would look repeated, and a clock that is set back would lose some.
            seconds = max(time.time(), self._stamped + 1e-6) + 1e-6 * np.arange(len(batch))
            form, batch = Form(UNIVERSAL, form.field), replace(batch, times=Timeline(seconds, UNIVERSAL))
            self._stamped = float(seconds[-1])
        dated = form.clock is not None and form.clock.dated
        if dated not in self._suits:
            try:
                self.check_model(dated)
            except InputError as error:
                if not self.source.mixed:
                    raise
                self.counts.refuse(len(batch), str(error))
                return
            self._suits.add(dated)
        self.monitor.take(form, batch)

    def _commit_is_due(self) -> bool:
        if self.source.owes or self.ledger.pending:
            return not self.source.behind or self.ledger.wait(0.0, costs=2) <= 0
        return self.ledger.unsaved and self.ledger.wait(COMMIT_PERIOD, costs=5) <= 0

    def _commit(self) -> None:
        self.ledger.commit(self.source.position if self.ledger.database else None)
        for page in self.ledger.hand_out():
            if self.table:
                self.table.hide()
            print_records(page, self.json)
            if self.table:
                self.table.show()
        self.source.acknowledge()

    def _tend(self) -> None:
        now = time.monotonic()
        if now - self._ticked >= (LONGEST_HOLD if self.source.behind else TICK):
            self.monitor.hurry()
            self._ticked = time.monotonic()
        if now - self._warned >= WARNING_PERIOD:
            self._warn()
        # Our own absence says nothing of a sensor, so only time spent listening counts toward its expiry.
        if not self.source.connected:
            self._listening_since = now
        if self.expire and now - self._listening_since > self.expire and now - self._swept > self.expire / 10:
            self._swept = now
            if idle := self.monitor.expire(time.time() - self.expire):
                say(f"Forgot {len(idle):,} idle key{'s' * (len(idle) != 1)}, such as {idle[0]!r:.60}")

    def _warn(self) -> None:
        if count := self.counts.bad + self.counts.late - self._warned_of:
            say(f"set aside{f' {count:,} readings, such as' if count > 1 else ''}: {self.counts.problem}")
            self._warned, self._warned_of = time.monotonic(), self._warned_of + count

    def _end(self) -> None:
        if self.ledger.database:
            self.monitor.hurry(everything=True)  # a doubtful row stays held for the next run
        else:
            self.monitor.finish()
        self._commit()
        if self.publisher:
            self.publisher.drain()
        if self.ledger.unsaved:
            self._commit()
        self._warn()


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """SIGTERM and Ctrl-C set the event, for the loop to end between two steps. A second one ends the process."""
    stop = threading.Event()

    def handle(number: int, _: Any) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
