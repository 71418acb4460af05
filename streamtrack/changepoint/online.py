"""Change detectors that take one reading at a time."""

from math import nan
from typing import Any, Self

import cython
from cython.cimports.libc.math import exp, fabs, isnan, log, sqrt

from streamtrack.changepoint.alarm import describe, median, threshold_for
from streamtrack.changepoint.events import ChangeEvent
from streamtrack.changepoint.evidence import Splits
from streamtrack.changepoint.trend import Trend
from streamtrack.detector import Detector
from streamtrack.errors import InputError, chance, number
from streamtrack.filters.window import Line, Window

if not cython.compiled:  # compiled, it comes in through the .pxd
    from streamtrack.filters.screen import patience

WARM_UP = 10  # readings held back at the start, until a spike among them can be told; also the longest run of spikes
SHORTEST_JUMP = 3  # wild readings in a row
JUMP_EVIDENCE = 2.0  # over the threshold, so that runs of spikes add only exp(-2) to the rate of false alarms
MEMORY = 100.0  # readings over which the size of the noise is taken
# In mean absolute differences of successive readings: 4.5 standard deviations of independent noise. Unlike a tracker's
# gate it is no wider after few readings, since here a sound reading that is dropped costs next to nothing.
WILD = 4.0
FIRST_WIDTH = 2.0  # times that, for the first readings, whose few differences tell the noise only roughly
DIGITS = 2.5  # steps of the last digit, within which a reading is never wild
OUTGROWN = 1.5  # times a held limit: further than one that follows the noise strays from it by chance
SUDDEN = 0.6  # a wild reading is this share of the limit from the one before it. A gradual change is not wild
LEAST_PACE = 1e-60  # readings that are closer in time than this are taken to be simultaneous
# A warning begins this much evidence short of the threshold, but at no less than this share of it.
WARNING_MARGIN, WARNING_SHARE = 3.0, 0.6
ALL_CLEAR = 0.5  # and ends under this share, so that it does not flicker
NINETY = 1.645  # standard deviations either way, which hold 90% of a normal law
NO_ODDS = -700.0  # the log of odds that are 0 for all purposes


