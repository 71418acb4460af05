"""How near each tracker is to its limit."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from streamtrack.clock import Time


@dataclass(frozen=True, slots=True)
class Standing:
    """One row of a ranking. `pandas.DataFrame(rows)` makes a table of them. Durations count from `time`."""

    key: Any
    time: Time | None  # of the latest reading
    alarmed: bool
    estimate: float
    std: float
    time_left: float  # the median; inf if it more likely never crosses, NaN without a reading
    soonest: float  # the 90% interval
    latest: float
    never: float


def standing_of(tracker: Any) -> Standing:
    left, soonest, latest, never = math.nan, math.nan, math.nan, math.nan
    if not math.isnan(tracker.estimate):
        forecast = tracker.forecast()
        left, (soonest, latest), never = forecast.quantile(0.5), forecast.interval(0.9), forecast.never
    return Standing(
        tracker.key, tracker.time, tracker.alarmed, tracker.estimate, tracker.std, left, soonest, latest, never
    )


def rank(trackers: Iterable[Any], limit: int | None = None) -> list[Standing]:
    """Alarmed units first, then by time left. Ties go to the one with less room, and units without data come last."""

    def urgency(tracker: Any) -> tuple[int, float, float]:
        if math.isnan(tracker.estimate):
            return 2, 0.0, 0.0
        room = min(tracker.rule.above - tracker.estimate, tracker.estimate - tracker.rule.below)
        return not tracker.alarmed, tracker.forecast().quantile(0.5), room

    nearest = sorted(trackers, key=urgency) if limit is None else heapq.nsmallest(limit, trackers, key=urgency)
    return [standing_of(tracker) for tracker in nearest]
