"""Estimate a model from recordings: a straight drift, and from several units what their wear looks like."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamtrack.batch import RENEWED, SENSORS, Batch, by_key, extras_of, read_keys
from streamtrack.clock import Floats, Timeline, read_times
from streamtrack.errors import InputError
from streamtrack.fitting import wear
from streamtrack.fitting.blocks import Readings
from streamtrack.fitting.conditions import learn_conditions
from streamtrack.fitting.drift import DriftFit, fit_drift
from streamtrack.fitting.health import clocks, learn_projection
from streamtrack.fitting.population import Straight
from streamtrack.fitting.sensors import Sensors, array_of, named_columns, table_of
from streamtrack.fitting.validation import FEWEST_UNITS, Validation, choose
from streamtrack.model import Model
from streamtrack.readings import read_readings, sliceable

LEAST_READINGS = 5
MOST_READINGS = 20_000_000
MOST_CELLS = 100_000_000  # rows times columns
MOST_SENSORS, MOST_CONDITIONS = 500, 12
FEW_UNITS = (
    f"Fewer than {FEWEST_UNITS} units have worn far enough to check the forecasts on, so the intervals are kept wide."
)


@dataclass(frozen=True)
class Fit:
    """All but `model`, `notes` and `validation` is about the straight drift, which runs to failure do not have."""

    model: Model
    errors: dict[str, float]  # the standard error of each field that was estimated
    log_likelihood: float
    residuals: Floats  # standardised one-step prediction errors of the readings, unit after unit
    problems: list[str]  # how the model fails to suit the data; empty if it suits
    notes: list[str]
    readings: int
    units: int
    validation: Validation | None = None  # how forecasts did on units that were left out

    def to_dicts(self) -> list[dict[str, Any]]:
        """A row an estimated field, for a data frame."""
        return [{"field": k, "value": getattr(self.model, k), "standard_error": e} for k, e in self.errors.items()]


def fit(
    ys: Any,
    ts: Any = None,
    *,
    keys: Any = None,
    reference: Any = None,
    model: Model | None = None,
    conditions: Any = None,
    to_failure: bool = False,
    renewed: Any = None,
) -> Fit:
    """Fit one recording, or many units told apart by `keys`. What `model` gives is kept as it is.

    Many units share their volatility and noise, and each has a drift of its own. The result's `drift` and `drift_std`
    are then the starting belief for a new unit. Where wear curves forecast the units better, the model carries those.

    Args:
        ys: the readings. With `to_failure` or `conditions`, also a data frame, a mapping of columns or a 2-D array.
        reference: the true value at each reading.
        conditions: operating conditions whose effect is taken out: names of columns of `ys`, or a table of their own.
        to_failure: each unit's last reading is its failure. The model then tracks a health, and needs no level.
        renewed: true at the first reading after each repair or replacement.

    >>> rng = np.random.default_rng(0)
    >>> found = fit(np.cumsum(rng.normal(0.5, 1, 2000)) + rng.normal(0, 3, 2000))
    >>> round(found.model.drift, 1), round(found.model.noise), found.problems
    (0.5, 3, [])
    """
    columns: dict[str, Any] = {
        "times": None if ts is None else read_times(sliceable("times", ts)),
        "keys": None if keys is None else read_keys(keys),
        "reference": None if reference is None else read_readings(sliceable("the reference", reference)),
        "renewed": None if renewed is None else read_readings(sliceable("renewed", renewed)),
    }
    batch, sensors, condition_names = batch_of(ys, conditions, to_failure, **columns)
    return fit_batches([batch], model, sensors, condition_names, to_failure)


def batch_of(ys: Any, conditions: Any, to_failure: bool, **columns: Any) -> tuple[Batch, Sequence[str], Sequence[str]]:
    """The arguments of `fit` as a batch, with the names of its sensors and conditions."""
    table, names, under = None, [], []
    if to_failure or conditions is not None or len(getattr(ys, "shape", ())) > 1 or isinstance(ys, Mapping):
        named = _columns(ys, "sensor", "value")
        conditions = [conditions] if isinstance(conditions, str) else () if conditions is None else conditions
        if isinstance(conditions, list | tuple) and all(isinstance(name, str) for name in conditions):
            if absent := [name for name in conditions if name not in named]:
                raise InputError(f"there is no column {absent[0]!r:.60}; the columns are {', '.join(named):.300}")
            conditions = {name: named[name] for name in conditions}
        given = _columns(conditions, "condition", "condition")
        names, under = [name for name in named if name not in given], list(given)
        if not names:
            raise InputError("there is no column of readings")
        table = table_of(named | given, (*names, *under))
    readings = read_readings(sliceable("readings", ys)) if table is None else np.fmax.reduce(table[:, : len(names)], 1)
    for name, column in columns.items():
        if column is not None and len(column) != len(readings):
            raise InputError(f"there are {len(readings)} readings, but {name} has {len(column)} rows")
    extras = extras_of(len(readings), renewed=columns.pop("renewed", None), sensors=table)
    return Batch(readings, **columns, extras=extras), names, under


def _columns(table: Any, each: str, lone: str) -> dict[str, Any]:
    """Those of an array are called sensor1, sensor2 and so on."""
    if (named := named_columns(table)) is not None:
        return named
    if (array := array_of(table)).ndim == 2:
        return {f"{each}{at}": column for at, column in enumerate(array.T, 1)}
    return {str(getattr(table, "name", None) or lone): table}


def fit_batches(
    batches: Iterable[Batch],
    model: Model | None = None,
    sensors: Sequence[str] = (),
    conditions: Sequence[str] = (),
    to_failure: bool = False,
) -> Fit:
    """`fit` for what a source yields. `sensors` and `conditions` name the columns of its extras."""
    if len(sensors) > 1 and not to_failure:
        raise InputError(
            f"there are {len(sensors)} sensors, and several need units that ran until they failed: "
            "say so with --to-failure (to_failure=True), or choose one column"
        )
    if len(sensors) > MOST_SENSORS or len(conditions) > MOST_CONDITIONS:
        raise InputError(f"fit takes at most {MOST_SENSORS} sensors and {MOST_CONDITIONS} conditions")
    given = replace(model or Model(), wear=None, sensors=None)
    runs = list(runs_of(batches, len(conditions)))
    if sum(len(run) - 1 for run in runs) < LEAST_READINGS - 1:
        raise InputError(f"fit needs at least {LEAST_READINGS} readings, at more than one time")
    several = len(sensors) + len(conditions) > 1
    tables = [run.extras[:, SENSORS:] if several and run.extras is not None else run.readings[:, None] for run in runs]
    reader = Sensors(
        tuple(sensors) or ("value",), tuple(conditions), (*(sensors or ["value"]), *conditions), None, None
    )
    if conditions:
        rows, unit = np.concatenate(tables), np.repeat(np.arange(len(runs)), [len(run) for run in runs])
        reader = replace(reader, conditions=learn_conditions(rows[:, : len(sensors)], rows[:, len(sensors) :], unit))
    if to_failure:
        found, validation = _fit_failures(runs, tables, reader, given)
    else:
        runs = [replace(run, readings=reader.reduce(rows).values[:, 0]) for run, rows in zip(runs, tables, strict=True)]
        found, validation = _fit_one_sensor(runs, replace(given, sensors=reader if conditions else None))
    if found.model.wear is not None and validation is None:
        found.notes.append(FEW_UNITS)
    return Fit(*found, sum(map(len, runs)), len(runs), validation)


def runs_of(batches: Iterable[Batch], conditions: int = 0) -> Iterator[Batch]:
    """Each life of each unit that was read at more than one time, with times, and without rows that lack something."""

    def counted() -> Iterable[Batch]:
        rows = 0
        for batch in batches:
            most = min(MOST_READINGS, MOST_CELLS // (1 if batch.extras is None else batch.extras.shape[1]))
            if (rows := rows + len(batch)) > most:
                raise InputError(f"fit takes at most {most:,} readings, and a part of them tells as much")
            yield batch

    for key, unit in by_key(counted()).items():
        times = unit.times or Timeline(np.arange(1.0, len(unit) + 1))
        if (back := np.flatnonzero(np.diff(times.seconds) < 0)).size:
            step = times.clock.from_to(times.seconds[back[0]], times.seconds[back[0] + 1])
            raise InputError(f"time steps back{'' if key is None else f' for {key!r:.60}'}, {step}")
        whole = ~np.isnan(unit.readings if unit.reference is None else unit.readings + unit.reference)
        renewals: Any = []
        if unit.extras is not None:
            whole &= ~np.isnan(unit.extras[:, unit.extras.shape[1] - conditions :]).any(axis=1)
            renewals = np.flatnonzero(unit.extras[:, RENEWED] > 0)
        for rows in np.split(np.arange(len(unit)), renewals):
            if len(rows := rows[whole[rows]]) and np.ptp(times.seconds[rows]) > 0:
                yield replace(unit, times=times)[rows]


def _since_start(run: Batch) -> Floats:
    assert run.times is not None
    return np.asarray(run.times.seconds - run.times.seconds[0])


def _aged(runs: list[Batch], units: list[Readings]) -> tuple[list[Readings], float | None]:
    """The units that wear can be learned from, and the time at which a unit is new if that is always the same."""
    times = [run.times for run in runs if run.times is not None]
    origin = None
    if not times[0].clock.dated:
        units, origin = wear.with_ages(units, np.array([each.seconds[0] for each in times]))
    return wear.usable(units), origin


def _fit_one_sensor(runs: list[Batch], given: Model) -> tuple[DriftFit, Validation | None]:
    references = [[] if run.reference is None else [run.reference] for run in runs]
    tables = [np.stack([_since_start(run), run.readings, *more]) for run, more in zip(runs, references, strict=True)]
    found = fit_drift(tables, given)
    model = found.model
    if len(runs) < 2 or given.drift is not None or given.volatility is not None or model.walk_noise:
        return found, None
    calibrated = [Readings.of(t, (y - model.bias - model.bias_drift * t) / model.scale) for t, y, *_ in tables]
    units, origin = _aged(runs, calibrated)
    if (lives := wear.lives_of(units)) is None:
        return found, None
    motion = [model.drift or 0.0, model.drift_std, model.volatility or 0.0, model.noise or 0.0]
    population, validation = choose(lives, units, Straight._make([*motion, 2 * float(lives.spans.max())]))
    if population is None:
        return found, validation
    model = replace(model, wear=replace(population, origin=origin))
    return found._replace(model=model, problems=[], notes=[]), validation


def _fit_failures(
    runs: list[Batch], tables: list[Floats], reader: Sensors, given: Model
) -> tuple[DriftFit, Validation | None]:
    if given != Model(wiener=given.wiener, spikes=given.spikes) or runs[0].reference is not None:
        raise InputError("runs to failure take no reference and no model options: their health has units of its own")
    long = [at for at, run in enumerate(runs) if len(np.unique(_since_start(run))) >= LEAST_READINGS]
    if len(long) < 2:
        raise InputError(f"runs to failure need two units or more, of {LEAST_READINGS} readings each: check --key")
    runs, tables = [runs[at] for at in long], [tables[at] for at in long]
    counting = clocks([rows[:, : len(reader.names)] for rows in tables], list(map(_since_start, runs)))
    kept, projection = learn_projection([reader.reduce(rows).values for rows in tables], ~counting)
    names = tuple(name for name, keep in zip(reader.names, kept, strict=True) if keep)
    reader = replace(reader, names=names, conditions=reader.conditions and reader.conditions.only(kept))
    reader, columns = replace(reader, projection=projection), np.append(kept, [True] * len(reader.condition_names))
    units = []
    for run, rows in zip(runs, tables, strict=True):
        values, counts, _ = reader.reduce(rows[:, columns.astype(bool)])
        units.append(Readings(*(column[counts > 0] for column in (_since_start(run), values, counts))))
    runs, units = (
        [run for run, unit in zip(runs, units, strict=True) if len(unit.ages)],
        [u for u in units if len(u.ages)],
    )
    units, origin = _aged(runs, units)
    lives, units, projection = wear.failures_of(units, projection)
    population, validation = choose(lives, units, None)
    assert population is not None
    model = replace(given, wear=replace(population, origin=origin), sensors=replace(reader, projection=projection))
    notes = [f"{len(names)} of {len(kept)} sensors show wear: {', '.join(names)}."] * (len(kept) > 1)
    return DriftFit(model, {}, np.nan, np.empty(0), [], notes), validation
