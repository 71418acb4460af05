"""A bounded summary of a stream's past, at two resolutions.

`Life` covers the whole stream, in blocks of equally many readings. `Recent` covers the latest part, in blocks of equal
duration that also hold the extremes of the estimate. A reading only adds to the two open blocks. Closed blocks are
allocated as they fill, and when a tier is full it merges them in pairs or forgets the oldest. Times are ages: they
count from the start of the stream.
"""

from array import array
from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import fabs, isnan

from streamtrack.clock import Floats
from streamtrack.filters.base import Filter
from streamtrack.filters.window import Window

INFINITY = float("inf")
NAN = float("nan")
LIFE_BLOCKS, RECENT_BLOCKS = 192, 512  # of 16 and 24 bytes: 15,360 bytes in all
PAGE = 16  # rows
FIRST_ROWS = 24  # that each has room for at first. The room then doubles
ZERO = array("d", [0.0])
MEAN, HIGH = 0, 2  # columns of `Recent`
FORGOTTEN = 128  # blocks that a full `Recent` drops at a time
MILESTONE = 48  # blocks of `Life`. So one comes at 48, 96, 144, 192, 288, 384, 576 readings and so on
HOURLY = 3000.0  # seconds. Dated blocks stop widening from here, where they resolve a day and cover several weeks
ENDLESS = 1e100
FINEST = 1e-12  # of the age: narrower blocks would be lost in its rounding
SHORT_CYCLE = 24  # blocks. Wider ones would blur a cycle that is no longer than this


class Blocks:
    """Closed blocks, as rows of numbers that grow as they fill."""

    def __init__(self, columns: int, limit: int) -> None:
        self.columns, self.limit = columns, limit
        self.size = 0
        self.hold(ZERO * (columns * FIRST_ROWS))

    def hold(self, numbers: Any) -> int:
        self.numbers, self.room = numbers, len(numbers) // self.columns
        view = numbers
        if cython.compiled:
            self.cells = cython.address(view[0])  # a memoryview would cost each key 200 bytes
        else:
            self.cells = view
        return 0

    def append(self) -> int:
        """Make room for one more row, and return the place of its first cell."""
        if self.size == self.room:
            self.hold(self.numbers + ZERO * (self.columns * min(self.size + 1, self.limit - self.size)))
        self.size += 1
        return self.columns * (self.size - 1)

    @property
    def closed(self) -> Any:
        return self.numbers[: self.columns * self.size]

    @closed.setter
    def closed(self, numbers: Any) -> None:
        if len(numbers) % self.columns or len(numbers) > self.columns * self.limit:
            raise ValueError("the blocks do not fit")
        self.size = len(numbers) // self.columns
        self.hold(array("d", numbers) + ZERO * self.columns)

    # A store rewrites the few newest rows with each reading, and the settled ones only when a page of them is added.

    @property
    def settled(self) -> Any:
        return self.numbers[: self.columns * (self.size - self.size % PAGE)]

    @settled.setter
    def settled(self, numbers: Any) -> None:
        if len(numbers) % (self.columns * PAGE):
            raise ValueError("the settled blocks are not whole pages")
        self.closed = numbers + self.newest

    @property
    def newest(self) -> Any:
        return self.numbers[self.columns * (self.size - self.size % PAGE) : self.columns * self.size]

    @newest.setter
    def newest(self, numbers: Any) -> None:
        if len(numbers) >= self.columns * PAGE:
            raise ValueError("the newest blocks are over a page")
        self.closed = self.settled + numbers

    def table(self) -> Floats:
        return np.array(self.closed).reshape(-1, self.columns)


