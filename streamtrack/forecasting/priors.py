"""What a forecast expects of a drift, beyond what the filter knows.

The filter is judged one reading ahead, and a forecast reaches much further. So it expects what wear usually does, which
is to head for the watched side and speed up. And it doubts that a passing slope will last.
"""

from cython.cimports.libc.math import erfc, exp, fabs, isnan, sqrt

from streamtrack.filters.base import Component
from streamtrack.forecasting.history import Recent

INFINITY = float("inf")
# Wear often speeds up before the readings can show it, so a forecast weighs the modes that grow this much more. A few
# readings fit some growth by chance, and far ahead any growth outruns all else: hence their weight at first.
FORESIGHT, FIRST_FORESIGHT, HALF_SEEN = 5.0, 0.2, 40.0  # half of it is reached after so many readings
TOWARD = 2.0  # people watch the side that a quantity creeps toward: the odds beforehand that a drift points that way
# The chance that a drift which has not grown so far now starts to: if it has been steady, and if it has been changing.
STEADY_ONSET, CHANGING_ONSET = 0.45, 0.7
DOUBLING = 0.7  # log 2: such a drift doubles in about the stream's age
ROUNDING = 1e-7  # of the way to the level. A constant signal still has drifts of the size of rounding errors
# As shares of the usual drift: one that is under the first has fallen behind, a standard error under the second is
# believed even so, and the usual drift itself is good to the third.
BEHIND, SURE, USUAL_SPREAD = 0.5, 0.1, 0.6
# A slope may be a passing one if it has lasted under this share of the history, or if the value has once fallen back
# by this share of its range. The two signs add up, and at twice that it surely is.
SHORT_LIVED, FALLEN_BACK = 0.15, 0.35
FURTHER = 0.45  # of that range: how much further a passing slope goes, as often as not
UNTRODDEN = 8.0  # the way counts in full once an eighth of it is beyond that range
# After n falls from about the same height, it turns there again with the chance (n + 1) / (n + 2), by Laplace's rule.
# The next turn may come further on by this share of the range over n^2, and by this many times the turns' own range.
TURN_SPREAD, TURN_SCATTER = 0.3, 2.0
PAST_TURN = 0.5  # of that spread: once the value is this far past the highest turn, the turns say nothing
SETBACK_NOISE = 3.0  # standard deviations of a reading, which the estimate may fall back by for no reason


def with_wear(
    components: list[Component], side: float, room: float, readings: float, interval: float
) -> list[Component]:
    """The components, reweighed and split. `side` is 1 where a level above is watched, -1 below, and 0 for a band."""
    ways, total, age = [], 0.0, readings * interval
    seen = readings * readings / (readings * readings + HALF_SEEN * HALF_SEEN)
    for weight, mean, variance, drift, rate, drift_variance, covariance, slope_noise, growth in components:
        if side != 0 and drift_variance > 0:  # the moments of the drift's law, tilted toward that side
            z = side * drift / sqrt(drift_variance)
            mass = 1 + (TOWARD - 1) * 0.5 * erfc(-z / sqrt(2.0))
            push = (TOWARD - 1) * 0.3989423 * exp(-0.5 * z * z) / mass
            kept = 1 - push * (push + z)
            weight, drift = weight * mass * 2 / (1 + TOWARD), drift + side * push * sqrt(drift_variance)
            drift_variance, covariance = drift_variance * kept, covariance * min(kept, 1.0)
        weight *= FIRST_FORESIGHT + FORESIGHT * seen if growth else 1.0
        onset = 0.0 if growth or not drift else seen * (CHANGING_ONSET if slope_noise else STEADY_ONSET)
        if (fabs(drift) + sqrt(drift_variance)) * age + sqrt(rate * age) <= ROUNDING * room:
            drift = rate = drift_variance = covariance = slope_noise = growth = onset = 0.0
        law = (mean, variance, drift, rate, drift_variance, covariance, slope_noise)
        ways.append((weight * (1 - onset), law, growth))
        if onset > 0:
            ways.append((weight * onset, law, DOUBLING / (age + 10 * interval)))
        total += weight
    return [Component._make((share / total, *law, grows)) for share, law, grows in ways]


