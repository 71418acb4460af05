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
from streamtrack.cli.output import discard_output, say
from streamtrack.cli.report import print_records
from streamtrack.clock import Timeline
from streamtrack.errors import InputError

if TYPE_CHECKING:
    from streamtrack.adapters.live.publisher import Publisher
    from streamtrack.cli.live_table import LiveTable

TICK = 0.1  # seconds
LONGEST_BACKLOG = 10.0  # for so long, readings that were waiting to be read count as one arrival
PATIENCE = 2.0  # a reading that has been held for this long is mentioned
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
        self._looked = self._swept = self._listening_since = time.monotonic()
        self._warned, self._warned_of = -math.inf, 0
        self._told, self._told_of = -math.inf, 0  # steps of clocks
        self._doubted: dict[str, bool] = {}  # and whether each has been mentioned
        self._unconfirmed: set[str] = set()
        self._backlog = False
        self._stamped = max(
            [unit.now for unit in self.monitor.fleet.detectors.values()] if self.stamp else [], default=0
        )

    def run(self, stop: threading.Event) -> None:
        self._commit()  # the state must know the broker's session before the broker does
        while not (stop.is_set() or self.source.ended):
            busy = self.ledger.pending or self.source.owes or (self.publisher and self.publisher.sending)
            for form, batch in self.source.poll(0.002 if busy else TICK):
                self._take(form, batch)
            self._backlog = self.source.behind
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
            # Readings that come together have one time: the speed at which they are read is not the signal's.
            if (now := time.time()) - self._stamped > (LONGEST_BACKLOG if self._backlog else TICK):
                self._stamped = now
            times = Timeline(np.full(len(batch), self._stamped), UNIVERSAL)
            form, batch = Form(UNIVERSAL, form.field), replace(batch, times=times)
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
            try:
                print_records(page, self.json)
            except BrokenPipeError:
                discard_output()
                kept = "; the next run prints those that were missed" if self.ledger.database else ""
                raise InputError(f"monitoring has stopped, since nothing reads the events any more{kept}") from None
            if self.table:
                self.table.show()
        self.source.acknowledge()

    def _tend(self) -> None:
        now = time.monotonic()
        if now - self._looked >= PATIENCE:
            self._mention_doubted()
            unconfirmed = self.monitor.unconfirmed(PATIENCE)
            for text in sorted(unconfirmed - self._unconfirmed):
                say(f"an unconfirmed reading is past the level, and none has followed it: {text}")
            self._unconfirmed, self._looked = unconfirmed, now
        if now - self._told >= WARNING_PERIOD:
            self._tell_of_steps()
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

    def _tell_of_steps(self) -> None:
        if count := self.counts.steps - self._told_of:
            more = f", as did {count - 1:,} more" if count > 1 else ""
            say(f"{self.counts.step}{more}; the readings go on from there")
            self._told, self._told_of = time.monotonic(), self.counts.steps

    def _mention_doubted(self, at_once: bool = False) -> None:
        doubted = self.monitor.doubted()
        if new := sorted(text for text in doubted if not self._doubted.get(text, not at_once)):
            more = f", and {len(new) - 1:,} more" if len(new) > 1 else ""
            say(f"held until a later reading confirms the time: {new[0]}{more}")
        self._doubted = {text: text in self._doubted for text in doubted}

    def _end(self) -> None:
        if self.ledger.database:
            self._mention_doubted(at_once=True)  # they stay held for the next run
        else:
            self.monitor.finish()
        self._commit()
        if self.publisher:
            self.publisher.drain()
        if self.ledger.unsaved:
            self._commit()
        self._warn()
        self._tell_of_steps()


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
