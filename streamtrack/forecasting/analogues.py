"""Futures from the stream's own past: what followed moments like this one (Lorenz's method of analogues).

The future that starts at a past block k replays the lows and highs that followed it, bursts and resets included:

    x(h) = trend + slope h + minor seasons(h) + gain replayed(k + h) + shift + lead fading(h) + scale(h) e

The main season stays in what is replayed, since the starts are at its present phase. `shift` and `lead` are the slow
and the quick part of how the present differs from block k. Each future draws its own slope and gain, and e is
Student's t. The draws are fixed quantiles, so nothing is random.
"""

from statistics import NormalDist

import cython
import numpy as np
from cython.cimports.libc.math import exp, fabs, floor, isnan, log, sqrt

from streamtrack.clock import Floats
from streamtrack.forecasting.futures import Futures
from streamtrack.forecasting.pattern import Pattern
from streamtrack.forecasting.seasons import Series

INFINITY = float("inf")
COUNT = 48  # futures
REPLAYED = 640  # blocks ahead. From there on, a future is its own peaks and troughs on its trend
STRIDE_AT = 56  # a step covers one more block for each so many that lie behind it, which keeps times to 2%
STEPS, FAR_GROWTH = 280, 1.06  # in all, and how much further each step reaches once the replay is over
DRAWN = 4000  # blocks that a figure replays at most
NORMAL = [NormalDist().inv_cdf((k + 0.5) / COUNT) for k in range(COUNT)]

# These were chosen by the Brier score of benchmarks/forecasts.py, on two thirds of its series.
HALF_LIFE = 0.6  # of the history: a start that is this old counts half
PHASE_SLIP = 0.19  # of a cycle: how far a start's phase may be off. Less where the season is all that there is
# A start counts 1 / (1 + these times its squared differences): in the slow and the latest residual, and in activity.
SLOW_UNLIKE, QUICK_UNLIKE, ACTIVITY_UNLIKE = 0.5, 0.8, 5.0
LINGERING = 1.7  # fading(h) = (1 + this * decay h)^(-1/2), since a mixture of decays has a long tail
GAIN_SPREAD = 0.7  # of the log gain: the bursts to come may be larger or smaller than those so far
NEAR_GAIN, GAIN_ONSET = 0.7, 0.04  # bursts cluster, so a quiet spell goes on: the gain at first, for this much history
PLAIN_SHARE = 0.25  # of the futures keep a gain of 1, since a load often peaks at the same height again
SLOPE_ERRORS, SLOPE_CHANGE = 2.5, 0.05  # a slope is off by so many standard errors, and by this share of itself
NEW_SLOPE_LASTS = 5.0  # times as long again as it has since it began, as often as not
# The scale, in standard deviations of the residuals, of the estimate, and of the seasons, whose height varies.
SCALE_OF_SPREAD, SCALE_OF_STD, SCALE_OF_SEASONS = 0.38, 0.4, 0.15
SLOW_MOVES = 1.5  # times their variance, since they also pass for a slope in the recent blocks
MARGIN = 0.15  # of the scale. A replayed extreme is partly chance, so e is centred this far inside it
# In this share of the futures the hidden value is rougher than the estimate: it follows each block's mean reading, and
# strays from that by so much of the noise.
ROUGH_SHARE, ROUGH_NOISE = 0.1, 0.7
# It can also be smoother. Where the residuals are only noise, this much of them is left out, but at most so many
# standard deviations of the estimate: a larger excess over the season's shape is a peak that is shorter than a block.
SMOOTHING, MOST_JITTER = 0.6, 2.5


def uniform(k: int, stride: int) -> float:
    """Future k's draw from 0 to 1. Strides that are prime to the count give unrelated draws, as in a lattice rule."""
    return (k * stride % COUNT + 0.5) / COUNT


def normal(k: int, stride: int) -> float:
    return NORMAL[k * stride % COUNT]


def t_tail(z: float) -> float:
    """P(e > z) for Student's t with 4 degrees of freedom."""
    if not fabs(z) < 100:
        return 0.0 if z > 0 else 1.0
    x = z / sqrt(4 + z * z)
    return 0.5 - 0.25 * x * (3 - x * x)


