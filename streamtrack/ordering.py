"""Keep each key's times in order, and lose as few rows as possible doing so.

A row whose time steps back is easy: it is set aside. A row whose time leaps ahead is the danger, because once it is
accepted every sound row after it seems to step back. So a row that leaps by more than `LEAP` usual steps is held until
the key's next rows show what it was:

    1 2 3 50 51     a real gap: all are kept
    1 2 3 50 4 5    50 was wild
    1 2 3 50 4 51   4 was late

A key's first two rows have no usual step to be judged by, so they are held likewise. Every decision rests on the
key's own rows alone, so it does not matter how the stream is cut into batches.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamtrack.batch import Batch, Keys
from streamtrack.clock import NUMBERS, Timeline
from streamtrack.errors import LARGEST, InputError

INFINITY = float("inf")
LEAP = 5.0
# Where no row follows to decide, a leap is wild if it is this many usual steps; for dates, about a year as well.
WILD_STEPS, WILD_DATED_STEPS, YEAR = 1000.0, 100.0, 360 * 86400.0

# A key's row of the table: the latest time let through, the usual step (0 if unknown), how many rows are held, and
# room for two of them. A row is its time, reading, reference and place in the source.
LATEST, STEP, HELD, FIRST, SECOND, WIDTH = 0, 1, 2, 3, 7, 11
KEPT, LATE, WILD = 0, 1, 2
SAVED = struct.Struct("<11d")


class Verdict(NamedTuple):
    """The rows that have been decided. They may include some that were held from earlier batches."""

    kept: Batch
    late: Batch  # their time steps back
    wild: Batch  # their time is far from those around them


class Gate:
    """Lets through the rows of each key that are in time order.

    >>> gate = Gate()
    >>> verdict = gate.sift(Batch(np.zeros(6), Timeline(np.array([1.0, 2, 3, 9e9, 4, 5]))))
    >>> verdict.kept.times.seconds.tolist(), verdict.wild.times.seconds.tolist()
    ([1.0, 2.0, 3.0, 4.0, 5.0], [9000000000.0])

    Call `finish` at the end of a stream, for the rows still held. A live source calls `release` when it goes quiet.
    To go on in another process, `dump` each key of the batches given to `sift` or returned by those calls, and `load`
    them into a new gate.
    """

    def __init__(self) -> None:
        self.slots: dict[Any, int] = {}
        self.names: list[Any] = []  # the key of each slot
        self.table = np.empty((16, WIDTH))
        self.clock = NUMBERS
        self.dated = False
        self.keyed = self.has_reference = self.has_rows = False
        self.written: int = 0
        self.open_output(0)

    def __len__(self) -> int:
        return len(self.slots)

    def __contains__(self, key: Any) -> bool:
        return key in self.slots

    @property
    def held(self) -> int:
        """The number of rows that wait for a later one."""
        return int(np.asarray(self.table)[: len(self.names), HELD].sum())

    def sift(self, batch: Batch) -> Verdict:
        """Decide as many rows as can be decided. Untimed rows are all kept."""
        if batch.times is None or not len(batch):
            return Verdict(batch, batch[:0], batch[:0])
        count = len(batch)
        names = [None] if batch.keys is None else batch.keys.names
        codes = np.zeros(count, np.int32) if batch.keys is None else np.ascontiguousarray(batch.keys.codes, np.int32)
        given = [batch.times.seconds, batch.readings, batch.reference, batch.rows]
        columns = [np.zeros(count) if column is None else np.ascontiguousarray(column, np.float64) for column in given]
        if codes.shape != (count,) or any(column.shape != (count,) for column in columns):
            raise InputError("the columns of a batch must have one length")
        if codes.min() < 0 or codes.max() >= len(names):
            raise InputError("a key's code is not among the batch's names")
        if not -LARGEST <= columns[0].min() <= columns[0].max() <= LARGEST:
            raise InputError(f"times must be finite and at most {LARGEST:g} in size")
        self.adopt(batch)
        self.open_output(count + 2 * min(count, len(names)))
        self.run(names, np.full(len(names), -1, np.intp), codes, columns[0], columns[1], columns[2], columns[3])
        return self.close_output(names)

    def adopt(self, batch: Batch) -> None:
        """Give held rows back with this batch's clock and columns. After `load`, an empty batch will do."""
        self.clock = NUMBERS if batch.times is None else batch.times.clock
        self.dated = self.clock.dated
        self.keyed = batch.keys is not None
        self.has_reference = batch.reference is not None
        self.has_rows = batch.rows is not None

    def finish(self) -> Verdict:
        """Decide every held row, since no more will come."""
        return self.release(INFINITY)

    def release(self, until: float) -> Verdict:
        """Decide now the held rows that are timed no later than `until`.

        A live source passes the present time: a row that is not in the future cannot block those to come.
        """
        return self.conclude_all(self.waiting(until), until == INFINITY)

    def pause(self, until: float = float("inf")) -> Verdict:
        """Let through what `finish` would, up to `until`, but set nothing aside: the stream may yet go on."""
        return self.conclude_all([slot for slot in self.waiting(until) if self.is_plausible(slot)], False)

    def hurry(self, until: float, is_quiet: Callable[[Any], bool]) -> Verdict:
        """`pause` for the keys that have gone quiet, which also frees a sound row that waits behind a wild one."""
        table = np.asarray(self.table)
        ready = []
        for slot in self.waiting(INFINITY):
            latest, step, held, first = table[slot, : FIRST + 1].tolist()
            second = float(table[slot, SECOND])
            if held == 1:
                sound = first <= until and self.is_plausible(slot)
            else:
                in_step = step == 0 or not self.is_wild(slot, second - latest)
                sound = second <= until and in_step and self.is_wild(slot, first - second)
            if sound and is_quiet(self.names[slot]):
                ready.append(slot)
        return self.conclude_all(ready, False)

    def waiting(self, until: float) -> list[int]:
        table = np.asarray(self.table)[: len(self.names)]
        slots: list[int] = np.flatnonzero((table[:, HELD] > 0) & (table[:, FIRST] <= until)).tolist()
        return slots

    def conclude_all(self, waiting: list[int], ended: bool) -> Verdict:
        self.open_output(2 * len(waiting))
        for code, slot in enumerate(waiting):
            self.code = code
            self.conclude(slot, ended)
        return self.close_output([self.names[slot] for slot in waiting])

    def dump(self, key: Any) -> bytes:
        """One key's state, with any held rows. It is empty for a key that the gate does not know."""
        return SAVED.pack(*np.asarray(self.table)[self.slots[key]].tolist()) if key in self.slots else b""

    def load(self, key: Any, data: bytes) -> None:
        """Put back what `dump` gave."""
        if not data:
            self.drop(key)
            return
        state = np.array(SAVED.unpack(data)) if len(data) == SAVED.size else np.full(WIDTH, np.nan)
        times_fit = (np.abs(state[[FIRST, SECOND]]) <= LARGEST).all() and state[LATEST] <= LARGEST
        rows_fit = (np.abs(state[[FIRST + 3, SECOND + 3]]) < 2.0**63).all()
        if not (times_fit and rows_fit and state[STEP] >= 0 and state[HELD] in (0, 1, 2)):
            raise InputError("the saved order of a key's times is damaged")
        slot = self.slot_of(key)
        np.asarray(self.table)[slot] = state
        self.keyed = self.keyed or key is not None

    def drop(self, key: Any) -> None:
        """Forget a key, with any held rows."""
        if key not in self.slots:
            return
        slot = self.slots.pop(key)
        moved = self.names.pop()
        if slot < len(self.names):
            table = np.asarray(self.table)
            table[slot] = table[len(self.names)]
            self.names[slot] = moved
            self.slots[moved] = slot

    def slot_of(self, key: Any) -> int:
        found = self.slots.get(key)
        if found is not None:
            return found
        slot = len(self.names)
        if slot == self.table.shape[0]:
            grown = np.empty((2 * slot, WIDTH))
            grown[:slot] = self.table
            self.table = grown
        for field in range(WIDTH):
            self.table[slot, field] = 0.0
        self.table[slot, LATEST] = -INFINITY
        self.slots[key] = slot
        self.names.append(key)
        return slot

    def run(self, names: Sequence[Any], slots: Any, codes: Any, ts: Any, ys: Any, references: Any, rows: Any) -> int:
        # The look-ups have a loop of their own so that the processor can overlap the other's cache misses.
        for i in range(codes.shape[0]):
            if slots[codes[i]] < 0:
                slots[codes[i]] = self.slot_of(names[codes[i]])
        for i in range(codes.shape[0]):
            self.code = codes[i]
            self.offer(slots[codes[i]], ts[i], ys[i], references[i], rows[i])
        return 0

    def offer(self, slot: int, t: float, y: float, reference: float, row: float) -> None:
        if self.table[slot, HELD] == 2 and t >= self.table[slot, LATEST]:
            self.choose(slot, t)
        if self.table[slot, HELD] == 1 and t >= self.table[slot, LATEST]:
            if t < self.table[slot, FIRST] or self.may_be_unset_clock(slot, t):
                self.hold(slot, SECOND, t, y, reference, row)
                return
            self.decide_first(slot, KEPT)
        latest = self.table[slot, LATEST]
        if t < latest:
            self.emit(LATE, t, y, reference, row)
        elif t - latest > LEAP * self.table[slot, STEP]:
            self.hold(slot, FIRST, t, y, reference, row)
        else:
            self.advance(slot, t)
            self.emit(KEPT, t, y, reference, row)

    def may_be_unset_clock(self, slot: int, t: float) -> bool:
        """Whether a key's very first row lies decades before `t`, as from a device that woke up in 1970."""
        latest: float = self.table[slot, LATEST]
        first: float = self.table[slot, FIRST]
        return self.dated and latest == -INFINITY and t - first > 10 * YEAR

    def choose(self, slot: int, t: float) -> None:
        """Let a third time decide between two held rows. At most one stays held."""
        first, second = self.table[slot, FIRST], self.table[slot, SECOND]
        if second > first:
            unset = t >= second and second - first > WILD_DATED_STEPS * (t - second)
            self.decide_first(slot, WILD if unset else KEPT)
        elif t < first:
            self.decide_first(slot, WILD)
        else:
            self.refuse_second(slot)

    def conclude(self, slot: int, ended: bool) -> None:
        """Decide a key's held rows with no later row to go by."""
        if self.table[slot, HELD] == 2:
            first, second = self.table[slot, FIRST], self.table[slot, SECOND]
            if second > first:
                self.decide_first(slot, KEPT)
                if not ended:
                    return
            elif self.is_wild(slot, first - second) or second - self.table[slot, LATEST] <= self.table[slot, STEP]:
                self.decide_first(slot, WILD)
            else:
                self.refuse_second(slot)
        self.decide_first(slot, WILD if ended and not self.is_plausible(slot) else KEPT)

    def is_plausible(self, slot: int) -> bool:
        """Whether one row is held, and the rows before it do not show it to be wild."""
        if self.table[slot, HELD] != 1:
            return False
        leap = self.table[slot, FIRST] - self.table[slot, LATEST]
        return not (self.table[slot, STEP] > 0 and self.is_wild(slot, leap))

    def is_wild(self, slot: int, leap: float) -> bool:
        usual: float = self.table[slot, STEP]
        return leap > max(YEAR, WILD_DATED_STEPS * usual) if self.dated else leap > WILD_STEPS * usual

    def advance(self, slot: int, t: float) -> None:
        gap, usual = t - self.table[slot, LATEST], self.table[slot, STEP]
        if 0 < gap < INFINITY:
            # A running mean that one long gap cannot inflate, and that soon forgets a long first step.
            usual = gap if usual == 0 else usual + (min(gap, LEAP * usual) - usual) / 8
            self.table[slot, STEP] = usual
        self.table[slot, LATEST] = t

    def hold(self, slot: int, at: int, t: float, y: float, reference: float, row: float) -> None:
        self.table[slot, at] = t
        self.table[slot, at + 1] = y
        self.table[slot, at + 2] = reference
        self.table[slot, at + 3] = row
        self.table[slot, HELD] += 1

    def decide_first(self, slot: int, verdict: int) -> None:
        if verdict == KEPT:
            self.advance(slot, self.table[slot, FIRST])
        self.emit_held(slot, FIRST, verdict)
        for field in range(4):
            self.table[slot, FIRST + field] = self.table[slot, SECOND + field]

    def refuse_second(self, slot: int) -> None:
        self.emit_held(slot, SECOND, LATE)

    def emit_held(self, slot: int, at: int, verdict: int) -> None:
        self.table[slot, HELD] -= 1
        t, y = self.table[slot, at], self.table[slot, at + 1]
        self.emit(verdict, t, y, self.table[slot, at + 2], self.table[slot, at + 3])

    def emit(self, verdict: int, t: float, y: float, reference: float, row: float) -> None:
        at = self.written
        self.output[0, at] = t
        self.output[1, at] = y
        self.output[2, at] = reference
        self.output[3, at] = row
        self.codes[at] = self.code
        self.verdicts[at] = verdict
        self.written = at + 1

    def open_output(self, room: int) -> None:
        self.output = np.empty((4, room))
        self.codes = np.empty(room, np.int32)
        self.verdicts = np.empty(room, np.int8)
        self.written = 0
        self.code = 0

    def close_output(self, names: Sequence[Any]) -> Verdict:
        ts, ys, references, rows = np.asarray(self.output)[:, : self.written]
        verdicts = np.asarray(self.verdicts)[: self.written]
        decided = Batch(
            ys,
            Timeline(ts, self.clock),
            Keys(np.asarray(self.codes)[: self.written], names) if self.keyed else None,
            references if self.has_reference else None,
            rows.astype(np.int64) if self.has_rows else None,
        )
        if not verdicts.any():
            return Verdict(decided, decided[:0], decided[:0])
        return Verdict(decided[verdicts == KEPT], decided[verdicts == LATE], decided[verdicts == WILD])
