"""From the fields of format 1 to today's."""

from collections.abc import Sequence
from typing import Any

from streamtrack.state import codec, format1


def from_format1(detector: Any, numbers: Sequence[float]) -> codec.Fields:
    """The fields of `detector` that carry on from a row of format 1."""
    return codec.split(format1.lengths(detector.KIND, detector.settings()), numbers)
