"""What detectors return."""

from dataclasses import dataclass
from typing import Any, Literal

from streamtrack.clock import Time


@dataclass(frozen=True, slots=True)
class StopEvent:
    """The hidden value has crossed a level, or with `lead` is about to; or an alarm has cleared."""

    time: Time  # written as the reading's time was
    level: float  # for a band, the side that was crossed
    estimate: float  # the hidden value at that time
    reading: float | None  # None if the reading was missing
    key: Any = None
    kind: Literal["warning", "crossed", "cleared"] = "crossed"