class ChangeDetector(Detector):
    """Fires when the level of a stream shifts, by any amount and either way, and then starts afresh.

    `false_alarm_every` is the mean number of readings between false alarms. The noise is learned: its size, its
    tails and its correlation. With `drift=True` it fires when the slope of a trend changes instead. `warning` is
    True while the evidence is well on its way to an event.

    After Romano, Eckley, Fearnhead and Rigaill (2023), "Fast online changepoint detection via functional pruning
    CUSUM statistics".

    >>> import numpy as np
    >>> readings = np.random.default_rng(1).normal(size=400) + np.repeat([0, 3], 200)
    >>> [(event.time, event.change_time) for event in ChangeDetector().update_many(readings)]
    [(205.0, 200.0)]
    """

    KIND = "ChangeDetector"
    STATE = (*Detector.STATE, "warning", "held_above", "mean_move", "least_limit", "spikes", "evidence")
    TRACED = ("level", "evidence")

    def __init__(self, false_alarm_every: float = 10_000, *, drift: bool = False, key: Any = None) -> None:
        Detector.__init__(self, key)
        self.false_alarm_every = number("false_alarm_every", false_alarm_every, least=100)
        self.threshold, self.relief = threshold_for(self.false_alarm_every)
        if not isinstance(drift, bool):
            raise InputError(f"drift must be True or False, not {drift!r:.40}")
        self.drift = drift
        self.splits = Splits()
        self.trend = Trend() if drift else None
        self.held = Window()  # the first readings, and later a run of wild ones
        self.found: Any = None  # what the step that fired hands to `event`
        self.start_afresh()

    def settings(self) -> dict[str, Any]:
        return {"false_alarm_every": self.false_alarm_every, "drift": self.drift}

    def spawn(self, key: Any = None) -> Self:
        return type(self)(self.false_alarm_every, drift=self.drift, key=key)

    def __repr__(self) -> str:
        return f"ChangeDetector(false_alarm_every={self.false_alarm_every:g}, drift={self.drift})"

    def parts(self) -> dict[str, Any]:
        parts = {"detector": self, "held": self.held, "splits": self.splits}
        return parts if self.trend is None else parts | {"trend": self.trend}

    def shift_clock(self, t: float) -> None:
        # The times of earlier splits stay as they were written, since they only date a change.
        shift = t - self.now - (0.0 if self.trend is None else self.trend.pace)
        self.now = min(self.now + shift, t)
        for i in range(self.held.count):
            self.held.ages[i] += shift
        if self.trend is not None:
            self.trend.then += shift

    def check_state(self) -> None:
        if not 0 <= self.held.count < WARM_UP:
            raise ValueError("too many readings are held")
        self.splits.check()
        if self.trend is not None:
            self.trend.check()

    def start_afresh(self) -> None:
        self.splits.clear()
        self.warning = False
        self.evidence = 0.0
        self.held.count = 0
        self.held_above = False
        self.mean_move = 0.0  # the recent mean absolute difference of successive readings
        self.least_limit = 0.0  # see `hold_limit`
        self.spikes = 0.0  # how many were set aside

    def step(self, y: float, t: float) -> bool:
        if isnan(y) or not self.screen(y, t):
            return False
        threshold = self.threshold if self.trend is None else self.threshold - self.relief * (1 - self.trend.gain)
        least = ALL_CLEAR * threshold if self.warning else max(threshold - WARNING_MARGIN, WARNING_SHARE * threshold)
        self.evidence = self.splits.evidence(least)
        self.warning = self.evidence > least
        if self.evidence <= threshold:
            return False
        try:
            self.found = describe(self.splits, self.trend, self.evidence)
        except (ArithmeticError, ValueError) as error:  # sums that no readings could give pass the checks on loading
            raise InputError("the state that this detector was loaded from is damaged; it starts afresh") from error
        finally:
            self.start_afresh()
        return True

    def event(self, y: float) -> ChangeEvent:
        change, earliest, latest, size = self.found
        self.found = None
        label = self.clock.label
        return ChangeEvent(label(self.now), label(change), (label(earliest), label(latest)), size, self.key)

    def suspects_rise(self) -> bool:
        """While `warning` is set: whether the shift is a rise."""
        return self.held_above if self.suspects_held() else self.splits.excess(self.splits.best) > 0

    def suspected_time(self) -> float:
        """And when it began, as the core counts time."""
        return self.now if self.suspects_held() else self.splits.time_at(self.splits.best)

    def suspects_held(self) -> bool:
        """Whether the warning is of a run of wild readings, not yet among the splits."""
        return self.held.count >= 2 or len(self.splits.hull) == 0

    def record(self, trace: Any, row: int) -> None:
        trace[row, 0] = self.splits.origin + self.splits.mean if self.splits.n and not self.drift else nan
        trace[row, 1] = self.evidence

    def screen(self, y: float, t: float) -> bool:
        """Pass a reading on to the splits, or hold it until it proves to be a spike or a jump. True if any passed."""
        splits, held = self.splits, self.held
        if splits.n == 0:
            held.add(y, t)
            if held.count == WARM_UP:
                self.warm_up()
            return False
        x = (y if self.trend is None else self.trend.innovation(y, t)) - splits.origin
        move, seen = fabs(x - splits.last), min(splits.n + self.spikes, MEMORY)
        # One step of the last digit is never wild, and neither is the first move of a stream that stood still.
        limit = max(
            WILD * self.mean_move, self.least_limit, DIGITS * (splits.resolution if splits.resolution > 0 else move)
        )
        self.mean_move += (min(move, limit) - self.mean_move) * (1 / seen)
        wild = fabs(x - splits.mean) > limit and move > SUDDEN * limit
        if held.count and not (wild and (x > splits.last) == self.held_above):
            self.spikes += held.count
            self.hold_limit(limit)
            held.count = 0
        if not wild:
            self.accept(y, t, limit)
            return True
        held.add(y, t)
        self.held_above = x > splits.last
        if held.count >= 2:
            self.warning = True
        needed = patience(self.spikes, splits.n + self.spikes, self.threshold + JUMP_EVIDENCE)
        if held.count < min(max(needed, SHORTEST_JUMP), WARM_UP):
            return False
        self.release(limit)
        return True

    def hold_limit(self, limit: float) -> None:
        """After a spike: where the noise is skewed, keep the limit from falling below this one.

        The limit then cuts through one tail, so the mean of the readings that pass it rises and falls with it, which
        would pass for a change. It is raised again only once the noise has clearly outgrown it.
        """
        if limit > OUTGROWN * self.least_limit and self.splits.skewness() != 0:
            self.least_limit = limit

    def accept(self, y: float, t: float, limit: float) -> int:
        if self.trend is None:
            return self.splits.add(y, t, limit)
        innovation = self.trend.innovation(y, t)
        if self.trend.absorb(y, t):
            self.splits.add(innovation, t, limit)
            self.splits.resolution = self.trend.resolution
        return 0

    def release(self, limit: float) -> int:
        """Pass on a run of wild readings. On a level, a spike within the run is pulled in."""
        held = self.held
        middle = median([held.values[i] for i in range(held.count)])
        for i in range(held.count - 1, -1, -1):
            value = held.values[i] if self.drift else min(max(held.values[i], middle - limit), middle + limit)
            self.accept(value, held.ages[i], limit)
        held.count = 0
        return 0

    def warm_up(self) -> int:
        """Pass on the first readings, but for those that a robust line leaves out and that are too few for a jump."""
        held, everything = self.held, (1 << WARM_UP) - 1
        line = Line(held, WARM_UP, 0.0)
        line.fit_robustly(everything)
        believed, run = line.chosen, (1 << SHORTEST_JUMP) - 1
        for i in range(WARM_UP - SHORTEST_JUMP + 1):
            if not line.chosen & (run << i):
                believed |= run << i
        pace = (held.ages[0] - held.ages[WARM_UP - 1]) / (WARM_UP - 1)
        slope, pace = (line.slope if self.drift else 0.0, pace) if pace > LEAST_PACE else (0.0, 1.0)
        values = [held.values[i] - held.values[0] - slope * line.times[i] for i in range(WARM_UP)]
        moves = [abs(values[i] - values[i - 1]) for i in range(1, WARM_UP)]
        self.mean_move = median([move for move in moves if move > 0] or [0.0])
        limit, started = FIRST_WIDTH * WILD * self.mean_move, not self.drift
        for i in range(WARM_UP - 1, -1, -1):
            if not (believed >> i) & 1:
                continue
            if started:
                self.accept(held.values[i], held.ages[i], limit)
            elif self.trend is not None:
                self.trend.start(held.values[i], held.ages[i], slope, pace)
                started = True
        held.count = 0
        return 0