class Analogues(Futures):
    """Times inside count in blocks. The chances of crossing are worked out a step at a time, as far as is asked."""

    def __init__(
        self, pattern: Pattern, age: float, estimate: float, std: float, noise: float, above: float, below: float
    ) -> None:
        if not cython.compiled:
            self.blocks = [0] * COUNT
            self.near_gains, self.gains, self.roughs = ([0.0] * COUNT for _ in range(3))
            self.shifts, self.leads, self.slopes, self.lasts = ([0.0] * COUNT for _ in range(4))
            self.tops, self.bottoms, self.peaks, self.troughs = ([0.0] * COUNT for _ in range(4))
            self.ups, self.downs, self.tails, self.aways = ([0.0] * COUNT for _ in range(4))
            self.times, self.chances = [0.0] * (STEPS + 1), [0.0] * (STEPS + 1)
        self.pattern, self.std, self.noise = pattern, std, noise
        self.above, self.below = above - self.pattern.origin, below - self.pattern.origin
        self.now = self.pattern.place_at(age)
        self.base = self.pattern.trend_at(self.now)
        self.residual = estimate - self.pattern.origin - self.base - self.pattern.seasonal(self.now)
        # The trend takes some blocks to show a jump.
        jump = self.pattern.unprecedented(self.pattern.beyond_slip(self.now, self.residual))
        self.base, self.residual = self.base + jump, self.residual - jump
        self.clean = self.pattern.cleanness(noise)
        varies = (1 - self.clean) * (1 - self.pattern.exactness())
        self.height_variance = varies * SCALE_OF_SEASONS * SCALE_OF_SEASONS * self.pattern.seasonal_variance
        self.slip = self.pattern.slip_at(self.now)
        self.pace = 16 * self.pattern.width
        self.start()

    def likeness(self) -> Series:
        """The weight of each past block as a start: recent ones count most, at this phase and in a like state."""
        pattern, weights = self.pattern, Series()
        size, share = pattern.size, pattern.seasonal_share
        per_variance, slow = 1 / (pattern.spread * pattern.spread + 1e-300), pattern.slow.values[size - 1]
        recency, ageing = 1.0, exp(-log(2.0) / (HALF_LIFE * size))
        per_block = 0.0 if pattern.main is None else 1 / pattern.main.period
        per_slip = 1 / max(PHASE_SLIP * (1 - share * share), 0.6 * per_block, 1e-9)
        slip = (floor(self.now + 0.5) - size + 1) * per_block  # in cycles, from -1/2 to 1/2
        slip -= floor(slip + 0.5)
        for i in range(size - 2, -1, -1):
            in_phase = 1 - slip * per_slip * slip * per_slip
            if in_phase > 0 and not isnan(pattern.middles.values[i]):
                slow_off, off = pattern.slow.values[i] - slow, pattern.middles.values[i] - self.residual
                unlike = 1 + per_variance * (SLOW_UNLIKE * slow_off * slow_off + QUICK_UNLIKE * off * off)
                busier = pattern.activity.values[i] - pattern.activity.values[size - 1]
                weights.values[i] = recency * in_phase / (unlike + ACTIVITY_UNLIKE * busier * busier) + 1e-300
            recency, slip = recency * ageing, slip + per_block - (1.0 if slip + per_block >= 0.5 else 0.0)
        return weights

    def start(self) -> int:
        """Pick the starts by systematic resampling."""
        weights, total, drawn, i = self.likeness(), 0.0, 0.0, -1
        for block in range(self.pattern.size):
            total += weights.values[block]
        for k in range(COUNT):
            while i < 0 or (drawn < uniform(k, 1) * total and i < self.pattern.size - 2):
                i += 1
                drawn += weights.values[i]
            self.start_from(k, i)
            self.draw(k)
            self.peaks[k], self.troughs[k] = -INFINITY, INFINITY
            self.ups[k], self.downs[k], self.tails[k] = INFINITY, INFINITY, 0.0
        self.steps, self.replayed, self.ahead, self.variance = 0, 0, 0.0, 0.0
        self.times[0] = self.chances[0] = 0.0
        return 0

    def start_from(self, k: int, i: int) -> None:
        """Let block i stand for the latest closed block in future k."""
        pattern = self.pattern
        self.blocks[k] = i + 1
        self.shifts[k] = pattern.persistence * (pattern.slow.values[pattern.size - 1] - pattern.slow.values[i])
        lead = self.residual - self.shifts[k] - (0.0 if isnan(pattern.middles.values[i]) else pattern.middles.values[i])
        # A sharp season moves within a block, and its edges come early or late, as at the change to summer time. So
        # there only what lies outside the range of the blocks around is a difference.
        here, low, high = self.residual - self.shifts[k] + pattern.main_seasonal(self.now), INFINITY, -INFINITY
        for block in range(max(i + 1 - self.slip, 0), min(i + 2 + self.slip, pattern.size)):
            low, high = min(low, pattern.lows.values[block]), max(high, pattern.highs.values[block])
        outside = here - min(max(here, low), high)
        self.leads[k] = lead + pattern.seasonal_share * (outside - lead)

    def draw(self, k: int) -> None:
        trend = self.pattern.trend
        sloped = max(trend.sloped, 1e-9)
        slope = trend.slope / sloped  # this and its variance are given that there is a slope
        variance = max((trend.slope_variance + trend.slope * trend.slope) / sloped - slope * slope, 0.0)
        slope = self.pattern.believed(slope)
        spread = sqrt(SLOPE_ERRORS * SLOPE_ERRORS * variance + SLOPE_CHANGE * SLOPE_CHANGE * slope * slope)
        self.slopes[k] = slope + spread * normal(k, 29) if uniform(k, 7) < trend.sloped else 0.0
        lasted = trend.lasted if self.pattern.is_on_new_line() else INFINITY
        self.lasts[k] = NEW_SLOPE_LASTS * lasted * sqrt(uniform(k, 17) / (1 - uniform(k, 17)))
        self.near_gains[k], self.gains[k] = NEAR_GAIN, exp(GAIN_SPREAD * normal(k, 11))
        if uniform(k, 23) < PLAIN_SHARE + (1 - PLAIN_SHARE) * self.pattern.exactness():
            self.near_gains[k] = self.gains[k] = 1.0
        self.roughs[k] = 1.0 if uniform(k, 13) < ROUGH_SHARE else 0.0

    def gather(self, blocks: int) -> None:
        """Move each future on by so many blocks, and keep their extremes as its top and bottom."""
        pattern = self.pattern
        for k in range(COUNT):
            i, low, high, away = self.blocks[k], INFINITY, -INFINITY, 0.0
            for _ in range(blocks):
                low, high = min(low, pattern.lows.values[i]), max(high, pattern.highs.values[i])
                away = pattern.unfollowed.values[i] if fabs(pattern.unfollowed.values[i]) > fabs(away) else away
                i = i + 1 if i + 1 < pattern.size else i + 1 - pattern.wrap
            self.blocks[k], self.bottoms[k], self.tops[k], self.aways[k] = i, low, high, away
        self.replayed += blocks

    def replay(self, blocks: int) -> None:
        """Turn what each future replays in the next blocks into its highest and lowest value there."""
        pattern, first = self.pattern, floor(self.now + 0.5) + self.replayed
        self.gather(blocks)
        place = first + 0.5 * (blocks - 1)
        self.ahead = ahead = first + blocks - 0.5 - self.now
        fading = 1 / sqrt(1 + LINGERING * pattern.decay * ahead)
        spread, std = SCALE_OF_SPREAD * pattern.spread, SCALE_OF_STD * self.std
        variance = spread * spread + self.height_variance
        self.variance = variance * (1 - fading * fading) + std * std * (1 - fading) + 1e-300
        mean_low = mean_high = 0.0
        for k in range(COUNT):
            mean_low, mean_high = mean_low + self.bottoms[k], mean_high + self.tops[k]
        # A gain is about the futures' mean. It leaves alone as much of a block's range as the seasons account for.
        chance_range = 0.5 * (1 - pattern.seasonal_share) * (mean_high - mean_low)
        mean_low, mean_high = (mean_low + chance_range) / COUNT, (mean_high - chance_range) / COUNT
        far, stray = ahead / (ahead + GAIN_ONSET * pattern.size), ROUGH_NOISE * self.noise
        smoothing, jitter = SMOOTHING * self.clean, MOST_JITTER * self.std
        season_low, season_high = INFINITY, -INFINITY
        for k in range(2 * blocks + 1 if smoothing > 0 else 1):
            season = pattern.main_seasonal(first + 0.5 * (k - 1))
            season_low, season_high = min(season_low, season), max(season_high, season)
        level, minor = self.base + pattern.long_seasonal(place), pattern.minor_seasonal(place)
        passed = 0.5 * max(1 - ahead, 0.0)  # what is left of the open block has less range
        for k in range(COUNT):
            gain = self.near_gains[k] + far * (self.gains[k] - self.near_gains[k])
            shift = self.shifts[k] + self.roughs[k] * self.aways[k]
            low = shift + mean_low + gain * (self.bottoms[k] - mean_low) - self.roughs[k] * stray
            high = shift + mean_high + gain * (self.tops[k] - mean_high) + self.roughs[k] * stray
            low += minor + min(max(smoothing * (season_low - low), -jitter), jitter)
            high += minor + min(max(smoothing * (season_high - high), -jitter), jitter)
            short = (1 - smoothing) * max(1 - gain, 0.0)  # in the long run, every future sees as much as the past has
            self.peaks[k] = max(self.peaks[k], high + short * (self.tops[k] - mean_high))
            self.troughs[k] = min(self.troughs[k], low + short * (self.bottoms[k] - mean_low))
            moved = level + self.leads[k] * fading + self.slopes[k] * min(ahead, self.lasts[k])
            self.tops[k], self.bottoms[k] = moved + high - passed * (high - low), moved + low + passed * (high - low)

    def extrapolate(self) -> None:
        self.ahead *= FAR_GROWTH
        level = self.base + self.pattern.long_seasonal(self.now + self.ahead)
        for k in range(COUNT):
            moved = level + self.slopes[k] * min(self.ahead, self.lasts[k])
            self.tops[k], self.bottoms[k] = moved + self.peaks[k], moved + self.troughs[k]

    def scale(self) -> float:
        return sqrt(self.variance + SLOW_MOVES * self.pattern.slow_variance(self.ahead))

    def step(self) -> None:
        """A future has crossed for every e beyond its least distance from the level so far, in units of the scale."""
        if self.replayed < REPLAYED:
            self.replay(1 + self.replayed // STRIDE_AT)
        else:
            self.extrapolate()
        total, per_scale = 0.0, 1 / self.scale()
        for k in range(COUNT):
            up, down = (self.above - self.tops[k]) * per_scale, (self.bottoms[k] - self.below) * per_scale
            if up < self.ups[k] or down < self.downs[k]:
                self.ups[k], self.downs[k] = min(up, self.ups[k]), min(down, self.downs[k])
                self.tails[k] = min(t_tail(self.ups[k] + MARGIN) + t_tail(self.downs[k] + MARGIN), 1.0)
            total += self.tails[k]
        self.steps += 1
        self.times[self.steps], self.chances[self.steps] = self.ahead * self.pattern.width, total / COUNT

    def crossed_by(self, duration: float) -> float:
        while self.times[self.steps] < duration and self.steps < STEPS and self.chances[self.steps] < 1:
            self.step()
        if not 0 < duration < self.times[self.steps]:
            return self.chances[self.steps] if duration > 0 else 0.0
        early, late = 0, self.steps
        while late - early > 1:
            middle = (early + late) // 2
            early, late = (middle, late) if self.times[middle] < duration else (early, middle)
        share = (duration - self.times[early]) / (self.times[late] - self.times[early])
        return self.chances[early] + share * (self.chances[late] - self.chances[early])

    def paths(self, durations: Floats) -> tuple[Floats, Floats]:
        """Each future's tops, its middles and its bottoms. A figure replays for longer than a chance needs."""
        self.start()
        times, rows = [0.0], [np.full(3 * COUNT, self.base + self.pattern.seasonal(self.now) + self.residual)]
        errors, last = np.array([normal(k, 19) for k in range(3 * COUNT)]), durations.max() / self.pattern.width
        while self.ahead < last + 1:
            if self.replayed < DRAWN:
                self.replay(1)
            else:
                self.extrapolate()
            tops, bottoms = np.array(self.tops), np.array(self.bottoms)
            times.append(max(self.ahead - 0.5, 0.5 * self.ahead) * self.pattern.width)
            rows.append(np.concatenate([tops, 0.5 * (tops + bottoms), bottoms]) + self.scale() * errors)
        self.start()
        values = np.array([np.interp(durations, times, path) for path in np.array(rows).T])
        return np.full(3 * COUNT, 1.0 / (3 * COUNT)), self.pattern.origin + values
