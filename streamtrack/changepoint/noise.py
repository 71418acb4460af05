"""The two ways in which real noise most often differs from the model's: spikes, and correlation."""

import math

import numpy as np
from numpy.typing import NDArray

from streamtrack.changepoint.evidence import correlation_discount
from streamtrack.clock import Floats
from streamtrack.filters.window import gate

FEWEST = 16  # readings, under which the noise cannot be told well enough to call one of them a spike
REACH = 3  # a spike is judged against this many readings on either side, and a run of up to so many is one too
SCATTER = 1.2  # of a reading about that median, over the noise's standard deviation
EFFICIENCY = 0.5  # a quantile of differences tells the noise about as well as the variance of half as many readings


def find_spikes(y: Floats) -> NDArray[np.intp]:
    """Where readings stand far out from the median of their neighbours. Steps and trends leave that median alone."""
    if (missing := np.isnan(y)).any():
        return np.flatnonzero(~missing)[find_spikes(y[~missing])]
    n = len(y)
    if n < FEWEST:
        return np.empty(0, np.intp)
    moves = np.diff(y)
    sample = np.sort(moves[:: 1 + 2 * (n // 4000)])
    slope = sample[len(sample) // 2]
    moves = np.abs(np.subtract(moves, slope, out=moves), out=moves)
    sample = np.sort(np.abs(sample - slope))
    typical = sample[int(0.7 * len(sample))] / 1.466  # the standard deviation, if the noise is Gaussian
    if typical == 0 and np.count_nonzero(moves) <= 2:
        return np.empty(0, np.intp)  # a noiseless step or blip
    # Coarse readings move by whole steps of their last digit, and one such step is not a spike.
    resolution = moves[moves > 0].min() if sample[len(sample) // 10] == 0 else 0.0
    limit = max(SCATTER * gate(EFFICIENCY * n) * typical, 2.5 * resolution)
    edges = np.flatnonzero(moves > 0.85 * limit)
    suspects = np.unique(np.clip(edges[:, None] + np.arange(1 - REACH, REACH + 1), 0, n - 1))
    # Mirrored ends: one wild reading there is a spike, and two or more are a change.
    around = suspects[:, None] + np.arange(-REACH, REACH + 1)
    around = np.minimum(np.maximum(around, -1 - around), 2 * n - 1 - around)
    windows = y[around] - slope * (around - suspects[:, None])
    return np.extract(np.abs(y[suspects] - np.sort(windows)[:, REACH]) > limit, suspects)


def correlation(residuals: Floats) -> float:
    """The residuals' lag-one correlation if it is clearly above 0, and otherwise 0."""
    n, squares = len(residuals), float(np.einsum("i,i", residuals, residuals))
    if n < FEWEST or squares == 0:
        return 0.0
    phi = float(np.einsum("i,i", residuals[1:], residuals[:-1])) / squares
    if phi < 3.3 / math.sqrt(n):
        return 0.0
    return min(phi + (2 + 5 * phi) / n, 0.99)  # fitting two segments biases it low


def discounts(n: int, squares: Floats, rest: Floats, steps: Floats) -> Floats:
    """`correlation_discount` for many series. A test must hold its level, so correlation is believed at no cost."""
    sums = zip(squares.tolist(), rest.tolist(), steps.tolist(), strict=True)
    return np.array([correlation_discount(n, *row, 0.0) for row in sums])
