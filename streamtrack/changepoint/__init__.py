"""When a signal changed: `locate` for a recording, `ChangeDetector` for a stream."""

from streamtrack.changepoint.events import ChangeEvent
from streamtrack.changepoint.online import ChangeDetector, ShiryaevDetector

__all__ = ["ChangeDetector", "ChangeEvent", "ShiryaevDetector"]
