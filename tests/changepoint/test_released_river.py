"""River detectors that the first release pickled after 1,010 of these errors, and the alarms that followed."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

SAMPLES = json.loads((Path(__file__).parents[1] / "released" / "format1-river-detectors.json").read_text())
ERRORS = (np.random.default_rng(0).random(1500) < np.repeat([0.1, 0.5], [1000, 500])).tolist()


@pytest.mark.parametrize(("pickled", "alarms"), SAMPLES, ids=["level", "change"])
def test_it_goes_on_as_it_did(pickled, alarms):
    detector = pickle.loads(bytes.fromhex(pickled))
    assert [i for i, error in enumerate(ERRORS[1010:]) if detector.update(error) or detector.drift_detected] == alarms
