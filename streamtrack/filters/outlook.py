"""From what the bank knows now to what a forecast should expect.

The bank is judged one reading ahead, and a forecast reaches much further. So it expects what wear usually does, which
is to head for the level and speed up. And where the slope only swings, as that of a disk which fills by day and rests
by night, it goes by the long-run drift and not by the slope of the moment.
"""

from cython.cimports.libc.math import erfc, exp, fabs, sqrt

from streamtrack.filters.base import Course

INFINITY = float("inf")
BLOCK = 16.0  # readings between two rounds of the slower bookkeeping
# Wear often speeds up before the readings can show it, so a forecast weighs the members that grow this much more.
FORESIGHT = 5.0
# People watch the side that a quantity creeps toward: the odds, before any reading, that a drift points that way.
TOWARD = 2.0
# The chance that a drift which has not grown so far now starts to: if it has been steady, and if it has been changing.
STEADY_ONSET, CHANGING_ONSET = 0.42, 0.7


class LongRun:
    """Averages of the drift, taken a block of readings at a time, whose memory is a share of the blocks so far."""

    STATE = ("since", "level", "blocks", "drift", "recent", "swing", "sway")

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.since = self.level = 0.0  # the age and the level at the latest block
        self.blocks = -1.0
        self.drift = self.recent = 0.0  # over about the last half, and the last eighth
        self.swing = self.sway = 0.0  # the variance about `drift` of the bank's slope, and of `recent`

    def follow(self, level: float, slope: float, age: float) -> None:
        if self.blocks >= 0 and not age > self.since:
            return
        self.blocks += 1
        if self.blocks > 0:
            rate, slow = (level - self.level) / (age - self.since), 2 / (self.blocks + 1)
            self.drift += (rate - self.drift) * slow
            self.recent += (rate - self.recent) * 8 / (self.blocks + 7)
            self.swing += ((slope - self.drift) * (slope - self.drift) - self.swing) * slow
            self.sway += ((self.recent - self.drift) * (self.recent - self.drift) - self.sway) * slow
        self.since, self.level = age, level

    def persistence(self, block: float) -> float:
        """How long a swing of the slope lasts: an average over a longer time keeps that share of its variance."""
        return (self.blocks + 7) / 8 * block * self.sway / self.swing

    def share(self, duration: float, block: float) -> float:
        """How far the long-run drift should replace the present slope, over this duration."""
        if self.blocks < 6 or not 0 < self.sway < 0.3 * self.swing:
            return 0.0
        swings = duration / (4 * self.persistence(block))
        return min(2 - self.sway / (0.15 * self.swing), 1.0) * (1 - 1 / (1 + swings * swings))

    def shape(
        self,
        courses: list[Course],
        mean: float,
        variance: float,
        above: float,
        below: float,
        readings: float,
        interval: float,
    ) -> list[Course]:
        """The bank's courses, reweighed for a forecast. The weights no longer sum to 1."""
        if above - below == INFINITY:  # not a band
            courses = [self.leaning(course, 1.0 if above - mean < mean - below else -1.0) for course in courses]
        courses = [way for course in courses for way in self.quickening(course, readings, interval)]
        room, block = max(min(above - mean, mean - below), 0.0), BLOCK * interval
        courses = [
            course if self.moves(course, room, readings * interval) else Course(*course[:3], 0.0, 0.0)
            for course in courses
        ]
        speed = fabs(self.drift) + sqrt(self.swing)
        share = min(self.share(room / speed, block), 0.999) if speed > 0 else 0.0
        if share == 0:
            return courses
        weight = sum([course.weight for course in courses]) * share / (1 - share)
        rate = 2 * self.swing * self.persistence(block)
        return [*courses, Course(weight, mean, variance, self.drift, rate, self.sway)]

    def moves(self, course: Course, room: float, age: float) -> bool:
        """Whether it gets anywhere. A constant signal still has drifts of the size of rounding errors."""
        change = (fabs(course.drift) + sqrt(course.drift_variance)) * age + sqrt(course.rate * age)
        return bool(change > 1e-7 * room)

    def quickening(self, course: Course, readings: float, interval: float) -> list[Course]:
        # A few readings fit some growth by chance, and far ahead any growth outruns all else.
        seen = readings * readings / (readings * readings + 1600)
        if course.growth:
            return [Course(course.weight * (0.2 + FORESIGHT * seen), *course[1:])]
        if not course.drift:
            return [course]
        growth = 0.7 / ((readings + 10) * interval)  # to double in about the stream's age
        onset = course.weight * seen * (CHANGING_ONSET if course.wander else STEADY_ONSET)
        return [Course(course.weight - onset, *course[1:]), Course(onset, *course[1:8], growth)]

    def leaning(self, course: Course, side: float) -> Course:
        """The course, by moments, if a drift to this side is `TOWARD` times as likely beforehand as one away."""
        weight, mean, variance, drift, rate, drift_variance, covariance, wander, growth = course
        if not drift_variance > 0:
            return course
        spread = sqrt(drift_variance)
        z = side * drift / spread
        mass = 1 + (TOWARD - 1) * 0.5 * erfc(-z / sqrt(2.0))
        push = (TOWARD - 1) * 0.3989423 * exp(-0.5 * z * z) / mass
        kept = 1 - push * (push + z)
        moved = (drift + side * push * spread, rate, drift_variance * kept, covariance * min(kept, 1.0))
        return Course(weight * mass * 2 / (1 + TOWARD), mean, variance, *moved, wander, growth)
