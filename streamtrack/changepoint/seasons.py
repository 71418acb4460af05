"""What comes round every day, week or year, so that it is not reported as a change each time.

The readings, less their running mean over one period, are laid out with a row for each cycle. A harmonic of the period
counts as far as it is the same in every row. With c its Fourier coefficients in the m rows:

    F = m |mean c|^2 / var c            about 1 without a season, however the noise is correlated
    season = sum over the harmonics with F > KEPT of (1 - 1 / F) mean c
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamtrack.clock import Floats

CALENDAR = (86400.0, 7 * 86400.0, 365.25 * 86400)  # the periods that are tried for dates
FEWEST_CYCLES, FEWEST_GIVEN_CYCLES = 3, 2  # a season that is given need not prove itself
FEWEST_PHASES, MOST_PHASES = 4, 10_080  # of a cycle. The most gives a week its minutes
FALSE_SEASON = 1e-3  # the chance of finding one where there is none, roughly
KEPT = 3.0  # one harmonic in twenty passes this by chance
NEIGHBOURS = 2  # harmonics on each side that share a variance, since a few cycles tell it poorly
CLIP = 3.0  # a cycle counts with at most so many median deviations from the others, as one with a change in it does
REGULAR = 0.8  # spikes at one phase in this share of the cycles belong to the season, as a nightly job does
WILD = 10.0  # and with so many in the test for a season, since close clipping makes cycles look alike


def find_seasons(
    seconds: Floats, readings: Floats, sound: Floats, periods: Sequence[float], given: bool
) -> tuple[tuple[float, ...], Floats]:
    """The periods that show, and their sum at each time. `sound` is the readings with NaN for the spikes."""
    found: list[float] = []
    total = np.zeros(len(readings))
    for period in sorted(periods):
        season = _season(seconds - seconds[0], readings - total, sound - total, period, given, found)
        if season is not None:
            found.append(period)
            total += season
    return tuple(found), total


def _season(
    elapsed: Floats, readings: Floats, sound: Floats, period: float, given: bool, shorter: list[float]
) -> Floats | None:
    gaps, span = np.diff(elapsed), float(elapsed[-1])
    if span <= 0:
        return None
    step = max(float(np.median(gaps[gaps > 0])), span / (4 * len(elapsed)))  # bursts must not leave the table empty
    phases, fewest = min(round(period / step), MOST_PHASES), FEWEST_GIVEN_CYCLES if given else FEWEST_CYCLES
    if phases < (2 if given else FEWEST_PHASES) or span + 1.5 * step < fewest * period:
        return None
    cells = np.rint(elapsed * (phases / period)).astype(np.intp)
    read = ~np.isnan(readings)
    spiked, seen = (np.bincount(np.unique(cells[r]) % phases, minlength=phases) for r in (read & np.isnan(sound), read))
    regular = spiked >= np.maximum(FEWEST_CYCLES, REGULAR * seen)
    values = np.where(regular[cells % phases], readings, sound)
    table = _by_cycle(cells, values - _running_mean(elapsed, sound, period - step / 2), phases)
    cycles = np.count_nonzero(~np.isnan(table)) / phases
    if cycles < 0.9 * fewest:
        return None
    own = np.all([np.arange(1, phases // 2 + 1) % (period / other) != 0 for other in shorter], axis=0)
    if not (given or _is_evident(_harmonics(table, cycles, WILD)[1] * own, cycles)):  # a day's harmonics prove no week
        return None
    mean, ratios = _harmonics(table, cycles, CLIP)
    profile = np.fft.irfft(np.r_[0, np.where(ratios > KEPT, 1 - 1 / np.maximum(ratios, 1), 0) * mean], phases)
    season: Floats = np.interp(elapsed * (phases / period), np.arange(phases), profile, period=phases)
    return season


def _harmonics(table: Floats, cycles: float, clip: float) -> tuple[NDArray[np.complex128], Floats]:
    """The mean coefficient of each, and its F."""
    coefficients = np.fft.rfft(_clipped(table.copy(), clip))[:, 1:]
    mean = coefficients.mean(axis=0)
    scatter = (np.abs(coefficients - mean) ** 2).sum(axis=0) / (cycles - 1)
    return mean, cycles * np.abs(mean) ** 2 / np.maximum(_shared(scatter), 1e-24 * np.abs(mean).max() ** 2 + 1e-300)


def _running_mean(elapsed: Floats, values: Floats, width: float) -> Floats:
    """Over a whole period, so that no season is left in it. Near the ends, the nearest such mean goes on straight."""
    seen = ~np.isnan(values)
    times, origin = elapsed[seen], values[seen][0]
    sums = np.r_[0, np.cumsum(values[seen] - origin)]
    starts = np.clip(elapsed - width / 2, 0, elapsed[-1] - width)
    first, stop = np.searchsorted(times, starts), np.searchsorted(times, starts + width, "right")
    with np.errstate(invalid="ignore"):
        means: Floats = (sums[stop] - sums[first]) / (stop - first)
    later = np.searchsorted(starts, starts + width).clip(max=len(starts) - 1)
    whole = starts[later] - starts >= width / 2
    slopes = (means[later] - means)[whole] / (starts[later] - starts)[whole]
    slope = np.median(slopes[~np.isnan(slopes)]) if not np.isnan(slopes).all() else 0.0
    means += origin + slope * (elapsed - starts - width / 2)
    return means


def _by_cycle(cells: NDArray[np.intp], values: Floats, phases: int) -> Floats:
    """The mean in each cycle and phase, or NaN."""
    seen, size = ~np.isnan(values), (cells[-1] // phases + 1) * phases
    with np.errstate(invalid="ignore"):
        means: Floats = np.bincount(cells[seen], values[seen], size) / np.bincount(cells[seen], minlength=size)
    return means.reshape(-1, phases)


def _clipped(table: Floats, clip: float) -> Floats:
    """With each cell drawn in toward the median of its phase, and an empty one put at the mean of the rest."""
    phases, counts = np.arange(table.shape[1]), np.count_nonzero(~np.isnan(table), axis=0)
    known = counts >= np.clip(np.median(counts), 1, FEWEST_CYCLES)  # of two cells, neither can be called the wild one
    table[:, ~known] = np.nan
    cells = table[:, known]
    usual = np.nanmedian(cells, axis=0)
    offs = np.abs(cells - usual)
    reach = clip * np.maximum(np.nanmedian(offs, axis=0), np.nanmedian(offs))
    table[:, known] = cells = np.clip(cells, usual - reach, usual + reach)
    means = np.interp(phases, phases[known], np.nanmean(cells, axis=0), period=len(phases))
    return np.where(np.isnan(table), means, table)


def _shared(scatter: Floats) -> Floats:
    """No less than its own, since that of slow noise falls steeply from one harmonic to the next."""
    window = np.ones(2 * NEIGHBOURS + 1) / (2 * NEIGHBOURS + 1)
    shared: Floats = np.maximum(scatter, np.convolve(np.pad(scatter, NEIGHBOURS, "reflect"), window, "valid"))
    return shared


def _is_evident(ratios: Floats, cycles: float) -> bool:
    """F with 2 and 2k degrees of freedom passes x with the chance (1 + x / k)^-k. Harmonic h risks a share 1 / h^2."""
    freedom = (cycles - 1) * min(NEIGHBOURS + 1, len(ratios))
    allowed = FALSE_SEASON * 6 / math.pi**2 / np.arange(1, len(ratios) + 1) ** 2
    return bool((freedom * np.log1p(ratios / freedom) > -np.log(allowed)).any())
