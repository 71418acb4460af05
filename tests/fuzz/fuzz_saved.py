"""Fuzz saved state and model files with atheris: `python tests/fuzz/fuzz_saved.py format2 -max_total_time=180`.

The targets are `format1`, `format2` and `model`.
Run it on the uncompiled core, where coverage shows and a bad index raises, and on the compiled one, where it crashes.
An input for a state is its plain header and its numbers, which are then wrapped, so that the fuzzer gets behind the
compression and the checksum.
"""

import contextlib
import json
import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["streamtrack"]):
    from streamtrack import InputError, Model, Tracker
    from streamtrack.adapters.model_file import parse_model, write_model
    from streamtrack.changepoint import ChangeDetector, ShiryaevDetector
    from streamtrack.detector import COMPILED, Detector
    from streamtrack.fit import fit
    from streamtrack.state.envelope import MAGIC, PREFIX

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS))
READINGS = [9.0, None, 500.0, 500.0, 500.0, 500.0, 9.0]


def exercise(detector, readings=READINGS):
    # A number that no run could have left gives NaN when compiled, where plain Python raises.
    with contextlib.suppress(InputError, *(() if COMPILED else (ArithmeticError, ValueError))):
        for y in readings:
            detector.update(y, detector.time)
        repr(detector)
        if isinstance(detector, Tracker):
            detector.update_many(readings * (20 if COMPILED else 2))
            detector.forecast().interval(0.9)


def state(version, data):
    header, _, numbers = data.partition(b"\n")
    header = zlib.compress(header, 1) if version > 1 else header
    body = PREFIX.pack(MAGIC, version, len(header)) + header + numbers
    with contextlib.suppress(InputError):
        exercise(Detector.from_bytes(body + zlib.crc32(body).to_bytes(4, "little")))


def unwrapped(saved):
    _, version, length = PREFIX.unpack_from(saved)
    header, numbers = saved[PREFIX.size : PREFIX.size + length], saved[PREFIX.size + length : -4]
    return (zlib.decompress(header) if version > 1 else header) + b"\n" + numbers


def model(data):
    with contextlib.suppress(InputError):
        found = parse_model(data)[0]
        if found.sensors is None:
            exercise(Tracker(above=10, model=found, confidence=0.9))
        else:
            names = found.sensors.columns
            exercise(Tracker(model=found), [dict.fromkeys(names, y) for y in READINGS])


def models():
    import fleets

    engines = fleets.columns(fleets.engines(16))
    table = dict(zip(fleets.NAMES, engines["ys"].T, strict=True))
    return [
        Model(0.1, 0.2, 1, 0.1, start=1, start_time=0, wiener=True, spikes=True, scale=2, bias=1),
        Model(drift=1, drift_std=0.5),
        Model(seasons=[12]),
        fit(**fleets.columns(fleets.worn("knee", 8))).model,
        fit(**engines | {"ys": table}, conditions=fleets.NAMES[-2:], to_failure=True).model,
    ]


def write_seeds(folder, target):
    if target == "model":
        for place, known in enumerate(models()):
            write_model(folder / str(place), known, dated=place == 1, errors={"drift": 0.1})
    elif target == "format1":
        for name, sample in json.loads((TESTS / "released" / "format1-bytes.json").read_text()).items():
            (folder / name).write_bytes(unwrapped(bytes.fromhex(sample["bytes"])))
    else:
        trackers = [Tracker(10, 2, known, 0.99, lead=3, key=("a", 1)) for known in (None, *models()[:4])]
        changes = [ChangeDetector(), ChangeDetector(drift=True), ShiryaevDetector(9, 10, 1, 0.01)]
        for place, detector in enumerate([*trackers, *changes]):
            detector.update_many(np.random.default_rng(0).normal(9.8, 1, 150))
            (folder / str(place)).write_bytes(unwrapped(detector.to_bytes()))


if __name__ == "__main__":
    target = {"format1": partial(state, 1), "format2": partial(state, 2), "model": model}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        write_seeds(Path(corpus), sys.argv[1])
        atheris.Setup([sys.argv[0], corpus, "-timeout=20", "-max_len=100000", *sys.argv[2:]], target)
        atheris.Fuzz()
