"""The evidence that the mean of a stream has shifted, over every possible split, in bounded memory.

With C_k the sum of the first k of n readings, splitting after k lowers the sum of squares by

    gain(k) = n (k C_n / n - C_k)^2 / (k (n - k)).

That is convex in (k, C_k), so the best split is a vertex of the convex hull of those points, which has about 2 log n
of them (Romano, Eckley, Fearnhead and Rigaill 2023, "Fast online changepoint detection via functional pruning CUSUM
statistics"). The evidence is a log likelihood ratio with the noise unknown, discounted where the noise has shown
itself to be skewed, heavy-tailed or correlated.
"""

from array import array
from typing import Any

from cython.cimports.libc.math import fabs, log, log1p, sqrt

MOST_VERTICES = 48  # a side. Noise gives about log n; only a smooth curve gives more
SHORTEST = 3  # readings on either side of a split
MOST_CORRELATION = 0.97  # what wanders more slowly than this is a moving level, not noise
COST = 1.5  # log likelihood that correlated noise must gain over independent noise to be believed
NO_HULL = array("d")


class Splits:
    """The readings since the last change, as running sums and the splits that can still be the best."""

    STATE = (
        *("hull", "lower", "upper", "best", "n", "origin", "total", "mean", "squares", "last", "steps"),
        *("resolution", "low", "high", "two_valued", "shaped", "second", "third", "fourth"),
    )

    def __init__(self) -> None:
        # Vertex i of the lower side is at 8 i, and of the upper side at 8 i + 4: k, C_k, and the time and
        # `noise_bound` as of reading k.
        self.hull: Any = NO_HULL
        self.clear()

    def clear(self) -> None:
        self.lower = self.upper = 0  # vertices on each side
        self.best = 0  # where in `hull` the latest evidence was found
        self.n = 0.0
        self.origin = 0.0  # the first reading. All else is measured from it, so an offset costs no precision
        self.total = self.mean = self.squares = 0.0
        self.last = self.steps = 0.0  # the latest reading, and the sum of squared differences
        self.resolution = 0.0  # the smallest difference that was not 0
        self.low = self.high = 0.0
        self.two_valued = True  # every reading was `low` or `high`
        self.shaped = self.second = self.third = self.fourth = 0.0  # count and moments of the ordinary deviations

    def check(self) -> None:
        room = len(self.hull) // 8
        least = 2 if self.n != 0 else 0
        if (
            not (least <= self.lower <= room and least <= self.upper <= room and room <= MOST_VERTICES)
            or len(self.hull) % 8
        ):
            raise ValueError("the hull does not fit its array")
        hull = list(self.hull)
        splits = [hull[at] for at in self.vertices()]
        if not (
            0 <= self.n < 1e18 and all(0 <= k <= self.n for k in splits) and 0 <= self.best <= max(8 * room - 4, 0)
        ):
            raise ValueError("a split lies outside the readings")

    def vertices(self) -> list[int]:
        return [*range(0, 8 * self.lower, 8), *range(4, 8 * self.upper, 8)]

    def add(self, y: float, t: float, limit: float) -> int:
        """Take a reading. One further than `limit` from the mean says nothing about the shape of the noise."""
        if self.n == 0:
            self.origin = y
            self.lower = self.push(0, 0, t, 0.0)
            self.upper = self.push(4, 0, t, 0.0)
        x = y - self.origin
        if self.two_valued and x != self.low and x != self.high:
            self.forget_spikes(x)
        self.note_value(x)
        deviation = x - self.mean
        self.n += 1
        self.total += x
        self.mean = self.total / self.n
        square = deviation * (x - self.mean)
        self.squares += square
        if fabs(deviation) <= limit:
            self.shaped += 1
            self.second += square
            self.third += square * deviation
            self.fourth += square * square
        noise = self.noise_bound()
        self.lower = self.push(0, self.lower, t, noise)
        self.upper = self.push(4, self.upper, t, noise)
        return 0

    def forget_spikes(self, x: float) -> int:
        """On a still stream, a spike passes for the last digit. A far smaller move shows what it was: undo it."""
        usual = self.low if self.mean - self.low < self.high - self.mean else self.high
        if not (fabs(self.mean - usual) < 0.1 * (self.high - self.low) and fabs(x - usual) < 0.2 * self.resolution):
            return 0
        t = self.hull[8 * self.lower - 6]
        self.mean = self.last = self.low = self.high = usual
        self.total = self.n * usual
        self.squares = self.steps = self.resolution = self.second = self.third = self.fourth = 0.0
        self.lower = self.push(0, 1, t, 0.0)
        self.upper = self.push(4, 1, t, 0.0)
        return 0

    def note_value(self, x: float) -> None:
        step = fabs(x - self.last)
        self.last = x
        self.steps += step * step
        if (step < self.resolution or self.resolution == 0) and step > 0:
            self.resolution = step
        if self.two_valued and x != self.low and x != self.high:
            self.two_valued = self.low == self.high
            self.low = min(self.low, x)
            self.high = max(self.high, x)

    def noise_bound(self) -> float:
        """A high estimate of the variance per reading of a long sum, or 0 if the readings set no bound."""
        if not (self.squares > 0 and self.n > 0):
            return 0.0
        phi = max(1 - self.steps / (2 * self.squares), 0.0) + 2.5 / sqrt(self.n)
        return self.squares * (1 + phi) / (self.n * (1 - phi)) if phi < 1 else 0.0

    def push(self, side: int, size: int, t: float, noise: float) -> int:
        """Put the present point on one side of the hull, and return that side's new size."""
        sign = 1.0 if side == 0 else -1.0
        while size >= 2:
            top = 8 * size - 8 + side
            below = top - 8
            before = (self.hull[top + 1] - self.hull[below + 1]) * (self.n - self.hull[top])
            after = (self.total - self.hull[top + 1]) * (self.hull[top] - self.hull[below])
            if sign * before < sign * after:
                break
            size -= 1
        if size == MOST_VERTICES:
            size -= 1
            for i in range(1, size):  # forget the oldest split
                for top in range(8 * i + side, 8 * i + side + 4):
                    self.hull[top] = self.hull[top + 8]
        elif 8 * size + 8 > len(self.hull):
            self.hull = array("d", bytes(self.hull) + bytes(64 * min(4, MOST_VERTICES - size)))
        top = 8 * size + side
        self.hull[top] = self.n
        self.hull[top + 1] = self.total
        self.hull[top + 2] = t
        self.hull[top + 3] = noise
        return size + 1

    def evidence(self, least: float) -> float:
        """The log likelihood ratio of the best split, which `best` then names. Any value under `least` may be 0."""
        n = self.n
        if n < 2 * SHORTEST or not self.squares > 0:
            return 0.0
        # No split whose gain / n is under this can score `least`, so most need no logarithm and no division.
        needed = least * self.squares / (n * n) * (1.0 if self.two_valued else 2 * n / (n + 2 * least))
        top = departure = 0.0
        for side in range(2):
            size = self.upper if side else self.lower
            for i in range(1, size - 1):
                at = 8 * i + 4 * side
                k = self.hull[at]
                excess = k * self.mean - self.hull[at + 1]
                if excess * excess > needed * k * (n - k):
                    score = self.score(at)
                    if score > least:
                        departure = max(departure, min(score, self.departure(at, least)))
                    if score > top:
                        top = score
                        self.best = at
        if not top > least:
            return 0.0
        discount = correlation_discount(n, self.squares, self.squares - self.gain(self.best), self.steps, COST)
        return max(top * discount, departure)

    def departure(self, at: int, least: float) -> float:
        """The evidence for a split by the noise before it alone. A gradual change would pass for correlation."""
        k: float = self.hull[at]
        noise = self.hull[at + 3]
        if self.two_valued or not (noise > 0 and self.gain(at) > 2 * least * noise):
            return 0.0
        noise = max(noise, 0.25 * self.resolution * self.resolution)
        shift = (k * self.mean - self.hull[at + 1]) / (self.n - k)
        return 0.5 * (k - 1) * log1p(self.gain(at) * self.tail_discount(shift, noise) / (k * noise))

    def gain(self, at: int) -> float:
        """How far the split at this place in `hull` lowers the sum of squares."""
        k = self.hull[at]
        excess = k * self.mean - self.hull[at + 1]
        return self.n * excess * excess / (k * (self.n - k)) if 0 < k < self.n else 0.0

    def score(self, at: int) -> float:
        """The log likelihood ratio of one split, if readings are independent."""
        n = self.n
        k = self.hull[at]
        excess = k * self.mean - self.hull[at + 1]
        # On coarse readings, two steps of the last digit are never a change, however still it was before.
        if k < SHORTEST or n - k < SHORTEST or fabs(excess) <= 2 * self.resolution:
            return 0.0
        if self.two_valued and self.high > self.low:
            ones = (self.total - n * self.low) / (self.high - self.low)
            early = (self.hull[at + 1] - k * self.low) / (self.high - self.low)
            return entropy(ones, n) - entropy(early, k) - entropy(ones - early, n - k)
        gain = self.gain(at)
        rest = max(self.squares - gain, 1e-12 * self.squares, self.resolution * self.resolution)
        if not rest > 0:
            return 0.0
        shift = excess / (n - k) if 2 * k > n else -excess / k  # of the shorter side, whose mean is the less normal
        return 0.5 * (n - 3) * log1p(gain * self.tail_discount(shift, rest / n) / rest)

    def tail_discount(self, shift: float, variance: float) -> float:
        """Noise that comes in jumps makes a large shift of a few readings less surprising (Bennett's inequality)."""
        if not (self.shaped > 0 and self.second > 1e-140 and variance > 0):
            return 1.0
        spread = self.second / self.shaped
        skew = beyond(self.third / (self.second * sqrt(spread)), 6 / self.shaped)
        kurtosis = beyond(self.fourth / (self.second * spread) - 3, 24 / self.shaped)
        jump = (skew if shift > 0 else -skew) + 0.5 * sqrt(max(kurtosis - skew * skew, 0.0))
        return bennett(jump * sqrt(spread) * fabs(shift) / variance)


