"""A forecast from past units with three quantiles, beside surpyval and progpy; and `fit` at ten times the units."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from bench_forecast import Wear, each
from harness import Comparison, best_time
from progpy.predictors import UnscentedTransformPredictor
from progpy.uncertain_data import MultivariateNormalDist
from surpyval.degradation import WienerProcess

from streamtrack import Tracker
from streamtrack.fit import fit

SENSORS = 21


def worn(units: int, sensors: int) -> tuple[Any, Any, Any]:
    """Readings, times and keys of lives of about 200 readings, along two directions of wear."""
    rng = np.random.default_rng(0)
    directions, lives = rng.normal(0, 4, (2, sensors)), rng.lognormal(np.log(200), 0.2, units).astype(int)
    tables = [
        np.outer(np.linspace(0, 1, life) ** rng.uniform(3, 5), [1, rng.normal() * (sensors > 1)] @ directions)
        for life in lives
    ]
    ys = np.concatenate(tables) / (directions[0] / 30 if sensors == 1 else 1) + rng.normal(size=(lives.sum(), sensors))
    return ys, np.concatenate([np.arange(life) for life in lives]), np.repeat(range(units), lives)


def forecast_time(tracker: Tracker, ys: Any) -> float:
    def ask() -> None:
        forecast = tracker.forecast()
        forecast.quantile(0.05), forecast.quantile(0.5), forecast.quantile(0.95)

    tracker.update_many(ys[:100], range(100))
    return each(ask, 50)


def run() -> Iterator[Comparison]:
    paths = np.cumsum(np.random.default_rng(0).normal(1, 1, (5, 200)), axis=1)
    fitted = WienerProcess.fit(np.tile(np.arange(1.0, 201), 5), paths.ravel(), np.repeat(range(5), 200), threshold=300)
    surpyval = each(lambda: fitted.predict_rul(200.0, alpha_ci=0.1), 30)
    predictor = UnscentedTransformPredictor(Wear())
    state = MultivariateNormalDist(["x", "drift"], [200, 1], np.diag([3, 0.005]))
    with warnings.catch_warnings(action="ignore"):
        progpy = each(lambda: predictor.predict(state, dt=1.0).time_of_event.mean, 2)
    ys, ts, keys = worn(40, 1)
    ours = forecast_time(Tracker(above=25, model=fit(ys[:, 0], ts, keys=keys).model), ys[:, 0])
    yield Comparison("`forecast`, wear curves", "surpyval `predict_rul`", ours, surpyval, target=2)
    times = {}
    for units in (2600, 260):
        ys, ts, keys = worn(units, SENSORS)
        times[units] = best_time(lambda: fit(ys, ts, keys=keys, to_failure=True), 1)  # noqa: B023
    yield Comparison("`fit`, 260 units of 21 sensors", "30 s", times[260], 30.0, target=1)
    yield Comparison("`fit`, 2,600 units", "ten times 260", times[2600], 10 * times[260], target=1)
    ours = forecast_time(Tracker(model=fit(ys, ts, keys=keys, to_failure=True).model), ys)
    yield Comparison("`forecast`, 21 sensors", "progpy, unscented", ours, progpy, target=5)
