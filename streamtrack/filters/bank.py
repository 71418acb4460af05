"""A bank of (level, slope) Kalman filters, weighted by how well each has predicted the readings.

Each member learns its own scale, so its predictions are Student's t and nothing depends on units. Now and then a
little weight, and with it the common belief, flows back to every member (the interacting multiple model filter of Blom
and Bar-Shalom), so a member that has long been wrong can take over when the signal changes its ways.

The loops over members have no branches or calls, so that the C compiler can run two members at a time.
"""

from collections.abc import Sequence

from cython.cimports.libc.math import expm1, fabs, sqrt

from streamtrack.filters import members as table
from streamtrack.filters.base import Course
from streamtrack.model import Model

SIZE = 18  # members; the arrays in the .pxd are this long
MEMORY = 300.0  # readings that a scale remembers
MOST_SQUARED = 1e4  # the largest squared surprise that counts, which keeps its 16th power finite
TINY = 1e-150  # the least scale


class Design:
    """The members as columns, with what the user gave put in. The banks of one model share it."""

    def __init__(self, model: Model, members: Sequence[table.Member]) -> None:
        self.noise_variance = (model.noise or 0.0) ** 2
        self.rate = (model.volatility or 0.0) ** 2 + model.walk_noise**2
        self.drift, self.drift_variance = model.drift or 0.0, model.drift_std**2
        self.switching, self.young_switching = table.SWITCHING, table.YOUNG_SWITCHING
        rough = [1.0 if model.noise == 0 else 0.0 if model.volatility == 0 else m.roughness for m in members]
        # A starting belief is about a steady drift, so other courses must earn their weight.
        priors = [m.prior * (0.01 if model.drift_std and (m.wander or m.bends) else 1.0) for m in members]
        self.prior = [prior / sum(priors) for prior in priors]
        self.noisiness = [1 - share if model.noise is None else 0.0 for share in rough]
        self.roughness = [share if model.volatility is None else 0.0 for share in rough]
        self.first_slope = [m.slope for m in members]
        self.wander, self.bends = [m.wander for m in members], [m.bends**4 for m in members]
        self.growth, self.power = [m.growth for m in members], [m.power for m in members]
        self.echo = [m.echo if model.noise is None else 0.0 for m in members]
        # A given size pins a member's scale through its ratio, unless that size is too small a part to tell.
        both = model.noise is not None and model.volatility is not None and bool(model.noise or model.volatility)
        self.per_noise = [1.0 if both else 1 / (1 - s) if model.noise and s < 0.7 else 0.0 for s in rough]
        self.per_rate = [1.0 if both else 1 / s if model.volatility and s > 0.01 else 0.0 for s in rough]
        self.learns = [0.0 if self.per_noise[j] or self.per_rate[j] else 1.0 for j in range(SIZE)]


