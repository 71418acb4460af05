"""From what the bank knows now to what a forecast should expect.

The bank is judged one reading ahead, and a forecast reaches much further. So it expects what wear usually does, which
is to head for the level and speed up. And where the slope only swings, as that of a disk which fills by day and rests
by night, it goes by the long-run drift and not by the slope of the moment.
"""

from typing import Any

from cython.cimports.libc.math import erfc, exp, expm1, fabs, sqrt

from streamtrack.filters.base import Component
from streamtrack.filters.cycles import Cycles
from streamtrack.filters.imm import Bank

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
        components: list[Component],
        mean: float,
        variance: float,
        above: float,
        below: float,
        readings: float,
        interval: float,
    ) -> list[Component]:
        """The bank's components, reweighed for a forecast. The weights no longer sum to 1."""
        if above - below == INFINITY:  # not a band
            components = [
                self.leaning(component, 1.0 if above - mean < mean - below else -1.0) for component in components
            ]
        components = [way for component in components for way in self.quickening(component, readings, interval)]
        room, block = max(min(above - mean, mean - below), 0.0), BLOCK * interval
        components = [
            component if self.moves(component, room, readings * interval) else Component(*component[:3], 0.0, 0.0)
            for component in components
        ]
        speed = fabs(self.drift) + sqrt(self.swing)
        share = min(self.share(room / speed, block), 0.999) if speed > 0 else 0.0
        if share == 0:
            return components
        weight = sum([component.weight for component in components]) * share / (1 - share)
        rate = 2 * self.swing * self.persistence(block)
        return [*components, Component(weight, mean, variance, self.drift, rate, self.sway)]

    def moves(self, component: Component, room: float, age: float) -> bool:
        """Whether it gets anywhere. A constant signal still has drifts of the size of rounding errors."""
        change = (fabs(component.drift) + sqrt(component.drift_variance)) * age + sqrt(component.rate * age)
        return bool(change > 1e-7 * room)

    def quickening(self, component: Component, readings: float, interval: float) -> list[Component]:
        # A few readings fit some growth by chance, and far ahead any growth outruns all else.
        seen = readings * readings / (readings * readings + 1600)
        if component.growth:
            return [Component(component.weight * (0.2 + FORESIGHT * seen), *component[1:])]
        if not component.drift:
            return [component]
        growth = 0.7 / ((readings + 10) * interval)  # to double in about the stream's age
        onset = component.weight * seen * (CHANGING_ONSET if component.slope_noise else STEADY_ONSET)
        return [Component(component.weight - onset, *component[1:]), Component(onset, *component[1:8], growth)]

    def leaning(self, component: Component, side: float) -> Component:
        """The component, by moments, if a drift to this side is `TOWARD` times as likely beforehand as one away."""
        weight, mean, variance, drift, rate, drift_variance, covariance, slope_noise, growth = component
        if not drift_variance > 0:
            return component
        spread = sqrt(drift_variance)
        z = side * drift / spread
        mass = 1 + (TOWARD - 1) * 0.5 * erfc(-z / sqrt(2.0))
        push = (TOWARD - 1) * 0.3989423 * exp(-0.5 * z * z) / mass
        kept = 1 - push * (push + z)
        moved = (drift + side * push * spread, rate, drift_variance * kept, covariance * min(kept, 1.0))
        return Component(weight * mass * 2 / (1 + TOWARD), mean, variance, *moved, slope_noise, growth)


class Outlook:
    """What a stream's longer past adds to the bank. Levels count from the bank's origin, which a restart moves."""

    def __init__(self) -> None:
        self.long_run, self.cycles = LongRun(), Cycles()

    def parts(self) -> dict[str, Any]:
        return {"long_run": self.long_run, "cycles": self.cycles}

    def note_restart(self, jump: float, moved: float) -> None:
        if jump * self.long_run.drift < 0:
            self.long_run.restart()  # a jump against the trend is maintenance, and starts a new life
        cycles = self.cycles
        cycles.extreme, cycles.high, cycles.low = cycles.extreme - moved, cycles.high - moved, cycles.low - moved

    def note_turns(self, bank: Bank, age: float, interval: float) -> None:
        cycles = self.cycles
        back = cycles.setback(bank.mean, age)
        if (
            back <= 0
            or back * back <= 9 * bank.least_variance
            or back < 0.3 * fabs(cycles.extreme - cycles.last_turn())
        ):
            return
        # A turn is more than noise, and more than a random walk would stray in the time since.
        if back * back > 9 * bank.noise_variance() + 16 * bank.rate(interval) * (age - cycles.extreme_age):
            cycles.turn(bank.mean, age)

    def shape(
        self,
        components: list[Component],
        now: Component,
        bank: Bank,
        age: float,
        interval: float,
        above: float,
        below: float,
    ) -> list[Component]:
        components = self.long_run.shape(components, now.mean, now.variance, above, below, bank.readings, interval)
        return self.cycles.bound(components, now.mean - bank.mean, bank.mean, age, above, below)

    def travel(self, bank: Bank, age: float, interval: float, duration: float, errors: float, steady: bool) -> float:
        """The expected change over `duration`, if the drift is off by so many standard errors."""
        level, cycles, change = bank.mean, self.cycles, 0.0
        if errors != 0:
            change = (bank.drift() + errors * sqrt(bank.drift_variance())) * duration
        elif (share := bank.sure_share()) > 0:
            steps = duration / interval
            if steps > bank.readings:  # growth that was seen for a short time is not carried on for a long one
                steps = bank.readings * bank.readings / steps
            for j in range(bank.modes.size):
                grown = min(bank.growth_of(j) * steps, 3.0) if bank.probability[j] > 0.01 else 0.0
                change += (
                    share
                    * bank.probability[j]
                    * bank.slope[j]
                    * duration
                    * (expm1(grown) / grown if grown > 0 else 1.0)
                )
        if steady:
            return change
        change += self.long_run.share(duration, BLOCK * interval) * (self.long_run.drift * duration - change)
        if cycles.trust(level, age) > 0:  # it gets no further than the peaks do
            then = age + duration
            change = min(max(level + change, cycles.edge(-1.0, then)), cycles.edge(1.0, then)) - level
            if duration > cycles.period and cycles.sure_drift() != 0:  # and within a cycle it gets as far
                change = cycles.edge(cycles.drift, then) - level
        return change
