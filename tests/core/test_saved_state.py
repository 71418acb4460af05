"""Damaged bytes are refused."""

import contextlib
from array import array
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import InputError, Model, Tracker, state
from streamtrack.changepoint import ChangeDetector
from streamtrack.detector import Detector


def saved(model=None):
    tracker = Tracker(above=10, model=model, confidence=0.99)
    tracker.update_many(np.random.default_rng(0).normal(9.8, 1, 30))
    return tracker.to_bytes()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not a saved"),
        ("text", "not a saved"),
        (saved()[:-9], "checksum"),
        (saved()[:99] + b"?" + saved()[100:], "checksum"),
        (b"STRK\x09" + saved()[5:], "format 9.*upgrade"),
        (state.pack({"class": "os.system"}, []), "damaged"),
        (state.pack(state.unpack(saved())[0], [1.0]), "damaged"),
        (ChangeDetector().to_bytes(), "hold a ChangeDetector, not a Tracker"),
    ],
    ids=range(8),
)
def test_refusals(data, words):
    with pytest.raises(InputError, match=words):
        Tracker.from_bytes(data)


def with_field(data, part, name, value):
    """The same state with one number replaced, under a right checksum."""
    detector = Detector.from_bytes(data)
    parts, (header, numbers) = detector.parts(), state.unpack(data)
    before = SimpleNamespace(**{field: getattr(parts[part], field) for field in parts[part].STATE})
    before.STATE = parts[part].STATE[: parts[part].STATE.index(name)]
    place = len(state.dump([*parts[:part], before]))
    return state.pack(header, [*numbers[:place], value, *numbers[place + 1 :]])


@pytest.mark.parametrize("held", [-1e30, -1, 4])
def test_a_count_that_would_index_outside_is_refused(held):
    with pytest.raises(InputError, match="damaged"):
        Tracker.from_bytes(with_field(saved(), 3, "count", held))


def test_a_change_detector_with_impossible_sums_says_so():
    detector = ChangeDetector()
    detector.update_many(np.random.default_rng(0).normal(0, 1, 30))
    detector.splits.hull = array("d", [-number for number in detector.splits.hull])
    with pytest.raises(InputError, match="damaged"):
        ChangeDetector.from_bytes(detector.to_bytes()).update_many([500] * 9)


@given(st.sampled_from([saved(), saved(Model(0, 0.1, 1, 0.1))]), st.integers(0, 60), st.floats())
def test_any_number_in_any_field_is_refused_or_harmless(data, place, value):
    header, numbers = state.unpack(data)
    place = place if place < 30 else (place - 60) % len(numbers)
    with contextlib.suppress(InputError):
        tracker = Tracker.from_bytes(state.pack(header, [*numbers[:place], value, *numbers[place + 1 :]]))
        count = tracker.count
        with contextlib.suppress(ArithmeticError, ValueError):  # what compiled code makes NaN, plain Python raises
            tracker.update_many([9, None, 500, 500, 500, 500, 9])
            assert tracker.count == count + 7
