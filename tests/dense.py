"""Brute force for the tests: the whole path's normal law by dense linear algebra, with no recursion."""

import numpy as np


def simulate(model, times, rng):
    """A hidden path from 0 at time 0, and its readings."""
    steps = np.diff(times, prepend=0.0)
    hidden = np.cumsum(model.drift * steps + model.volatility * np.sqrt(steps) * rng.standard_normal(len(times)))
    error = np.cumsum(model.walk_noise * np.sqrt(steps) * rng.standard_normal(len(times)))
    return hidden, hidden + error + model.noise * rng.standard_normal(len(times))


def posterior(model, times, readings, anchors=()):
    """Mean and covariance of the hidden value at all times. It starts at 0; anchors are (row, value, noise)."""
    shared = np.minimum.outer(times, times)
    prior, mean = model.volatility**2 * shared, model.drift * times
    seen = np.flatnonzero(~np.isnan(readings))
    rows = np.array([*seen, *(row for row, _, _ in anchors)], dtype=int)
    values = np.array([*readings[seen], *(value for _, value, _ in anchors)])
    observed = prior[np.ix_(rows, rows)] + np.diag([model.noise**2] * len(seen) + [noise**2 for *_, noise in anchors])
    observed[: len(seen), : len(seen)] += model.walk_noise**2 * shared[np.ix_(seen, seen)]
    gain = np.linalg.solve(observed, prior[rows]).T
    return mean + gain @ (values - mean[rows]), prior - gain @ prior[rows]


def crossed(model, times, readings, above, below=-np.inf, anchors=(), paths=40_000, seed=0):
    """The chance that the path has left (below, above), from draws of the whole path."""
    mean, covariance = posterior(model, times, readings, anchors)
    sizes, axes = np.linalg.eigh(covariance)
    draws = np.random.default_rng(seed).standard_normal((paths // 2, len(times))) @ (axes * np.sqrt(sizes.clip(0))).T
    path = np.pad(mean + np.concatenate([draws, -draws]), ((0, 0), (1, 0)))
    alive = ((path < above) & (path > below)).all(axis=1).astype(float)
    if model.wiener:
        gain = model.volatility**2 * np.diff(times, prepend=0.0)
        for room in ((above - path).clip(1e-9, 1e9), (path - below).clip(1e-9, 1e9)):
            alive *= (1 - np.exp(-2 * room[:, 1:] * room[:, :-1] / gain)).prod(axis=1)
    return 1 - alive.mean()
