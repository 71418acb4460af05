"""What a source of futures gives to a forecast."""

from streamtrack.clock import Floats


class Futures:
    """Weighted paths of the hidden value from now on. The paths do not depend on the level that they are held against.

    To add a source, subclass this and give it a weight in `sources.forecast_of`.
    """

    weight: float  # its share of the forecast
    pace: float  # a typical time to the level, where the search for a quantile can start

    def crossed_by(self, duration: float) -> float:
        """The share of the paths that reach the level within this time, which may be infinite."""
        raise NotImplementedError

    def paths(self, durations: Floats) -> tuple[Floats, Floats]:
        """For a figure: the weights of some paths, which sum to 1, and a row of values at these times for each."""
        raise NotImplementedError