def correlation_discount(n: float, squares: float, rest: float, steps: float, cost: float) -> float:
    """The share of a split's log likelihood ratio that is left when the noise may be autoregressive.

    The residuals' sum of squares is `squares` without the split and `rest` with it. `steps` is that of their
    differences, which one split hardly alters. Each hypothesis gets the correlation that suits it best, for a
    `cost` in log likelihood.
    """
    rest = max(rest, 1e-12 * squares)
    if not 0 < rest < (1 - 1e-12) * squares:
        return 1.0
    left = misfit(n, squares, steps, cost) - misfit(n, rest, steps, cost)
    return min(max(left / log(squares / rest), 1e-9), 1.0)


def misfit(n: float, squares: float, steps: float, cost: float) -> float:
    """The log of the sum of squared innovations, for residuals with these sums."""
    phi = min(1 - steps / (2 * squares), MOST_CORRELATION)
    left = (1 - phi) * (1 - phi) * squares + phi * steps
    if phi <= 0 or not left > 0:
        return log(squares)
    return min(log(squares), log(left) + 2 * cost / n)


def bennett(x: float) -> float:
    """Poisson's large-deviation rate over the Gaussian one, x being the shift times the jump over the variance."""
    return 2 * ((1 + x) * log1p(x) - x) / (x * x) if x > 1e-4 else 1.0


def entropy(ones: float, total: float) -> float:
    """Minus the greatest log likelihood of so many ones among so many zeros and ones."""
    if not 0.5 < ones < total - 0.5:
        return 0.0
    return -ones * log(ones / total) - (total - ones) * log(1 - ones / total)


def beyond(value: float, noise: float) -> float:
    """An estimate with variance `noise`, shrunk to 0 within three standard errors."""
    return value - 9 * noise / value if value * value > 9 * noise else 0.0
