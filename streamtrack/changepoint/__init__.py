"""When a signal changed: `locate` for a recording, `ChangeDetector` for a stream."""

from streamtrack.changepoint.events import ChangeEvent
from streamtrack.changepoint.functionals import Estimates
from streamtrack.changepoint.offline import locate
from streamtrack.changepoint.online import ChangeDetector, ShiryaevDetector
from streamtrack.changepoint.result import Change
from streamtrack.changepoint.segments import Basis, Curve, Known, Polynomial

__all__ = [
    "Basis",
    "Change",
    "ChangeDetector",
    "ChangeEvent",
    "Curve",
    "Estimates",
    "Known",
    "Polynomial",
    "ShiryaevDetector",
    "locate",
]
