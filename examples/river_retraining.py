"""Retrain a classifier on a drifting stream, with streamtrack's drift detectors and with river's own.

The label is the side of a plane that a point lies on, with 5% of labels flipped. Every 2,000 rows the plane turns.

    python examples/river_retraining.py [SEED]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import drift, naive_bayes

from streamtrack.adapters.river import ChangeDriftDetector, LevelDriftDetector

CONCEPTS, ROWS, FEATURES = 5, 2000, 2


def stream(seed: int) -> Iterator[tuple[dict[Any, float], bool]]:
    random, normal = np.random.default_rng(seed), np.zeros(FEATURES)
    for _ in range(CONCEPTS):
        turned = random.normal(size=FEATURES)
        turned -= (turned @ normal) * normal  # at a right angle to the one before
        normal = turned / np.linalg.norm(turned)
        points = random.normal(size=(ROWS, FEATURES))
        labels = (points @ normal > 0) ^ (random.random(ROWS) < 0.05)
        for point, label in zip(points.tolist(), labels.tolist(), strict=True):
            yield dict(enumerate(point)), label


def score(detector: Any, seed: int) -> tuple[float, int]:
    """The accuracy, each row predicted before it is learned, and the number of retrainings."""
    # Only a detector that warns can train a replacement in the background.
    warns = hasattr(detector, "warning_detected")
    model = drift.DriftRetrainingClassifier(naive_bayes.GaussianNB(), detector, train_in_background=warns)
    right = retrainings = 0
    for x, y in stream(seed):
        before = model.model
        right += model.predict_one(x) == y
        model.learn_one(x, y)
        retrainings += model.model is not before
    return right / (CONCEPTS * ROWS), retrainings


def main(seed: int = 0) -> None:
    detectors = {
        "never retrain": drift.NoDrift(),
        "LevelDriftDetector(above=0.2)": LevelDriftDetector(above=0.2),
        "ChangeDriftDetector()": ChangeDriftDetector(),
        'ChangeDriftDetector(mode="up")': ChangeDriftDetector(mode="up"),
        "river DDM": drift.binary.DDM(),
        "river HDDMA": drift.binary.HDDMA(),
        "river ADWIN": drift.ADWIN(),
        "river PageHinkley": drift.PageHinkley(),
    }
    print(f"{CONCEPTS * ROWS:,} rows, {CONCEPTS - 1} drifts\n{'detector':32}{'accuracy':>9}{'retrainings':>13}")
    for name, detector in detectors.items():
        accuracy, retrainings = score(detector, seed)
        print(f"{name:32}{accuracy:9.1%}{retrainings:13}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
