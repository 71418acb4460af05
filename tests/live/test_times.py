"""Wrong times through `track`, `track --state` and `watch`, which must all give the events of one unbroken replay."""

import json
import signal
import tempfile
import time
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from running import EXACT, GIVEN, by_key, csv, records, until, without_ids

from streamtrack import Fleet, Model, Tracker
from streamtrack.adapters.files import ReadOptions
from streamtrack.adapters.live.monitor import Monitor
from streamtrack.adapters.live.sources import Counts, Inlet
from streamtrack.adapters.live.sources.file import GrowingFile
from streamtrack.adapters.store import Database, Ledger, read_events

START = datetime(2025, 10, 26)
MONTH, DECADE = 30 * 1440, 3653 * 1440  # in minutes
ERRORS = st.sampled_from([-DECADE, -MONTH, -60, -8, -2, 3, 20, 90, MONTH, DECADE])
# At some row, the clock is off by an error for so many rows, and then so many rows come again.
FAULTS = st.lists(st.tuples(st.integers(20, 150), ERRORS, st.sampled_from([0, 1, 2, 7, 999]), st.integers(0, 40)))


def dated(minutes, readings, key="a"):
    return [(START + timedelta(minutes=float(m)), key, y) for m, y in zip(minutes, readings, strict=True)]


def faulty(faults, key):
    minutes = np.arange(200.0)
    readings = np.round(8 * np.sin(minutes / 6) + np.random.default_rng(len(faults)).normal(size=200), 2)
    for at, error, count, _ in faults[:3]:
        minutes[at : at + count] += error
    rows = dated(minutes, readings, key)
    for at, _, _, again in faults[:3]:
        rows[at:at] = rows[max(at - again, 0) : at]
    return rows


def follow(file, state):
    """What `watch FILE --state` does, up to its next pause."""
    with Database(state) as database:
        ledger = Ledger(database, "a test")
        monitor = Monitor(ledger.open("", Fleet(Tracker(above=5, model=Model(0, 0.3, 1)))), Counts(), distinct=False)
        source = GrowingFile(file, ReadOptions(key="sensor"), Inlet(database.header.get("position"), Counts(), len))
        for form, batch in source.poll(0):
            monitor.take(form, batch)
        ledger.commit(source.position)
        source.close()


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(FAULTS, FAULTS, st.sets(st.integers(10, 399), max_size=3), st.booleans())
def test_any_cut_into_runs_gives_the_events_of_one_replay(cli, first, second, cuts, at_faults):
    one, other = faulty(first, "a"), faulty(second, "b")
    rows = [row for pair in zip(one, other, strict=False) for row in pair] + one[len(other) :] + other[len(one) :]
    cuts |= {2 * (at + again) + 2 * (count < 3) * count for at, _, count, again in first[:3] if at_faults}
    options = ("--above", 5, *GIVEN, "--key", "sensor", "--json", "--top", 0)
    with tempfile.TemporaryDirectory() as folder:
        file, tracked, watched = (Path(folder, name) for name in ("in.csv", "track.db", "watch.db"))
        for end in [*sorted(cuts), None]:
            file.write_text(csv(rows[:end]))
            cli("track", file, *options, "--state", tracked)
            follow(file, watched)
        expected = by_key(records(cli("track", file, *options).out))
        assert len(expected) > 4
        for state in (tracked, watched):
            assert by_key(without_ids(read_events(state))) == expected


def ramp(minutes):
    """Readings that pass 90 at row 130."""
    return dated(minutes, 64 + 0.2 * np.arange(200) + 0.01)


@pytest.mark.parametrize(("error", "count"), [(MONTH, 1), pytest.param(DECADE, 2, marks=pytest.mark.slow)])
def test_future_rows_at_the_end_of_a_run_cost_only_themselves(cli, watch, tmp_path, error, count):
    rows, file = ramp(range(200)), tmp_path / "in.csv"
    rows[100:100] = dated(100 + error + np.arange(count), [999] * count)
    options = ("--above", 90, *EXACT)
    running = watch(*options)
    for first, end in pairwise([0, 100 + count, None]):
        running.send(csv(rows[first:end], header=not first))
        running.says("held until a later reading confirms the time: the reading 999 of 'a'")
        file.write_text(csv(rows[:end]))
        result = cli("track", file, *options, "--json", "--state", tmp_path / "state.db")
    assert running.end() == result.status == 0
    assert f"200 rows read, 0 missing, {count} set aside" in result.err
    assert [event["time"] for event in read_events(tmp_path / "state.db")] == ["2025-10-26T02:10:00"]
    assert running.events == without_ids(records(result.out))


@pytest.mark.parametrize(("back", "when"), [(60, "01:10"), (120, "00:10")], ids=["summer time", "restart"])
def test_a_clock_that_steps_back_is_reported_and_loses_nothing(cli, watch, tmp_path, back, when):
    (file := tmp_path / "in.csv").write_text(csv(ramp(np.arange(200) - back * (np.arange(200) >= 120))))
    result = cli("track", file, "--above", 90, "--json", "--plot", tmp_path / "figure.png")
    assert [event["time"] for event in records(result.out)] == [f"2025-10-26T{when}:00"]
    assert "200 rows read, 0 missing, 0 set aside\n  the clock stepped at line 122;" in result.err
    running = watch("--above", 90)
    running.send(file.read_text())
    assert until(lambda: running.events) == records(result.out)
    assert running.end(signal.SIGTERM) == 0
    assert running.err.count("the clock of 'a' stepped to 2025-10-26") == 1


def test_a_long_recording_whose_clock_restarts_is_drawn(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("streamtrack.cli.traces.MOST_ROWS", 21_000)
    for end in (7000, 12_000):  # thinned when it is drawn, and also while it is read
        rows = [(t, "a", at % 7) for at, t in enumerate(np.r_[5000:15_000, :end])]
        (file := tmp_path / "in.csv").write_text(csv(rows))
        assert "Drew" in cli("track", file, "--above", 90, *GIVEN, "--plot", tmp_path / "figure.png").err


def test_two_exports_that_overlap_give_no_second_event(cli, tmp_path):
    rows = dated(range(300), [50] * 100 + [95] * 50 + [50] * 150)
    (file := tmp_path / "in.csv").write_text(csv(rows[:250] + rows[40:]))
    result = cli("track", file, "--above", 90, *EXACT, "--json")
    assert (result.status, len(records(result.out))) == (0, 1)
    assert "210 set aside (read before): lines 252-461" in result.err


def test_a_backlog_says_nothing_of_the_pace(watch):
    running = watch("--above", 90, "--lead", 60, "--time", "arrival")
    running.send("".join(f"{50 + i / 100}\n" for i in range(300)))
    assert (running.end(), running.events) == (0, [])
    assert "300 readings" in running.err


def test_a_live_sensor_that_was_silent_alarms_at_once(watch):
    running, now = watch("--above", 90, *EXACT), time.time()
    rows = [(now - 86400 + second, 50) for second in range(20)] + [(now, 95)]
    running.send("".join(json.dumps({"time": t, "value": y}) + "\n" for t, y in rows))
    assert until(lambda: running.events)[0]["reading"] == 95
