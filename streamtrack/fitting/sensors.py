"""A row of many sensors as a few directions of wear, of which the first is the health.

    corrected readings = centre + loadings @ directions + noise

The directions of a row are its generalised least squares solution, from whichever sensors it has.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from streamtrack.clock import Floats
from streamtrack.errors import InputError
from streamtrack.fitting.conditions import Conditions
from streamtrack.fitting.saved import Learned, array_from_json, array_to_json
from streamtrack.readings import read_reading, read_readings, sliceable

WILD = 8.0  # standard deviations from what the other sensors say, at which one is left out of its row
SPARE_SENSORS = 3  # beyond the number of directions, for the others to outvote one
MOST_WILD = 2  # in a row


class Projection(NamedTuple):
    centre: Floats
    loadings: Floats  # by sensor and direction
    noise: Floats  # the covariance of the sensors' noise
    usual: Floats  # the mean of each direction
    spread: Floats  # how far each may be from that: a weak prior, for rows that lack the sensors to tell
    scatter: Floats  # each sensor's usual disagreement with the others

    def solver(self, present: np.ndarray) -> tuple[Floats, Floats, Floats]:
        """For these sensors: matrices to the directions and to each one's disagreement, and the former's variances."""
        loadings, precision = self.loadings[present], np.linalg.inv(self.noise[np.ix_(present, present)])
        covariance = np.linalg.inv(loadings.T @ precision @ loadings + np.diag(self.spread**-2))
        directions = precision @ loadings @ covariance
        disagreement = precision - directions @ loadings.T @ precision
        return directions, disagreement / np.sqrt(np.diag(disagreement).clip(1e-300)), np.diag(covariance)


class Reduced(NamedTuple):
    values: Floats  # by row and direction; NaN for a row without readings
    counts: Floats  # how much each row is worth, beside one that has every sensor
    noise: Floats  # of the first direction, in rows that lack so much that it must be said; else NaN


@dataclass(frozen=True, eq=False, repr=False)
class Sensors(Learned):
    """The columns that a model reads. Without a projection there is one sensor, which keeps its own units."""

    names: tuple[str, ...]  # of the sensors that matter
    condition_names: tuple[str, ...]
    fitted_on: tuple[str, ...]  # every sensor that `fit` was given, and then the conditions: the order of an array
    conditions: Conditions | None
    projection: Projection | None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names + self.condition_names

    @cached_property
    def whole(self) -> tuple[Floats, Floats, Floats]:
        assert self.projection is not None
        return self.projection.solver(np.ones(len(self.names), bool))

    def row(self, reading: Any) -> Floats:
        """One mapping, series or sequence as a table of one row, with a column for each of `columns`."""
        if reading is None:
            return np.full((1, len(self.columns)), np.nan)
        if not hasattr(reading, "keys"):
            return self.table([reading])
        known = {str(name): value for name, value in reading.items()}
        if known and known.keys().isdisjoint(self.names):
            raise InputError(f"the row has none of the model's sensors, which are {', '.join(self.names):.200}")
        self.require_conditions(known or self.columns)
        return np.array([[_in_column(name, read_reading, known.get(name)) for name in self.columns]])

    def table(self, readings: Any) -> Floats:
        """A data frame, a mapping of columns, a list of mappings or an array, with a column for each of `columns`."""
        if isinstance(readings, list | tuple) and all(row is None or hasattr(row, "keys") for row in readings):
            return np.concatenate([np.empty((0, len(self.columns))), *map(self.row, readings)])
        if (named := named_columns(readings)) is not None:
            if named.keys().isdisjoint(self.names):
                raise InputError(f"the table has none of the model's sensors, which are {', '.join(self.names):.200}")
            self.require_conditions(named)
            return table_of(named, self.columns)
        array = array_of(readings)
        array = array[:, None] if array.ndim == len(self.fitted_on) == 1 else array
        if array.ndim != 2 or array.shape[1] != len(self.fitted_on):
            raise InputError(
                f"this model takes a mapping by name, or {len(self.fitted_on)} numbers a row: "
                f"{', '.join(self.fitted_on):.300}"
            )
        return table_of(dict(zip(self.fitted_on, array.T, strict=True)), self.columns)

    def require_conditions(self, given: Any) -> None:
        if absent := [name for name in self.condition_names if name not in given]:
            raise InputError(f"the model needs the condition {absent[0]!r:.60} beside the readings")

    def reduce(self, table: Floats) -> Reduced:
        readings = table[:, : len(self.names)]
        if self.conditions is not None:
            readings = self.conditions.corrected(readings, table[:, len(self.names) :])
        if (projection := self.projection) is None:
            return Reduced(readings, np.ones(len(table)), np.full(len(table), np.nan))
        off, usual = readings - projection.centre, self.whole[2]
        values, variances = np.full((2, len(table), len(usual)), np.nan)
        open_rows = np.flatnonzero(~np.isnan(off).all(axis=1))
        for attempt in range(MOST_WILD + 1):
            again = [open_rows[:0]]
            for present, rows in _by_pattern(~np.isnan(off[open_rows]), open_rows):
                directions, disagreement, variances[rows] = self.whole if present.all() else projection.solver(present)
                seen = off[rows][:, present]
                values[rows] = projection.usual + seen @ directions
                if attempt < MOST_WILD and present.sum() >= len(usual) + SPARE_SENSORS:
                    scores = np.abs(seen @ disagreement) / projection.scatter[present]
                    wild = scores.max(axis=1) > WILD
                    off[rows[wild], np.flatnonzero(present)[scores[wild].argmax(axis=1)]] = np.nan
                    again.append(rows[wild])
            if not len(open_rows := np.concatenate(again)):
                break
        noise = np.where(variances[:, 0] > 2 * usual[0], np.sqrt(variances[:, 0]), np.nan)
        return Reduced(values, 1 / np.mean(variances / usual, axis=1), noise)

    def describe(self) -> dict[str, Any]:
        parts = {"conditions": self.conditions, "projection": self.projection}
        names = {"names": [*self.names], "condition_names": [*self.condition_names], "fitted_on": [*self.fitted_on]}
        return names | {
            title: part and {name: array_to_json(array) for name, array in part._asdict().items()}
            for title, part in parts.items()
        }

    @classmethod
    def from_description(cls, saved: dict[str, Any]) -> Self:
        names, conditions, fitted_on = (tuple(map(str, saved[k])) for k in ("names", "condition_names", "fitted_on"))
        parts: list[Any] = [
            saved[title] and kind(**{name: array_from_json(array) for name, array in saved[title].items()})
            for title, kind in (("conditions", Conditions), ("projection", Projection))
        ]
        found = cls(names, conditions, fitted_on, *parts)
        found.reduce(np.zeros((1, len(found.columns))))
        return found

    def __repr__(self) -> str:
        under = f" under {', '.join(self.condition_names)}" if self.condition_names else ""
        return f"<Sensors: {', '.join(self.names)}{under}>"


def _by_pattern(present: np.ndarray, rows: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each set of sensors that some rows have, with those rows."""
    if not len(rows) or (present == present[0]).all():
        return [(present[0], rows)] if len(rows) else []
    order = np.lexsort(np.packbits(present, axis=1).T)
    groups = np.split(order, np.flatnonzero(np.diff(present[order], axis=0).any(axis=1)) + 1)
    return [(present[group[0]], rows[group]) for group in groups]


def named_columns(table: Any) -> dict[str, Any] | None:
    """The columns of a mapping or of a pandas, polars or Arrow table, and None for anything else."""
    names = table if isinstance(table, Mapping) else getattr(table, "column_names", getattr(table, "columns", None))
    return None if names is None else {str(name): table[name] for name in names}


def array_of(rows: Any) -> np.ndarray:
    return np.asarray(rows, dtype=None if hasattr(rows, "dtype") else object)


def table_of(columns: Mapping[str, Any], names: tuple[str, ...]) -> Floats:
    """These columns as numbers. One that is absent is missing in every row."""
    found = {
        name: _in_column(name, lambda column: read_readings(sliceable("it", column)), columns[name])
        for name in names
        if name in columns
    }
    if len(lengths := {len(column) for column in found.values()}) > 1:
        raise InputError(f"the columns have different lengths, from {min(lengths)} to {max(lengths)}")
    absent = np.full(max(lengths), np.nan)
    return np.column_stack([found.get(name, absent) for name in names])


def _in_column(name: str, read: Any, value: Any) -> Any:
    try:
        return read(value)
    except InputError as error:
        raise InputError(f"column {name!r:.60}: {error}") from None