def with_long_run(components: list[Component], usual: float, trust: float, plain: float) -> list[Component]:
    """Wear does not heal. An unsure drift that has fallen behind the `usual` one is drawn back toward it.

    As far as it is `plain` that the usual drift still holds, so is one that is sure of itself.
    """
    ways = []
    for weight, mean, variance, drift, rate, drift_variance, covariance, slope_noise, growth in components:
        behind = min(max(2 - drift / (BEHIND * usual), 0.0), 1.0)
        unsure = drift_variance / (drift_variance + SURE * SURE * usual * usual + 1e-300)
        pull = trust * behind * max(unsure, plain)
        drift, covariance = drift + pull * (usual - drift), (1 - pull) * covariance
        drift_variance += pull * (USUAL_SPREAD * USUAL_SPREAD * usual * usual - drift_variance)
        law = (mean, variance, drift, rate, drift_variance, covariance, (1 - pull) * slope_noise)
        ways.append(Component._make((weight, *law, growth)))
    return ways


def lasting(recent: Recent, estimate: float, slope: float, noise: float, side: float, room: float) -> float:
    """The chance that the value keeps on as it is going, for long enough to travel `room` toward `side`.

    A slope that the stream has had all along is trusted. A passing one reaches about half as far again as the value has
    ranged so far, as in Gott's rule:    P(it goes further than d) = reach^2 / (reach^2 + d^2)
    """
    lowest = highest = side * estimate
    fall = 0.0  # the largest against that side. The blocks are read from the latest back
    for row in range(recent.size - 1, -1, -1):
        value = side * recent.middle(row)
        if not isnan(value):
            lowest, highest = min(lowest, value), max(highest, value)
            fall = max(fall, value - lowest)
    extent, rise = highest - lowest, side * estimate - lowest
    if not (extent > 0 and room > 0):
        return 1.0
    passing = max(fall - SETBACK_NOISE * noise, 0.0) / (FALLEN_BACK * extent) - 1
    if side * slope > 0:
        passing = passing + SHORT_LIVED * (recent.size + 1) * recent.width * side * slope / (rise + 1e-300)
    reach = FURTHER * extent
    # It may well go where it has been.
    untrodden = max(side * estimate + room - highest, 0.0)
    way = min(room, UNTRODDEN * untrodden)
    return 1 - min(max(passing, 0.0), 1.0) * way * way / (way * way + reach * reach)


def turns_before(recent: Recent, estimate: float, noise: float, side: float, room: float) -> float:
    """The chance that the value turns where it has fallen back from before, short of `room` toward `side`."""
    now, toward = side * estimate, 1 if side > 0 else -1
    furthest = max(recent.furthest(toward, recent.size), now)
    extent = furthest + max(recent.furthest(-toward, recent.size), -now)
    if not (extent > 0 and room > 0):
        return 0.0
    setback = FALLEN_BACK * extent + SETBACK_NOISE * noise
    falling, extreme, top, turns, deepest, highest, lowest = False, -INFINITY, 0.0, 0.0, 0.0, -INFINITY, INFINITY
    for row in range(recent.size + 1):
        low = high = now
        if row < recent.size:
            low, high = -recent.reach(row, -toward), recent.reach(row, toward)
        if isnan(high):
            continue
        if falling and low > extreme + setback:
            falling, extreme = False, high
        elif falling:
            extreme = min(extreme, low)
            deepest = max(deepest, top - extreme)
        elif high < extreme - setback:
            falling, top, extreme, turns = True, extreme, low, turns + 1
            highest, lowest, deepest = max(highest, top), min(lowest, top), max(deepest, top - extreme)
        else:
            extreme = max(extreme, high)
    if turns == 0:
        return 0.0
    spread = TURN_SPREAD * extent / (turns * turns) + TURN_SCATTER * (highest - lowest) + SETBACK_NOISE * noise
    plain = min(max((deepest - SETBACK_NOISE * noise) / (FALLEN_BACK * extent) - 1, 0.0), 1.0)
    not_yet = min(max(1 - (now - highest) / (PAST_TURN * spread), 0.0), 1.0)
    untrodden = max(now + room - furthest, 0.0)
    return (turns + 1) / (turns + 2) * plain * not_yet * min(untrodden / spread, 1.0)
