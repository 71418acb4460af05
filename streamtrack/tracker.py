"""The tracker: a screen says which readings to believe, a filter where the value is, and a rule when it has crossed."""

from collections.abc import Collection
from typing import Any, Self

from cython.cimports.libc.math import isnan, sqrt

from streamtrack.clock import Clock, Duration, Time, read_time
from streamtrack.crossing.alarm import Alarm
from streamtrack.crossing.forecast import Forecast
from streamtrack.detector import Detector
from streamtrack.errors import InputError, number
from streamtrack.events import StopEvent
from streamtrack.filters import filter_for, screen_for
from streamtrack.filters.base import Belief, Component, Filter
from streamtrack.filters.screen import Screen
from streamtrack.model import Model
from streamtrack.rule import Rule
from streamtrack.state import codec
from streamtrack.trace import Trace, trace_of

INFINITY = float("inf")
NAN = float("nan")


class Tracker(Detector):
    """Fires when a hidden value crosses a level, from noisy readings that arrive one at a time.

    Args:
        above, below: the level. Both together make a band.
        model: how the value moves and the sensor errs. What it leaves open is learned from the readings.
        confidence: fire once the value has crossed with this probability. By default the tracker fires when its
            estimate reaches the level: the rule eta* of Burnashev and Tchamkerten (arXiv:1005.0616).
        lead: fire when the crossing is expected within this time.
        rearm: after an event, watch again once the estimate is clearly back. False fires only once.
        clear: how far back that is. By default a few times the estimate's own jitter.
        clears: also return an event, of kind "cleared", when an alarm ends.
        key: a name that events carry.

    >>> tracker = Tracker(above=5, model=Model.standard(drift=1, epsilon=0.5))
    >>> tracker.update_many([0.8, 2.5, 2.9, 5.1, 6.0])
    [StopEvent(time=5.0, level=5.0, estimate=5.8, reading=6.0, key=None, kind='crossed')]
    """

    KIND = "Tracker"
    STATE = (*Detector.STATE, "started")
    TRACED = ("time", "estimate", "std", "probability", "alarmed")

    def __init__(
        self,
        above: float | None = None,
        below: float | None = None,
        model: Model | None = None,
        confidence: float | None = None,
        lead: Duration = 0.0,
        rearm: bool = True,
        clear: float | None = None,
        *,
        clears: bool = False,
        key: Any = None,
    ) -> None:
        Detector.__init__(self, key)
        self.equip(Rule(above, below, model, confidence, lead, rearm, clear, clears))

    def equip(self, rule: Rule) -> int:
        self.screen: Screen | None = screen_for(rule.model)
        self.filter: Filter = filter_for(rule.model)
        self.alarm = Alarm(rule, self.filter)
        self.started = 0.0
        return 0

    # A reading's way.

    def step(self, y: float, t: float) -> bool:
        if self.alarm.rule.calibrated:
            rule = self.alarm.rule
            y = (y - rule.bias - rule.bias_drift * (t - self.started)) / rule.scale
        if self.screen is None:
            self.filter.step(y, t - self.started)
        elif self.screen.step(self.filter, y, t - self.started) and self.screen.is_young() and self.alarm.side == 0:
            self.alarm.forget_passage()  # it rested on other readings
        if self.alarm.is_quiet(self.filter.mean) and (self.screen is None or self.alarm.is_quiet(y)):
            return False
        return self.alarm.judge(self.filter, self.screen, not isnan(y), t - self.now)

    def skip(self, ys: Any, ts: Any, first: int) -> int:
        if self.screen is not None or self.alarm.rule.calibrated or (ts is None and self.now % 1 != 0):
            return first
        left = self.filter.skip(ys, ts, first, self.started, self.alarm.quiet_limit(-1), self.alarm.quiet_limit(1))
        if left > first:
            self.now = self.now + (left - first) if ts is None else ts[left - 1]
            self.count += left - first
        return left

    def event(self, y: float) -> StopEvent:
        side, estimate = self.alarm.side or self.alarm.cleared_side, self.filter.mean
        level = self.alarm.level(side)
        warns = self.alarm.rule.lead > 0 and side * (level - estimate) > 0
        kind: Any = "cleared" if self.alarm.side == 0 else "warning" if warns else "crossed"
        return StopEvent(self.clock.label(self.now), level, estimate, None if isnan(y) else y, self.key, kind)

    def shift_clock(self, t: float) -> None:
        age, self.now = self.now - self.started, t - self.filter.interval
        self.started = self.now - age

    def begin(self, clock: Clock, t: float, timed: bool) -> int:
        start = t if timed else 0.0
        if self.alarm.rule.model.start_time is not None:
            start, written = read_time(self.alarm.rule.model.start_time)
            if written.family != clock.family:
                raise InputError(f"the times are {clock.family}, but the model's start_time is {written.text(start)}")
            if timed and t < start:
                raise InputError(f"time steps back, from the model's start at {clock.text(start)} to {clock.text(t)}")
        self.now = self.started = start
        return 0

    def anchor(self, x: float, t: Time | None = None, noise: float = 0.0) -> None:
        """Take a trusted measurement of the hidden value, with standard deviation `noise`, at `t` or the latest time.

        Go on passing the sensor's readings as they are: the tracker now knows their error. If the fix is past the
        level, the next reading fires.
        """
        x, noise, dt = number("an anchor", x), number("an anchor's noise", noise, least=0), 0.0
        if t is not None:
            seconds, clock = read_time(t)
            self.admit(clock, seconds, True)
            dt, self.now = seconds - self.now, seconds
        self.filter.anchor(x, noise * noise, self.now - self.started)
        if self.screen is not None:
            self.screen.skip_start_up(self.filter.is_started())
        self.alarm.note_known_value(self.filter, dt)

    # What it knows.

    @property
    def estimate(self) -> float:
        """The hidden value now. NaN until something is known."""
        return self.filter.mean

    @property
    def std(self) -> float:
        """The standard deviation of that estimate. While readings are in doubt, it allows for a jump to them."""
        return sqrt(self.variance())

    @property
    def slope(self) -> float:
        """The drift now, per unit of time."""
        return self.filter.drift_now()

    @property
    def alarmed(self) -> bool:
        """True from an event until the estimate is clearly back."""
        return self.alarm.side != 0

    @property
    def probability(self) -> float:
        """The probability that the hidden value has crossed by now; after a re-arm, that it has crossed again."""
        if self.alarm.passage is None:
            raise InputError("probability is only kept by a tracker with a confidence, such as confidence=0.95")
        return self.alarm.probability(self.filter, self.screen)

    @property
    def rejected(self) -> int:
        """How many readings were taken for faults of the sensor, those in doubt included."""
        return 0 if self.screen is None else int(self.screen.total)

    @property
    def in_doubt(self) -> list[float]:
        """The latest readings, oldest first, while it is open whether they are faults or the start of a jump."""
        if self.screen is None:
            return []
        window, error = self.screen.window, self.filter.error()
        return [window.values[i] - error for i in range(min(self.screen.run, window.count) - 1, -1, -1)]

    @property
    def rule(self) -> Rule:
        return self.alarm.rule

    @property
    def model(self) -> Model:
        """The model as it was given."""
        return self.alarm.rule.model

    @property
    def learned(self) -> Model:
        """The model with what was left open filled in from the readings so far."""
        return self.filter.learned(self.alarm.rule.model)

    @property
    def above(self) -> float | None:
        return None if self.alarm.rule.above == INFINITY else self.alarm.rule.above

    @property
    def below(self) -> float | None:
        return None if self.alarm.rule.below == -INFINITY else self.alarm.rule.below

    @property
    def clears(self) -> bool:
        return self.alarm.rule.clears

    def forecast(self) -> Forecast:
        """The distribution of the time left."""
        if isnan(self.filter.mean):
            raise InputError("there is nothing to forecast from yet: the tracker needs a reading or a start")
        return self.alarm.forecast(self.filter, self.screen, self.clock is None)

    def components(self) -> list[Component]:
        return self.alarm.components(self.filter, self.screen)

    def variance(self) -> float:
        belief = Belief.__new__(Belief)
        self.filter.describe(belief)
        if self.screen is None or self.screen.run == 0:
            return belief.variance
        jump = self.screen.window.values[0] - self.filter.error() - self.filter.mean
        return belief.variance + self.screen.doubt() * jump * jump

    def trace(self, ys: Any, ts: Any = None) -> Trace:
        """`update_many` that also returns the estimate at each reading."""
        return trace_of(self, ys, ts)

    def record(self, trace: Any, row: int) -> None:
        trace[row, 0] = self.now
        trace[row, 1] = self.filter.mean
        trace[row, 2] = sqrt(self.variance())
        trace[row, 3] = NAN if self.alarm.passage is None else self.alarm.probability(self.filter, self.screen)
        trace[row, 4] = self.alarm.side != 0

    def __repr__(self) -> str:
        settings = self.settings() | {"model": self.model} | ({} if self.key is None else {"key": self.key})
        shown = ", ".join([f"{name}={value!r}" for name, value in settings.items() if value != Model()])
        if isnan(self.filter.mean):
            return f"<Tracker({shown}): no readings yet>"
        now = f"{self.estimate:.6g} +- {self.std:.3g} after {self.count} readings"
        return f"<Tracker({shown}): {now}, {'alarmed' if self.alarmed else 'armed'}>"

    # Saving and copying.

    def settings(self) -> dict[str, Any]:
        return self.alarm.rule.settings()

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        settings = settings | {"model": Model.from_dict(settings.get("model", {}))}
        return cls(**settings)

    def spawn(self, key: Any = None) -> Self:
        fresh = type(self).__new__(type(self))
        Detector.__init__(fresh, key)
        fresh.equip(self.alarm.rule)
        return fresh

    def retuned(self, template: "Tracker") -> "Tracker":
        """A copy with the level and rule of `template` that keeps what was learned, and an alarm whose level stays.

        With a new level, or a first confidence, `probability` counts crossings from now on.
        """
        if template.model.to_dict() != self.model.to_dict():
            raise InputError(f"what was learned for {self.model} does not carry over to {template.model}")
        fresh = template.spawn(self.key)
        fresh.provide(self.parts())
        codec.load(fresh.parts(), codec.named_fields(self.learning_parts()))
        fresh.clock, fresh.now, fresh.count, fresh.started = self.clock, self.now, self.count, self.started
        fresh.alarm.inherit(self.alarm, fresh.filter)
        return fresh

    def learning_parts(self) -> dict[str, Any]:
        """The parts that do not depend on the level."""
        return self.filter.parts() | ({} if self.screen is None else self.screen.parts())

    def parts(self) -> dict[str, Any]:
        return {"detector": self} | self.learning_parts() | self.alarm.parts()

    def provide(self, parts: Collection[str]) -> None:
        self.filter.provide(parts)

    def check_state(self) -> None:
        if self.screen is not None:
            self.screen.check_state()
