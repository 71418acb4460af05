"""The options that describe a model and a tracker, shared by every command that takes them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from streamtrack.errors import InputError
from streamtrack.model import Model

SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "hour": 3600.0, "day": 86400.0, "week": 604800.0, "year": 31557600.0}


@Parameter(name="*", group="Model (what you leave out is learned)")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    drift: float | None = None
    "Mean change of the hidden value per unit of time."
    volatility: float | None = None
    "Standard deviation of its random change per square root of time."
    noise: float | None = None
    "Standard deviation of each reading's own error."
    walk_noise: float | None = None
    "Standard deviation, per square root of time, of the error that accumulates in the sensor."
    start: float | None = None
    "The hidden value at the start, if you know it."
    wiener: bool = False
    "The hidden value can also cross between readings."
    spikes: Annotated[bool | None, Parameter(negative="--no-spikes")] = None
    "Set lone wild readings aside. On by default unless the model is fully given."
    model: Path | None = None
    "A model file that `streamtrack fit` wrote. Other model options override its fields."
    time_unit: Literal["ms", "s", "min", "hour", "day", "week", "year"] | None = None
    "Where the times are dates: the unit of time in these options and in results. Seconds by default."

    @property
    def seconds_per_unit(self) -> float:
        return SECONDS[self.time_unit or "s"]

    def build(self, dated: bool = False) -> Model:
        """The model in the core's units, in which dates count in seconds."""
        if self.time_unit and not dated:
            raise InputError("--time-unit applies to dates, and these times are plain numbers")
        names = ("drift", "volatility", "noise", "walk_noise", "start", "spikes")
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        model = replace(Model(), **given, wiener=self.wiener)
        return model.rescale_time(self.seconds_per_unit)
