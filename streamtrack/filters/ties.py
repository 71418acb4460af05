"""Readings that share a time, as when a log has dates but no clock.

The rows of one tick of such a clock are taken to be evenly spaced across it. The exception is repeats of one
measurement, which show by a value that moves far more between two ticks than between two rows of one.
"""

from cython.cimports.libc.math import isnan

NAN = float("nan")
MEMORY = 16.0  # ticks
USUAL, MANY = 1.25, 4.0  # a shared time is an accident, unless ticks have so many rows in the mean, or this one has
# Rows are repeats if the mean change between ticks is, squared, this many times the mean squared change within one;
# and so many more over the number of ticks, which makes it four standard deviations at the first.
REPEATS, YOUNG_REPEATS = 4.0, 12.0


class Ties:
    STATE = ("ticks", "rows", "mean_rows", "last", "last_age", "pairs", "within", "across")

    def __init__(self) -> None:
        self.ticks = 0.0  # that have ended, up to MEMORY
        self.rows = self.mean_rows = 1.0  # of the present tick, and of those before
        self.last = self.last_age = NAN  # the latest believed reading
        self.pairs = self.within = 0.0  # changes within a tick: how many, up to MEMORY, and their mean square
        self.across = 0.0  # the mean change between ticks

    def count(self, gap: float) -> None:
        if gap == 0:
            self.rows += 1
            return
        self.ticks = min(self.ticks + 1, MEMORY)
        # The first tick may have begun late, so the second replaces it.
        self.mean_rows, self.rows = self.mean_rows + (self.rows - self.mean_rows) / max(self.ticks - 1, 1.0), 1.0

    def note(self, y: float, age: float) -> None:
        change = y - self.last
        if age == self.last_age:
            self.pairs = min(self.pairs + 1, MEMORY)
            self.within += (change * change + 1e-280 - self.within) / self.pairs
        elif age > self.last_age and not isnan(change):
            self.across += (change + 1e-140 - self.across) / max(self.ticks, 1.0)
        self.last, self.last_age = y, age

    def spacing(self, interval: float) -> float:
        """The time between two rows of one tick. Until a tick has ended only their order is known, and it is 1."""
        if interval == 0:
            return 1.0
        repeats = self.across * self.across > (REPEATS + YOUNG_REPEATS / max(self.ticks, 1.0)) * self.within
        return 0.0 if repeats or (self.mean_rows < USUAL and self.rows < MANY) else interval / self.mean_rows

    def spread(self, gap: float, interval: float) -> float:
        """The time that has really passed between two rows whose times differ by `gap`."""
        spacing = self.spacing(interval)
        return max(gap - (self.mean_rows - 1) * spacing, spacing)
