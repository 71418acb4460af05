"""Which trackers are the most urgent, found without forecasting them all.

It is a branch and bound: units are forecast in the order of `Tracker.least_time_left`, until that is later than the
forecasts of those found. Where hardly any unit is heading for its level, the bound never gets so far. The search then
gives up on the remote units, which cannot be due within half of their age, once many in a row have changed nothing.
"""

import heapq
import math
from bisect import insort
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

from streamtrack.clock import Time, read_time

PATIENCE = 2000  # forecasts, which take a few tenths of a second. No more units than this are simply all forecast
REMOTE = 0.5  # of a unit's age: as far ahead as a warning looks

# Less is more urgent: alarmed, armed or without data; the time left; when it fired; the room; its place in the list.
Urgency: TypeAlias = tuple[int, float, float, float, int]
room_of = itemgetter(3)


def median_time_left(tracker: Any) -> float:
    return float(tracker.forecast().quantile(0.5))


def by_urgency(
    trackers: Sequence[Any],
    limit: int | None,
    fired: Mapping[Any, Time] | None,
    time_left: Callable[[Any], float] = median_time_left,
    patience: int = PATIENCE,
) -> list[Any]:
    """The trackers that it had to look at to find the `limit` most urgent, in order. Those come first.

    Given the time at which each key last `fired`, the units that have crossed come in that order.
    """

    def urgency(place: int, time_of: Callable[[Any], float]) -> Urgency:
        tracker = trackers[place]
        estimate, rule = tracker.estimate, tracker.rule
        if math.isnan(estimate):
            return 2, 0.0, 0.0, math.inf, place
        room = min(rule.above - estimate, estimate - rule.below)
        if fired is None or not tracker.crossed:
            return not tracker.alarmed, time_of(tracker), 0.0, room, place
        return 0, -1.0, read_time(fired[tracker.key])[0] if tracker.key in fired else -math.inf, room, place

    if limit is None or len(trackers) <= max(limit, patience):
        found = sorted([urgency(place, time_left) for place in range(len(trackers))])
        return [trackers[each[-1]] for each in found]
    if limit <= 0:
        return []
    least = type(trackers[0]).least_time_left
    bounds = [urgency(place, least) for place in range(len(trackers))]
    # Among units that never cross the room decides, so the search begins with those that have least.
    begun = {bound[-1] for bound in heapq.nsmallest(limit, bounds, key=room_of)}
    leaders, others, in_vain = sorted([urgency(place, time_left) for place in begun]), [], 0
    for bound in sorted(bounds):
        if bound > leaders[-1]:
            break
        remote = bound[1] > REMOTE * trackers[bound[-1]].filter.age
        if bound[-1] in begun or (remote and in_vain >= patience):
            continue
        found_now = urgency(bound[-1], time_left)
        in_vain = 0 if found_now < leaders[-1] and found_now[1] < math.inf else in_vain + remote
        insort(leaders, found_now)
        others.append(leaders.pop())
    return [trackers[each[-1]] for each in leaders + sorted(others)]
