import struct
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack.batch import Batch, Keys
from streamtrack.clock import DATETIMES, NUMBERS, Timeline
from streamtrack.errors import InputError
from streamtrack.ordering import Gate

YEAR = 365.25 * 86400
NOW, FUTURE = 56 * YEAR, 129 * YEAR  # 2026 and 2099
ROWS = st.lists(st.tuples(st.integers(0, 2), st.sampled_from([*range(12), 40, 41, 1e9, -1e9])), max_size=40)


def batch(times, codes=None, clock=NUMBERS, first=0):
    rows = np.arange(first, first + len(times))
    keys = None if codes is None else Keys(np.array(codes, np.int32), ["a", "b", "c"])
    return Batch(rows * 10.0, Timeline(np.array(times, float), clock), keys, rows * 100.0, rows)


def decided(verdicts):
    """The rows kept, late and wild, each in the order given."""
    return [[row for verdict in verdicts for row in verdict[part].rows.tolist()] for part in range(3)]


def sift(times, codes=None, clock=NUMBERS):
    gate = Gate()
    return decided([gate.sift(batch(times, codes, clock)), gate.finish()]) if times else [[], [], []]


@pytest.mark.parametrize(
    ("times", "late", "wild"),
    [
        ([1], [], []),
        ([1, 1, 1, 2, 2], [], []),
        ([1, 2, 3, 2, 1, 3, 4], [3, 4], []),
        ([1, 2, 3, 50, 51], [], []),
        ([1, 2, 3, 50], [], []),
        ([1, 2, 3, 1e9, 1e9 + 1], [], []),
        ([0, 1e9, 1e9 + 1, 1e9 + 2], [], []),
        ([1, 2, 3, 50, 4, 5], [], [3]),
        ([1, 2, 3, 12, 4, 5], [], [3]),
        ([1, 2, 3, 50, 4, 51], [4], []),
        ([1, 2, 3, 50, 4], [], [3]),
        ([1, 2, 3, 1e9], [], [3]),
        ([1, 2, 3, 1e9, 4, 5, 2e9, 6, 7], [], [3, 6]),
    ],
)
def test_what_is_set_aside(times, late, wild):
    kept = [row for row in range(len(times)) if row not in late + wild]
    assert sift(times) == [kept, late, wild]


@pytest.mark.parametrize("step", [1, 3600, 86400])
@pytest.mark.parametrize("stray", [FUTURE, 0.0])
@pytest.mark.parametrize("at", range(8))
def test_one_wild_date_costs_one_row_wherever_it_stands(at, stray, step):
    times = [NOW + step * i for i in range(8)]
    times[at] = stray
    kept, late, wild = sift(times, clock=DATETIMES)
    assert kept == [row for row in range(8) if row != at]
    assert late + wild == [at]


def test_a_last_reading_after_months_of_silence_is_kept():
    assert sift([NOW, NOW + 1, NOW + 2, NOW + YEAR / 2], clock=DATETIMES)[0] == [0, 1, 2, 3]


def test_an_ordinary_row_is_not_held():
    gate = Gate()
    gate.sift(batch([1, 2, 3]))
    for t in (4, 4, 5, 8, 9):
        assert gate.sift(batch([t])).kept.times.seconds.tolist() == [t]
    assert gate.held == 0


def test_a_held_row_comes_back_whole():
    gate = Gate()
    assert not len(gate.sift(batch([7], [1], DATETIMES, first=3)).kept)
    kept = gate.finish().kept
    assert (kept.readings[0], kept.reference[0], kept.rows[0], kept.times.clock) == (30, 300, 3, DATETIMES)
    assert kept.keys.names[kept.keys.codes[0]] == "b"


def test_release_lets_go_of_all_but_the_future():
    gate = Gate()
    gate.sift(batch([NOW, FUTURE], [0, 1], DATETIMES))
    assert decided([gate.release(NOW + 60)]) == [[0], [], []]
    assert decided([gate.sift(batch([NOW + 1, NOW + 2], [1, 1], DATETIMES, first=2)), gate.finish()])[2] == [1]


