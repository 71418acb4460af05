"""The options for learning from many sensors, and for planning from a forecast."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cyclopts import Parameter

from streamtrack.cli.output import print_table
from streamtrack.cli.source_options import SourceOptions
from streamtrack.clock import Clock, Floats, Timeline
from streamtrack.errors import InputError, chance, number
from streamtrack.fleet import Fleet
from streamtrack.standing import Standing, in_sight, rounded_time


@Parameter(name="*", group="Sensors")
@dataclass(frozen=True, kw_only=True)
class SensorOptions:
    sensors: str | None = None
    "Several columns of readings, as `a,b` or `all`, to learn a health from. It needs `--to-failure`."
    conditions: str | None = None
    "Columns of operating conditions, as `a,b`, whose effect on the readings is taken out."
    to_failure: bool = False
    "Each unit ran until it failed. The model then tracks a health from 1 to 0, and needs no level."

    def reading(self, source: SourceOptions) -> SourceOptions:
        sensors, conditions = (tuple(names.split(",")) if names else () for names in (self.sensors, self.conditions))
        return replace(source, sensors=sensors, conditions=conditions)


@Parameter(name="*", group="Planning")
@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    risk: float | None = None
    "Say by when to inspect each unit, so that it has crossed by then with at most this chance, such as 0.01."
    costs: str | None = None
    "Say when to replace each unit, given the costs of a planned and an unplanned stop, such as `1,10`."

    def __post_init__(self) -> None:
        if self.risk is not None:
            chance("--risk", self.risk)
        self.stops()

    def stops(self) -> list[float] | None:
        if self.costs is None:
            return None
        try:
            planned, unplanned = map(float, self.costs.split(","))
        except ValueError:
            raise InputError(f"--costs takes two numbers, such as 1,10, not {self.costs!r:.40}") from None
        return [number("--costs", cost, positive=True) for cost in (planned, unplanned)]

    def waits(self, standings: Sequence[Standing], fleet: Fleet) -> dict[str, Floats]:
        """From each unit's latest reading, by the ranking's name for it. NaN for a unit without readings."""
        stops = self.stops()
        plans: dict[str, Callable[[Any], float]] = {}
        if self.risk is not None:
            plans["inspect_by"] = lambda forecast: forecast.next_inspection(self.risk)
        if stops is not None:
            plans["replace_at"] = lambda forecast: forecast.replacement(*stops).after
        waits = {name: np.full(len(standings), math.nan) for name in plans}
        for at, standing in enumerate(standings if plans else ()):
            forecast = None if math.isnan(standing.estimate) else fleet[standing.key].forecast()
            for name, plan in plans.items() if forecast is not None else ():
                waits[name][at] = 0.0 if standing.crossed else plan(forecast)
        return waits


def plan_columns(waits: dict[str, Floats], standings: Sequence[Standing], fleet: Fleet, clock: Clock) -> dict[str, Any]:
    """As times, which are empty where there is none in sight."""
    now = np.array([fleet[standing.key].now for standing in standings])
    return {
        name: Timeline(np.where([*map(in_sight, column, now, [clock] * len(now))], now + column, math.nan), clock)
        for name, column in waits.items()
    }


def print_plans(waits: dict[str, Floats], standings: Sequence[Standing], fleet: Fleet, to_stderr: bool) -> None:
    def words(wait: float, tracker: Any) -> str:
        if wait == 0 or math.isnan(wait):
            return "now" * (wait == 0)
        sighted = in_sight(wait, tracker.now, tracker.clock)
        return rounded_time(wait, tracker.now, tracker.clock) if sighted else "no need"

    rows = [
        [standing.key, *(words(float(column[at]), fleet[standing.key]) for column in waits.values())]
        for at, standing in enumerate(standings)
    ]
    first = all(standing.key is None for standing in standings)
    header = ["key", *(name.replace("_", " ") for name in waits)]
    print_table(header[first:], [row[first:] for row in rows], to_stderr=to_stderr)
