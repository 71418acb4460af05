"""What is too slow for the recent blocks to show, and is found in `Life`.

That is a long cycle, such as the year of hourly readings, and the level's own slow moves around its line.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cython.cimports.libc.math import cos, pi, sin

from streamtrack.forecasting.history import Life
from streamtrack.forecasting.seasons import Season, Series, find_periods, last_search, same_period, season_of

# A season of more recent blocks does not repeat often enough in them to be found. One that is expected needs less.
LONG, LONG_IF_EXPECTED = 155, 220
# Life's blocks beat against a short cycle, which looks like a long one with under this share of the variance.
FAINT = 0.1


class LongSeason:
    """Its places count in blocks of `width` from `start`. `block` is the width of a recent block."""

    def __init__(self, life: Life, given: Sequence[float], likely: Sequence[float], block: float) -> None:
        ages, means = life.table()[: last_search(life.size)].T
        self.start, self.width = ages[0], np.ptp(ages) / (len(ages) - 1)
        self.season: Season | None = None
        self.span, self.slow_variance = self.width * len(ages), 0.0
        if not self.span > 2 * LONG * block:
            return
        series = series_of(np.interp(self.start + self.width * np.arange(len(ages)), ages, means - means[0]))
        shortest, reached = LONG * block / self.width, LONG_IF_EXPECTED * block / self.width
        given, likely = [p / self.width for p in given], [p / self.width for p in likely]
        period, bins = max(find_periods(series, [p for p in given if p > reached], likely), default=(0.0, 0))
        series.remove_line()
        if period > shortest and period not in given:  # one with no wave of its own is several cycles of a shorter one
            variance = Season(series, period, bins).variance
            waves = [period / k for k in (1, 2, 3) if wave_variance(series, period / k) >= FAINT * variance]
            period = max(waves, default=0.0)
        if period > shortest and not same_period(period, [p for p in given + likely if p <= reached], series.size):
            self.season = season_of(series, period, bins)
            self.season.remove(series)
        self.slow_variance = variance_of_means(series, int(reached) + 1)

    def slow_variance_after(self, duration: float) -> float:
        """A random walk of this span has a fifteenth of its final variance around its line. It is trusted that far."""
        return 15 * self.slow_variance * min(duration / self.span, 1.0)

    def stands_out(self, variance: float) -> bool:
        """Whether there is a season, and it is not faint beside this variance of the recent blocks."""
        return self.season is not None and self.season.variance >= FAINT * variance


def wave_variance(series: Series, period: float) -> float:
    """Of the sine wave of this period in a series without gaps."""
    along = across = 0.0
    for i in range(series.size):
        along += series.values[i] * cos(2 * pi * i / period)
        across += series.values[i] * sin(2 * pi * i / period)
    return 2 * (along * along + across * across) / (series.size * series.size)


def variance_of_means(series: Series, length: int) -> float:
    """Of the means of stretches of this length, in which the shorter seasons cancel."""
    squares, stretches = 0.0, series.size // length
    for stretch in range(stretches):
        total = 0.0
        for i in range(stretch * length, (stretch + 1) * length):
            total += series.values[i]
        squares += total * total / (length * length)
    return squares / stretches if stretches else 0.0


def series_of(values: Any) -> Series:
    series = Series()
    series.size = len(values)
    for i in range(series.size):
        series.values[i] = values[i]
    return series
