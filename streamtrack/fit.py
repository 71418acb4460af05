"""Estimate a model from recordings, by maximum likelihood."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamtrack.batch import Batch, by_key, read_keys
from streamtrack.clock import Floats, read_times
from streamtrack.errors import InputError
from streamtrack.likelihood import Differences, Solution, maximise
from streamtrack.model import Model
from streamtrack.readings import read_readings, sliceable
from streamtrack.residuals import CORRELATED, SPIKES, complaints

Estimate = tuple[Differences, Solution, dict[str, Any], dict[str, float]]  # with fields and their standard errors

LEAST_READINGS = 5
MOST_READINGS = 20_000_000
NO_REFERENCE = (
    "Without a reference, walk_noise and the sensor's bias and scale cannot be identified: "
    "any error that accumulates is counted as volatility."
)


@dataclass(frozen=True)
class Fit:
    model: Model
    errors: dict[str, float]  # the standard error of each field that was estimated
    log_likelihood: float
    residuals: Floats  # standardised one-step prediction errors of the readings, unit after unit
    problems: list[str]  # how the model fails to suit the data; empty if it suits
    notes: list[str]
    readings: int
    units: int

    def to_dicts(self) -> list[dict[str, Any]]:
        """A row an estimated field, for a data frame."""
        return [{"field": k, "value": getattr(self.model, k), "standard_error": e} for k, e in self.errors.items()]


def fit(ys: Any, ts: Any = None, *, keys: Any = None, reference: Any = None, model: Model | None = None) -> Fit:
    """Fit one recording, or many units told apart by `keys`. What `model` gives is kept as it is.

    Many units share their volatility and noise, and each has a drift of its own. The result's `drift` and `drift_std`
    are then the starting belief for a new unit. `reference` is the true value at each reading.

    >>> rng = np.random.default_rng(0)
    >>> found = fit(np.cumsum(rng.normal(0.5, 1, 2000)) + rng.normal(0, 3, 2000))
    >>> round(found.model.drift, 1), round(found.model.noise), found.problems
    (0.5, 3, [])
    """
    columns: dict[str, Any] = {
        "times": None if ts is None else read_times(sliceable("times", ts)),
        "keys": None if keys is None else read_keys(keys),
        "reference": None if reference is None else read_readings(sliceable("the reference", reference)),
    }
    readings = read_readings(sliceable("readings", ys))
    for name, column in columns.items():
        if column is not None and len(column) != len(readings):
            raise InputError(f"there are {len(readings)} readings, but {name} has {len(column)} rows")
    return fit_batches([Batch(readings, **columns)], model)


def fit_batches(batches: Iterable[Batch], model: Model | None = None) -> Fit:
    """`fit` for what a source yields."""
    given, units = model or Model(), _units(batches)
    if given.noise == 0:  # an exact reading replaces an earlier one of the same time
        units = [unit[:, np.diff(unit[0], append=np.inf) > 0] for unit in units]
    if units[0].shape[0] == 2:
        units = [np.stack([t, (y - given.bias - given.bias_drift * t) / given.scale]) for t, y in units]
        total = None if given.volatility is None else math.hypot(given.volatility, given.walk_noise)
        rows, found, values, errors = _motion(units, 1, given, total, given.noise)
        if given.volatility is None:
            values["volatility"] = math.sqrt(max(values["volatility"] ** 2 - given.walk_noise**2, 0.0))
        notes, log_likelihood = [] if given.walk_noise else [NO_REFERENCE], found.log_likelihood
        problems = complaints(found.residuals, rows.starts)
    else:
        notes = []
        hidden_rows, hidden, values, errors = _thinned(
            lambda some: _motion(some, 2, given, given.volatility, 0.0), units, "the reference's motion", notes
        )
        rows, found, sensor_values, sensor_errors = _thinned(
            lambda some: _sensor(some, given), units, "the sensor's error", notes
        )
        values, errors = values | sensor_values, errors | sensor_errors
        log_likelihood = hidden.log_likelihood + found.log_likelihood
        problems = [f"In the sensor's error: {text}" for text in complaints(found.residuals, rows.starts)]
        problems += [f"In the reference: {text}" for text in complaints(hidden.residuals, hidden_rows.starts)]
    if given.spikes is None and any(SPIKES in text and "reference" not in text for text in problems):
        values["spikes"] = True
        notes.append("The model sets spikes aside, but they have widened its noise.")
    if "drift_std" in values:
        notes.append("A tracker starts a new unit from drift and drift_std, and then learns that unit's own drift.")
    count = sum(unit.shape[1] for unit in units)
    return Fit(replace(given, **values), errors, log_likelihood, found.residuals, problems, notes, count, len(units))


def _units(batches: Iterable[Batch]) -> list[Floats]:
    """For each unit, rows of time since its start, reading and perhaps reference, without what is missing."""

    def counted() -> Iterable[Batch]:
        total = 0
        for batch in batches:
            if (total := total + len(batch)) > MOST_READINGS:
                raise InputError(f"fit takes at most {MOST_READINGS:,} readings, and a part of them tells as much")
            yield batch

    units = []
    for key, unit in by_key(counted()).items():
        times = np.arange(1.0, len(unit) + 1) if unit.times is None else unit.times.seconds
        if unit.times is not None and (back := np.flatnonzero(np.diff(times) < 0)).size:
            step = unit.times.clock.from_to(times[back[0]], times[back[0] + 1])
            raise InputError(f"time steps back{'' if key is None else f' for {key!r:.60}'}, {step}")
        table = np.stack([times - times[0], unit.readings, *([] if unit.reference is None else [unit.reference])])
        table = table[:, ~np.isnan(table).any(axis=0)]
        if table.shape[1] > 1 and table[0, -1] > table[0, 0]:
            units.append(table)
    if sum(unit.shape[1] - 1 for unit in units) < LEAST_READINGS - 1:
        raise InputError(f"fit needs at least {LEAST_READINGS} readings, at more than one time")
    return units


def _thinned(
    estimate: Callable[[list[Floats]], Estimate], units: list[Floats], what: str, notes: list[str]
) -> Estimate:
    """Estimate from rows far enough apart to have independent errors.

    Smooth motion, or a sensor that lags its reference, looks quite different from one row to the next than over the
    long stretch in which error accumulates, and only the long stretch decides a crossing.
    """
    every = 1
    while True:
        rows, found, values, errors = estimate([unit[:, ::every] for unit in units])
        correlated = any(CORRELATED in text for text in complaints(found.residuals, rows.starts))
        if not correlated or len(rows.steps) < 4 * 30 or min(unit.shape[1] for unit in units) <= 8 * every:
            break
        every *= 4
    if every > 1:
        notes.append(f"Neighbouring rows are too alike, so {what} was estimated from one row in {every}.")
    return rows, found, values, errors


def _starts(lengths: list[int]) -> Any:
    return np.cumsum([0, *lengths[:-1]])


def _motion(units: list[Floats], column: int, given: Model, walk: float | None, noise: float | None) -> Estimate:
    """Drift, volatility and noise of one column."""
    steps, changes = (np.concatenate([np.diff(unit[row]) for unit in units]) for row in (0, column))
    starts = _starts([unit.shape[1] - 1 for unit in units])
    if given.drift is None:
        rows = Differences(changes, steps[:, None], steps, starts)
    else:
        rows = Differences(changes - given.drift * steps, np.empty((len(steps), 0)), steps, starts)
    varies = given.drift is None and len(units) > 1
    sizes = {"walk": walk, "noise": noise, "spread": None if varies else 0.0}
    found = maximise(rows, {name: size for name, size in sizes.items() if size is not None})
    fields = {"walk": "volatility", "noise": "noise", "spread": "drift_std"}
    values: dict[str, Any] = {fields[name]: found.sizes[name] for name in found.size_errors}
    errors = {fields[name]: error for name, error in found.size_errors.items()}
    if given.drift is None:
        values["drift"], errors = float(found.coefficients[0]), {"drift": float(found.coefficient_errors[0])} | errors
    if varies:  # a new unit's drift is also unsure by what is unsure of the mean
        values["drift_std"] = math.hypot(values["drift_std"], errors["drift"])
    return rows, found, values, errors


def _sensor(units: list[Floats], given: Model) -> Estimate:
    """The reading less the reference is (scale - 1) x + bias + bias_drift t, plus a walk, plus noise."""
    centre = float(np.mean([unit[2, 0] for unit in units])) * (not given.bias)
    moves = any(np.ptp(unit[2]) > 0 or unit[2, 0] != units[0][2, 0] for unit in units)
    tables = [
        np.diff(
            np.stack([y - given.scale * x - given.bias - given.bias_drift * t, np.ones(len(t)), x - centre, t]),
            prepend=0.0,
        )
        for t, y, x in units
    ]
    errors_seen, ones, hidden, steps = np.concatenate(tables, axis=1)
    open_terms = {"bias": not given.bias, "scale": moves and given.scale == 1, "bias_drift": not given.bias_drift}
    columns = {"bias": ones, "scale": hidden, "bias_drift": steps}
    terms = {name: column for name, column in columns.items() if open_terms[name]}
    fixed = {"spread": 0.0} | ({} if given.noise is None else {"noise": given.noise})
    fixed |= {"walk": given.walk_noise} if given.walk_noise else {}
    while True:
        design = np.column_stack([np.empty((len(steps), 0)), *terms.values()])
        rows = Differences(errors_seen, design, steps, _starts([unit.shape[1] for unit in units]), whole_first=True)
        found = maximise(rows, fixed)
        if "bias_drift" not in terms or abs(found.coefficients[-1]) > 3 * found.coefficient_errors[-1]:
            break
        del terms["bias_drift"]  # by chance it would harm every long run, so it must be plain to be kept
    values: dict[str, Any] = dict(zip(terms, found.coefficients.tolist(), strict=True))
    errors = dict(zip(terms, found.coefficient_errors.tolist(), strict=True))
    if "scale" in terms:
        if "bias" in terms:
            values["bias"] -= values["scale"] * centre
            errors["bias"] = math.hypot(errors["bias"], errors["scale"] * centre)
        values["scale"] += 1
    for size, field in (("noise", "noise"), ("walk", "walk_noise")):
        if size in found.size_errors:
            scale = abs(values.get("scale", given.scale)) or 1.0
            values[field], errors[field] = found.sizes[size] / scale, found.size_errors[size] / scale
    return rows, found, values, errors
