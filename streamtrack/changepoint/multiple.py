"""Every change in a recording: of level, of slope and of spread.

    seasons     what comes round every day, week or year is taken out                            seasons.py
    survey      spikes are set aside, and differences give a first guess of the noise            noise.py
    select      the signal is cut into levels and lines, unless it is a random walk              selection.py, walk.py
    spreads     what that leaves is cut into stretches of equal noise                            spread.py
    place       each change gets the posterior of its position between its neighbours            placement.py

Where the noise changes, the middle three are done again with each stretch judged and weighted by its own noise.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamtrack.changepoint import noise
from streamtrack.changepoint.placement import Placer
from streamtrack.changepoint.position import read_recording
from streamtrack.changepoint.seasons import CALENDAR, find_seasons
from streamtrack.changepoint.segmentation import Segmentation
from streamtrack.changepoint.selection import SHORTEST, SLOWEST, price_of_change, select, unless_walk
from streamtrack.changepoint.series import Series
from streamtrack.changepoint.spread import QUIETEST, SpreadChange, find_spreads
from streamtrack.clock import Floats, Timeline
from streamtrack.errors import InputError, number

ROUNDS = 3  # at most. The second is nearly always the last
PRECISION = 1e-14  # of the readings' size: what floating point may leave of a signal without noise
SMALLEST = 1e-140  # noise whose square is still a number


def segment(y: Any, t: Any = None, *, seasons: Sequence[float] | None = None) -> Segmentation:
    """Find every change in the readings `y`, taken at the times or dates `t`. None and NaN are missing readings.

    `seasons` are the periods of cycles that are no changes, in seconds for dates. By default a day, a week and a year
    are looked for where there are dates.

    >>> import numpy as np
    >>> noise = np.random.default_rng(1).normal(size=600) * np.repeat([1, 4], [450, 150])
    >>> y = np.repeat([0, 5, 0], [100, 200, 300]) + noise
    >>> [(change.kind, change.position) for change in segment(y).changes]
    [('level', 100), ('level', 300), ('spread', 449)]
    """
    readings, times = read_recording(y, t)
    n, count = len(readings), len(readings) - int(np.count_nonzero(np.isnan(readings)))
    if count < SHORTEST:
        raise InputError(f"a search for changes needs at least {SHORTEST} readings that are not missing, not {count}")
    given = None if seasons is None else tuple(number("a season", period, positive=True) for period in seasons)
    if given == () or (given is None and not times.clock.dated):
        return _search(readings, times, (), np.zeros(n), given)
    sound, tried = _without(readings, noise.survey(readings).spikes), given or CALENDAR
    found = _search(readings, times, *find_seasons(times.seconds, readings, sound, tried, bool(given)), given)
    # A change blurs the seasons of the cycle that it falls in, so they are told again without it.
    for _ in range(ROUNDS):
        if not (found.seasons and found.positions):
            break
        signal = found.fitted - found.seasonal
        seasonal = find_seasons(times.seconds, readings - signal, sound - signal, found.seasons, True)[1]
        before, found = found, _search(readings, times, found.seasons, seasonal, given)
        if len(found.positions) >= len(before.positions):
            break
    return found


def _search(
    recorded: Floats, times: Timeline, periods: tuple[float, ...], seasonal: Floats, given: tuple[float, ...] | None
) -> Segmentation:
    readings = recorded - seasonal if periods else recorded
    n, count = len(readings), len(readings) - int(np.count_nonzero(np.isnan(readings)))
    edges = [0, n]
    spreads: list[SpreadChange] = []
    for _ in range(ROUNDS):
        spikes, precision, jitter, least = _survey(readings, edges)
        price = price_of_change(count, len(spikes))
        series = Series(times.seconds, _without(readings, spikes), precision)
        signal = select(series, jitter**2, least**2, price)
        if not spreads:  # the readings all weigh alike
            signal = unless_walk(series, signal, least**2, price)
        phi = noise.believed(signal.autocorrelation, count)
        if signal.autocorrelation > SLOWEST:  # this is signal that the lines have not caught, and has no spread
            break
        spreads = find_spreads(readings, times, precision, signal, phi, least, price)
        if len(spreads) == len(edges) - 2:
            break
        edges = [0, *sorted({spread.mle for spread in spreads}), n]
    placer = Placer(series, signal.cost, signal.variance, min(phi, SLOWEST), SHORTEST)
    if phi:  # sudden moves now count too
        placer.settle(signal.segments)
    return Segmentation(
        readings=recorded,
        times=times,
        spikes=spikes,
        correlation=phi,
        seasons=periods,
        seasonal=seasonal,
        _asked=given,
        _signal=signal,
        _placer=placer,
        _spreads=spreads,
    )


def _survey(readings: Floats, edges: list[int]) -> tuple[NDArray[np.intp], Floats, float, float]:
    """The spikes, and the least noise over each reading's. Then that least noise, and what rounding alone gives."""
    found = [noise.survey(readings[rows]) for rows in map(slice, edges, edges[1:])]
    spikes = np.concatenate([start + each.spikes for start, each in zip(edges, found, strict=False)])
    # Rounding to a step adds step^2 / 12 to the variance, even where the readings stand still.
    least = min((each.resolution for each in found if each.resolution), default=0.0) / math.sqrt(12)
    least = max(least, PRECISION * max(each.magnitude for each in found), SMALLEST)
    jitters = np.array([each.jitter for each in found])
    jitters = np.maximum(jitters, max(least, QUIETEST * jitters.max()))
    precision = np.repeat(jitters.min() / jitters, np.diff(edges)) if len(found) > 1 else 1.0
    return spikes, np.broadcast_to(precision, readings.shape), float(jitters.min()), least


def _without(readings: Floats, spikes: NDArray[np.intp]) -> Floats:
    if not len(spikes):
        return readings
    kept = readings.copy()
    kept[spikes] = np.nan
    return kept
