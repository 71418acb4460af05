"""A tracker's settings, checked."""

from typing import Any

from cython.cimports.libc.math import isnan

from streamtrack.clock import read_duration
from streamtrack.errors import InputError, chance, number
from streamtrack.model import Model

INFINITY = float("inf")
NAN = float("nan")


class Rule:
    """What was left out is an infinite level, a confidence of 0 or a `clear` of NaN. A fleet's trackers share one."""

    def __init__(
        self,
        above: Any,
        below: Any,
        model: Any,
        confidence: Any,
        lead: Any,
        rearm: Any,
        clear: Any,
        clears: Any,
        trend: Any,
    ) -> None:
        if model is not None and not isinstance(model, Model):
            raise InputError(f"model must be a Model, not {model!r:.40}")
        if above is None and below is None:
            if model is None or not model.has_health:
                raise InputError("a tracker needs a level: give above, below or both")
            below = 0.0
        self.above = INFINITY if above is None else number("above", above)
        self.below = -INFINITY if below is None else number("below", below)
        if self.below >= self.above:
            raise InputError(f"a band needs below < above, but below is {self.below:g} and above is {self.above:g}")
        self.model: Model = model or Model()
        self.filter_model, self.has_sensors = self.model.for_filter(), self.model.sensors is not None
        self.wear = None if trend else self.model.wear
        self.directions = self.model.wear.lives.curves.shape[2] if self.model.wear and self.model.has_health else 0
        self.confidence = 0.0 if confidence is None else chance("confidence", confidence)
        self.lead = read_duration("lead", lead)
        self.rearm, self.clears = bool(rearm), bool(clears)
        self.trend = bool(trend)
        if self.trend and self.model.given:
            raise InputError("a trend is learned from the readings: leave the drift, the volatility or the noise open")
        self.learns, self.first_cycle = not self.model.given, min(self.model.seasons, default=0.0)
        # The published walk exists only at its readings, even where they have times.
        self.steps = self.model.given and self.model.noise == 0 and self.model.start is not None
        self.clear = NAN if clear is None else number("clear", clear, least=0)
        self.scale, self.bias, self.bias_drift = self.model.scale, self.model.bias, self.model.bias_drift
        self.calibrated = self.scale != 1 or self.bias != 0 or self.bias_drift != 0

    def settings(self, brief: bool = False) -> dict[str, Any]:
        """The arguments that differ from their defaults, as JSON values."""
        settings = {
            "above": None if self.above == INFINITY else self.above,
            "below": None if self.below == -INFINITY else self.below,
            "model": self.model.to_dict(brief) or None,
            "confidence": self.confidence or None,
            "lead": self.lead or None,
            "rearm": None if self.rearm else False,
            "clear": None if isnan(self.clear) else self.clear,
            "clears": self.clears or None,
            "trend": self.trend or None,
        }
        return {name: value for name, value in settings.items() if value is not None}
