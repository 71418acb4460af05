"""Change detectors that take one reading at a time."""

from typing import Any, Self

from cython.cimports.libc.math import fabs, isnan, log

from streamtrack.changepoint.alarm import describe, median, threshold_for
from streamtrack.changepoint.events import ChangeEvent
from streamtrack.changepoint.evidence import Splits
from streamtrack.detector import Detector
from streamtrack.errors import number

WARM_UP = 10  # readings held back at the start, until a spike among them can be told; also the length of `held`
WILD = 4.0  # in mean absolute differences of successive readings: 4.5 standard deviations of independent noise
NOTHING_HELD = (0.0,) * WARM_UP
UNKNOWN = float("nan")


class ChangeDetector(Detector):
    """Fires when the level of a stream shifts, by any amount and either way, and then starts afresh.

    `false_alarm_every` is the mean number of readings between false alarms. The noise is learned: its size, its
    tails and its correlation. `warning` is True while the evidence is well on its way to an event.

    After Romano, Eckley, Fearnhead and Rigaill (2023), "Fast online changepoint detection via functional pruning
    CUSUM statistics".

    >>> import numpy as np
    >>> readings = np.random.default_rng(1).normal(size=400) + np.repeat([0, 3], 200)
    >>> [(event.time, event.change_time) for event in ChangeDetector().update_many(readings)]
    [(205.0, 200.0)]
    """

    STATE = (*Detector.STATE, "warning", "held", "held_times", "holding", "spread", "spikes", "evidence")
    TRACED = ("level", "evidence")

    def __init__(self, false_alarm_every: float = 10_000, *, key: Any = None) -> None:
        Detector.__init__(self, key)
        self.false_alarm_every = number("false_alarm_every", false_alarm_every, least=100)
        self.threshold = threshold_for(self.false_alarm_every)
        self.splits = Splits()
        self.held = list(NOTHING_HELD)
        self.held_times = list(NOTHING_HELD)
        self.start_afresh()

    def settings(self) -> dict[str, Any]:
        return {"false_alarm_every": self.false_alarm_every}

    def spawn(self, key: Any = None) -> Self:
        return type(self)(self.false_alarm_every, key=key)

    def parts(self) -> list[Any]:
        return [self, self.splits]

    def check_state(self) -> None:
        if not 0 <= self.holding < WARM_UP:
            raise ValueError("too many readings are held")
        self.splits.check()

    def start_afresh(self) -> None:
        self.splits.clear()
        self.warning = False
        self.evidence = 0.0
        self.holding = 0
        self.spread = 0.0  # the recent mean absolute difference of successive readings
        self.spikes = 0.0  # how many were set aside

    def step(self, y: float, t: float) -> bool:
        if isnan(y) or not self.screen(y, t):
            return False
        least = 0.5 * self.threshold if self.warning else max(self.threshold - 3, 0.6 * self.threshold)
        self.evidence = self.splits.evidence(least)
        self.warning = self.evidence > least
        if self.evidence <= self.threshold:
            return False
        self.found = describe(self.splits)
        self.start_afresh()
        return True

    def event(self, y: float) -> ChangeEvent:
        change, earliest, latest, size = self.found
        self.found = None
        label = self.clock.label
        return ChangeEvent(label(self.now), label(change), (label(earliest), label(latest)), size, self.key)

    def record(self, trace: Any, row: int) -> None:
        trace[row, 0] = self.splits.origin + self.splits.mean if self.splits.n else UNKNOWN
        trace[row, 1] = self.evidence

    def hold(self, y: float, t: float) -> None:
        self.held[self.holding] = y
        self.held_times[self.holding] = t
        self.holding += 1

    def screen(self, y: float, t: float) -> bool:
        """Pass a reading on to the splits, or hold it until it proves to be a spike or a jump. True if any passed."""
        splits = self.splits
        if splits.n == 0:
            self.hold(y, t)
            if self.holding == WARM_UP:
                self.warm_up()
            return False
        x = y - splits.origin
        move = fabs(x - splits.last)
        # One step of the last digit is never wild, and neither is the first move of a stream that stood still.
        limit = max(WILD * self.spread, 2.5 * (splits.resolution if splits.resolution > 0 else move))
        self.spread += (min(move, limit) - self.spread) / min(splits.n + self.spikes, 100.0)
        wild = fabs(x - splits.mean) > limit and move > 0.6 * limit
        if self.holding and not (wild and (x > splits.last) == (self.held[0] - splits.origin > splits.last)):
            self.spikes += self.holding
            self.holding = 0
        if not wild:
            splits.add(y, t, limit)
            return True
        self.hold(y, t)
        if self.holding >= 2:
            self.warning = True
        # A run of wild readings is a jump once it is too long to be spikes, at the rate that they have come so far.
        surprise = self.holding * log((splits.n + self.spikes + 100) / (self.spikes + 0.5))
        if self.holding < 3 or (surprise < self.threshold + 2 and self.holding < WARM_UP):
            return False
        self.release(limit)
        return True

    def release(self, limit: float) -> int:
        middle = median([self.held[i] for i in range(self.holding)])
        for i in range(self.holding):
            self.splits.add(min(max(self.held[i], middle - limit), middle + limit), self.held_times[i], limit)
        self.holding = 0
        return 0

    def warm_up(self) -> int:
        """Pass on the first readings, but for those that are far from most others and from their neighbours."""
        values = list(self.held)
        moves = [abs(values[i] - values[i - 1]) for i in range(1, WARM_UP)]
        self.spread = median([move for move in moves if move > 0] or [0.0])
        limit = 2 * WILD * self.spread
        for i in range(WARM_UP):
            first = min(max(i - 2, 0), WARM_UP - 5)
            value = self.held[i]
            if fabs(value - median(values[first : first + 5])) <= limit:
                self.splits.add(value, self.held_times[i], limit)
        self.holding = 0
        return 0
