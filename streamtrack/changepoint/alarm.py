"""What `ChangeDetector` works out only now and then: its threshold, and the date and size of a change."""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from streamtrack.changepoint.evidence import Splits

RIVAL = 2.0  # a split within this much log likelihood of the best belongs in the interval
MARGIN = 3.0  # in units of (noise / size)^2 readings: how far likely splits reach past the hull's vertices


def threshold_for(readings: float) -> float:
    """The evidence that pure noise reaches once in so many readings. Fitted to simulations of Gaussian noise."""
    return math.log(readings) + 0.1


def median(values: list[float]) -> float:
    """The lower median, which is always one of the values."""
    return sorted(values)[(len(values) - 1) // 2]


def describe(splits: "Splits") -> tuple[float, float, float, float]:
    """The time of the best split, the earliest and latest likely times, and the shift."""
    hull, n = splits.hull, splits.n
    k, before, time = hull[splits.best : splits.best + 3]
    size = (splits.total - before) / (n - k) - before / k
    gain = splits.gain(splits.best)
    discount = splits.correlation_discount(gain)
    top = splits.score(splits.best)
    rivals = [hull[at] for at in splits.vertices() if (top - splits.score(at)) * discount <= RIVAL]
    margin = MARGIN * max(splits.squares - gain, 0.0) / (n * size * size * discount)
    known = sorted({(hull[at], hull[at + 2]) for at in splits.vertices()})
    ends = [max(round(min(rivals) - margin), 1), min(round(max(rivals) + margin), n - 1)]
    earliest, latest = np.interp(ends, *zip(*known, strict=True)).tolist()
    return time, earliest, latest, size
