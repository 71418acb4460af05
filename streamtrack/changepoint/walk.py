"""Whether a recording is one random walk with a steady drift, such as a filling disk, and so has no change.

Lines and levels fit any stretch of a walk, and their edges look prominent. But the steps of a walk that is read with
noise are a moving average of innovations e, which are independent and alike throughout:

    y[i] - y[i - 1] = drift (t[i] - t[i - 1]) + e[i] - theta e[i - 1]
"""

import math

import numpy as np

from streamtrack.clock import Floats

THETAS = (0.0, 0.25, 0.45, 0.6, 0.72)  # beyond these the noise hides the walk, and slight steps would pass for one
FORGOTTEN = 1e-3  # the weight of the oldest step that still counts in an innovation
SMOOTH = 3.0  # standard errors of correlation between innovations, from which the recording is a curve and no walk


def is_walk(times: Floats, readings: Floats, criterion: float, price: float) -> bool:
    """Whether a walk beats a partition with this Schwarz criterion, and leaves nothing worth a change's price."""
    seen = ~np.isnan(readings)
    steps, intervals = np.diff(readings[seen]), np.diff(times[seen])
    n = len(steps)
    if not intervals.sum() > 0:
        return False
    steps -= intervals * steps.sum() / intervals.sum()
    innovations = min((_innovations(steps, theta) for theta in THETAS), key=lambda e: float(np.square(e).sum()))
    variance = float(np.square(innovations).mean())
    if not variance > 0 or (n + 1) * math.log((n + 1) * variance) + math.log(n) > criterion:
        return False
    z = (innovations - innovations.mean()) / math.sqrt(variance)
    before = np.arange(1.0, n)
    # Twice the log likelihood ratios of the best jump, and of the best change of drift.
    jump, bend = np.square(z).max(), (np.square(np.cumsum(z[:-1])) * n / (before * (n - before))).max()
    return bool(max(jump, bend) < price and (z[1:] * z[:-1]).sum() < SMOOTH * math.sqrt(n))


def _innovations(steps: Floats, theta: float) -> Floats:
    """e[i] = the sum of theta^k steps[i - k]"""
    terms = 1 + math.ceil(math.log(FORGOTTEN, theta)) if theta else 1
    return np.convolve(steps, theta ** np.arange(terms))[: len(steps)]
