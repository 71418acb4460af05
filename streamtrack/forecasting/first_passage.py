"""When a Brownian motion with a normal drift first reaches a level.

From a known value and drift the time is inverse Gaussian. A normal drift averages out in closed form, and a band adds
images of the start beyond each level.
"""

from cython.cimports.libc.math import erfc, exp, expm1, sqrt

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
