"""The filter of a given model, against the published formula and a dense Gaussian calculation."""

import dense
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import Model, Tracker

sizes = st.floats(0.05, 20)


@given(st.floats(0, 3), st.floats(0, 3), st.integers(0, 10_000))
def test_the_standard_model_is_the_published_rule(drift, epsilon, seed):
    model, times = Model.standard(drift, epsilon), np.arange(1.0, 301)
    _, ys = dense.simulate(model, times, np.random.default_rng(seed))
    published = drift * times + (ys - drift * times) / (1 + epsilon**2)
    trace = Tracker(above=8, model=model).trace(ys)
    assert trace.estimate == pytest.approx(published, abs=1e-9)
    assert trace.std**2 == pytest.approx(times * epsilon**2 / (1 + epsilon**2), abs=1e-9)
    assert [e.time for e in Tracker(above=8, model=model, rearm=False).update_many(ys)] == [*times[published >= 8][:1]]


@given(st.floats(-2, 2), sizes, sizes | st.just(0), sizes | st.just(0), st.integers(0, 10_000))
def test_against_dense_algebra_with_uneven_times_gaps_and_anchors(drift, volatility, noise, walk_noise, seed):
    rng, model = np.random.default_rng(seed), Model(drift, volatility, noise, walk_noise, start=0, start_time=0)
    times = np.cumsum(0.05 + rng.exponential(1, 25))
    hidden, ys = dense.simulate(model, times, rng)
    ys[rng.random(25) < 0.3] = np.nan
    tracker, anchors = Tracker(above=1e9, model=model), []
    for row, (y, t) in enumerate(zip(ys, times, strict=True)):
        tracker.update(y, t)
        if row in (7, 15) and (noise or walk_noise):
            anchors.append((row, hidden[row], 0.7 * (row == 7)))
            tracker.anchor(hidden[row], noise=anchors[-1][2])
        mean, covariance = dense.posterior(model, times[: row + 1], ys[: row + 1], anchors)
        assert tracker.estimate == pytest.approx(mean[-1], abs=1e-5)
        assert tracker.std**2 == pytest.approx(covariance[-1, -1], abs=1e-5)


def test_without_a_start_the_first_reading_is_the_start():
    tracker = Tracker(above=99, model=Model(0, 0, 2))
    assert np.isnan(tracker.estimate)
    assert tracker.std == np.inf
    tracker.update_many([None, 1, 2, 6, 7])
    assert (tracker.estimate, tracker.std) == pytest.approx((4, 1))


def test_an_anchor_removes_the_accumulated_error():
    tracker = Tracker(above=99, model=Model.standard(1, 1))
    tracker.update_many([2, 4, 6, 8])
    tracker.anchor(3.0)
    assert (tracker.estimate, tracker.std) == pytest.approx((3, 0))
    tracker.update(9)
    assert (tracker.estimate, tracker.std**2) == pytest.approx((4, 0.5))


def test_a_calibration_is_undone():
    ys, times = np.array([1.0, 3, 2, 5]), np.arange(4.0)
    plain = Tracker(above=9, model=Model(1, 1, 1)).trace(ys, times)
    skewed = Tracker(above=9, model=Model(1, 1, 1, scale=-2, bias=7, bias_drift=0.5))
    assert skewed.trace(-2 * ys + 7 + 0.5 * times, times).estimate == pytest.approx(plain.estimate)


@pytest.mark.parametrize(("spikes", "times"), [(None, [21, 41]), (True, [44])])
def test_spikes_are_screened_only_on_request(spikes, times):
    ys = [50] * 20 + [500] + [50] * 19 + [500] * 10
    events = Tracker(above=90, model=Model(0, 1, 1, spikes=spikes)).update_many(ys)
    assert [event.time for event in events] == times


@given(st.integers(0, 10_000), st.lists(st.integers(0, 900), max_size=5), st.booleans())
def test_skipping_quiet_rows_of_a_batch_leaves_no_mark(seed, cuts, timed):
    rng, model = np.random.default_rng(seed), Model.standard(0.05, 0.7)
    times = np.cumsum(np.where(rng.random(900) < 0.003, 2.0, 1.0)) if timed else np.arange(1.0, 901)
    ys = np.where(rng.random(900) < 0.01, np.nan, dense.simulate(model, times, rng)[1])
    one, many = Tracker(above=15, below=-15, model=model), Tracker(above=15, below=-15, model=model)
    expected = [event for y, t in zip(ys, times, strict=True) if (event := one.update(y, t if timed else None))]
    pieces = np.split(np.arange(900), sorted(cuts))
    assert [e for rows in pieces for e in many.update_many(ys[rows], times[rows] if timed else None)] == expected
    assert many.to_bytes() == one.to_bytes()
