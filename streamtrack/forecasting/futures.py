"""What a source of futures gives to a forecast."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from streamtrack.clock import Floats

if TYPE_CHECKING:
    from streamtrack.filters.base import Filter
    from streamtrack.filters.screen import Screen
    from streamtrack.forecasting.history import History
    from streamtrack.rule import Rule

Forecaster: TypeAlias = Callable[["Rule", "Filter", "Screen | None", "History | None"], "Futures | None"]


class Futures:
    """Weighted paths of the hidden value from now on. The paths do not depend on the level that they are held against.

    To add a source, subclass this, write a `Forecaster` that makes one, and list that in `sources.FORECASTERS`.
    """

    weight: float  # its share of the forecast
    pace: float  # a typical time to the level, where the search for a quantile can start

    def outlives_level(self) -> bool:
        """Whether its paths go on although the filter's estimate is past the level."""
        return False

    def is_out_of_range(self) -> bool:
        """Whether the stream reads unlike those that it learned from."""
        return False

    def crossed_by(self, duration: float) -> float:
        """The share of the paths that reach the level within this time, which may be infinite."""
        raise NotImplementedError

    def paths(self, durations: Floats) -> tuple[Floats, Floats]:
        """For a figure: the weights of some paths, which sum to 1, and a row of values at these times for each."""
        raise NotImplementedError
