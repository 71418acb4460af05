"""The distribution of the time left.

From a known value and drift it is inverse Gaussian. A normal drift averages out in closed form, a band adds images
of the start beyond each level, and the uncertain present value is summed over slices, less what has crossed already.
"""

from typing import Any

from cython.cimports.libc.math import ceil, erfc, exp, expm1, fabs, floor, log, log1p, sqrt

from streamtrack.clock import Duration, read_duration
from streamtrack.errors import InputError, chance, number
from streamtrack.filters.base import Component

INFINITY = float("inf")
ROOT_HALF = sqrt(0.5)
NORMAL_PEAK = 0.3989422804014327


def upper_tail(z: float) -> float:
    return 0.5 * erfc(z * ROOT_HALF)


def density(z: float) -> float:
    return NORMAL_PEAK * exp(-0.5 * z * z)


def image_term(exponent: float, tail_from: float, log_height: float) -> float:
    """exp(exponent) Q(tail_from). Far out the two factors overflow, so it uses exponent - tail_from^2 / 2 instead."""
    if tail_from < 0:
        return exp(min(exponent, 0.0)) * upper_tail(tail_from)
    if log_height < -30:
        return 0.0
    if tail_from < 8:
        return exp(log_height + 0.5 * tail_from * tail_from) * upper_tail(tail_from)
    return exp(log_height) * NORMAL_PEAK / (tail_from + 1 / (tail_from + 2 / (tail_from + 3 / tail_from)))


def overshoot(drift: float, rate: float, interval: float) -> float:
    """How much further the level seems to a walk that is seen only at steps.

    Siegmund's 0.5826 deviations of a step, less as the drift leaves the walk less chance to cross and come back.
    """
    step = sqrt(rate * interval)
    if step == 0:
        return 0.0
    speed = max(drift, 0.0) * interval / step
    return step * (0.5826 - speed * (0.25 - 0.0415 * speed) if speed < 2 else 0.5 / speed)


class Piece:
    """A narrow normal slice of the present value, with its own normal drift."""

    weight: float
    up: float  # room below the upper level
    down: float
    spread: float  # variance of the value within the slice
    drift: float
    drift_variance: float
    covariance: float
    rate: float
    growth: float
    pace: float  # a typical time to the level, where a search can start
    horizon: float  # the time past which nothing more happens

    def crossed_by(self, duration: float) -> float:
        time = duration if self.growth == 0 else expm1(min(self.growth * duration, 200.0)) / self.growth
        time = min(time, self.horizon)
        return min(self.exit_by(time, self.up, self.drift) + self.exit_by(time, self.down, -self.drift), 1.0)

    def exit_by(self, time: float, room: float, drift: float) -> float:
        """The chance to leave by this time through the level that is `room` away, with `drift` toward it."""
        if room == INFINITY or time <= 0:
            return 0.0
        moving = time * (self.rate + self.drift_variance * time)
        variance = moving + self.spread + 2 * self.covariance * time
        if variance <= 0:
            return 1.0 if drift * time >= room else 0.0
        scale = 1 / sqrt(variance)
        short = (room - drift * time) * scale
        if self.rate == 0:
            return upper_tail(short)
        total, image, width = 0.0, room, self.up + self.down
        for k in range(40):
            # Images of the start stand at room, 2 width - room, 2 width + room, ..., with alternating signs.
            log_height = -0.5 * short * short - (image - room) * (image + room) / (2 * self.rate * time)
            behind, beyond = (room - image) / self.rate, (room + image) / self.rate
            term = image_term(
                behind * (drift + 0.5 * self.drift_variance * behind),
                (image - time * (drift + self.drift_variance * behind)) * scale,
                log_height,
            ) + image_term(
                beyond * (drift + 0.5 * self.drift_variance * beyond) * moving / variance,
                (image + time * (drift + self.drift_variance * beyond) + 2 * max(drift, 0.0) * self.spread / self.rate)
                * scale,
                log_height,
            )
            total += term if k % 2 == 0 else -term
            if width == INFINITY or term < 1e-10:
                break
            image += 2 * (width - room) if k % 2 == 0 else 2 * room
        return max(total, 0.0)


