"""The trend as a filter, so that a rule and a forecast can be about it as they would about the hidden value."""

from cython.cimports.libc.math import sqrt

from streamtrack.filters.base import Belief, Component, Filter
from streamtrack.forecasting.history import History
from streamtrack.forecasting.pattern import pattern_of


class TrendFilter(Filter):
    """It has no state of its own: between two blocks it follows the line that the history last gave."""

    def catch_up(self, source: Filter, history: History) -> int:
        """Catch up with the filter that takes the readings."""
        self.age, self.interval, self.unevenness, self.timed = (
            source.age,
            source.interval,
            source.unevenness,
            source.timed,
        )
        self.pattern = pattern_of(history, True)
        trend, width = self.pattern.trend, self.pattern.width
        place = self.pattern.place_at(self.age) + 1 - self.pattern.size
        self.mean = self.pattern.origin + trend.level + trend.slope * place
        self.variance = max(trend.level_variance + place * (2 * trend.covariance + place * trend.slope_variance), 0.0)
        self.drift, self.drift_variance = trend.slope / width, trend.slope_variance / (width * width)
        self.covariance = (trend.covariance + place * trend.slope_variance) / width
        return 0

    def describe(self, belief: Belief) -> int:
        belief.mean, belief.variance = self.mean, self.variance
        return 0

    def components(self) -> list[Component]:
        return [Component(1.0, self.mean, self.variance, self.drift, 0.0, self.drift_variance, self.covariance)]

    def drift_now(self) -> float:
        return self.drift

    def error(self) -> float:
        return 0.0

    def jitter(self) -> float:
        return sqrt(self.variance)


def follow(source: Filter, history: History) -> None:
    """Bring the history's trend up to the filter's time. There is none while no closed block has a reading."""
    trend = history.trend if isinstance(history.trend, TrendFilter) else TrendFilter()
    trend.catch_up(source, history)
    history.trend = trend if trend.pattern.seen > 0 else None
