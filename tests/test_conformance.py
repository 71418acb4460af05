"""The habits that every detector shares."""

import copy
import pickle
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamtrack import Fleet, InputError, Model, Tracker, state
from streamtrack.changepoint import ChangeDetector, ChangeEvent, ShiryaevDetector


def known(scale, tick):
    return Model(drift=0, volatility=scale * 0.5 / tick**0.5, noise=scale)


# Each makes a detector for readings that are `offset + scale * y`, at times that are `tick` apart.
MAKERS = {
    "given model": lambda offset, scale, tick: Tracker(above=offset + 10 * scale, model=known(scale, tick)),
    "learned model": lambda offset, scale, tick: Tracker(above=offset + 10 * scale),
    "confidence": lambda offset, scale, tick: Tracker(
        above=offset + 10 * scale, model=known(scale, tick), confidence=0.9
    ),
    "learned confidence": lambda offset, scale, tick: Tracker(above=offset + 10 * scale, confidence=0.9),
    "change": lambda offset, scale, tick: ChangeDetector(),
    "change of drift": lambda offset, scale, tick: ChangeDetector(drift=True),
    "shiryaev": lambda offset, scale, tick: ShiryaevDetector(offset, offset + 20 * scale, 4 * scale, 0.01),
}
N = 300
TIMES = np.arange(1.0, N + 1)
# Up, down and up again, so that each detector fires more than once.
READINGS = np.interp(TIMES, [60, 70, 140, 150, 220, 230], [0, 20, 20, 0, 0, 20]) + np.random.default_rng(0).normal(
    size=N
)


@pytest.fixture(params=MAKERS, scope="module")
def make(request):
    return lambda offset=0.0, scale=1.0, tick=1.0: MAKERS[request.param](offset, scale, tick)


def loop(detector, ys, ts=None):
    pairs = zip(ys, [None] * len(ys) if ts is None else ts, strict=True)
    return [event for y, t in pairs if (event := detector.update(y, t))]


def times_of(events):
    return [event.time for event in events]


def test_it_fires_after_the_signal_moves_and_again_later(make):
    events = make().update_many(READINGS)
    assert 60 < events[0].time < 85
    assert any(220 < event.time < 245 for event in events)
    # A ramp is no one step, so a change detector may report its end later. But no event is about a quiet stretch.
    for event in events:
        about = event.change_time if isinstance(event, ChangeEvent) else event.time
        assert any(start - 2 <= about <= start + 12 for start in (60, 140, 220))


def test_missing_readings_are_alike_and_only_let_time_pass(make):
    detectors, found = [], []
    for gap in (None, np.nan, pd.NA):
        detectors.append(make())
        found.append(loop(detectors[-1], [gap if i % 7 == 1 else y for i, y in enumerate(READINGS)]))
    assert found[0] == found[1] == found[2]
    assert 60 < found[0][0].time < 90
    assert detectors[0].time == N
    assert len({detector.to_bytes() for detector in detectors}) == 1


def test_nothing_but_missing_readings(make):
    detector = make()
    assert detector.update_many([None] * 30) == detector.update_many([]) == []
    assert detector.update_many(READINGS)


@pytest.mark.parametrize("bad", [np.inf, -np.inf, 1e300, "7", [1], 1j])
@pytest.mark.parametrize("seen", [0, 65])
def test_bad_input_leaves_the_state_unchanged(make, bad, seen):
    detector = make()
    detector.update_many(READINGS[:seen])
    before = detector.to_bytes()
    for call in (
        lambda: detector.update(bad),
        lambda: detector.update(1.0, bad),
        lambda: detector.update_many([1.0, 20.0, bad]),
        lambda: detector.update_many([1.0, 20.0], [100.0, bad]),
        lambda: detector.update_many([1.0, 20.0], [100.0]),
    ):
        with pytest.raises(InputError):
            call()
        assert detector.to_bytes() == before


@pytest.mark.parametrize(("offset", "scale", "tick"), [(1e9, 1, 1), (0, 1e-9, 1), (0, 1e9, 1), (0, 1, 1000)])
def test_offsets_and_units_give_the_same_events(make, offset, scale, tick):
    moved = make(offset, scale, tick).update_many(offset + scale * READINGS, tick * TIMES)
    assert [time / tick for time in times_of(moved)] == times_of(make().update_many(READINGS, TIMES))


def test_two_readings_at_one_time_both_count(make):
    detector = make()
    events = detector.update_many(READINGS, np.ceil(TIMES / 2))
    assert 30 < events[0].time < 45
    assert detector.count == N


def test_all_readings_at_one_time(make):
    detector = make()
    assert all(event.time == 5 for event in detector.update_many(READINGS, np.full(N, 5.0)))
    assert type(detector).from_bytes(detector.to_bytes()).count == N


