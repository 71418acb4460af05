"""The tracker: a filter says where the hidden value is, and a rule says when that is a crossing."""

from typing import Any, Self

from cython.cimports.libc.math import isnan, sqrt

from streamtrack.clock import Clock, Duration, Time, read_time
from streamtrack.crossing.forecast import Forecast
from streamtrack.crossing.passage import Passage
from streamtrack.detector import Detector
from streamtrack.errors import InputError, number
from streamtrack.events import StopEvent
from streamtrack.filters import filter_for
from streamtrack.filters.base import Belief, Course, Filter
from streamtrack.model import Model
from streamtrack.rule import Rule
from streamtrack.state import codec
from streamtrack.trace import Trace, trace_of

INFINITY = float("inf")
NAN = float("nan")
PATIENCE = 7  # readings that a doubtful crossing must last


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
    STATE = (*Detector.STATE, "started", "alarm_side", "alarm_mark", "due_side", "past")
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
        self.rule = rule
        self.filter: Filter = filter_for(rule.model)
        self.started = 0.0
        self.alarm_side = 0  # 1 while alarmed above, -1 below
        self.alarm_mark = 0.0  # what the estimate must come back from
        self.due_side = 0  # a start or an anchor was past the level, so the next reading fires
        self.cleared_side = 0  # what the step that cleared hands to `event`
        self.past = 0  # readings in a row with the estimate past the level, but only just
        self.passage: Passage | None = None
        if rule.confidence > 0:
            self.passage = Passage(rule.above, rule.below, rule.model)
            self.passage.step(self.filter, 0.0)
        self.note_known_value()
        return 0

    # The rule.

    def step(self, y: float, t: float) -> bool:
        if self.rule.calibrated:
            y = (y - self.rule.bias - self.rule.bias_drift * (t - self.started)) / self.rule.scale
        self.filter.step(y, t - self.started)
        if self.quiet_low < self.filter.mean < self.quiet_high:
            return False
        return self.judge(t - self.now)

    def skip(self, ys: Any, ts: Any, first: int) -> int:
        if self.rule.calibrated or (ts is None and self.now % 1 != 0):
            return first
        left = self.filter.skip(ys, ts, first, self.started, self.quiet_low, self.quiet_high)
        if left > first:
            self.now = self.now + (left - first) if ts is None else ts[left - 1]
            self.count += left - first
        return left

    def judge(self, dt: float) -> bool:
        if not (self.filter.is_ready() or self.due_side):
            return False
        if self.passage is not None:
            self.passage.step(self.filter, dt)
        cleared = self.alarm_side != 0
        if cleared:
            if not (self.rule.rearm and self.is_back()):
                return False
            self.cleared_side, self.alarm_side = self.alarm_side, 0
            if self.passage is not None:
                self.passage.restart()
                self.passage.step(self.filter, 0.0)
            self.mark_quiet()
        side = self.due_side or self.crossing_side()
        if side == 0:
            return cleared and self.rule.clears
        level = self.rule.above if side > 0 else self.rule.below
        # A low confidence or a lead fires short of the level. Coming back is then measured from there.
        self.alarm_mark = side * min(side * level, side * self.reach(side))
        self.alarm_side, self.due_side, self.past = side, 0, 0
        self.mark_quiet()
        return True

    def reach(self, side: int) -> float:
        """How far toward one side the estimate is expected to get within the lead."""
        if self.rule.lead == 0:
            return self.filter.mean
        return side * max(side * self.filter.mean, side * self.filter.ahead(self.rule.lead, 0.0))

    def crossing_side(self) -> int:
        rule = self.rule
        if self.passage is None:
            up, down = self.reach(1) - rule.above, rule.below - self.reach(-1)
            self.past = self.past + 1 if max(up, down) >= 0 else 0
            self.mark_quiet()
            if self.past == 0 or (self.past < PATIENCE and max(up, down) < self.filter.caution()):
                return 0
            return 1 if up >= down else -1
        if 1 - self.passage.alive < rule.confidence and rule.lead == 0:
            return 0
        up, down = rule.above - self.reach(1), self.reach(-1) - rule.below
        if not 1 - self.passage.alive >= rule.confidence:
            # A forecast is dear. Skip it while the level is so far that a crossing is less likely than not.
            rate = 0.0 if self.filter.caution() > 0 else self.filter.hidden_rate()
            stray = sqrt(self.passage.belief.variance + rate * rule.lead)
            if isnan(self.filter.mean) or (rule.confidence >= 0.5 and min(up, down) > 2 * stray):
                return 0
            if self.outlook().by(rule.lead) < rule.confidence:
                return 0
        return 1 if up <= down else -1

    def is_back(self) -> bool:
        side = self.alarm_side
        back = side * (self.alarm_mark - self.reach(side))
        if back > 0 and self.rule.lead > 0:  # a warning stands while the drift could still bear it out
            back = min(back, side * (self.alarm_mark - self.filter.ahead(self.rule.lead, 3.0 * side)))
        if not back > 0:
            return False
        return back >= (self.filter.margin() if isnan(self.rule.clear) else self.rule.clear)

    def mark_quiet(self) -> None:
        """Note the range of estimates in which nothing can happen, so that most steps end at one comparison."""
        self.quiet_low, self.quiet_high = self.rule.below, self.rule.above
        if self.passage is not None or self.rule.lead > 0 or self.due_side != 0 or self.past != 0:
            self.quiet_low = self.quiet_high = 0.0
        elif self.alarm_side != 0:
            self.quiet_low = self.alarm_mark if self.alarm_side > 0 and self.rule.rearm else -INFINITY
            self.quiet_high = self.alarm_mark if self.alarm_side < 0 and self.rule.rearm else INFINITY

    def note_known_value(self) -> None:
        if self.alarm_side == 0 and not isnan(self.filter.mean):
            self.due_side = self.crossing_side()
        self.mark_quiet()

    def event(self, y: float) -> StopEvent:
        side, estimate = self.alarm_side or self.cleared_side, self.filter.mean
        level = self.rule.above if side > 0 else self.rule.below
        warns = self.rule.lead > 0 and side * (level - estimate) > 0
        kind: Any = "cleared" if self.alarm_side == 0 else "warning" if warns else "crossed"
        return StopEvent(self.clock.label(self.now), level, estimate, None if isnan(y) else y, self.key, kind)

    def shift_clock(self, t: float) -> None:
        age, self.now = self.now - self.started, t - self.filter.interval
        self.started = self.now - age

    def begin(self, clock: Clock, t: float, timed: bool) -> int:
        start = t if timed else 0.0
        if self.rule.model.start_time is not None:
            start, written = read_time(self.rule.model.start_time)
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
        if self.passage is not None:
            self.passage.step(self.filter, dt)
        self.note_known_value()

    # What it knows.

    @property
    def estimate(self) -> float:
        """The hidden value now. NaN until something is known."""
        return self.filter.mean

    @property
    def std(self) -> float:
        """The standard deviation of that estimate."""
        return sqrt(self.belief().variance)

    @property
    def slope(self) -> float:
        """The drift now, per unit of time."""
        return self.filter.drift_now()

    @property
    def alarmed(self) -> bool:
        """True from an event until the estimate is clearly back."""
        return self.alarm_side != 0

    @property
    def probability(self) -> float:
        """The probability that the hidden value has crossed by now; after a re-arm, that it has crossed again."""
        if self.passage is None:
            raise InputError("probability is only kept by a tracker with a confidence, such as confidence=0.95")
        return 1 - self.passage.alive

    @property
    def model(self) -> Model:
        """The model as it was given."""
        return self.rule.model

    @property
    def learned(self) -> Model:
        """The model with what was left open filled in from the readings so far."""
        return self.filter.learned(self.rule.model)

    @property
    def above(self) -> float | None:
        return None if self.rule.above == INFINITY else self.rule.above

    @property
    def below(self) -> float | None:
        return None if self.rule.below == -INFINITY else self.rule.below

    @property
    def clears(self) -> bool:
        return self.rule.clears

    def forecast(self) -> Forecast:
        """The distribution of the time left."""
        if isnan(self.filter.mean):
            raise InputError("there is nothing to forecast from yet: the tracker needs a reading or a start")
        return self.outlook()

    def outlook(self) -> Forecast:
        rule, source = self.rule, self.filter
        interval = 0.0 if rule.model.wiener else source.interval or (1.0 if self.clock is None else 0.0)
        alive, grid = (1.0, None) if self.passage is None else (self.passage.alive, self.passage.grid)
        return Forecast(self.courses(), rule.above, rule.below, interval, source.unevenness, alive, grid)

    def courses(self) -> list[Course]:
        return self.filter.courses(self.rule.above, self.rule.below)

    def belief(self) -> Belief:
        belief = Belief.__new__(Belief)
        self.filter.describe(belief)
        return belief

    def trace(self, ys: Any, ts: Any = None) -> Trace:
        """`update_many` that also returns the estimate at each reading."""
        return trace_of(self, ys, ts)

    def record(self, trace: Any, row: int) -> None:
        trace[row, 0] = self.now
        trace[row, 1] = self.filter.mean
        trace[row, 2] = sqrt(self.belief().variance)
        trace[row, 3] = NAN if self.passage is None else 1 - self.passage.alive
        trace[row, 4] = self.alarm_side != 0

    def __repr__(self) -> str:
        settings = self.settings() | {"model": self.model} | ({} if self.key is None else {"key": self.key})
        shown = ", ".join([f"{name}={value!r}" for name, value in settings.items() if value != Model()])
        if isnan(self.filter.mean):
            return f"<Tracker({shown}): no readings yet>"
        now = f"{self.estimate:.6g} +- {self.std:.3g} after {self.count} readings"
        return f"<Tracker({shown}): {now}, {'alarmed' if self.alarmed else 'armed'}>"

    # Saving and copying.

    def settings(self) -> dict[str, Any]:
        return self.rule.settings()

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        settings = settings | {"model": Model.from_dict(settings.get("model", {}))}
        return cls(**settings)

    def spawn(self, key: Any = None) -> Self:
        fresh = type(self).__new__(type(self))
        Detector.__init__(fresh, key)
        fresh.equip(self.rule)
        return fresh

    def retuned(self, template: "Tracker") -> "Tracker":
        """A copy with the level and rule of `template` that keeps what was learned, and an alarm whose level stays.

        With a new level, or a first confidence, `probability` counts crossings from now on.
        """
        if template.model.to_dict() != self.model.to_dict():
            raise InputError(f"what was learned for {self.model} does not carry over to {template.model}")
        fresh = template.spawn(self.key)
        codec.load(fresh.filter.parts(), codec.named_fields(self.filter.parts()))
        fresh.clock, fresh.now, fresh.count, fresh.started = self.clock, self.now, self.count, self.started
        same_above, same_below = fresh.above == self.above, fresh.below == self.below
        if (self.alarm_side > 0 and same_above) or (self.alarm_side < 0 and same_below):
            fresh.alarm_side, fresh.alarm_mark = self.alarm_side, self.alarm_mark
        fresh.due_side = self.due_side if same_above and same_below else 0
        if fresh.passage is not None and self.passage is not None and same_above and same_below:
            codec.load(fresh.parts(), codec.named_fields({"passage": self.passage}))
        elif fresh.passage is not None:
            fresh.passage.restart()
            fresh.passage.belief.mean = NAN
            fresh.passage.step(fresh.filter, 0.0)
        fresh.mark_quiet()
        return fresh

    def parts(self) -> dict[str, Any]:
        return {"detector": self, **self.filter.parts()} | ({} if self.passage is None else {"passage": self.passage})

    def check_state(self) -> None:
        self.filter.check_state()

    def restore(self, snapshot: tuple[Any, Any, Any]) -> None:
        Detector.restore(self, snapshot)
        self.mark_quiet()
