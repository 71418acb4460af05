"""What the live table and the metrics show. A forecast is dear, so one is made only when it is looked at."""

import heapq
import math
import time
from typing import Any

from streamtrack.adapters.live.monitor import Monitor


def nearest(monitor: Monitor, limit: int) -> list[Any]:
    """The trackers nearest to their limit by a rough measure: the alarmed, then by room over slope, then by room."""

    def urgency(tracker: Any) -> tuple[int, float, float]:
        estimate, slope = tracker.estimate, tracker.slope
        if math.isnan(estimate):
            return 2, 0.0, 0.0
        up, down = tracker.rule.above - estimate, estimate - tracker.rule.below
        left = up / slope if slope > 0 else down / -slope if slope < 0 else math.inf
        return not tracker.alarmed, left, min(up, down)

    with monitor.lock:
        trackers = list(monitor.fleet.detectors.values())
        return trackers if len(trackers) <= limit else heapq.nsmallest(limit, trackers, key=urgency)


class TimesLeft:
    """The median time left of many trackers. Within a budget of time, the stalest are worked out anew."""

    def __init__(self, monitor: Monitor, budget: float) -> None:
        self.monitor, self.budget = monitor, budget
        self._known: dict[Any, tuple[float, int, float]] = {}  # when it was made, after how many readings, its value

    def of(self, trackers: list[Any]) -> dict[Any, float]:
        """By key. One that has had no turn yet is left out."""
        known = {tracker: self._known[tracker] for tracker in trackers if tracker in self._known}
        stale = [tracker for tracker in trackers if tracker not in known or known[tracker][1] != tracker.count]
        stale.sort(key=lambda tracker: known[tracker][0] if tracker in known else -math.inf)
        deadline = time.monotonic() + self.budget
        for tracker in stale:
            if (now := time.monotonic()) > deadline:
                break
            with self.monitor.lock:
                if not math.isnan(tracker.estimate):
                    known[tracker] = now, tracker.count, tracker.forecast().quantile(0.5)
        self._known = known
        return {tracker.key: left for tracker, (_, _, left) in known.items()}
