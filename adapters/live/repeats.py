"""Readings that come again, with the same key, time and value.

They are dropped before the gate, or a redelivered wild time would confirm itself. Each key remembers only the readings
from its latest time on, since the gate sets older ones aside as late anyway.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamtrack.adapters.store.units import Note
from streamtrack.batch import Keys
from streamtrack.clock import Floats

MOST_RECENT = 1000  # for each key


class Repeats:
    """`rows` lists the repeats in one batch. Call `remember` once the others have been taken."""

    def __init__(self, seconds: Floats, readings: Floats, keys: Keys, notes: Mapping[Any, Note]) -> None:
        self._keys, self._notes = keys, [notes[key] for key in keys.names]
        self._pairs = np.empty(len(seconds), complex)
        self._pairs.real, self._pairs.imag = seconds, np.where(np.isnan(readings), np.inf, readings)  # NaN != NaN

        # A key whose times all rise, from beyond those it remembers, has no repeat.
        order = np.argsort(keys.codes.astype(np.min_scalar_type(len(keys.names))), kind="stable")
        codes, times = keys.codes[order], seconds[order]
        newest = np.array([note.recent[-1].real if note.recent else -math.inf for note in self._notes])
        before = np.where(np.diff(codes, prepend=-1) != 0, newest[codes], np.roll(times, 1))
        doubted = np.unique(codes[times <= before])
        seen = {code: dict.fromkeys(self._notes[code].recent, -1) for code in doubted.tolist()}
        rows = np.flatnonzero(np.isin(keys.codes, doubted))
        self.rows = [row for row, code, pair in self._each(rows) if seen[code].setdefault(pair, row) != row]

    def remember(self, detectors: Mapping[Any, Any]) -> None:
        latest = [detectors[key].now if key in detectors else -math.inf for key in self._keys.names]
        wanted = self._pairs.real >= np.array(latest)[self._keys.codes]
        wanted[self.rows] = False
        recent = [
            [pair for pair in note.recent if pair.real >= now] for note, now in zip(self._notes, latest, strict=True)
        ]
        for _, code, pair in self._each(np.flatnonzero(wanted)):
            recent[code].append(pair)
        for note, pairs in zip(self._notes, recent, strict=True):
            note.recent = tuple(pairs if len(pairs) < 2 else sorted(pairs[-MOST_RECENT:], key=lambda pair: pair.real))

    def _each(self, rows: Any) -> "zip[tuple[int, int, complex]]":
        return zip(rows.tolist(), self._keys.codes[rows].tolist(), self._pairs[rows].tolist(), strict=True)
