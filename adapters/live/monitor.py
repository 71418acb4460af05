"""Live readings through a reorder buffer and the fleet. None can make it raise: what does not fit is counted."""

import threading
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from streamtrack.adapters.live.source import Counts
from streamtrack.adapters.store.ledger import Ledger
from streamtrack.adapters.store.units import Form
from streamtrack.batch import Batch, Keys
from streamtrack.clock import Timeline
from streamtrack.errors import InputError
from streamtrack.ordering import Verdict

NO_KEYS = Keys(np.empty(0, np.int32), [])
SEVERAL = 5.0  # usual intervals, after which a key is silent
FADING = 0.95  # of the longest wait, at each arrival: a sensor that reports on change has no one interval


class Monitor:
    """`distinct` is for a source that may deliver a reading twice, as in `ReorderBuffer`."""

    def __init__(self, ledger: Ledger, counts: Counts, distinct: bool = True) -> None:
        self.ledger, self.fleet, self.counts, self.distinct = ledger, ledger.fleet, counts, distinct
        self.lock = threading.RLock()  # held while the fleet changes
        for clock, buffer in ledger.buffers.items():
            buffer.adopt(Batch(np.empty(0), None if clock is None else Timeline(np.empty(0), clock), NO_KEYS))
            self._release(buffer.pause())

    def take(self, form: Form, batch: Batch) -> None:
        # With one object for equal forms and clocks, no key's need be compared field by field.
        form = _shared(form)
        if batch.times is not None and form.clock is not None:
            batch = replace(batch, times=Timeline(batch.times.seconds, form.clock))
        with self.lock:
            batch = self._admit(form, _compact(batch))
            names = _keys(batch).names
            self.ledger.touch(names)
            if batch.times is None:
                self._feed(batch)
                return
            buffer = self.ledger.buffers[form.clock]
            buffer.distinct = self.distinct
            self._apply(buffer.push(batch))

    def doubted(self) -> set[str]:
        """The readings that wait for their time to be confirmed, in words."""
        return {
            f"the reading {row[1]:g}{_of(key)} at {clock.text(row[0])}"
            for clock, buffer in self.ledger.buffers.items()
            for key, row in buffer.doubted().items()
            if clock is not None
        }

    def unconfirmed(self, least: float) -> set[str]:
        """In words, the readings past a level that wait in vain for the next, and have for at least `least` seconds."""
        now, found = time.time(), set()
        for key, tracker in self.fleet.detectors.items():
            if (doubted := tracker.in_doubt) and not tracker.rule.below < doubted[-1] < tracker.rule.above:
                note = self.ledger.notes[key]
                usual = max(note.pace, tracker.filter.interval if tracker.clock.dated else 0.0)
                if not tracker.alarmed and now - note.heard > max(SEVERAL * usual, least):
                    found.add(f"{doubted[-1]:g}{_of(key)} at {tracker.clock.text(tracker.now)}")
        return found

    def finish(self) -> None:
        """Decide every held row, since nothing will follow."""
        with self.lock:
            for buffer in self.ledger.buffers.values():
                self._release(buffer.finish())

    def expire(self, before: float) -> list[Any]:
        """Remove and return the keys whose last usable reading came before this time of the wall clock."""
        with self.lock:
            idle = [key for key, note in self.ledger.notes.items() if note.heard < before]
            for key in idle:
                self.ledger.remove(key)
        return idle

    def _admit(self, form: Form, batch: Batch) -> Batch:
        """Without the rows of keys that are one too many, or whose series has another form."""
        keys, notes, refused = _keys(batch), self.ledger.notes, []
        for code, key in enumerate(keys.names):
            note = notes.get(key)
            if note is not None and (note.form is form or note.form == form):
                note.form = form
                continue
            if note is not None and _merit(form) > _merit(note.form) and self._is_stray(key):
                self.ledger.remove(key)
                note = None
            if note is None and len(notes) < self.fleet.max_keys:
                note = self.ledger.note(key)
                note.form, note.heard = form, time.time()
                continue
            refused.append(code)
            self.counts.problem = f"the key {key!r:.60} " + (
                f"would be one more than the limit of {self.fleet.max_keys:,} (see --max-keys and --expire)"
                if note is None
                else f"has had {_describe(note.form)}, and now has {_describe(form)}"
            )
        if not refused:
            return batch
        unfit = np.isin(keys.codes, refused)
        self.counts.bad += int(unfit.sum())
        return _compact(batch[~unfit])

    def _is_stray(self, key: Any) -> bool:
        """Whether a key has had so little that it may have been a test message or a device's first words."""
        return key not in self.fleet or self.fleet[key].count <= 2

    def _release(self, verdict: Verdict) -> None:
        self.ledger.touch(_keys(verdict.kept).names)
        self._apply(verdict)

    def _apply(self, verdict: Verdict) -> None:
        for rows, why in ((verdict.late, "steps back"), (verdict.wild, "is far from its neighbours'")):
            if len(rows):
                key, when = _first(rows)
                self.counts.late += len(rows)
                self.counts.problem = f"the time {when}{_of(key)} {why}"
        self.counts.repeated += len(verdict.repeated)
        if verdict.kept.steps is not None:
            key, when = _first(stepped := verdict.kept[verdict.kept.steps])
            self.counts.steps += len(stepped)
            self.counts.step = f"the clock{_of(key)} stepped to {when}"
        self._feed(verdict.kept)

    def _feed(self, batch: Batch) -> None:
        if not len(batch):
            return
        keys = _keys(batch)
        try:
            for event in self.fleet.update_batch(batch):
                self.ledger.add(event)
        except InputError as error:  # as for a time before the model's start. A refused batch has changed nothing
            if len(batch) == 1:
                self.counts.refuse(1, str(error).removeprefix("at index 0").lstrip(",: "))
            else:
                self._feed(_compact(batch[: len(batch) // 2]))
                self._feed(_compact(batch[len(batch) // 2 :]))
            return
        usable = keys.codes[~np.isnan(batch.readings)]
        self.counts.taken += len(batch)
        self.counts.missing += len(batch) - len(usable)
        now, notes = time.time(), self.ledger.notes
        for code in np.flatnonzero(np.bincount(usable)).tolist():
            note = notes[keys.names[code]]
            wait, pace, note.heard = now - note.heard, note.pace, now
            note.pace = FADING * pace if wait < FADING * pace else min(wait, SEVERAL * max(pace, 1.0))


@lru_cache(100)
def _shared(form: Form) -> Form:
    return form


def _keys(batch: Batch) -> Keys:
    return NO_KEYS if batch.keys is None else batch.keys


def _compact(batch: Batch) -> Batch:
    """The batch without the names that no row has."""
    keys = _keys(batch)
    used = np.bincount(keys.codes, minlength=len(keys.names)) > 0
    if used.all():
        return batch
    names = [keys.names[code] for code in np.flatnonzero(used).tolist()]
    return replace(batch, keys=Keys((np.cumsum(used, dtype=np.int32) - 1)[keys.codes], names))


def _first(rows: Any) -> tuple[Any, str]:
    """The key and the time of the first of some timed rows."""
    return rows.keys.names[rows.keys.codes[0]], rows.times.clock.text(float(rows.times.seconds[0]))


def _of(key: Any) -> str:
    return "" if key is None else f" of {key!r:.60}"


def _merit(form: Form) -> tuple[bool, bool, bool]:
    return form.clock is not None, form.clock is not None and form.clock.dated, not form.field


def _describe(form: Form) -> str:
    times = "no times" if form.clock is None else f"times that are {form.clock.family}"
    return times + (f" and its reading in {form.field!r:.60}" if form.field else "")