class Life(Blocks):
    """Rows of (mean age, mean reading). The first 192 readings are a block each, so few are kept as they are."""

    STATE = ("per_block", "count", "age_sum", "reading_sum", "newest")

    def __init__(self) -> None:
        Blocks.__init__(self, 2, LIFE_BLOCKS)
        self.per_block = 1.0  # readings
        self.count = self.age_sum = self.reading_sum = 0.0  # of the open block

    def add(self, age: float, reading: float) -> int:
        """Return 1 if the closed blocks have changed, else 0."""
        self.count += 1
        self.age_sum += age
        self.reading_sum += reading
        return self.close() if self.count >= self.per_block else 0

    def close(self) -> int:
        if self.size == self.limit:
            self.size //= 2
            for row in range(self.size):
                self.cells[2 * row] = 0.5 * (self.cells[4 * row] + self.cells[4 * row + 2])
                self.cells[2 * row + 1] = 0.5 * (self.cells[4 * row + 1] + self.cells[4 * row + 3])
            self.per_block *= 2  # so the open block is now half full
            return 1
        at = self.append()
        self.cells[at], self.cells[at + 1] = self.age_sum / self.count, self.reading_sum / self.count
        self.count = self.age_sum = self.reading_sum = 0.0
        return 1

    def means(self) -> tuple[Floats, Floats, Floats]:
        """The mean age, the mean reading and the number of readings of each block, the open one included."""
        rows = np.column_stack([self.table(), np.full(self.size, self.per_block)])
        if self.count:
            rows = np.vstack([rows, [self.age_sum / self.count, self.reading_sum / self.count, self.count]])
        return rows[:, 0], rows[:, 1], rows[:, 2]

    def variance(self) -> float:
        total = squares = 0.0
        for row in range(self.size):
            off = self.cells[2 * row + 1] - self.cells[1]
            total, squares = total + off, squares + off * off
        return (squares - total * total / self.size) / self.size if self.size else 0.0


