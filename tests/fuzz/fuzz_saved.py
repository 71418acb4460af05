"""Fuzz saved state and model files with atheris: `python tests/fuzz/fuzz_saved.py state -max_total_time=120`.

Run it on the uncompiled core, where coverage shows and a bad index raises, and on the compiled one, where it crashes.
The checksum is mended after each mutation, so that the fuzzer gets behind it.
"""

import contextlib
import sys
import tempfile
import zlib
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["streamtrack"]):
    from streamtrack import InputError, Model, Tracker
    from streamtrack.adapters.model_file import parse_model, write_model
    from streamtrack.changepoint import ChangeDetector, ShiryaevDetector
    from streamtrack.detector import COMPILED, Detector

READINGS = [9.0, None, 500.0, 500.0, 500.0, 500.0, 9.0]


def exercise(detector):
    # A number that no run could have left gives NaN when compiled, where plain Python raises.
    with contextlib.suppress(InputError, *(() if COMPILED else (ArithmeticError, ValueError))):
        for y in READINGS:
            detector.update(y, detector.time)
        repr(detector)
        if isinstance(detector, Tracker):
            detector.update_many(READINGS * 20)
            detector.forecast().interval(0.9)


def state(data):
    with contextlib.suppress(InputError):
        exercise(Detector.from_bytes(data[:-4] + zlib.crc32(data[:-4]).to_bytes(4, "little")))


def model(data):
    with contextlib.suppress(InputError):
        exercise(Tracker(above=10, model=parse_model(data)[0], confidence=0.9))


def write_seeds(folder, target):
    full = Model(0.1, 0.2, 1, 0.1, start=1, start_time=0, wiener=True, spikes=True, scale=2, bias=1)
    if target is model:
        write_model(folder / "full", full, errors={"drift": 0.1})
        write_model(folder / "open", Model(drift=1, drift_std=0.5), dated=True)
        return
    trackers = [Tracker(10, 2, known, 0.99, lead=3, key=("a", 1)) for known in (None, full)]
    for place, detector in enumerate(
        [*trackers, ChangeDetector(), ChangeDetector(drift=True), ShiryaevDetector(9, 10, 1, 0.01)]
    ):
        detector.update_many(np.random.default_rng(0).normal(9.8, 1, 30))
        (folder / str(place)).write_bytes(detector.to_bytes())


if __name__ == "__main__":
    target = {"state": state, "model": model}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        write_seeds(Path(corpus), target)
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-max_len=20000", *sys.argv[2:]], target)
        atheris.Fuzz()
