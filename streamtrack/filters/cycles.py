"""The peaks of a signal that keeps coming back: a log that is rotated, a tank that is emptied, a daily temperature.

Such a signal is always heading somewhere, and would always seem about to cross. It can only do so as its peaks do.
"""

from cython.cimports.libc.math import sqrt

from streamtrack.filters.base import Component

INFINITY = float("inf")


class Cycles:
    """Follows the turning points. The filter says which setbacks are large enough to be one."""

    STATE = ("heading", "extreme", "extreme_age", "high", "high_age", "low", "peaks", "period", "drift", "scatter")

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.heading = 1.0  # up or down
        self.extreme = self.extreme_age = 0.0  # the furthest point on this heading so far
        self.high = self.high_age = self.low = 0.0  # the latest peak and trough
        self.peaks = self.period = 0.0
        self.drift = self.scatter = 0.0  # of the peaks, and the variance of one about that trend

    def setback(self, level: float, age: float) -> float:
        """How far the level has come back from its extreme."""
        back = self.heading * (self.extreme - level)
        if back <= 0:
            self.extreme, self.extreme_age = level, age
        return back

    def last_turn(self) -> float:
        return self.low if self.heading > 0 else self.high

    def turn(self, level: float, age: float) -> None:
        if self.heading < 0:
            self.low = self.extreme
        elif self.extreme > self.low and self.extreme_age > self.high_age:  # a fall from the very start is no peak
            elapsed, swing = self.extreme_age - self.high_age, self.extreme - self.low
            surprise = self.extreme - self.high - self.drift * elapsed
            if self.peaks > 1 and not self.period / 3 < elapsed < 3 * self.period:
                self.peaks = 1.0  # another rhythm
            if self.peaks == 1:
                self.drift, self.period = (self.extreme - self.high) / elapsed, elapsed
                self.scatter = 0.0025 * swing * swing
            elif self.peaks > 1:
                pace = max(1 / self.peaks, 0.05)
                self.drift += surprise / elapsed * pace
                self.period += (elapsed - self.period) * pace
                self.scatter += (0.5 * surprise * surprise - self.scatter) * pace
            self.high, self.high_age, self.peaks = self.extreme, self.extreme_age, self.peaks + 1
        self.heading, self.extreme, self.extreme_age = -self.heading, level, age

    def edge(self, side: float, age: float) -> float:
        """Where a peak, or for a negative side a trough, would be at this age."""
        return (self.high if side > 0 else self.low) + self.sure_drift() * (age - self.high_age)

    def trust(self, level: float, age: float) -> float:
        """The chance that the cycles go on, by Laplace's rule. It is 0 once one is overdue or overshoots."""
        if self.peaks < 2 or not age - self.high_age < 2.5 * self.period:
            return 0.0
        slack = 3 * sqrt(self.scatter) + 0.25 * (self.high - self.low)
        if not self.edge(-1.0, age) - slack < level < self.edge(1.0, age) + slack:
            return 0.0
        return 1 - 1 / (self.peaks + 2)

    def drift_variance(self) -> float:
        cycles = min(self.peaks - 1, 20.0)
        return 2 * self.scatter / (self.period * self.period * cycles)

    def sure_drift(self) -> float:
        return self.drift if self.drift * self.drift > 4 * self.drift_variance() / min(self.peaks - 1, 9.0) else 0.0

    def bound(
        self, components: list[Component], origin: float, level: float, age: float, above: float, below: float
    ) -> list[Component]:
        """The components, with most of the weight moved to that of the peaks if those stay short of the level."""
        trust = self.trust(level, age)
        if trust == 0:
            return components
        high, low, drift = origin + self.edge(1.0, age), origin + self.edge(-1.0, age), self.sure_drift()
        if min(above - high, low - below) < 2 * sqrt(self.scatter):
            return components
        band = above - below < INFINITY
        upward = drift > 0 if band and drift != 0 else above - high < low - below
        weight = sum([component.weight for component in components]) * trust / (1 - trust)
        peaks = Component(weight, high if upward else low, 0.0, drift, 0.0, self.drift_variance() if drift else 0.0)
        return [*components, peaks]
