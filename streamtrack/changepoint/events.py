"""What online change detectors return."""

from dataclasses import dataclass
from typing import Any

from streamtrack.clock import Time


@dataclass(frozen=True, slots=True)
class ChangeEvent:
    """A signal has changed. A change is dated by the last reading before it, as `locate` dates it."""

    time: Time  # when the detector fired, written as the reading's time was
    change_time: Time  # when the change most likely happened
    interval: tuple[Time, Time]  # holds the true `change_time` about nine times in ten, ends included
    size: float  # the new level minus the old, or the new drift minus the old per unit of time
    key: Any = None
