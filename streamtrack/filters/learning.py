"""The filter of a model that leaves something open: a `Bank` of candidates, behind a guard for real sensors.

A wild reading is held back. If the signal returns, it was a spike and is dropped. Four in a row are a break (a jump, a
reset, a new noise level), and the bank restarts from them. The first four readings of a stream go the same way.
"""

from functools import lru_cache
from typing import Any

from cython.cimports.libc.math import fabs, isnan, sqrt

from streamtrack.filters import outlook
from streamtrack.filters.bank import Bank, Design
from streamtrack.filters.base import Belief, Course, Filter
from streamtrack.filters.cycles import Cycles
from streamtrack.filters.held import Held
from streamtrack.filters.members import GIVEN_DRIFT_MEMBERS, MEMBERS
from streamtrack.filters.outlook import LongRun
from streamtrack.model import Model

INFINITY = float("inf")
NAN = float("nan")
BLOCK = outlook.BLOCK
LONG_GAP = 8.0  # intervals, after which the prediction is too wide to tell a spike by


@lru_cache(maxsize=256)
def design_for(model: Model) -> Design:
    return Design(model, MEMBERS if model.drift is None or model.drift_std else GIVEN_DRIFT_MEMBERS)


class LearningFilter(Filter):
    STATE = (
        *Filter.STATE,
        *("origin", "known_variance", "warm", "last", "finest", "quantum", "repeats", "discards"),
        *("mean_change", "mean_square", "next_mix", "repeated"),
        *("fixed_age", "fixed_total", "fixed_error", "fixed_variance"),
    )

    def __init__(self, model: Model) -> None:
        Filter.__init__(self)
        self.bank = Bank(design_for(model))
        self.long_run, self.cycles = LongRun(), Cycles()
        self.walk_rate = model.walk_noise**2
        self.exact = model.noise == 0
        self.screens_spikes = not self.exact if model.spikes is None else model.spikes
        self.drift_given = model.drift is not None and not model.drift_std
        self.learns_volatility = model.volatility is None
        self.scale_given = model.noise is not None and model.volatility is not None
        # The bank counts from an origin, so that a large offset costs it no precision.
        self.mean = self.origin = NAN if model.start is None else model.start
        self.known_variance = -1.0 if model.start is None else 0.0  # of the origin, if it is a start and no reading
        self.warm = False  # whether the first readings are behind us
        self.held = Held()
        self.next_mix, self.repeated = BLOCK, False
        self.discards = 0.0  # spikes of late
        # A sensor that repeats itself is rounded. Its step is the second finest change, since one may be a jump.
        self.last, self.finest, self.quantum, self.repeats = NAN, INFINITY, INFINITY, False
        self.mean_change = self.mean_square = 0.0  # of the change from one reading to the next
        # The sensor's accumulated error, as of the start or the latest anchor.
        self.fixed_age = self.fixed_total = self.fixed_error = self.fixed_variance = 0.0

    def parts(self) -> dict[str, Any]:
        return {"filter": self, "bank": self.bank, "held": self.held, "long_run": self.long_run, "cycles": self.cycles}

    def check_state(self) -> None:
        if not 0 <= self.held.count < 4:
            raise ValueError("too many readings are held")

    def unit(self) -> float:
        return self.interval if self.interval > 0 else 1.0

    def step(self, y: float, age: float) -> int:
        dt, self.age = age - self.age, age
        if dt != self.interval or self.unevenness != 0:
            self.pace(dt)
            if self.warm and self.intervals == 1 and dt > 0:  # until now there was no unit of time
                self.bank.retime(dt)
        self.bank.predict(dt, self.unit(), not isnan(y))
        if not isnan(y):
            self.take(y)
        if isnan(y) or self.held.count:
            self.bank.pool()
        self.publish(y)
        return 0

    def take(self, y: float) -> int:
        if self.exact and self.bank.steps == 0 and not isnan(self.last):  # it replaces one of the same time
            if self.warm:
                self.bank.fix(y - self.origin, 0.0)
                self.last = y
                return 0
            self.held.count = max(self.held.count, 1) - 1
        if not self.warm or (self.screens_spikes and self.is_wild(y)):
            self.held.add(y, self.age)
            if not self.warm or self.held.is_full():
                self.replay()
            return 0
        if self.held.count:
            self.discards += 1.0 if self.bank.steps <= LONG_GAP else 0.0
            self.held.clear()
        self.learn(y)
        self.note_turns()
        if self.bank.readings >= self.next_mix:
            self.next_mix = self.bank.readings + BLOCK
            self.bank.mix(self.unit(), BLOCK * self.bank.switching())
            self.long_run.follow(self.bank.mean, self.bank.drift(), self.age)
            self.discards = self.discards * 0.78 if self.discards > 0.01 else 0.0
        return 0

    def note_turns(self) -> None:
        bank, cycles = self.bank, self.cycles
        back = cycles.setback(bank.mean, self.age)
        if back <= 0 or back * back <= 9 * bank.calm or back < 0.3 * fabs(cycles.extreme - cycles.last_turn()):
            return
        # A turn is more than noise, and more than a random walk would stray in the time since.
        strayed = bank.rate(self.unit()) * (self.age - cycles.extreme_age)
        if back * back > 9 * bank.noise_variance() + 16 * strayed:
            cycles.turn(bank.mean, self.age)

    def is_wild(self, y: float) -> bool:
        bank = self.bank
        surprise = y - self.origin - bank.mean
        if surprise * surprise < 9 * bank.calm or y == self.last:
            return False
        gate = 4.2 + (12 + 160 / bank.evidence) / bank.evidence  # about the same tail of Student's t at any age
        if bank.strangeness(y - self.origin, self.held.count == 0 and bank.steps > LONG_GAP) <= gate * gate:
            return False
        if self.repeats and fabs(y - self.last) < 1.5 * self.quantum < INFINITY:
            return False
        if self.held.count == 0 and self.discards > max(2.5, 0.12 * min(bank.readings, 64.0)):
            # Spikes this frequent are the noise.
            bank.widen(0.12 * surprise * surprise)
            self.discards = 0.0
            return False
        return True

    def learn(self, y: float) -> None:
        change, self.last = fabs(y - self.last), y
        if change >= 0:
            pace = 1 / min(self.bank.readings, 100.0)
            self.mean_change += (change + 1e-140 - self.mean_change) * pace  # the speck keeps denormal numbers away
            self.mean_square += (change * change + 1e-280 - self.mean_square) * pace
        self.repeated = change == 0
        if change == 0:
            self.repeats = True
        elif change < self.quantum:
            self.finest, self.quantum = min(change, self.finest), max(change, self.finest)
        rounding = self.quantum * self.quantum / 12 if self.repeats and self.quantum < INFINITY else 0.0
        self.bank.correct(y - self.origin, max(rounding, 1e-28 * y * y))

    def replay(self) -> None:
        """Start the bank, or restart it after a break, from the held readings."""
        held = self.held
        if self.warm and fabs(self.last) > 1e12 > 1e6 * fabs(held.values[3]):
            self.forget()  # that was an instrument's overflow code, and its rounding alone would swamp the signal
        if (
            not self.warm
            and self.known_variance >= 0
            and self.walk_rate == 0
            and held.denies(self.origin, self.fixed_age)
        ):
            self.known_variance = -1.0
        if not self.warm and held.is_full() and self.interval > 3 * held.middle_gap() > 0:
            self.interval, self.unevenness = held.middle_gap(), 0.0  # one early gap must not set the pace
        spike = held.spike() if self.screens_spikes else -1
        first = 1 if spike == 0 else 0
        from_start = not self.warm and self.known_variance >= 0
        value = self.origin if from_start else held.values[first]
        age = self.fixed_age if from_start else held.ages[first]
        first += 0 if from_start else 1
        scale, slope = held.line(value, age, first, spike)
        if self.warm:
            jump = held.values[3] - self.last
            if held.waited < 4 and (spike == 3 or scale > 9 * self.bank.noise_variance() + 0.005 * jump * jump):
                held.drop_oldest()  # they tell of no one new level or line yet
                return
            if (value - self.last) * self.long_run.drift < 0:
                self.long_run.restart()  # a jump against the trend is maintenance, and starts a new life
            self.bank.loosen(value - self.origin, scale, slope, self.unit())
        else:
            self.origin, self.fixed_age = value, age
            self.finest, self.quantum, self.repeats = INFINITY, INFINITY, False
            self.bank.start(0.0, self.known_variance, scale, slope, self.unit())
        self.last = NAN if from_start else value
        for i in range(first, held.count):
            if i != spike:
                self.bank.predict(held.ages[i] - age, self.unit(), True)
                self.learn(held.values[i])
                age = held.ages[i]
        if age != self.age:
            self.bank.predict(self.age - age, self.unit(), False)
            self.bank.pool()
        if held.is_full():
            held.clear()
            self.warm = True

    def forget(self) -> None:
        self.warm, self.known_variance, self.next_mix = False, -1.0, BLOCK
        self.fixed_total = self.fixed_error = self.fixed_variance = 0.0
        self.long_run.restart()
        self.cycles.restart()

    def publish(self, y: float) -> None:
        total = self.origin + self.bank.mean
        # Rounding must not keep the estimate a hair short of a level that the readings sit on.
        off = fabs(total - y)
        if off < 1e-3 * self.finest < INFINITY or (
            y == self.last and (self.exact or (self.repeated and off * off < 0.01 * self.bank.variance()))
        ):
            total = y
        self.mean = total - self.error() if self.walk_rate > 0 else total

    def anchor(self, x: float, variance: float, age: float) -> int:
        if isnan(self.mean) or (self.held.count == 0 and not self.warm):
            self.mean = self.origin = x
            self.known_variance, self.age, self.fixed_age = variance, age, age
            return 0
        self.bank.predict(age - self.age, self.unit(), False)
        self.bank.pool()
        self.age, self.warm = age, True
        self.held.clear()
        if self.walk_rate > 0:
            total, error = self.origin + self.bank.mean, self.error()
            doubt = self.error_variance() + self.bank.variance()
            gain = doubt / (doubt + variance) if variance > 0 else 1.0
            self.fixed_error = error + gain * (total - error - x)
            self.fixed_age, self.fixed_total, self.fixed_variance = age, self.bank.mean, gain * variance
        else:
            self.bank.fix(x - self.origin, variance)
        self.publish(NAN)
        return 0

    def share(self) -> float:
        """The hidden value's part of a surprise. Unless the drift is given, an accumulated error looks like drift."""
        return 1 - self.walk_rate / self.bank.rate(self.unit()) if self.drift_given and self.walk_rate > 0 else 1.0

    def share_doubt(self) -> float:
        """The standard error of that share, which rests on a small difference of two variances."""
        return (1 - self.share()) * sqrt(8 / self.bank.evidence) if self.learns_volatility else 0.0

    def surprise(self) -> float:
        return self.bank.mean - self.fixed_total - self.bank.design.drift * (self.age - self.fixed_age)

    def error(self) -> float:
        return self.fixed_error + (1 - self.share()) * self.surprise()

    def error_variance(self) -> float:
        if self.walk_rate == 0:
            return 0.0
        share, doubt = self.share(), self.share_doubt()
        gathered = min(sqrt(share * share + doubt * doubt), 1.0) * self.walk_rate * (self.age - self.fixed_age)
        return self.fixed_variance + gathered + doubt * doubt * self.surprise() * self.surprise()

    def has_scale(self) -> bool:
        return self.warm or self.held.count > 1 or (self.held.count > 0 and self.scale_given)

    def is_ready(self) -> bool:
        if self.warm:
            # A wild reading may yet prove a jump the other way, and a missing one only carries on a sure drift.
            return self.held.count == 0 and (
                self.bank.steps == 0 or self.drift_given or self.bank.travel(self.unit(), self.unit()) != 0
            )
        return (
            self.held.count > 2 or self.held.count == 0 or self.exact or (self.scale_given and not self.screens_spikes)
        )

    def caution(self) -> float:
        bank = self.bank
        if self.scale_given or self.exact or not self.has_scale() or self.mean == self.last:
            return 0.0
        young = max(36 / (bank.evidence * bank.evidence) - 1 / 16.0, 0.0) * sqrt(bank.variance())
        if not self.mean_square > 0:
            return young
        # A sensor that sticks and slips passes for a volatile value, and its slips would pass for crossings. It shows
        # in changes that are far from normal, for which this ratio is 0.64. A brisk drift leaves no time to slip back.
        jerky = min(max((0.55 - self.mean_change * self.mean_change / self.mean_square) / 0.1, 0.0), 1.0)
        slip = 2 * sqrt(self.hidden_rate() * self.interval) - 3 * fabs(bank.drift()) * self.interval
        return max(young, jerky * slip)

    def describe(self, belief: Belief) -> int:
        belief.mean = self.mean
        if self.has_scale() or (self.exact and self.held.count > 0):
            belief.variance = self.bank.variance() + self.error_variance()
        else:
            belief.variance = self.known_variance if self.held.count == 0 and self.known_variance >= 0 else INFINITY
        return 0

    def courses(self, above: float, below: float) -> list[Course]:
        if not self.has_scale():
            return [Course(1.0, self.mean, 0.0, 0.0, 0.0, drift_variance=INFINITY)]
        share, doubt = self.share(), self.share_doubt()
        surely_error = self.walk_rate * (1 - min(sqrt(share * share + doubt * doubt) - share, 1.0))
        courses = self.bank.courses(self.mean - self.bank.mean, self.error_variance(), surely_error, self.unit())
        if self.bank.design.drift_variance == 0 and not self.drift_given:  # nothing was said of the drift
            variance = self.bank.variance() + self.error_variance()
            courses = self.long_run.shape(courses, self.mean, variance, above, below, self.bank.readings, self.unit())
            courses = self.cycles.bound(courses, self.mean - self.bank.mean, self.bank.mean, self.age, above, below)
        total = sum([course.weight for course in courses])
        return [Course(course.weight / total, *course[1:]) for course in courses]

    def learned(self, model: Model) -> Model:
        if not self.has_scale():
            return model
        found = {"drift": self.bank.drift(), "drift_std": 0.0}
        if model.volatility is None:
            found["volatility"] = sqrt(self.hidden_rate())
        if model.noise is None:
            found["noise"] = sqrt(self.bank.noise_variance())
        return Model.from_dict(model.to_dict() | found)

    def drift_now(self) -> float:
        return self.bank.drift()

    def hidden_rate(self) -> float:
        return max(self.bank.rate(self.unit()) - self.walk_rate, 0.0)

    def margin(self) -> float:
        # A learned estimate can look surer than it is, so the noise of one reading is the least that counts.
        jitter = self.bank.variance() + self.bank.rate(self.unit()) * self.interval
        return sqrt(max(16 * jitter, self.bank.noise_variance()))

    def ahead(self, duration: float, doubt: float) -> float:
        level, cycles = self.bank.mean, self.cycles
        if doubt == 0:
            change = self.bank.travel(duration, self.unit())
        else:
            change = (self.bank.drift() + doubt * sqrt(self.bank.drift_variance())) * duration
        if self.drift_given:
            return self.mean + change
        change += self.long_run.share(duration, BLOCK * self.unit()) * (self.long_run.drift * duration - change)
        if cycles.trust(level, self.age) > 0:  # it gets no further than the peaks do
            then = self.age + duration
            change = min(max(level + change, cycles.edge(-1.0, then)), cycles.edge(1.0, then)) - level
            if duration > cycles.period and cycles.sure_drift() != 0:  # and within a cycle it gets as far
                change = cycles.edge(cycles.drift, then) - level
        return self.mean + change
