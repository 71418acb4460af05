"""Live readings through the gate and the fleet. No reading can make it raise: what does not fit is counted."""

import math
import threading
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from streamtrack.adapters.live.repeats import Repeats
from streamtrack.adapters.live.source import Counts
from streamtrack.adapters.store.ledger import Ledger
from streamtrack.adapters.store.units import Form
from streamtrack.batch import Batch, Keys
from streamtrack.clock import Clock, Timeline
from streamtrack.errors import InputError
from streamtrack.ordering import Verdict

CLOCK_SLACK = 60.0  # seconds that a sender's clock may run ahead of ours
NO_KEYS = Keys(np.empty(0, np.int32), [])


class Monitor:
    def __init__(self, ledger: Ledger, counts: Counts) -> None:
        self.ledger, self.fleet, self.counts = ledger, ledger.fleet, counts
        self.lock = threading.RLock()  # held while the fleet changes
        self._arrived: tuple[set[Any], set[Any]] = set(), set()  # the keys since the latest `hurry`, and before it
        self._may_hold = bool(ledger.gates)
        for clock, gate in ledger.gates.items():
            gate.adopt(Batch(np.empty(0), None if clock is None else Timeline(np.empty(0), clock), NO_KEYS))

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
            self._arrived[0].update(names)
            self._may_hold = True
            repeats = Repeats(batch.times.seconds, batch.readings, _keys(batch), self.ledger.notes)
            self.counts.repeated += len(repeats.rows)
            fresh = batch[np.delete(np.arange(len(batch)), repeats.rows)] if repeats.rows else batch
            self._apply(self.ledger.gates[form.clock].sift(fresh))
            repeats.remember(self.fleet.detectors)

    def hurry(self, everything: bool = False) -> None:
        """Stop waiting for the next rows of the keys that have been quiet since the call before last."""
        recent, earlier = (set(), set()) if everything else self._arrived
        self._arrived = set(), recent
        if not self._may_hold:
            return
        self._may_hold = bool(recent or earlier)
        with self.lock:
            for clock, gate in self.ledger.gates.items():
                until = math.inf if clock is None else _present(clock)
                self._release(gate.hurry(until, lambda key: key not in recent and key not in earlier))

    def finish(self) -> None:
        """Decide every held row, since nothing will follow."""
        with self.lock:
            for gate in self.ledger.gates.values():
                self._release(gate.finish())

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
            if len(rows) and rows.times is not None:
                key, when = _keys(rows).names[_keys(rows).codes[0]], rows.times.clock.text(float(rows.times.seconds[0]))
                self.counts.late += len(rows)
                self.counts.problem = f"the time {when}{'' if key is None else f' of {key!r:.60}'} {why}"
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
            notes[keys.names[code]].heard = now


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


def _present(clock: Clock) -> float:
    """The latest time that is not in the future, and so cannot block the readings to come."""
    if not clock.dated:
        return math.inf
    return time.time() + CLOCK_SLACK + (0 if clock.zone else max(0, time.localtime().tm_gmtoff))


def _merit(form: Form) -> tuple[bool, bool, bool]:
    return form.clock is not None, form.clock is not None and form.clock.dated, not form.field


def _describe(form: Form) -> str:
    times = "no times" if form.clock is None else f"times that are {form.clock.family}"
    return times + (f" and its reading in {form.field!r:.60}" if form.field else "")
