import doctest
import resource
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from running import waves

from streamtrack import Fleet, InputError, Model, Tracker
from streamtrack.adapters.store import SavedFleet, read_events, saved_fleet
from streamtrack.changepoint import ChangeDetector

EXACT = Tracker(above=10, model=Model(drift=0, volatility=1, noise=0))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


def test_the_docstring():
    assert doctest.testmod(saved_fleet).failed == 0


@pytest.mark.parametrize("template", [Tracker(above=5), Tracker(above=5, below=-5, confidence=0.9), ChangeDetector()])
def test_restarts_change_nothing(path, template, cli):
    _, keys, ys = zip(*waves(900, 3), strict=True)
    keys, ys = [("site", key) for key in keys], np.add(ys, 80 * (np.arange(900) > 700))
    fleet, events = Fleet(template), []
    expected = fleet.update_many(keys, ys)
    for _ in range(10):
        with SavedFleet(path, template) as saved:
            rows = slice(first := saved.position or 0, first + 90)
            events += saved.update_many(keys[rows], ys[rows], position=first + 90)
    assert [(tuple(e["key"]), e["time"]) for e in events] == [(e.key, e.time) for e in expected] != []
    assert [saved[key].to_bytes() for key in fleet] == [fleet[key].to_bytes() for key in fleet]
    assert len(cli("events", path).out.splitlines()) == len(events)


def test_an_event_comes_again_unless_it_was_handled(path):
    saved = SavedFleet(path, EXACT)
    event = saved.update("a", 11)
    saved.close(handled=False)
    with SavedFleet(path, EXACT) as saved:
        assert saved.update("a", 12) == event != []
        assert saved.update("a", 12) == []
    with SavedFleet(path, EXACT) as saved:
        assert saved.update("a", 12) == []
    assert list(read_events(path)) == event


def test_removed_and_anchored_keys_are_saved_and_ids_stay_distinct(path):
    with SavedFleet(path, EXACT) as saved:
        first = saved.update_many(["a", "b"], [11, 1])
        del saved.fleet["a"]
        saved["b"].anchor(4)
        saved.save("a", "b")
    with SavedFleet(path, EXACT) as saved:
        assert (list(saved.fleet), saved["b"].estimate) == (["b"], 4)
        again = saved.update("a", 11)
    assert first[0]["time"] == again[0]["time"]
    assert first[0]["id"] != again[0]["id"]


def test_dates_in_a_zone_go_on(path):
    start = datetime(2026, 7, 1, tzinfo=ZoneInfo("Europe/Paris"))
    for day, reading in enumerate([1, 11]):
        with SavedFleet(path, EXACT) as saved:
            events = saved.update(np.int64(7), reading, start + timedelta(day))
    assert (events[0]["key"], events[0]["time"]) == (7, "2026-07-02T00:00:00+02:00")


def test_what_cannot_be_saved_is_refused_first(path):
    with SavedFleet(path, EXACT) as saved:
        for key, reading, position in [(object(), 1, 0), (datetime.min, 1, 0), ("a", "x", 0), ("a", 1, {1})]:
            with pytest.raises(InputError):
                saved.update(key, reading, position=position)
        assert (len(saved.fleet), saved.position) == (0, None)
        saved.update("a", 1)
        with pytest.raises(InputError, match="in use"):
            SavedFleet(path, EXACT)
    with pytest.raises(InputError, match="closed"):
        saved.update("a", 1)
    with pytest.raises(InputError, match="holds Tracker"):
        SavedFleet(path, ChangeDetector())


def test_a_commit_that_failed_is_made_good_by_the_next(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with SavedFleet(path, EXACT) as saved:
        saved.update("a", 1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            with pytest.raises(OSError, match="cannot be written"):
                saved.update("b", 11, datetime(2026, 1, 1))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [event["key"] for event in saved.update("a", 2)] == ["b"]
    with SavedFleet(path, EXACT) as saved:
        assert (saved["a"].estimate, saved["b"].alarmed) == (2, True)