class Recent(Blocks):
    """Rows of (mean reading, lowest estimate, highest estimate). A block without readings is NaN."""

    STATE = ("start", "width", "count", "reading_sum", "low", "high", "newest")

    def __init__(self, start: float, width: float) -> None:
        Blocks.__init__(self, 3, RECENT_BLOCKS)
        self.start, self.width = start, width  # row i covers `width` from start + i width
        self.reopen()

    def reopen(self) -> None:
        self.count = self.reading_sum = 0.0
        self.low, self.high = INFINITY, -INFINITY

    def end(self) -> float:
        """Of the open block."""
        return self.start + (self.size + 1) * self.width

    def add(self, reading: float, estimate: float) -> None:
        self.count += 1
        self.reading_sum += reading
        self.low, self.high = min(self.low, estimate), max(self.high, estimate)

    def close(self) -> int:
        at = self.append()
        seen = self.count > 0
        self.cells[at] = self.reading_sum / self.count if seen else NAN
        self.cells[at + 1], self.cells[at + 2] = self.low if seen else NAN, self.high if seen else NAN
        self.reopen()
        return 0

    def widen(self) -> None:
        self.size, self.width = self.size // 2, 2 * self.width
        for row in range(self.size):
            first, second = 6 * row, 6 * row + 3
            first = second if isnan(self.cells[first]) else first
            second = first if isnan(self.cells[second]) else second
            self.cells[3 * row] = 0.5 * (self.cells[first] + self.cells[second])
            self.cells[3 * row + 1] = min(self.cells[first + 1], self.cells[second + 1])
            self.cells[3 * row + 2] = max(self.cells[first + 2], self.cells[second + 2])

    def forget(self, rows: int) -> None:
        self.size, self.start = self.size - rows, self.start + rows * self.width
        for cell in range(3 * self.size):
            self.cells[cell] = self.cells[cell + 3 * rows]

    def middle(self, row: int) -> float:
        low: float = self.cells[3 * row + 1]
        high: float = self.cells[3 * row + 2]
        return 0.5 * (low + high)

    def reach(self, row: int, side: int) -> float:
        """A block's highest estimate, or for a negative side its lowest, negated."""
        reach: float = self.cells[3 * row + 2] if side > 0 else -self.cells[3 * row + 1]
        return reach

    def furthest(self, side: int, rows: int) -> float:
        """The greatest `reach` of so many latest blocks."""
        furthest = -INFINITY
        for row in range(self.size - rows, self.size):
            furthest = max(furthest, self.reach(row, side))
        return furthest

    def short_cycle(self, column: int) -> float:
        """The variance of a cycle in this column that wider blocks would blur, or 0: a dip in the variogram."""
        peak = deepest = 0.0
        for lag in range(1, SHORT_CYCLE + 1):
            total = squares = pairs = 0.0
            for row in range(self.size // 2, self.size):
                change = self.cells[3 * row + column] - self.cells[3 * (row - lag) + column]
                if not isnan(change):
                    total, squares, pairs = total + change, squares + change * change, pairs + 1
            if pairs > 2 * SHORT_CYCLE:
                spread = (squares - total * total / pairs) / pairs
                peak = max(peak, spread)
                deepest = max(deepest, peak - spread) if spread < 0.6 * peak else deepest
        return deepest / 4


class History:
    """Starts from the `age` of the first reading and the usual `interval`. `seasons` are the periods given."""

    STATE = ("interval", "kept_until", "dated", "life_blocks", "recent_blocks")

    def __init__(self, age: float, interval: float, dated: bool, seasons: Sequence[float] = ()) -> None:
        self.life, self.recent = Life(), Recent(age - 0.5 * interval, interval)
        self.interval, self.dated, self.seasons = interval, dated, seasons
        self.kept_until = 0.0  # the age up to which the width is not thought about again
        self.changes = 0  # grows whenever the closed blocks change
        self.milestone = False  # the stream has grown by a good share since this was last cleared
        self.patterns: Any = None  # what was last worked out from them, which is never saved
        self.trend: Filter | None = None  # likewise, where a rule is about the trend

    def parts(self) -> dict[str, Any]:
        """Of these, "history" changes only when its `revision` does."""
        return {"life": self.life, "recent": self.recent, "history": self}

    def revision(self) -> tuple[float, ...]:
        life, recent = self.life, self.recent
        return life.size // PAGE, life.per_block, recent.size // PAGE, recent.start, recent.width

    @property
    def life_blocks(self) -> Any:
        return self.life.settled

    @life_blocks.setter
    def life_blocks(self, numbers: Any) -> None:
        self.life.settled = numbers

    @property
    def recent_blocks(self) -> Any:
        return self.recent.settled

    @recent_blocks.setter
    def recent_blocks(self, numbers: Any) -> None:
        self.recent.settled = numbers

    def check_state(self) -> None:
        recent = self.recent
        if not (0 < recent.width < INFINITY and fabs(recent.start) < INFINITY and recent.size < recent.limit):
            raise ValueError("the recent blocks cover no time")

    def add(self, age: float, reading: float, estimate: float) -> int:
        """Take a believed reading, and the estimate after it."""
        if age >= self.recent.end():
            self.advance(age)
        self.recent.add(reading, estimate)
        if self.life.add(age, reading):
            self.changes += 1
            self.milestone |= self.life.count == 0 and self.life.size % MILESTONE == 0
        return 0

    def catch_up(self, window: Window, count: int, source: Filter) -> int:
        """Take those of the window's latest readings that are believed."""
        error = source.error()
        for i in range(min(count, window.count) - 1, -1, -1):
            if window.is_rejected(i):
                continue
            reading, estimate = window.values[i] - error, source.mean
            if i > 0:  # what it would have been then: on the filter's slope, and within the noise of the reading
                noise, estimate = (
                    2 * source.learned_noise(),
                    estimate - source.drift_now() * (source.age - window.ages[i]),
                )
                estimate = min(max(estimate, reading - noise), reading + noise)
            self.add(window.ages[i], reading, estimate)
        return 0

    def advance(self, age: float) -> int:
        """Close recent blocks until the open one holds this age."""
        recent = self.recent
        if not fabs(age) + fabs(recent.start) < ENDLESS:  # only damaged state has such times
            return 0
        recent.width = max(recent.width, FINEST * (fabs(age) + fabs(recent.start)))
        self.changes += 1
        while age >= recent.end():
            recent.close()
            if recent.size < recent.limit:
                continue
            if self.should_widen():
                recent.widen()
            elif age - recent.end() < recent.limit * recent.width:
                recent.forget(FORGOTTEN)
            else:  # an outage that outlasts all the blocks
                recent.size, recent.start = 0, age - 0.5 * recent.width
        return 0

    def should_widen(self) -> bool:
        """Whether a full `Recent` should cover more time, or keep its resolution."""
        recent = self.recent
        if recent.end() < self.kept_until:
            return False
        if self.seasons:
            keep = SHORT_CYCLE * recent.width >= min(self.seasons)
        elif self.dated and recent.width < HOURLY:  # days and weeks matter more, unless a short cycle is all there is
            keep = recent.short_cycle(HIGH) > 0.5 * self.life.variance()
        else:
            keep = (self.dated and max(recent.width, 2 * self.interval) < 3 * HOURLY) or recent.short_cycle(MEAN) > 0
        self.kept_until = 1.5 * recent.end() if keep else 0.0
        return not keep


def history_from(window: Window, source: Filter, dated: bool, seasons: Sequence[float]) -> History:
    """A history of the readings in a screen's window."""
    gaps, first = [], window.ages[0] if window.count else 0.0
    for i in range(1, window.count):
        first = min(first, window.ages[i])
        if window.ages[i - 1] > window.ages[i]:
            gaps.append(window.ages[i - 1] - window.ages[i])
    gaps.sort()
    history = History(first, gaps[len(gaps) // 2] if gaps else source.unit(), dated, seasons)
    history.catch_up(window, window.count, source)
    return history
