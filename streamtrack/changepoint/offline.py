"""One change in a recording: the maximum-likelihood position, and the posterior.

After F. Enikeeva, "On two estimates related to the change-point problem". With flat priors on the segments'
parameters, RSS(k) the least residual sum of squares for a change after reading k, and D(k) the product of the two
Gram determinants:

    log P(k) = log prior(k) - log D(k) / 2 - RSS(k) / (2 sigma^2)            if sigma is known
    log P(k) = log prior(k) - log D(k) / 2 - (n - p) / 2 * log RSS(k)        if not, with the prior 1 / sigma
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamtrack.changepoint import noise
from streamtrack.changepoint.result import Change
from streamtrack.changepoint.scan import CurvedSide, Scan, Side, extent, make_side, two_constants, unknowns
from streamtrack.changepoint.segments import Polynomial, Segment, evaluate, read_segment
from streamtrack.clock import Floats, Timeline, read_times
from streamtrack.errors import InputError, number
from streamtrack.readings import read_readings, sliceable

REFINEMENTS = 3  # rounds, each of which can make a curve's grid twenty times as fine


def locate(
    y: Any,
    sigma: float | None = None,
    *,
    t: Any = None,
    before: Any = "constant",
    after: Any = "constant",
    prior: Any = None,
    robust: bool | None = None,
) -> Change:
    """Find the one change in the readings `y`, taken at the times or dates `t`. None and NaN are missing readings.

    `sigma` is the noise's standard deviation, if known. `before` and `after` are each "constant", "line", a known
    number or function of time, or a `Polynomial`, `Basis` or `Curve`. `prior` weighs a change after each reading: a
    column, or a function of time. `robust` sets spikes aside and widens the posterior if the noise is clearly
    correlated; it is on unless `sigma` is given.

    >>> import numpy as np
    >>> change = locate(np.random.default_rng(1).normal(size=200) + np.repeat([0, 1], [120, 80]))
    >>> change.mle, round(change.bayes, 1), change.interval(0.9), change.p_value < 0.001
    (123, 121.1, (116, 124), True)
    """
    readings = read_readings(sliceable("readings", y)).copy()  # the result works some things out later
    if not len(readings):
        raise InputError("there are no readings")
    times = _read_times(t, len(readings))
    sigma = None if sigma is None else number("sigma", sigma, least=1e-60)
    segments = read_segment("before", before), read_segment("after", after)
    robust = sigma is None if robust is None else robust
    seconds = times.seconds - times.seconds[0] if times.clock.dated else times.seconds
    weights = None if prior is None else _read_prior(prior, seconds)
    fit = partial(_fit, readings, times, seconds, segments, sigma, weights, robust)
    spikes = noise.find_spikes(readings) if robust else np.empty(0, np.intp)
    change, fitting = fit(spikes)
    # A sharp peak of the signal itself looks like a spike until the segments are known.
    return fit(spikes[~fitting])[0] if fitting.any() else change


def _fit(
    readings: Floats,
    times: Timeline,
    seconds: Floats,
    segments: tuple[Segment, Segment],
    sigma: float | None,
    weights: Floats | None,
    robust: bool,
    spikes: NDArray[np.intp],
) -> tuple[Change, NDArray[np.bool_]]:
    """The change without these spikes, and which of them agree with it after all."""
    n = len(readings)
    seen = readings == readings
    seen[spikes] = False
    count, parameters = int(np.count_nonzero(seen)), sum(map(unknowns, segments))
    fewest = [max(unknowns(segment), 1) for segment in segments]
    needed = max(sum(fewest), parameters + (sigma is None))
    if count < needed:
        raise InputError(f"these segments need at least {needed} readings that are not missing, and there are {count}")

    values = readings if count == n else np.where(seen, readings, 0.0)
    sides = [make_side(segment, seconds, values, seen, step) for segment, step in zip(segments, (1, -1), strict=True)]
    for rounds_left in range(REFINEMENTS if any(isinstance(side, CurvedSide) for side in sides) else 0, -1, -1):
        rss, log_det, rounding = _scan(sides, seen, fewest)
        mle = int(np.argmin(rss)) + 1
        variance = float(rss[mle - 1]) / (count - parameters) if sigma is None else sigma**2
        if rounds_left:
            pairs = zip(sides, (mle, n - mle), strict=True)
            sides = [side if isinstance(side, Side) else side.refined(size, variance) for side, size in pairs]

    (first, early), (second, late) = sides[0].fit(mle), sides[1].fit(n - mle)
    fitted = np.concatenate([early[:mle], late[mle:]])
    residuals = values - fitted if count == n else (values - fitted)[seen]
    correlation = noise.correlation(residuals) if robust and rss[mle - 1] > rounding else 0.0
    spread = sigma or float(np.sqrt(np.einsum("i,i", residuals, residuals) / (count - parameters)))
    inflation = (1 + correlation) / (1 - correlation)  # of the variance of a long sum
    log_likelihood = residuals if count == n else np.empty(n)  # fresh memory costs as much as the arithmetic does
    if sigma is None:
        np.log(rss, out=log_likelihood[1:])
        log_likelihood[1:] *= (parameters - count) / (2 * inflation)
    else:
        log_likelihood[1:] = (rss - rss[mle - 1]) / (-2 * variance * inflation)
    near = (spikes >= mle) & (spikes < mle + noise.REACH)  # these may belong to either segment
    misses = np.abs(readings[spikes] - np.array([fitted[spikes], np.where(near, early[spikes], np.inf)]))
    change = Change(
        mle=mle,
        posterior=_posterior(log_likelihood, log_det, weights),
        before=first,
        after=second,
        size=float(late[mle - 1] - early[mle - 1]),
        sigma=spread,
        correlation=correlation,
        spikes=spikes,
        readings=readings,
        times=times,
        fitted=fitted,
        _sides=(sides[0], sides[1]),
        _scatter=np.multiply(rss, inflation, out=rss)
        if sigma is None
        else np.broadcast_to(variance * inflation, rss.shape),
        _freedom=count - parameters if sigma is None else None,
    )
    return change, misses.min(axis=0) <= 3 * spread


def _scan(sides: list[Side | CurvedSide], seen: NDArray[np.bool_], fewest: list[int]) -> tuple[Floats, Floats, float]:
    """RSS(k) and log D(k) for k from 1 to n - 1, both inf where k is impossible, and the least RSS believed."""
    if isinstance(sides[0], Side) and all(getattr(side, "segment", None) == Polynomial(0) for side in sides):
        both = two_constants(sides[0].y, seen)
    else:
        early, late = sides[0].scan(), sides[1].scan()
        rss, log_det = early.rss[:-1] + late.rss[-2::-1], early.log_det[:-1] + late.log_det[-2::-1]
        places = np.flatnonzero(seen)
        log_det[: places[fewest[0] - 1]] = log_det[places[-fewest[1]] :] = np.inf
        both = Scan(rss, log_det, max(early.rounding, late.rounding))
    impossible = both.log_det == np.inf
    if impossible.all():
        raise InputError("no position of the change leaves enough distinct times on both sides to fit the segments")
    both.rss[impossible] = np.inf
    rounding = max(both.rounding, 1e-300)
    return np.maximum(both.rss, rounding, out=both.rss), both.log_det, rounding


def _posterior(logs: Floats, log_det: Floats, weights: Floats | None) -> Floats:
    """Turn the log likelihood of positions 0 to n - 1 into their posterior, in place."""
    logs[0] = -np.inf
    log_det *= 0.5
    logs[1:] -= log_det
    if weights is not None:
        with np.errstate(divide="ignore"):
            logs[1:] += np.log(weights)
    top = logs.max()
    if top == -np.inf:
        raise InputError("the prior is 0 at every position that the change could have")
    rows = extent(logs > top - 700)  # the rest would underflow, which is slow
    logs[: rows.start] = logs[rows.stop :] = 0
    likely = logs[rows]
    likely -= top
    likely[likely < -700] = -np.inf
    np.exp(likely, out=likely)
    likely /= likely.sum()
    return logs


def _read_times(t: Any, n: int) -> Timeline:
    if t is None:
        return Timeline(np.arange(1.0, n + 1))
    times = read_times(sliceable("times", t))
    if len(times) != n:
        raise InputError(f"there are {n} readings but {len(times)} times")
    for at in np.flatnonzero(np.diff(times.seconds) < 0)[:1]:
        raise InputError(f"at index {at + 1}: time steps back, {times.clock.from_to(*times.seconds[at : at + 2])}")
    return times


def _read_prior(prior: Any, t: Floats) -> Floats:
    """A weight for a change after each reading but the last. A column may have one for the last too."""
    if np.shape(prior) == t.shape:
        prior = np.asarray(prior)[:-1]
    weights = evaluate("the prior", prior, t[:-1])
    if weights.min() < 0:
        raise InputError(f"the prior must not be negative, and is {weights.min():g} at index {weights.argmin()}")
    return weights