class Forecast:
    """The time from the latest reading to the crossing, or to a band's first exit. Dates count in seconds.

    What has crossed already counts as no time left. Unless the model is `wiener`, a crossing happens at a reading,
    and readings are taken to keep their present pace.
    """

    def __init__(
        self,
        components: list[Component],
        above: float,
        below: float,
        interval: float = 0.0,
        unevenness: float = 0.0,
        alive: float = 1.0,
        grid: Any = None,
    ) -> None:
        self.above, self.below, self.step = above, below, interval
        self.wait = 0.5 * interval * (1 + unevenness) if unevenness > 1e-5 else 0.0  # for the next uneven reading
        self.pieces: list[Piece] = []
        self.crossed = 1.0
        self.ever = -1.0
        for component in components:
            self.add(component, grid, alive)
        if grid is not None and self.crossed < 1:
            self.rescale(alive)  # the grid knows the total better than the slices do
        self.crossed = self.crossed if self.crossed > 1e-8 else 0.0

    def add(self, component: Component, grid: Any, alive: float) -> int:
        weight, mean, variance, drift, rate, drift_variance, covariance, slope_noise, growth = component
        std = sqrt(variance)
        up, down = self.above - mean, mean - self.below
        if drift_variance == INFINITY:  # nothing is known yet: it could come within a few readings, or never
            drift_variance = (min(up, down) / (10 * self.step or 1.0)) ** 2
        low, high, cells = -6.0, 6.0, 1
        if not min(up, down) > 6 * std:
            if std == 0 or min(up, down) <= -6 * std:
                return 0
            low, high, cells = max(-down / std, low), min(up / std, high), 24
        elif grid is not None:
            cells = 12
        for cell in range(cells):
            # The slices narrow toward the nearer level, where the time left changes fastest.
            near, far = cell / (1.0 * cells), (cell + 1.0) / cells
            near, far = (high - low) * near * sqrt(near), (high - low) * far * sqrt(far)
            left, right = (high - far, high - near) if up < down else (low + near, low + far)
            mass, z, within = 1.0, 0.0, 1.0
            if cells > 1:
                mass = upper_tail(left) - upper_tail(right)
                if mass < 1e-9:
                    continue
                z = (density(left) - density(right)) / mass
                within = max(1 + (left * density(left) - right * density(right)) / mass - z * z, 0.0)
            piece = Piece()
            piece.weight = weight * (alive * mass if grid is None else grid.share_between(left, right))
            lean = covariance / std if std > 0 else 0.0
            piece.drift = drift + lean * z
            piece.up = max(up - std * z, 1e-9 * std) + overshoot(piece.drift, rate, self.step)
            piece.down = max(down + std * z, 1e-9 * std) + overshoot(-piece.drift, rate, self.step)
            room = min(piece.up, piece.down)
            piece.spread = min(variance * within, room * room / 16)
            within = piece.spread / variance if variance > 0 else 1.0
            piece.covariance = covariance * within
            piece.drift_variance = max(drift_variance - lean * lean * (1 - within), 0.0)
            speed = fabs(piece.drift) + sqrt(piece.drift_variance) + rate / room + (slope_noise * room / 3) ** (1.0 / 3)
            travel = room / speed if speed > 0 else 1.0
            piece.pace = log1p(growth * travel) / growth if growth > 0 else travel
            # A wandering or growing drift acts, over the time to the level, like a fixed one that is less certain.
            piece.drift_variance += slope_noise * piece.pace / 3
            piece.rate, piece.growth = rate * piece.pace / travel, growth
            piece.horizon = 1e24 * travel
            if piece.rate > 0:
                piece.horizon = min(piece.horizon, 4 * (piece.up + piece.down) * (piece.up + piece.down) / piece.rate)
            self.pieces.append(piece)
            self.crossed -= piece.weight
        return 0

    def rescale(self, alive: float) -> None:
        for piece in self.pieces:
            piece.weight *= alive / (1 - self.crossed)
        self.crossed = 1 - alive

    def continuous(self, duration: float) -> float:
        total = self.crossed
        for piece in self.pieces:
            total += piece.weight * piece.crossed_by(duration)
        return min(total, 1.0)

    def smooth(self, duration: float) -> float:
        if self.wait == 0:
            return self.continuous(duration)
        # Uneven readings see a crossing after a further, roughly exponential, wait.
        return (
            0.2 * self.continuous(duration)
            + 0.5 * self.continuous(duration - 0.65 * self.wait)
            + 0.24 * self.continuous(duration - 1.8 * self.wait)
            + 0.06 * self.continuous(duration - 4 * self.wait)
        )

    def by(self, duration: float) -> float:
        if self.step > 0 and self.wait == 0:
            duration = self.step * floor(duration / self.step + 1e-6)
        return self.smooth(duration)

    def solve(self, p: float) -> float:
        """Bracket the quantile, then close in on log time by the Illinois method."""
        low = 0.0
        for piece in self.pieces:
            low += piece.weight * log(piece.pace)
        low = high = low / (1 - self.crossed)
        miss_low = miss_high = self.smooth(exp(low)) - p
        leap = 0.25
        while miss_low >= 0 and low > -300:
            high, miss_high, low, leap = low, miss_low, low - leap, 2 * leap
            miss_low = self.smooth(exp(low)) - p
        while miss_high < 0 and high < 300:
            low, miss_low, high, leap = high, miss_high, high + leap, 2 * leap
            miss_high = self.smooth(exp(min(high, 700.0))) - p
        if not miss_low < 0 <= miss_high:
            return INFINITY if miss_high < 0 else exp(low)
        side, tries = 0.0, 0.0
        while high - low > 1e-9 and tries < 200:
            tries += 1
            share = miss_low / (miss_low - miss_high) if tries < 20 else 0.5  # a step needs halving
            middle = low + (high - low) * min(max(share, 1e-4), 0.9999)
            miss = self.smooth(exp(middle)) - p
            if fabs(miss) < 1e-7 * p * (1 - p):
                return exp(middle)
            if miss < 0:
                low, miss_low, miss_high, side = middle, miss, miss_high * (0.5 if side < 0 else 1.0), -1.0
            else:
                high, miss_high, miss_low, side = middle, miss, miss_low * (0.5 if side > 0 else 1.0), 1.0
        return exp(high)

    @property
    def never(self) -> float:
        """The probability that the level is never reached."""
        if self.ever < 0:
            self.ever = self.continuous(INFINITY)
        return 1 - self.ever if self.ever < 1 - 1e-7 else 0.0

    def cdf(self, duration: Duration) -> float:
        """The probability of a crossing within this time."""
        if isinstance(duration, float | int) and not 0 <= duration < INFINITY and duration == duration:
            return 0.0 if duration < 0 else 1 - self.never
        return self.by(read_duration("the duration", duration))

    def quantile(self, p: float) -> float:
        """The time within which it crosses with probability `p`, or inf if it is less likely than that to cross."""
        if not 0 <= number("p", p) <= 1:
            raise InputError(f"p must be from 0 to 1, not {p}")
        if p <= self.crossed:
            return 0.0
        if p >= 1 - self.never:
            return INFINITY
        time = self.solve(p)
        if self.step > 0 and self.wait == 0 and time < INFINITY:
            return self.step * max(ceil(time / self.step - 1e-6), 1.0)
        return time

    def interval(self, coverage: float = 0.9) -> tuple[float, float]:
        """The central interval that holds the time left with this probability."""
        coverage = chance("coverage", coverage)
        return self.quantile((1 - coverage) / 2), self.quantile((1 + coverage) / 2)

    def __reduce__(self) -> Any:
        raise TypeError("a Forecast is not saved: save its tracker, or the quantiles that you need")

    def __repr__(self) -> str:
        if self.never >= 0.5:
            return f"Forecast(probably never: {self.never:.1%})"
        low, high = self.interval(0.9)
        return f"Forecast(median={self.quantile(0.5):.6g}, 90% from {low:.6g} to {high:.6g}, never={self.never:.1%})"
