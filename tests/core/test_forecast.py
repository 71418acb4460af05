"""The time left, against closed forms and simulated crossings."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from streamtrack import Model, Tracker
from streamtrack.filters.base import Component
from streamtrack.forecasting.forecast import Forecast
from streamtrack.forecasting.modes import Modes


def at_start(drift, volatility=1.0, **level):
    return Tracker(**level, model=Model(drift, volatility, 0, start=0, wiener=True)).forecast()


@given(st.floats(0.01, 50), st.floats(0.1, 5), st.floats(0.1, 1e4), st.floats(0.01, 0.99))
def test_from_a_known_state_it_is_inverse_gaussian(drift, volatility, level, p):
    shape = (level / volatility) ** 2
    law, forecast = stats.invgauss(level / drift / shape, scale=shape), at_start(drift, volatility, above=level)
    assert law.cdf(forecast.quantile(p)) == pytest.approx(p, abs=1e-4)
    assert forecast.never == 0


@pytest.mark.parametrize(("drift", "level"), [(-1, 1), (-0.1, 3), (-1, 1e6)])
def test_a_drift_away_may_never_get_there(drift, level):
    for forecast in (at_start(drift, above=level), at_start(-drift, below=-level)):
        assert forecast.never == pytest.approx(1 - np.exp(2 * drift * level), abs=1e-6)
        assert forecast.quantile(0.9) == np.inf
    assert ("probably never" in repr(forecast)) == (forecast.never > 0.5)


def test_without_drift_it_gets_there_in_the_end():
    forecast = at_start(0, above=3)
    assert (forecast.never, forecast.quantile(0.5)) == (0, pytest.approx(stats.levy(scale=9).median()))


def test_without_volatility_it_is_a_straight_line():
    assert at_start(2, 0, above=7).interval(0.9) == pytest.approx((3.5, 3.5))
    assert at_start(0, 0, above=7).never == 1


@pytest.mark.parametrize("time", [3.0, 20.0, 500.0])
def test_an_uncertain_drift_against_quadrature(time):
    forecast = Forecast([Modes([Component(1.0, 0.0, 0.0, 0.3, 1.0, drift_variance=0.09)], 5.0, -np.inf)], 1.0)
    mixed = integrate.quad(lambda drift: at_start(drift, above=5).cdf(time) * stats.norm.pdf(drift, 0.3, 0.3), -3, 3)
    assert forecast.cdf(time) == pytest.approx(mixed[0], abs=1e-5)


@pytest.mark.parametrize("drift", [0, 0.3, -2])
@pytest.mark.parametrize("time", [0.5, 4.0, 30.0])
def test_a_band_against_the_sine_series(drift, time):
    width, start, wave = 5.0, 2.0, np.arange(1, 4000) * np.pi / 5.0
    area = wave * (1 - np.exp(drift * width) * np.cos(wave * width)) / (wave**2 + drift**2)
    inside = 2 / width * np.sin(wave * start) * np.exp(-drift * start - (wave**2 + drift**2) * time / 2) @ area
    assert at_start(drift, above=3, below=-2).cdf(time) == pytest.approx(1 - inside, abs=1e-5)


@pytest.mark.parametrize("runs", [300, pytest.param(8000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("model", "level", "asked", "confidence", "uneven"),
    [
        (Model.standard(1, 1), 200, 40, None, False),
        (Model.standard(0.2, 1), 12, 30, 0.99, False),
        (Model(0.2, 1, 10, start=0), 60, 100, None, False),
        (Model(0.5, 1, 3, 0.5, start=0, start_time=0), 100, 60, None, True),
        (Model(3, 1, 1, start=0), 30, 7, None, False),
        (Model(3, 1, 1, start=0, start_time=0), 30, 7, None, True),
    ],
)
def test_intervals_cover_simulated_crossings(model, level, asked, confidence, uneven, runs):
    import dense

    rng, hits, spans = np.random.default_rng(4), [], []
    for _ in range(runs):
        times = np.cumsum(rng.exponential(1, 1500)) if uneven else np.arange(1.0, 1501)
        hidden, ys = dense.simulate(model, times, rng)
        tracker = Tracker(above=level, model=model, confidence=confidence, rearm=False)
        tracker.update_many(ys[:asked], times[:asked] if uneven else None)
        low, high = tracker.forecast().interval(0.9)
        first = np.argmax(hidden >= level)
        around = slice(first - 1, first + 1)  # with times, it is the crossing between two readings that is forecast
        crossing = np.interp(level, hidden[around], times[around]) if uneven else times[first]
        hits.append(low <= max(crossing - times[asked - 1], 0) <= high)
        spans.append(high - low if low > 0 else 0)
    slack = 3 * np.sqrt(0.09 / runs)
    assert np.mean(hits) > min(0.88, 0.9 - slack)
    if np.median(spans) >= 30:
        assert np.mean(hits) < max(0.92, 0.9 + slack)


def test_what_has_crossed_has_no_time_left():
    tracker = Tracker(above=20, model=Model.standard(0.5, 1), confidence=0.99)
    tracker.update_many(np.arange(1, 37) / 2)
    forecast = tracker.forecast()
    assert 0.2 < forecast.cdf(0) == pytest.approx(tracker.probability, abs=1e-4)
    assert forecast.quantile(0.1) == 0


def test_dates_give_seconds():
    tracker = Tracker(above=10, model=Model(1 / 3600, 0, 0))
    tracker.update_many([0, 1], [datetime(2026, 1, 1, hour) for hour in (0, 1)])
    forecast = tracker.forecast()
    assert (forecast.quantile(0.5), forecast.cdf(timedelta(hours=8)), forecast.cdf(timedelta(hours=10))) == (
        pytest.approx(32400),
        0,
        1,
    )


@given(st.lists(st.floats(-1e3, 1e3) | st.none(), min_size=1, max_size=40), st.booleans())
def test_any_readings_give_a_proper_distribution(ys, band):
    tracker = Tracker(above=50, below=-70 if band else None, confidence=0.9)
    tracker.update_many([0, *ys])
    forecast = tracker.forecast()
    chances = np.array([forecast.cdf(time) for time in (0, 1, 3, 10, 1e3, 1e9)] + [1 - forecast.never])
    assert chances[0] >= 0
    assert (np.diff(chances) > -1e-3).all()
    assert 0 <= forecast.quantile(0.05) <= forecast.quantile(0.5) <= forecast.quantile(0.95)
