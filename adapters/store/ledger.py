"""A fleet with its reorder buffers and events, and what of them has changed since the last commit.

An event is committed together with the state that made it, and only then handed out. A later commit notes that it
was. So the file has each event exactly once, and a kill between the two can only make it be handed out again.

The header has the sum of all keys' checksums. That ties every row to its commit, also those that it did not write, so
pages of two moments, as from a backup beside a later log, cannot pass for one state.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from streamtrack.adapters.records import Record, event_fields, to_json, what_happened
from streamtrack.adapters.store.database import PAGE, Database, damaged
from streamtrack.adapters.store.units import Codec, Note
from streamtrack.clock import Clock, read_time
from streamtrack.errors import InputError
from streamtrack.fleet import Fleet
from streamtrack.ordering import ReorderBuffer

KEPT_EVENTS = 100_000  # without a file, for a broker that is away


def saved_position(database: Database, source: str) -> Any:
    """Where the source stood at the last commit, or None. `source` says what it is, and must be what it was."""
    header = database.header
    if header.get("source") == source:
        return header["position"]
    if header.get("units") or header.get("events"):  # an empty state, as after a mistyped topic, is free for any
        with database.naming_errors():
            raise InputError(f"it belongs to another input: {header['source']}, not {source}")
    return None


class Ledger:
    """Fills an empty fleet from a database, and keeps the two in step. Without one, it only queues the events."""

    def __init__(
        self, fleet: Fleet, database: Database | None, source: str, buffer: ReorderBuffer | None = None
    ) -> None:
        self.fleet, self.database, self.source = fleet, database, source
        self.notes: dict[Any, Note] = {}
        self.buffers: defaultdict[Clock | None, ReorderBuffer] = defaultdict(ReorderBuffer)
        if buffer is not None:
            self.buffers[None] = buffer
        self.pending: list[Record] = []  # not yet committed
        self.cost = 0.0  # of the latest commit, in seconds
        self.committed_at = time.monotonic()
        header = database.header if database else {}
        self.events: int = header.get("events", 0)  # committed
        self.handed: dict[str, int] = dict(header.get("handed", {}))  # the last event that each consumer has taken
        self._retired: int = header.get("retired", 0)  # the most events that a removed key had
        self._changed: dict[Any, None] = {}
        self._rows: dict[Any, int] = {}  # each saved key's row
        self._last_row = 0
        self._checksums: dict[Any, int] = {}  # of those rows
        self._sum = 0
        self._latest: list[Record] = []  # without a file, the events that may still be wanted
        if database is not None:
            saved_position(database, source)
            with database.naming_errors():
                self._restore(database)

    def touch(self, keys: Iterable[Any]) -> None:
        """Mark keys for the next commit."""
        if self.database is not None:
            self._changed.update(dict.fromkeys(keys))

    def note(self, key: Any) -> Note:
        return self.notes.get(key) or self.notes.setdefault(key, Note(events=self._retired))

    def add(self, event: Any) -> None:
        """Queue an event. Its id rests on its key's own readings alone, so any run over them gives the same."""
        fields, detector = event_fields(event), self.fleet[event.key]
        note, seconds = self.note(event.key), read_time(event.time)[0]
        cleared = fields.get("kind") == "cleared"
        if getattr(detector, "clears", False):
            fields["state"] = "cleared" if cleared else "alarmed"
            if not cleared and not math.isnan(note.level) and note.level != event.level:
                self.add(replace(event, level=note.level, kind="cleared"))  # it has jumped across a band
        note.events += 1
        if not cleared:
            note.fired, note.level = seconds, fields.get("level", math.nan)
        line = to_json(fields)
        if self.database is not None:
            facts = f"{to_json(event.key)} {seconds} {note.level} {note.events}"
            line = f'{{"id": "{blake2b(facts.encode(), digest_size=10).hexdigest()}", {line[1:]}'
        self.pending.append(Record(line, what_happened(event, detector)))
        if cleared:
            note.level = math.nan

    def remove(self, key: Any) -> None:
        if key in self.fleet:
            del self.fleet[key]
        for buffer in self.buffers.values():
            buffer.drop(key)
        if note := self.notes.pop(key, None):
            self._retired = max(self._retired, note.events)  # so that no id comes twice if the key returns
        self.touch([key])

    @property
    def unsaved(self) -> bool:
        """Whether a commit would store anything but the position."""
        if self.database is None:
            return bool(self.pending)
        return bool(self.pending or self._changed or self.handed != self.database.header.get("handed"))

    def wait(self, least: float, costs: float) -> float:
        """The seconds until a commit is due, if `least` seconds and `costs` times its own time go between two."""
        return self.committed_at + max(least, costs * self.cost) - time.monotonic()

    def commit(self, position: Any) -> None:
        """Store the changed keys, the queued events and the position. After an error it can be called again."""
        started = time.monotonic()
        if self.database is None:
            wanted = min(self.events - min(self.handed.values(), default=0), KEPT_EVENTS)
            del self._latest[: max(len(self._latest) - wanted, 0)]
            self._latest += self.pending
        else:
            self._write(self.database, position)
        self.events += len(self.pending)
        self.pending = []
        self.committed_at = time.monotonic()
        self.cost = self.committed_at - started

    def events_after(self, number: int, limit: int = PAGE) -> tuple[int, list[Record]]:
        """Some committed events, and the number before the first. That is later than asked if some are gone."""
        if self.database is not None:
            with self.database.naming_errors():
                return number, self.database.events(number, limit)
        gone = self.events - len(self._latest)
        first = max(number - gone, 0)
        return gone + first, self._latest[first : first + limit]

    def hand_out(self, consumer: str = "output") -> Iterator[list[Record]]:
        """The committed events that a consumer has not had. A page counts as taken when the next is asked for."""
        while self.handed.get(consumer, 0) < self.events:
            before, records = self.events_after(self.handed.get(consumer, 0))
            yield records
            self.handed[consumer] = before + len(records)

    def _restore(self, database: Database) -> None:
        self._codec = Codec(self.fleet, database.rows("kinds"))
        for row in database.rows("units"):
            key, detector, held, note, tied = self._codec.unit(row)
            if detector is not None:
                self.fleet[key] = detector
            if note is not None:
                self.notes[key] = note
            if held:
                self.buffers[note.form.clock if note else None].load(key, held, tied)
            self._rows[key] = self._last_row = row[0]
            self._checksums[key] = row[-1]
        self._sum = sum(self._checksums.values())
        if len(self._rows) != database.header.get("units", 0):
            raise damaged("some keys are missing")
        if self._sum != database.header.get("sum", self._sum):  # format 1 has none
            raise damaged("its keys are from another moment than its position")

    def _write(self, database: Database, position: Any) -> None:
        detectors, rows = self.fleet.detectors, self._rows
        present, gone = [], []
        for key in self._changed:
            if key in detectors or key in self.notes or key in self.buffers[None]:
                if key not in rows:
                    rows[key] = self._last_row = self._last_row + 1
                present.append(key)
            elif key in rows:
                gone.append(key)
        present.sort(key=rows.__getitem__)  # each page is then written once

        header = {"source": self.source, "position": position, "handed": self.handed}
        header |= {"units": len(rows) - len(gone), "retired": self._retired}
        header["sum"] = self._sum - sum([self._checksums.get(key, 0) for key in self._changed])
        checksums: dict[Any, int] = {}

        def units() -> Iterator[tuple[Any, ...]]:
            for key in present:
                note = self.notes.get(key)
                held = self.buffers[note.form.clock if note else None].dump(key)
                row = self._codec.row(rows[key], key, detectors.get(key), held, note)
                checksums[key] = row[-1]
                yield row
            header["sum"] += sum(checksums.values())

        database.commit(header, self._codec.unsaved, units(), [rows[key] for key in gone], self.pending)
        self._sum = database.header["sum"]
        self._checksums.update(checksums)
        for key in gone:
            del rows[key]
            self._checksums.pop(key, None)
        self._codec.unsaved.clear()
        self._changed = {}
