"""A tracker's estimate at every reading of a recording."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamtrack.clock import NUMBERS, Floats, Timeline, read_times
from streamtrack.events import StopEvent
from streamtrack.readings import read_readings, sliceable


@dataclass(frozen=True)
class Trace:
    """`pandas.DataFrame(trace.columns())` and `polars.DataFrame(trace.columns())` make a data frame of it."""

    times: Timeline
    readings: Floats
    values: Floats  # a row a reading, a column for each of the tracker's TRACED
    events: list[StopEvent]
    tracker: Any  # a copy of the tracker after the last reading
    thinned: bool = False  # only the rows that a figure needs were kept

    @property
    def estimate(self) -> Floats:
        return self.values[:, 0]

    @property
    def std(self) -> Floats:
        return self.values[:, 1]

    def columns(self) -> dict[str, Any]:
        """Dates with a time zone come in UTC. `probability` is NaN without a confidence."""
        traced = dict(zip(self.tracker.TRACED, self.values.T, strict=True))
        return {"time": self.times.column(), "reading": self.readings, **traced, "alarmed": traced["alarmed"] > 0}


def extremes(seconds: Floats, columns: list[Floats], stretches: int = 1500) -> NDArray[np.intp]:
    """The rows that a figure needs: in each stretch of time, those where a column is lowest and highest."""
    if len(seconds) <= 2 * stretches * len(columns):
        return np.arange(len(seconds))
    starts = np.unique(np.searchsorted(seconds, np.linspace(seconds[0], seconds[-1], stretches, endpoint=False)))
    sizes = np.diff(starts, append=len(seconds))
    kept = [np.array([0, len(seconds) - 1])]
    for column in columns:
        for pick in (np.fmin, np.fmax):
            hits = np.flatnonzero(column == np.repeat(pick.reduceat(column, starts), sizes))
            firsts = np.searchsorted(hits, starts)
            kept.append(hits[firsts[firsts < len(hits)]])
    return np.unique(np.concatenate(kept))


def trace_of(tracker: Any, ys: Any, ts: Any) -> Trace:
    readings = read_readings(sliceable("readings", ys))
    times = None if ts is None else read_times(sliceable("times", ts))
    values = np.empty((len(readings), len(tracker.TRACED)))
    events = tracker.feed(readings, times, values)
    if times is None:
        times = Timeline(tracker.now - np.arange(len(readings) - 1.0, -1.0, -1.0), NUMBERS)
    return Trace(times, readings, values, events, tracker.retuned(tracker))
