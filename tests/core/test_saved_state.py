"""Damaged bytes are refused."""

import contextlib
import json
from array import array

import fleets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import InputError, Model, Tracker, state
from streamtrack.changepoint import ChangeDetector
from streamtrack.fit import fit
from streamtrack.state import codec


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


def rewritten(data, change):
    """The same state with its named fields changed, under a right checksum."""
    header, numbers = state.unpack(data)
    named = codec.split(codec.parse(header["layout"]), numbers)
    named = change(named) or named
    lengths = {part: {name: len(items) for name, items in fields.items()} for part, fields in named.items()}
    numbers = [number for fields in named.values() for items in fields.values() for number in items]
    return state.pack(header | {"layout": json.dumps(lengths)}, numbers)


def with_field(data, part, name, *items):
    return rewritten(data, lambda named: named[part].update({name: items}))


@pytest.mark.parametrize("held", [-1e30, -1, 13])
def test_a_count_that_would_index_outside_is_refused(held):
    with pytest.raises(InputError, match="damaged"):
        Tracker.from_bytes(with_field(saved(), "window", "count", held))


@pytest.mark.parametrize("probability", [np.nan, 0.0, -1e200])
def test_mode_probabilities_that_are_no_distribution_are_refused(probability):
    with pytest.raises(InputError, match="damaged"):
        Tracker.from_bytes(with_field(saved(), "bank", "probability", *[probability] * 16))


@pytest.mark.parametrize(("place", "number"), [(0, np.nan), (1, np.nan), (0, 1e250)])
def test_an_impossible_block_in_the_life_of_a_worn_unit_is_refused(place, number):
    tracker = Tracker(above=1, model=fit(**fleets.columns(fleets.worn("knee", 4))).model)
    tracker.update_many(np.linspace(0, 0.3, 150))
    blocks = tracker.history.life_blocks
    blocks[place] = number
    tracker.history.life_blocks = blocks
    with pytest.raises(InputError, match="damaged"):
        Tracker.from_bytes(tracker.to_bytes())


def test_fields_are_restored_by_name_and_not_by_place():
    def backwards(named):
        return {part: dict(reversed(named[part].items())) for part in reversed(named)}

    assert Tracker.from_bytes(rewritten(saved(), backwards)).to_bytes() == saved()


def test_a_field_that_an_older_row_lacks_keeps_its_first_value():
    assert Tracker.from_bytes(rewritten(saved(), lambda named: named["detector"].__delitem__("count"))).count == 0


@pytest.mark.parametrize(("name", "items"), [("key", [1.0]), ("unheard_of", [1.0]), ("count", [1.0, 2.0])])
def test_an_unknown_field_or_another_length_is_refused(name, items):
    with pytest.raises(InputError, match="damaged"):
        Tracker.from_bytes(with_field(saved(), "detector", name, *items))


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
