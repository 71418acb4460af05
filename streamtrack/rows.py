"""Readings that are more than one number: with their own noise, a mark of renewal, or several sensors and conditions.

They take a slower way to a tracker than plain ones, which pay nothing for it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streamtrack.batch import NOISE, RENEWED, SENSORS, Batch, extras_of
from streamtrack.clock import Floats, read_times
from streamtrack.errors import InputError, at_index
from streamtrack.readings import dated_index, read_readings, sliceable


class Rows(NamedTuple):
    """Checked, and reduced to what a tracker takes."""

    readings: Floats
    noise: Floats  # NaN where a reading has none of its own
    renewed: np.ndarray
    directions: Floats  # of wear, of which the reading is the first
    weights: Floats


def batch_of(detector: Any, ys: Any, ts: Any, noise: Any = None, renewed: Any = None) -> Batch:
    """The arguments of `update_many`. One `noise` may stand for all readings."""
    sensors, ts = detector.sensors(), dated_index(ys) if ts is None else ts
    table = None if sensors is None else sensors.table(ys)
    readings = read_readings(sliceable("readings", ys)) if table is None else table[:, 0]
    noise = [noise] * len(readings) if np.isscalar(noise) else noise
    columns = {
        name: read(sliceable(name, column))
        for name, column, read in (
            ("times", ts, read_times),
            ("noise", noise, read_readings),
            ("renewed", renewed, read_readings),
        )
        if column is not None
    }
    for name, column in columns.items():
        if len(column) != len(readings):
            raise InputError(f"there are {len(readings)} readings but {len(column)} {name}")
    extras = extras_of(len(readings), columns.get("noise"), columns.get("renewed"), table)
    return Batch(readings, columns.get("times"), extras=extras)  # type: ignore[arg-type]


def reduced(detector: Any, batch: Batch) -> Rows:
    sensors, count = detector.sensors(), len(batch)
    if not detector.TAKES_EXTRAS:
        raise InputError("only trackers take a reading's own noise, or a renewal")
    extras = np.tile([np.nan, 0.0], (count, 1)) if batch.extras is None else batch.extras
    needed = 0 if sensors is None else len(sensors.columns)
    if extras.shape != (count, SENSORS + needed):
        wanted = "one reading" if sensors is None else f"the columns {', '.join(sensors.columns):.200}"
        raise InputError(f"the model takes {wanted} in each row")
    if (negative := np.flatnonzero(extras[:, NOISE] < 0)).size:
        raise at_index(negative[0], f"noise must be at least 0, not {extras[negative[0], NOISE]:g}")
    noise, renewed = extras[:, NOISE], extras[:, RENEWED] > 0
    if sensors is None:
        readings = read_readings(batch.readings)
        return Rows(readings, noise, renewed, readings[:, None], np.ones(count))
    if sensors.projection is not None and not np.isnan(noise).all():
        raise InputError("a health takes no noise of its own: the model knows that of each sensor")
    directions, weights, lacking = sensors.reduce(extras[:, SENSORS:])
    return Rows(read_readings(directions[:, 0]), np.fmax(noise, lacking), renewed, directions, weights)


def as_tracked(detector: Any, batch: Batch) -> Batch:
    """With the readings that a model makes of its sensors, for a trace."""
    return batch if detector.sensors() is None else replace(batch, readings=reduced(detector, batch).readings)


def run_rows(trackers: Sequence[Any], batch: Batch, rows: Rows, trace: Any) -> list[Any]:
    """Give each row to its tracker, which has admitted its time. Return the events."""
    events, count = [], len(batch)
    times = [None] * count if batch.times is None else batch.times.seconds.tolist()
    steps = [False] * count if batch.steps is None or batch.times is None else batch.steps.tolist()
    columns = zip(trackers, times, steps, *(column.tolist() for column in rows), strict=True)
    for at, (tracker, t, stepped, y, noise, renewed, directions, weight) in enumerate(columns):
        if stepped:
            tracker.step_clock(t)
        if renewed:
            events.append(tracker.start_again(tracker.now if t is None else t))
        events.append(tracker.take(y, tracker.now + 1 if t is None else t, noise, directions, weight))
        if trace is not None:
            tracker.write_trace(trace, at)
    return [event for event in events if event is not None]


def feed_rows(tracker: Any, batch: Batch, trace: Any) -> list[Any]:
    """`Detector.feed` for one tracker. A refused batch changes nothing."""
    if not len(batch):
        return []
    rows = reduced(tracker, batch)
    if trace is not None and trace.shape != (len(batch), len(tracker.TRACED)):
        raise InputError(f"the trace must have shape {(len(batch), len(tracker.TRACED))}, not {trace.shape}")
    tracker.admit_times(batch.times)
    return run_rows([tracker] * len(batch), batch, rows, trace)