class ShiryaevDetector(Detector):
    """Shiryaev's rule, for a change from the mean `before` to the mean `after` in Gaussian noise of known `sigma`.

    `hazard` is the chance of the change at each reading, missing ones included. The rule fires when `probability`,
    the posterior probability that the change has happened, reaches `confidence`; no rule with so few false alarms is
    quicker on average. It then watches for the change back. An event's `change_time` is the posterior mean.

    Shiryaev (1963), "On optimum methods in quickest detection problems".

    >>> detector = ShiryaevDetector(before=0, after=1, sigma=0.5, hazard=0.01)
    >>> [(event.time, round(event.change_time)) for event in detector.update_many([0] * 20 + [1] * 20)]
    [(25.0, 20)]
    """

    KIND = "ShiryaevDetector"
    STATE = (*Detector.STATE, "changed", "log_odds", "when", "scatter")
    TRACED = ("probability",)

    def __init__(
        self, before: float, after: float, sigma: float, hazard: float, confidence: float = 0.99, *, key: Any = None
    ) -> None:
        Detector.__init__(self, key)
        self.before = number("before", before)
        self.after = number("after", after)
        self.sigma = number("sigma", sigma, positive=True)
        self.hazard = chance("hazard", hazard)
        self.confidence = chance("confidence", confidence)
        if number("(after - before) / sigma", (self.after - self.before) / self.sigma) == 0:
            raise InputError(f"before and after must differ, and both are {self.before:g}")
        self.changed = False  # the mean is `after`, as of the latest event
        self.log_odds = NO_ODDS
        self.when = self.scatter = 0.0  # the mean and variance of the change's time, if it has happened

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("before", "after", "sigma", "hazard", "confidence")}

    def spawn(self, key: Any = None) -> Self:
        return type(self)(self.before, self.after, self.sigma, self.hazard, self.confidence, key=key)

    def check_state(self) -> None:
        if not (self.log_odds <= -NO_ODDS and self.scatter >= 0):
            raise ValueError("the posterior is not a distribution")

    def shift_clock(self, t: float) -> None:
        self.when, self.now = self.when + (t - self.now), t

    @property
    def probability(self) -> float:
        """That the mean has changed since the latest event."""
        return logistic(self.log_odds)

    def step(self, y: float, t: float) -> bool:
        # A change just before this reading joins the earlier candidates. The reading then favours all of them alike.
        earlier = exp(self.log_odds)
        new = self.hazard / (earlier + self.hazard)
        gap = self.now - self.when
        self.when = self.now - (1 - new) * gap
        self.scatter = (1 - new) * (self.scatter + new * gap * gap)
        self.log_odds = log((earlier + self.hazard) / (1 - self.hazard))
        if not isnan(y):
            shift = (self.before - self.after if self.changed else self.after - self.before) / self.sigma
            self.log_odds += shift * (y - 0.5 * (self.before + self.after)) / self.sigma
        self.log_odds = max(self.log_odds, NO_ODDS)
        if logistic(self.log_odds) < self.confidence:
            return False
        self.changed = not self.changed
        self.log_odds = NO_ODDS
        return True

    def event(self, y: float) -> ChangeEvent:
        label = self.clock.label
        reach = NINETY * sqrt(self.scatter)
        interval = label(self.when - reach), label(min(self.when + reach, self.now))
        size = self.after - self.before if self.changed else self.before - self.after
        return ChangeEvent(label(self.now), label(self.when), interval, size, self.key)

    def record(self, trace: Any, row: int) -> None:
        trace[row, 0] = logistic(self.log_odds)


def logistic(x: float) -> float:
    return 1 / (1 + exp(-x)) if x > 0 else exp(x) / (1 + exp(x))