def test_a_pause_keeps_back_only_what_looks_wild():
    gate = Gate()
    gate.sift(batch([1, 2, 3, 50, 1, 2, 3, 1e9, 7], [0, 0, 0, 0, 1, 1, 1, 1, 2]))
    assert decided([gate.pause()]) == [[3, 8], [], []]
    assert decided([gate.sift(batch([4, 5], [1, 1], first=9))]) == [[9, 10], [], [7]]


@given(ROWS, st.sampled_from([NUMBERS, DATETIMES]))
def test_each_row_is_decided_once_and_each_key_alone(rows, clock):
    codes, times = [code for code, _ in rows], [t for _, t in rows]
    kept, late, wild = sift(times, codes, clock)
    assert sorted(kept + late + wild) == list(range(len(rows)))
    for key in range(3):
        own = [row for row in range(len(rows)) if codes[row] == key]
        passed = [row for row in kept if codes[row] == key]
        assert all(a < b and times[a] <= times[b] for a, b in pairwise(passed))
        assert passed == [own[row] for row in sift([times[row] for row in own], clock=clock)[0]]


@given(ROWS.filter(len), st.sets(st.integers(1, 39)), st.sampled_from([NUMBERS, DATETIMES]))
def test_neither_cuts_nor_saving_change_the_result(rows, cuts, clock):
    codes, times = [code for code, _ in rows], [t for _, t in rows]
    whole, saved, verdicts = batch(times, codes, clock), {}, []
    for start, end in pairwise([0, *sorted(cut for cut in cuts if cut < len(rows)), len(rows)]):
        gate = Gate()
        for key, data in saved.items():
            gate.load(key, data)
        verdicts.append(gate.sift(whole[start:end]))
        saved |= {key: gate.dump(key) for key in ("abc"[code] for code in codes[start:end])}
    assert decided([*verdicts, gate.finish()]) == sift(times, codes, clock)


@pytest.mark.parametrize("clock", [NUMBERS, DATETIMES])
@pytest.mark.parametrize("length", [3, 4, 6])
def test_every_short_sequence_comes_out_in_order(length, clock):
    times = np.array(list(product([0, 1, 2, 40, 1e9, 1e9 + 1], repeat=length)))
    keys = Keys(np.repeat(np.arange(len(times), dtype=np.int32), length), range(len(times)))
    gate = Gate()
    whole = Batch(np.zeros(times.size), Timeline(times.ravel(), clock), keys, None, np.arange(times.size))
    kept, late, wild = decided([gate.sift(whole), gate.finish()])
    assert sorted(kept + late + wild) == list(range(times.size))
    rows = np.array(sorted(kept, key=lambda row: row // length))
    assert (np.diff(rows) > 0).all()
    assert (np.diff(times.ravel()[rows])[np.diff(rows // length) == 0] >= 0).all()


def test_dropping_a_key_leaves_the_others():
    gate = Gate()
    gate.sift(batch([5, 6, 7] * 3, [0, 0, 0, 1, 1, 1, 2, 2, 2]))
    gate.drop("a")
    assert (len(gate), "a" in gate, gate.dump("a")) == (2, False, b"")
    assert decided([gate.sift(batch([1, 1, 1], [0, 1, 2])), gate.finish()]) == [[0], [1, 2], []]


def test_many_keys():
    keys = Keys(np.tile(np.arange(5000, dtype=np.int32), 4), list(range(5000)))
    verdict = Gate().sift(Batch(np.zeros(20000), Timeline(np.repeat([1.0, 2, 3, 2], 5000)), keys))
    assert (len(verdict.kept), len(verdict.late)) == (15000, 5000)


@pytest.mark.parametrize("data", [b"x", struct.pack("<11d", 0, 0, 7, *[0] * 8), struct.pack("<11d", *[np.nan] * 11)])
def test_damaged_state_is_refused(data):
    with pytest.raises(InputError, match="damaged"):
        Gate().load("a", data)


@pytest.mark.parametrize("bad", [batch([1, np.nan]), batch([1], [3]), batch([1], [-1]), batch([1, 2], [0])])
def test_a_malformed_batch_is_refused(bad):
    with pytest.raises(InputError):
        Gate().sift(bad)
