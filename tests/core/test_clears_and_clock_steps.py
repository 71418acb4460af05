"""The end of an alarm as an event, and a clock that steps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import Model, Tracker
from streamtrack.changepoint import ChangeDetector, ShiryaevDetector

models = pytest.mark.parametrize("model", [None, Model(noise=0), Model(0, 1, 1)])


@models
@given(st.lists(st.tuples(st.sampled_from([-30, 0, 30]), st.integers(1, 30)), max_size=8))
def test_clears_add_an_event_where_the_alarm_ends_and_change_nothing_else(model, stretches):
    ys = np.repeat(*np.array(stretches, int).reshape(-1, 2).T)
    plain, clearing = (Tracker(above=10, model=model, clears=clears).trace(ys) for clears in (False, True))
    assert [event for event in clearing.events if event.kind == "crossed"] == plain.events
    ends = np.flatnonzero(np.diff(plain.columns()["alarmed"].astype(int)) < 0) + 2
    assert [(event.time, event.level) for event in clearing.events if event.kind == "cleared"] == [
        (t, 10) for t in ends
    ]


def test_a_jump_across_a_band_is_a_crossing_that_replaces_the_alarm():
    events = Tracker(above=10, below=-10, model=Model(0, 1, 0), clears=True).update_many([0, 20, -20, 0])
    assert [(event.kind, event.level) for event in events] == [("crossed", 10), ("crossed", -10), ("cleared", -10)]


@pytest.mark.parametrize(
    "detector",
    [
        Tracker(above=30),
        Tracker(above=30, model=Model(0.1, 0.1, 1)),
        ChangeDetector(drift=True),
        ShiryaevDetector(5, 30, 5, 1e-3),
    ],
    ids=range(4),
)
@pytest.mark.parametrize("step", [-1000, 1e6])
def test_a_stepped_clock_keeps_what_was_learned_and_gives_times_as_written(detector, step):
    ts = np.arange(300.0)
    ys = 0.1 * ts + 0.3 * np.maximum(ts - 120, 0) + np.random.default_rng(0).normal(0, 1, 300)
    stepped = detector.spawn()
    stepped.update_many(ys[:100], ts[:100])
    stepped.step_clock(100 + step)
    times = [event.time - step for event in stepped.update_many(ys[100:], ts[100:] + step)]
    assert times == [event.time for event in detector.spawn().update_many(ys, ts)] != []


def test_a_series_with_an_index_of_dates_has_those_times():
    series = pd.Series(np.arange(50.0), pd.date_range("2026-01-01", periods=50, freq="h"))
    (event,) = Tracker(above=29.5).update_many(series)
    assert event.time == series.index[30]
    assert Tracker(above=29.5).trace(series).events == [event]


def test_an_alarm_with_a_long_lead_clears_soon_after_the_disk_is_cleaned():
    ys = np.r_[50 + 0.01 * np.arange(4600), 50 + 0.01 * np.arange(300)] + np.random.default_rng(0).normal(0, 0.3, 4900)
    events = Tracker(above=90, lead=864, clears=True).update_many(ys)
    assert [event.kind for event in events] == ["warning", "crossed", "cleared"]
    assert 4600 < events[-1].time < 4630
