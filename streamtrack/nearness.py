"""A time that the median time left is not under, at a small part of a forecast's cost.

A ranking needs it to know which units it can pass over. It takes the boldest view of each source of futures:

    the filter     speed = drift + its standard deviation + 2 rate / room, from the near edge of the estimate
    the history    the value may return at once to its furthest so far, and go on by twice its range in each such span

and lets both grow as wear does:    time = log(1 + growth room / speed) / growth
"""

from cython.cimports.libc.math import log1p, sqrt

from streamtrack.crossing.passage import Passage
from streamtrack.filters.base import Belief, Filter
from streamtrack.filters.screen import Screen
from streamtrack.forecasting.history import History
from streamtrack.rule import Rule

INFINITY = float("inf")
ONSET = 0.7  # log 2: a forecast lets any drift that was learned double in the stream's age
MOSTLY_ALIVE = 0.9  # a greater chance that it has crossed already may bring the median anywhere
# On flat, rising, wandering, seasonal and bending streams the time above was at most 2.1 medians.
MARGIN = 3.0


def least_time_left(
    rule: Rule, source: Filter, screen: Screen | None, history: History | None, passage: Passage | None
) -> float:
    """It takes what `forecast_of` does. A model of wear can foresee a knee that no reading shows, so there it is 0."""
    if rule.wear is not None or (passage is not None and passage.alive < MOSTLY_ALIVE):
        return 0.0
    belief = Belief.__new__(Belief)
    source.describe(belief)
    blur = sqrt(belief.variance) if belief.variance < INFINITY else 0.0
    jump = 0.0 if screen is None or screen.run == 0 else screen.window.values[0] - source.error() - source.mean
    up = time_to(rule.above - source.mean - blur - max(jump, 0.0), 1, source, history)
    down = time_to(source.mean - rule.below - blur + min(jump, 0.0), -1, source, history)
    return min(up, down) / MARGIN


def time_to(room: float, side: int, source: Filter, history: History | None) -> float:
    if not 0 < room < INFINITY:
        return max(room, 0.0)
    spread = source.drift_std()
    if spread == INFINITY:  # nothing is known of the drift, so it may get there at once
        spread = room / min(source.unit(), 1.0)
    speed = max(side * source.drift_now(), 0.0) + spread + 2 * source.hidden_rate() / room
    if not source.has_free_drift():
        return travel(room, speed, 0.0)
    onset = ONSET / (source.readings() * source.unit())
    time = travel(room, speed, onset + source.growth())
    if history is None or history.recent.size == 0:
        return time
    recent = history.recent
    ahead = max(recent.furthest(side, recent.size), side * source.mean)
    behind = max(recent.furthest(-side, recent.size), -side * source.mean)
    beyond = max(room - (ahead - side * source.mean), 0.0)
    return min(time, travel(beyond, 2 * (ahead + behind) / (recent.size * recent.width), onset))


def travel(room: float, speed: float, growth: float) -> float:
    if not speed > 0:
        return INFINITY
    return log1p(growth * room / speed) / growth if growth > 0 else room / speed
