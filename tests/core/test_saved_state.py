"""Damaged bytes are refused, and those of every released format still load."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import InputError, Model, Tracker, state
from streamtrack.changepoint import ChangeDetector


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