def test_time_that_steps_back_is_refused_with_both_times(make):
    detector = make()
    detector.update(1.0, 50)
    before = detector.to_bytes()
    with pytest.raises(InputError, match="from 50 to 49"):
        detector.update(1.0, 49)
    with pytest.raises(InputError, match="from 60 to 55"):
        detector.update_many([1.0, 2.0], [60, 55])
    assert detector.to_bytes() == before


@pytest.mark.parametrize("start", [datetime(2026, 3, 1), datetime(2026, 3, 1, tzinfo=UTC), np.datetime64("2026-03-01")])
def test_dates_come_back_as_dates(make, start):
    second = np.timedelta64(1, "s") if isinstance(start, np.datetime64) else timedelta(seconds=1)
    dates = [start + int(t) * second for t in TIMES]
    expected = [dates[int(time) - 1] for time in times_of(make().update_many(READINGS, TIMES))]
    detector = make()
    assert times_of(detector.update_many(READINGS, dates)) == times_of(loop(make(), READINGS, dates)) == expected
    with pytest.raises(InputError, match="dates"):
        detector.update(1.0, 1e10)


@settings(max_examples=8)
@given(st.lists(st.integers(0, N), max_size=5), st.sets(st.integers(0, N - 1), max_size=9), st.booleans())
def test_batches_equal_a_loop_under_any_split(make, cuts, gaps, timed):
    ys = np.where(np.isin(np.arange(N), list(gaps)), np.nan, READINGS)
    ts = TIMES + 0.4 * np.sin(TIMES) if timed else None
    one, many = make(), make()
    pieces = np.split(np.arange(N), sorted(cuts))
    events = [event for rows in pieces for event in many.update_many(ys[rows], ts[rows] if timed else None)]
    assert events == loop(one, ys, ts)
    assert many.to_bytes() == one.to_bytes()


@pytest.mark.parametrize(
    "clone",
    [copy.copy, copy.deepcopy, lambda d: pickle.loads(pickle.dumps(d)), lambda d: type(d).from_bytes(d.to_bytes())],
    ids=["copy", "deepcopy", "pickle", "bytes"],
)
def test_a_saved_detector_goes_on_bit_for_bit(make, clone):
    unbroken, detector, events = make(), make(), []
    for piece in np.split(READINGS, [0, 1, 5, 11, 40, *range(60, 76), 145]):
        original, detector = detector, clone(detector)
        original.update_many([99.0] * 12)  # the clone shares nothing with it
        events += detector.update_many(piece)
    assert events == unbroken.update_many(READINGS)
    assert detector.to_bytes() == unbroken.to_bytes()


def test_damaged_bytes_are_refused(make):
    detector = make()
    detector.update_many(READINGS[:50])
    data = detector.to_bytes()
    for damaged in (data[:-9], data[:30] + bytes([data[30] ^ 1]) + data[31:], b""):
        with pytest.raises(InputError):
            type(detector).from_bytes(damaged)


@pytest.mark.parametrize("wrong", [-1.0, 0.0, 1e9, np.nan])
def test_a_wrong_number_under_a_right_checksum_cannot_crash_or_hang(make, wrong):
    detector = make()
    detector.update_many(READINGS[:50])
    header, numbers = state.unpack(detector.to_bytes())
    whole = [i for i, value in enumerate(numbers) if value and float(value).is_integer()]  # counts and indices
    refused = 0
    for i in whole[:: len(whole) // 40 + 1]:
        try:
            loaded = type(detector).from_bytes(state.pack(header, [*numbers[:i], wrong, *numbers[i + 1 :]]))
            loaded.update_many(READINGS[50:80])
        except (ValueError, ArithmeticError):
            refused += 1
    assert refused or not np.isnan(wrong)  # a time that is not a number is always refused


def test_a_fleet_equals_one_detector_a_key(make):
    streams = {"007": READINGS, ("site", 7): READINGS[::-1]}
    keys, ys = list(streams) * N, np.column_stack(list(streams.values())).ravel()
    batched, looped = Fleet(make()), Fleet(make())
    events = batched.update_many(keys, ys)
    assert events == [event for key, y in zip(keys, ys, strict=True) if (event := looped.update(key, y))]
    for key, readings in streams.items():
        alone = make().update_many(readings)
        assert [event for event in events if event.key == key] == [replace(event, key=key) for event in alone]
        assert type(batched[key]).from_bytes(batched[key].to_bytes()).key == key


def test_spawn_keeps_only_the_settings(make):
    detector = make()
    detector.update_many(READINGS[:100])
    assert detector.spawn().to_bytes() == make().to_bytes()


def test_events_make_a_data_frame(make):
    events = make().update_many(READINGS)
    assert pd.DataFrame(events)["time"].tolist() == times_of(events)
