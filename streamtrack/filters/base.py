"""The interface of a filter: readings in, a belief about the hidden value out."""

from typing import Any, NamedTuple

from streamtrack.model import Model
from streamtrack.state import fields

NAN = float("nan")


class Belief:
    """A normal law of the hidden value X and the sensor's accumulated error E."""

    def __init__(self) -> None:
        self.mean = NAN
        self.variance = 0.0
        self.error = 0.0  # the mean of E
        self.error_covariance = 0.0  # of E with X
        self.error_residual = 0.0  # the variance of E, given X


class Course(NamedTuple):
    """One way that the future may go. A forecast is a mixture of these."""

    weight: float
    mean: float  # of the hidden value now
    variance: float
    drift: float
    rate: float  # volatility squared
    drift_variance: float = 0.0
    covariance: float = 0.0  # of the value with the drift
    wander: float = 0.0  # variance that the drift gains per unit of time
    growth: float = 0.0  # the drift grows as exp(growth * time)


class Filter:
    """A recursive estimate of the hidden value. `mean` is NaN until something is known."""

    STATE = fields("mean", "age", "interval", "unevenness", "intervals", "since_gap")

    def __init__(self) -> None:
        self.mean = NAN
        self.age = 0.0  # the time since the stream started
        self.interval = 0.0  # the usual time between readings
        self.unevenness = 0.0  # its variance, over its square
        self.intervals, self.since_gap = 0, 40  # counts of readings, which stop at 32 and 40

    def step(self, y: float, age: float) -> int:
        """Let time pass until `age`, then take reading `y` unless it is NaN."""
        raise NotImplementedError

    def skip(self, ys: Any, ts: Any, first: int, started: float, low: float, high: float) -> int:
        """Pass over rows that leave no mark and keep the estimate between `low` and `high`; return the first left."""
        return first

    def anchor(self, x: float, variance: float, age: float) -> int:
        """Let time pass until `age`, then take a measurement of the hidden value itself."""
        raise NotImplementedError

    def describe(self, belief: Belief) -> int:
        """Write the present belief into `belief`."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        """Whether enough has been seen to raise an alarm on."""
        return True

    def caution(self) -> float:
        """How far past the level the estimate must be to count at once. Less than that, it must stay past."""
        return 0.0

    def parts(self) -> dict[str, Any]:
        return {"filter": self}

    def check_state(self) -> None:
        """As `Detector.check_state`."""

    def courses(self, above: float, below: float) -> list[Course]:
        """The ways the future may go, for a forecast of these levels. The weights sum to 1."""
        raise NotImplementedError

    def learned(self, model: Model) -> Model:
        """The model with its open fields filled in."""
        return model

    def drift_now(self) -> float:
        return 0.0

    def hidden_rate(self) -> float:
        """The variance that the hidden value gains per unit of time."""
        return 0.0

    def error_rate(self) -> float:
        """The same for the sensor's accumulated error."""
        return 0.0

    def margin(self) -> float:
        """How far the estimate must come back before that is more than its own jitter."""
        return 0.0

    def ahead(self, duration: float, doubt: float) -> float:
        """Where the hidden value will be after `duration`, if the drift is off by `doubt` standard deviations."""
        return self.mean + self.drift_now() * duration

    def pace(self, dt: float) -> None:
        """Follow the time between readings. An outage counts as ten intervals; gaps between bursts count whole."""
        if dt <= 0:
            return
        if self.intervals == 0:
            self.interval, self.intervals = dt, 1
            return
        self.intervals = min(self.intervals + 1, 32)
        change = dt / self.interval - 1
        recurs, self.since_gap = self.since_gap < 40, 0 if change > 9 else min(self.since_gap + 1, 40)
        change = change if recurs else min(change, 9.0)
        self.interval += self.interval * change / self.intervals
        self.unevenness += (min(change * change, 1e3) - self.unevenness) / self.intervals
        if self.unevenness < 1e-9:  # what is left is the rounding of times
            self.interval, self.unevenness = dt, 0.0