class Bank:
    STATE = (
        *("level", "slope", "level_variance", "covariance", "slope_variance", "scale", "weight"),
        *("evidence", "readings", "mean", "calm", "previous", "elapsed", "steps"),
    )

    def __init__(self, design: Design) -> None:
        self.design = design
        self.level, self.slope, self.scale, self.weight = [0.0] * 18, [0.0] * 18, [0.0] * 18, [0.0] * 18
        self.level_variance, self.covariance, self.slope_variance = [0.0] * 18, [0.0] * 18, [0.0] * 18
        self.start(0.0, 0.0, TINY, 0.0, 1.0)

    def start(self, level: float, variance: float, scale: float, slope: float, interval: float) -> None:
        """Begin at a level. A negative variance says that it is a reading. `scale` and `slope` are rough sizes."""
        design = self.design
        self.evidence = self.readings = 1.0  # readings behind the scales, and in all
        self.mean = self.previous = level
        self.calm = 0.0  # a variance that no prediction of a reading is below
        self.elapsed, self.steps = 0.0, 0.0 if variance < 0 else 1e6  # since the previous reading: time, and intervals
        for j in range(SIZE):
            self.weight[j] = design.prior[j]
            self.scale[j] = scale + TINY if design.learns[j] else self.pinned_scale(j, interval)
            self.level[j], self.slope[j], self.covariance[j] = level, design.drift, 0.0
            self.level_variance[j] = variance if variance >= 0 else self.noise_of(j)
            if design.drift_variance > 0 or design.first_slope[j] == 0:
                self.slope_variance[j] = design.drift_variance
            else:
                self.slope_variance[j] = design.first_slope[j] * self.scale[j] / (interval * interval) + slope * slope

    def loosen(self, level: float, scale: float, slope: float, interval: float) -> None:
        """After a break: restart at this reading, and doubt the scales and any slope that is free to change."""
        design = self.design
        self.mix(interval, 0.2)
        self.widen(scale)
        self.mean, self.previous, self.elapsed, self.steps = level, level, 0.0, 0.0
        for j in range(SIZE):
            self.level[j], self.level_variance[j], self.covariance[j] = level, self.noise_of(j), 0.0
            if design.wander[j] + design.bends[j] > 0:
                self.slope_variance[j] += design.first_slope[j] * self.scale[j] / (interval * interval) + slope * slope

    def retime(self, interval: float) -> None:
        """Put the first slopes, which were sized for an interval of 1, in the true one."""
        for j in range(SIZE if self.design.drift_variance == 0 else 0):
            self.slope_variance[j] /= interval * interval

    def widen(self, scale: float) -> None:
        """The noise has changed: raise the scales to at least this, and learn them afresh."""
        self.evidence = 3.0
        for j in range(SIZE):
            if self.design.learns[j]:
                self.scale[j] = max(self.scale[j], scale)

    def predict(self, dt: float, interval: float, seen: bool) -> None:
        design = self.design
        steps, per_interval = dt / interval, 1 / (interval * interval)
        growing = min(steps, 10.0) if seen else 0.0  # unseen, a slope must not grow without limit
        self.elapsed, self.steps = self.elapsed + dt, self.steps + steps
        per_age = 1 / (self.readings + 10)
        per_age4, given_gain = per_age * per_age * per_age * per_age, design.rate * dt
        for j in range(SIZE):
            grown = (design.growth[j] + design.power[j] * per_age) * growing
            keep, reach = 1 + grown, dt * (1 + 0.5 * grown)
            wander = (design.wander[j] + design.bends[j] * per_age4) * self.scale[j] * (steps * per_interval)
            carried = self.covariance[j] + reach * self.slope_variance[j]
            self.level_variance[j] += (
                reach * (self.covariance[j] + carried)
                + design.roughness[j] * self.scale[j] * steps
                + wander * (dt * dt / 3)
                + given_gain
            )
            self.covariance[j] = keep * carried + wander * (0.5 * dt)
            self.slope_variance[j] = keep * keep * self.slope_variance[j] + wander
            self.level[j] += reach * self.slope[j]
            self.slope[j] *= keep

    def pool(self) -> None:
        """Bring `mean` up to date after `predict` alone."""
        self.mean = 0.0
        for j in range(SIZE):
            self.mean += self.weight[j] * self.level[j]

    def strangeness(self, y: float, narrow: bool) -> float:
        """The squared distance of a reading from its prediction, in standard deviations.

        `narrow` measures it as if the prediction had not widened since the previous reading.
        """
        design = self.design
        surprise, spread, fading = 0.0, 0.0, self.fading()
        first = y - self.level[1]  # the members' disagreement is summed about one of them, so that it keeps its digits
        for j in range(SIZE):
            error = self.previous - (self.level[j] - self.slope[j] * self.elapsed)
            off = y - self.level[j] - design.echo[j] * fading * error - first
            surprise += self.weight[j] * off
            unsure = 2 * self.scale[j] if narrow else self.level_variance[j] + off * off
            spread += self.weight[j] * (unsure + design.noisiness[j] * self.scale[j])
        spread = fabs(spread - (0.0 if narrow else surprise * surprise)) + design.noise_variance + TINY
        return (first + surprise) * (first + surprise) / spread

    def fading(self) -> float:
        """How much of an error's echo is left: all after one interval, none after four."""
        return min(max((4 - self.steps) / 2.5, 0.0), 1.0)

    def correct(self, y: float, least_scale: float) -> None:
        design = self.design
        # With 3, 7, 15 or 31 degrees of freedom the t density is a few squarings.
        freedom = 31.0 if self.evidence >= 29 else 15.0 if self.evidence >= 13 else 7.0 if self.evidence >= 5 else 3.0
        self.evidence, self.readings = min(self.evidence + 1, MEMORY), self.readings + 1
        pace, per_freedom, given_noise = 1 / self.evidence, 1 / freedom, design.noise_variance + TINY
        fading, previous, elapsed, steps = self.fading(), self.previous, self.elapsed, self.steps
        given_gain, least_scale = design.rate * elapsed, least_scale + TINY
        self.previous, self.elapsed, self.steps = y, 0.0, 0.0
        # Several short loops, since the processor cannot overlap the members in one long chain of dependent steps.
        with_level, with_slope, precision, surprise = [0.0] * 18, [0.0] * 18, [0.0] * 18, [0.0] * 18
        squared = [0.0] * 18
        for j in range(SIZE):
            # Less its echo of the previous reading, y has an independent error, and measures level and slope at once.
            echo = design.echo[j] * fading
            of_level, of_slope = 1 - echo, echo * elapsed
            walked = echo * (design.roughness[j] * steps * self.scale[j] + given_gain)
            with_level[j] = of_level * self.level_variance[j] + of_slope * self.covariance[j] + walked
            with_slope[j] = of_level * self.covariance[j] + of_slope * self.slope_variance[j]
            noise = given_noise + design.noisiness[j] * self.scale[j] * (1 - echo * echo)
            precision[j] = of_level * with_level[j] + of_slope * with_slope[j] + (walked + noise)
            surprise[j] = y - echo * previous - (of_level * self.level[j] + of_slope * self.slope[j])
        for j in range(SIZE):
            precision[j] = 1 / precision[j]
            squared[j] = min(surprise[j] * surprise[j] * precision[j], MOST_SQUARED)
        for j in range(SIZE):
            level_gain, slope_gain = with_level[j] * precision[j], with_slope[j] * precision[j]
            self.level[j] += level_gain * surprise[j]
            self.slope[j] += slope_gain * surprise[j]
            change = 1 + design.learns[j] * pace * (squared[j] - 1)
            self.level_variance[j] = fabs(self.level_variance[j] - level_gain * with_level[j]) * change
            self.covariance[j] = (self.covariance[j] - level_gain * with_slope[j]) * change
            self.slope_variance[j] = fabs(self.slope_variance[j] - slope_gain * with_slope[j]) * change
            self.scale[j] = max(self.scale[j] * change, design.learns[j] * least_scale)
        for j in range(SIZE):
            squared[j] = 1 + squared[j] * per_freedom
        while freedom > 1:
            freedom = (freedom - 1) / 2
            for j in range(SIZE):
                squared[j] *= squared[j]
        for j in range(SIZE):
            self.weight[j] *= sqrt(precision[j]) / squared[j]
        total = mean = 0.0
        for j in range(SIZE // 2):  # in pairs, which halves the wait for each sum
            total += self.weight[j] + self.weight[j + 9]
            mean += self.weight[j] * self.level[j] + self.weight[j + 9] * self.level[j + 9]
        total = 1 / total
        for j in range(SIZE):
            self.weight[j] = self.weight[j] * total + 1e-60
        self.mean = mean * total

    def fix(self, x: float, variance: float) -> None:
        """Take a measurement of known variance. It says nothing of the scales."""
        self.mean = 0.0
        for j in range(SIZE):
            precision, surprise = 1 / (self.level_variance[j] + variance + TINY), x - self.level[j]
            self.level[j] = x - variance * precision * surprise
            if surprise * surprise * precision < 25:  # further off, it is a jump and not a sign of the slope
                self.slope[j] += self.covariance[j] * precision * surprise
                left = self.slope_variance[j] - self.covariance[j] * precision * self.covariance[j]
                self.slope_variance[j] = max(left, 0.0)
            self.covariance[j] *= variance * precision
            self.level_variance[j] *= variance * precision
            self.mean += self.weight[j] * self.level[j]

    def switching(self) -> float:
        return self.design.switching + self.design.young_switching / (self.readings + 10)

    def mix(self, interval: float, switched: float) -> None:
        """Let the signal have switched to another member, with this chance."""
        design = self.design
        level, slope = self.mean, self.drift()
        level_variance = covariance = slope_variance = jitter = calm = 0.0
        for j in range(SIZE):
            off, steeper = self.level[j] - level, self.slope[j] - slope
            level_variance += self.weight[j] * (self.level_variance[j] + off * off)
            covariance += self.weight[j] * (self.covariance[j] + off * steeper)
            slope_variance += self.weight[j] * (self.slope_variance[j] + steeper * steeper)
            jitter += self.weight[j] * self.scale[j]
            calm += self.weight[j] * self.scale[j] * design.noisiness[j] * (1 - design.echo[j])
        self.calm = design.noise_variance + calm
        for j in range(SIZE):
            self.weight[j] += switched * (design.prior[j] - self.weight[j])
            new = switched * design.prior[j] / self.weight[j]
            sloped = 1.0 if design.first_slope[j] > 0 else 0.0
            off, steeper = level - self.level[j], sloped * (slope - self.slope[j])
            self.level[j] += new * off
            self.slope[j] += new * steeper
            self.level_variance[j] += new * (level_variance - self.level_variance[j] + (1 - new) * off * off)
            self.covariance[j] += new * sloped * (covariance - self.covariance[j] + (1 - new) * off * steeper)
            self.slope_variance[j] += (
                new * sloped * (slope_variance - self.slope_variance[j] + (1 - new) * steeper * steeper)
            )
            self.scale[j] += new * (jitter - self.scale[j])
            self.scale[j] = design.learns[j] * self.scale[j] + (1 - design.learns[j]) * self.pinned_scale(j, interval)
            # On a constant signal these decay forever, and denormal numbers are slow.
            self.level[j] = self.level[j] if fabs(self.level[j]) > 1e-100 else 0.0
            self.slope[j] = self.slope[j] if fabs(self.slope[j]) > 1e-130 else 0.0

    def noise_of(self, j: int) -> float:
        return self.design.noise_variance + self.design.noisiness[j] * self.scale[j]

    def growth_of(self, j: int) -> float:
        return self.design.growth[j] + self.design.power[j] / (self.readings + 10)

    def wander_of(self, j: int) -> float:
        age = self.readings + 10
        return (self.design.wander[j] + self.design.bends[j] / (age * age * age * age)) * self.scale[j]

    def pinned_scale(self, j: int, interval: float) -> float:
        design = self.design
        return design.per_noise[j] * design.noise_variance + design.per_rate[j] * design.rate * interval + TINY

    def doubt(self) -> float:
        """How much wider Student's t is than a normal law with the learned scale."""
        return 1 + 3 / self.evidence

    def variance(self) -> float:
        total = 0.0
        for j in range(SIZE):
            total += self.weight[j] * (
                self.level_variance[j] + (self.level[j] - self.mean) * (self.level[j] - self.mean)
            )
        # The true model lies between the members, which their spread does not show.
        return 1.15 * fabs(total) * self.doubt()

    def drift(self) -> float:
        total = 0.0
        for j in range(SIZE):
            total += self.weight[j] * (self.slope[j] - self.design.drift)
        return self.design.drift + total

    def noise_variance(self) -> float:
        total = 0.0
        for j in range(SIZE):
            total += self.weight[j] * self.noise_of(j)
        return total

    def rate(self, interval: float) -> float:
        """The variance that the level gains per unit of time."""
        total = 0.0
        for j in range(SIZE):
            total += self.weight[j] * self.design.roughness[j] * self.scale[j]
        return self.design.rate + total / interval

    def drift_variance(self) -> float:
        drift, total = self.drift(), 0.0
        for j in range(SIZE):
            total += self.weight[j] * (self.slope_variance[j] + (self.slope[j] - drift) * (self.slope[j] - drift))
        return total * self.doubt()

    def travel(self, duration: float, interval: float) -> float:
        """The expected change over `duration`. A slope that could well be chance is not carried forward."""
        drift, sure = self.drift(), 9.0  # squared standard errors; more while the scale itself is unsure
        if self.design.learns[0]:
            if self.readings < 6:
                return 0.0
            sure += 3000 / (self.readings * self.readings)
        chance = sure * self.drift_variance() / (drift * drift) if drift * drift > 0 else 1.0
        if not chance < 1:
            return 0.0
        steps, change = duration / interval, 0.0
        if steps > self.readings:  # growth that was seen for a short time is not carried on for a long one
            steps = self.readings * self.readings / steps
        for j in range(SIZE):
            grown = min(self.growth_of(j) * steps, 3.0) if self.weight[j] > 0.01 else 0.0
            change += self.weight[j] * self.slope[j] * duration * (expm1(grown) / grown if grown > 0 else 1.0)
        return change * (1 - chance * chance)

    def courses(self, offset: float, extra_variance: float, error_rate: float, interval: float) -> list[Course]:
        doubt, least = self.doubt(), table.LEAST_WEIGHT
        return [
            Course(
                self.weight[j],
                self.level[j] + offset,
                fabs(self.level_variance[j]) * doubt + extra_variance,
                self.slope[j],
                max(self.design.rate - error_rate, 0.0) + self.design.roughness[j] * self.scale[j] * doubt / interval,
                self.slope_variance[j] * doubt,
                self.covariance[j] * doubt,
                self.wander_of(j) / (interval * interval * interval),
                self.growth_of(j) / interval,
            )
            for j in range(SIZE)
            if self.weight[j] >= least
        ]
