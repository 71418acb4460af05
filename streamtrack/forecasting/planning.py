"""When to replace a unit, from its forecast and what a stop costs."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from streamtrack.errors import number

# The times that are tried lie at these probabilities of a failure, which crowd toward both ends.
CHANCES = 1 / (1 + np.exp(-np.linspace(-12, 9, 64)))
FINER = 33  # times tried between the neighbours of the best


class Replacement(NamedTuple):
    after: float  # from the latest reading; inf if it is cheapest to run until it fails
    cost_rate: float  # the mean cost per unit of time, over this unit's whole life
    risk: float  # that it fails first


def best_replacement(forecast: Any, planned: float, unplanned: float) -> Replacement:
    """Age replacement (Barlow and Hunter, 1960), with the unit's own law F of the time left. It minimises

    (planned (1 - F(t)) + unplanned F(t)) / (age + the integral of 1 - F from 0 to t)
    """
    planned, unplanned = number("planned", planned, positive=True), number("unplanned", unplanned, positive=True)
    times = np.unique([0.0, *(time for p in CHANCES if (time := forecast.quantile(p)) < inf)])

    def rates() -> tuple[Any, Any]:
        failed = np.array([forecast.cdf(time) for time in times])
        middles = np.array([forecast.cdf(time) for time in (times[1:] + times[:-1]) / 2])
        lived = np.cumsum(np.diff(times) * (1 - (failed[1:] + 4 * middles + failed[:-1]) / 6))  # Simpson's rule
        return (planned + (unplanned - planned) * failed) / (forecast.age + np.append(0, lived) + 1e-300), failed

    best = int(np.argmin(rates()[0]))
    times = np.union1d(times, np.linspace(times[max(best - 1, 0)], times[min(best + 1, len(times) - 1)], FINER))
    cost, failed = rates()
    best = int(np.argmin(cost))
    if failed[0] >= CHANCES[-1]:
        return Replacement(0.0, float(cost[0]), float(failed[0]))
    # Where a failure is mostly out of sight, or the last time is as cheap as any, a planned stop gains nothing.
    if forecast.never > 0.5 or cost[-1] <= cost[best] * (1 + 1e-6):
        return Replacement(inf, 0.0 if forecast.never > 0.5 else float(cost[-1]), 1 - forecast.never)
    return Replacement(float(times[best]), float(cost[best]), float(failed[best]))
