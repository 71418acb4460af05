"""Fuzz the state file with atheris: a damaged one is refused and left as it is, or else goes on as the sound one does.

python tests/fuzz/fuzz_database.py -max_total_time=180

Each four bytes of an input change one byte of the file: three choose it among those in use, and one is the mask.
"""

import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["streamtrack.adapters.store"]):
    from streamtrack.adapters.store import SavedFleet, read_events
from streamtrack import InputError, Tracker

KEYS, READINGS = ["a", "b"] * 40, 5 + 9 * np.sin(np.arange(80) / 9)


def go_on(path):
    with SavedFleet(path, Tracker(above=10)) as saved:
        events = saved.update_many(KEYS, READINGS)
        states = [saved[key].to_bytes() for key in "ab"]
    return events, states, list(read_events(path))


def one_input(data):
    damaged = bytearray(sound)
    for at in range(0, len(data) - 3, 4):
        damaged[in_use[int.from_bytes(data[at : at + 3], "little") % len(in_use)]] ^= data[at + 3]
    path.write_bytes(damaged)
    try:
        found = go_on(path)
    except InputError:
        found = None
    assert found == expected if found else path.read_bytes() == damaged


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "state.db"
        go_on(path)
        sound, expected = path.read_bytes(), go_on(path)
        in_use = [at for at in range(len(sound)) if at % 4096 < 120 or sound[at]]  # a page's header, or its content
        atheris.Setup([sys.argv[0], "-timeout=40", "-max_len=8", "-len_control=0", *sys.argv[1:]], one_input)
        atheris.Fuzz()
