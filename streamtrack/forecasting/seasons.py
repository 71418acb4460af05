"""Cycles that repeat: finding their periods, and their shapes.

Both work on a `Series` of block values. Periods and places count in blocks, and need not be whole.
"""

from bisect import bisect_right
from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.libc.math import fabs, floor, isnan, log, sqrt

NAN = float("nan")
FINE_BINS, COARSE_BINS = 64, 12  # of a shape over one cycle
SHORTEST = 2.5  # blocks in a cycle
MOST_SEASONS = 3
SEARCHED_AT = (0, 18, 28, 42, 64, 96, 128, 180, 256, 384)  # blocks. A search is dear, so it serves until the next count
# What a period must gain in log likelihood, as a fee for each bin (noise alone gains 0.5) and one for the search.
BIN_FEE, LIKELY_FEE, SEARCH_FEE = 0.75, 4.0, 14.0
# The cycles that must have been seen: of a period that is likely beforehand, and of any other.
LIKELY_CYCLES, SEARCH_CYCLES = 1.7, 2.4
CLEARLY_MORE, DISTINCT = 1.8, 5.0  # times the gain of a shorter period; and times that period, to be a season apart
PLAIN_PEAK, PLAIN_RISE = 9.0, 6.0  # times the mean power, and standard errors: white noise seldom gives more
# Cycles of slip under which two periods are the same, and under which one is only a shift in the other's phase, as
# summer time makes.
SAME, SIDEBAND = 0.25, 2.0
FEW_CYCLES = 6.0  # so few tilt a line that is fitted through them
CLIP = 3.0  # standard deviations. In the search, one burst must not outweigh a cycle


class Series:
    """Up to 512 evenly spaced values. Missing ones are NaN."""

    def __init__(self) -> None:
        self.size = 0
        self.slope = 0.0  # of the line that was last removed
        if not cython.compiled:
            self.values = [0.0] * 512

    def copy(self, size: int) -> "Series":
        twin = Series()
        twin.size = size
        for i in range(size):
            twin.values[i] = self.values[i]
        return twin

    def remove_line(self) -> float:
        """Subtract the least-squares line, and return the variance that is left."""
        count = t = tt = y = ty = squares = 0.0
        for i in range(self.size):
            if not isnan(self.values[i]):
                count, t, tt = count + 1, t + i, tt + 1.0 * i * i
                y, ty = y + self.values[i], ty + i * self.values[i]
        if count < 3:
            return 0.0
        self.slope = slope = (ty - t * y / count) / (tt - t * t / count)
        level = (y - slope * t) / count
        for i in range(self.size):
            self.values[i] -= level + slope * i
            squares += 0.0 if isnan(self.values[i]) else self.values[i] * self.values[i]
        return squares / count if squares > 1e-20 * count * (level * level + slope * slope * tt / count) else 0.0

    def count(self) -> float:
        count = 0.0
        for i in range(self.size):
            count += not isnan(self.values[i])
        return count

    def innovation_variance(self) -> float:
        """Of each value, given the one before and a slow average: what smoothness alone cannot explain."""
        last = slow = NAN
        yy = yl = ys = ll = ls = ss = 0.0
        for i in range(self.size):
            y = self.values[i]
            if isnan(y):
                continue
            if isnan(last):
                last = slow = y
                continue
            yy, yl, ys = yy + y * y, yl + y * last, ys + y * slow
            ll, ls, ss = ll + last * last, ls + last * slow, ss + slow * slow
            slow, last = slow + 0.2 * (last - slow), y
        determinant = ll * ss - ls * ls
        explained = (yl * yl * ss - 2 * yl * ys * ls + ys * ys * ll) / determinant if determinant > 0 else 0.0
        return max(yy - explained, 1e-9 * yy) / self.size + 1e-300


class Season:
    """The shape of one cycle, as values at evenly spaced phases with straight lines between."""

    def __init__(self, series: Series, period: float, bins: int) -> None:
        self.period = period
        whole = fabs(period - floor(period + 0.5)) * series.size < 0.25 * period
        self.bins = max(int(min(floor(period + 0.5) if whole else 1.5 * period, bins)), 2)
        self.per_block = self.bins / period
        self.shape = [0.0] * 65
        self.fit(series)

    def fit(self, series: Series) -> None:
        """Average each phase's departures from the mean of the cycle around it, and shrink them by James and Stein."""
        counts, span = [0.0] * 65, int(min(floor(self.period + 0.5), series.size))
        inside = total = squares = count = phase = 0.0
        end = 0
        for i in range(series.size):
            while end < min(max(i + span - span // 2, span), series.size):
                if not isnan(series.values[end]):
                    inside, total = inside + 1, total + series.values[end]
                if end >= span and not isnan(series.values[end - span]):
                    inside, total = inside - 1, total - series.values[end - span]
                end += 1
            if not isnan(series.values[i]):
                off, at = series.values[i] - total / inside, int(phase + 0.5)
                at = 0 if at == self.bins else at
                self.shape[at], counts[at] = self.shape[at] + off, counts[at] + 1
                squares, count = squares + off * off, count + 1
            phase += self.per_block
            phase -= self.bins if phase >= self.bins else 0
        explained = mean = 0.0
        for at in range(self.bins):
            self.shape[at] /= max(counts[at], 1.0)
            explained += counts[at] * self.shape[at] * self.shape[at]
            mean += self.shape[at] / self.bins
        chance = self.bins * (squares - explained) / max(count - self.bins, 1.0)
        kept = max(1 - chance / explained, 0.0) if explained > 0 else 0.0
        self.variance = kept * kept * explained / max(count, 1.0)
        for at in range(self.bins):
            self.shape[at] = kept * (self.shape[at] - mean)
        self.shape[self.bins] = self.shape[0]

    def at(self, place: float) -> float:
        return self.between((place / self.period - floor(place / self.period)) * self.bins)

    def between(self, phase: float) -> float:
        at = int(phase)
        at = min(max(at, 0), self.bins - 1)
        return self.shape[at] + (phase - at) * (self.shape[at + 1] - self.shape[at])

    def remove(self, series: Series) -> None:
        phase = 0.0
        for i in range(series.size):
            series.values[i] -= self.between(phase)
            phase += self.per_block
            phase -= self.bins if phase >= self.bins else 0


def season_of(series: Series, period: float, bins: int) -> Season:
    """The season of a series whose line was removed. Where cycles have tilted that line, the series is set right."""
    season = Season(series, period, bins)
    for _ in range(2 if series.size < FEW_CYCLES * period else 0):
        rest = series.copy(series.size)
        season.remove(rest)
        rest.remove_line()
        for i in range(series.size):
            series.values[i] -= rest.slope * (i - 0.5 * series.size)
        season = Season(series, period, bins)
    return season


def gain(series: Series, before: float, period: float, bins: int) -> float:
    """The log likelihood that this season gains, less the fee for its bins. `before` is the innovation variance."""
    rest, season = series.copy(series.size), Season(series, period, bins)
    season.remove(rest)
    return 0.5 * series.count() * log(before / rest.innovation_variance()) - BIN_FEE * season.bins


def suggested_periods(series: Series) -> list[float]:
    """The peak of the periodogram, which may be an overtone, and that of the autocorrelation, which suits pulses."""
    size, length = series.size, 2048 if series.size > 256 else 1024 if series.size > 128 else 512
    values = np.zeros(length)
    filled = values
    for i in range(size):
        filled[i] = 0.0 if isnan(series.values[i]) else series.values[i]
    spectrum = np.fft.rfft(values)
    power = spectrum.real**2 + spectrum.imag**2
    powers, correlations = power, np.fft.irfft(power[::2])
    # Slow wandering has the most power, so each frequency counts for as much as it is fast, up to 1/20.
    peak = lowest = int(length * SEARCH_CYCLES / size) - 1
    fast = length // 20
    for k in range(lowest, int(length / SHORTEST)):
        peak = k if powers[k] * min(k, fast) > powers[peak] * min(peak, fast) else peak
    period = length / (peak + vertex(powers[peak - 1], powers[peak], powers[peak + 1]))
    lag, rise, dip = 0, 0.0, correlations[0]
    for k in range(2, int(size / SEARCH_CYCLES) + 1):
        dip = min(dip, correlations[k - 1])
        if correlations[k] - dip > rise:
            lag, rise = k, correlations[k] - dip
    if powers[peak] < PLAIN_PEAK * correlations[0] and rise < PLAIN_RISE * correlations[0] / sqrt(size):
        return []
    if lag == 0:
        return [period]
    repeat = lag + vertex(correlations[lag - 1], correlations[lag], correlations[lag + 1])
    overtones = floor(repeat / period + 0.5) * period  # the periodogram's peak is the sharper measure of the two
    if same_period(repeat, [overtones or period], size):
        return [period] if overtones == period else [period, overtones]
    return [period, 2 * period, repeat]


def vertex(left: float, middle: float, right: float) -> float:
    """Where the parabola through three evenly spaced values peaks, counted from the middle one."""
    bend = 2 * middle - left - right
    return min(max(0.5 * (right - left) / bend, -1.0), 1.0) if bend > 0 else 0.0


def left_by(series: Series, period: float, bins: int) -> float:
    rest, season = series.copy(series.size), Season(series, period, bins)
    season.remove(rest)
    return rest.remove_line()


def sharpened(series: Series, period: float, bins: int) -> float:
    """A nearby period that leaves less variance: by a parabola, or else the nearest whole one, as schedules have."""
    step = period * max(period / bins, 1.0) / series.size  # slips the last cycle by one bin
    shorter, longer = left_by(series, period - step, bins), left_by(series, period + step, bins)
    period += step * vertex(-shorter, -left_by(series, period, bins), -longer)
    whole = floor(period + 0.5)
    if fabs(whole - period) < step and left_by(series, whole, bins) < 1.02 * left_by(series, period, bins):
        return whole
    return period


def last_search(size: int) -> int:
    return SEARCHED_AT[bisect_right(SEARCHED_AT, size) - 1]


def with_given(found: list[tuple[float, int]], given: Sequence[float], size: int) -> list[tuple[float, int]]:
    """The periods that were found, and those that were given of which so many blocks hold a whole cycle."""
    return sorted({*found, *[(period, FINE_BINS) for period in given if SHORTEST <= period <= size]})


def find_periods(series: Series, given: Sequence[float], likely: Sequence[float]) -> list[tuple[float, int]]:
    """The periods, shortest first, each with its number of bins. They are picked one at a time, the best first."""
    found = with_given([], given, series.size)
    series = series.copy(series.size)
    variance = series.remove_line()
    if variance == 0 or series.count() < 12:
        return found
    for period, bins in found:
        Season(series, period, bins).remove(series)
    while len(found) < MOST_SEASONS:
        left = series.remove_line()
        if left < 0.01 * variance:
            break
        rest, limit = series.copy(series.size), CLIP * sqrt(left)
        for i in range(rest.size):
            if fabs(rest.values[i]) > limit:
                rest.values[i] = limit if rest.values[i] > 0 else -limit
        period, bins = best_period(rest, [*likely, *[7 * known for known, _ in found]], [known for known, _ in found])
        if bins == 0:
            break
        found.append((period, bins))
        Season(series, period, bins).remove(series)
    return without_overtones(sorted(found), [*given, *likely], series.size)


def without_overtones(found: list[tuple[float, int]], kept: list[float], size: int) -> list[tuple[float, int]]:
    """A period that goes a few times into another is part of that one's shape. A seventh is taken for a day."""
    for period, bins in found:
        for longer, longer_bins in found:
            times = floor(longer / period + 0.5)
            if period not in kept and 2 <= times <= 8 and times != 7 and same_period(period, [longer / times], size):
                rest = {*found} - {(period, bins), (longer, longer_bins)}
                return without_overtones(sorted({*rest, (longer, FINE_BINS)}), kept, size)
    return found


def best_period(series: Series, likely: list[float], known: list[float]) -> tuple[float, int]:
    """The period and bins that gain most, or no bins if none pays its fees.

    A multiple of a period fits whatever that period does, so a longer one has to gain clearly more.
    """
    before, best, best_gain, best_bins = series.innovation_variance(), 0.0, 0.0, 0
    for period in sorted([*likely, *suggested_periods(series)]):
        searched = period not in likely
        if not SHORTEST <= period <= series.size / (SEARCH_CYCLES if searched else LIKELY_CYCLES):
            continue
        if slip(period, known, series.size) < SIDEBAND or (searched and same_period(period, likely, series.size)):
            continue
        if best_bins > 0 and period > DISTINCT * best:
            break  # it is for the next round
        needed = CLEARLY_MORE * best_gain
        for bins in (COARSE_BINS, FINE_BINS):
            net = gain(series, before, period, bins) - (SEARCH_FEE if searched else LIKELY_FEE)
            if net > needed:
                best, best_gain, best_bins, needed = period, net, bins, net
            if period <= COARSE_BINS / 1.5 or net < -SEARCH_FEE - BIN_FEE * COARSE_BINS / 3:
                break
    best_bins = FINE_BINS if best_bins and best <= 3 * COARSE_BINS else best_bins  # coarse bins would save little
    return (best if best_bins == 0 or best in likely else sharpened(series, best, best_bins)), best_bins


def slip(period: float, others: list[float], size: int) -> float:
    """By how many cycles the nearest other period slips against this one, over the whole series."""
    return min([fabs(size / period - size / other) for other in others], default=size)


def same_period(period: float, others: list[float], size: int) -> bool:
    return slip(period, others, size) < SAME
