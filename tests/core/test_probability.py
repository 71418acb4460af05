"""`probability` against draws of the whole hidden path."""

import dense
import numpy as np
import pytest

from streamtrack import Model, Tracker


def walk(drift, noise, walk_noise, wiener=False):
    return Model(drift, 1, noise, walk_noise, start=0, start_time=0, wiener=wiener)


def worst_error(model, seed, above=5.0, below=None, rough=False):
    rng = np.random.default_rng(seed)
    times = np.cumsum(0.01 + rng.exponential(1, 70) ** 2 / 2) if rough else np.arange(1.0, 71)
    hidden, ys = dense.simulate(model, times, rng)
    ys[rng.random(70) < 0.3 * rough] = np.nan
    tracker, anchors, chances = Tracker(above, below, model, confidence=0.5, rearm=False), [], []
    for row in range(70):
        tracker.update(ys[row], times[row])
        if rough and row % 17 == 16:
            anchors.append((row, hidden[row], 0.5 * (row % 2)))
            tracker.anchor(hidden[row], noise=anchors[-1][2])
        chances.append(tracker.probability)
    errors = [0.0]
    for row in {int(np.abs(np.subtract(chances, goal)).argmin()) for goal in (0.2, 0.5, 0.9)}:
        known = [anchor for anchor in anchors if anchor[0] <= row]
        truth = dense.crossed(model, times[: row + 1], ys[: row + 1], above, below or -np.inf, known, paths=60_000)
        errors.append(abs(chances[row] - truth))
    return max(errors)


CASES = {
    "published": (walk(0.2, 0, 1), {}, 0.01),
    "published, poor sensor": (walk(0.05, 0, 3), {}, 0.01),
    "published, good sensor": (walk(0.2, 0, 0.1), {}, 0.01),
    "band": (walk(0, 0, 1), {"below": -4.0}, 0.01),
    "reading noise": (walk(0.2, 3, 0), {}, 0.01),
    "both noises": (walk(0.1, 3, 0.5), {}, 0.03),
    "uneven, gaps and anchors": (walk(0.2, 0, 1), {"rough": True}, 0.02),
    "the same with both noises": (walk(0.2, 3, 1), {"rough": True}, 0.03),
    "wiener": (walk(0.2, 0, 1, wiener=True), {}, 0.01),
    "wiener, read exactly": (walk(0.2, 0, 0, wiener=True), {}, 0.001),
    "wiener, reading noise": (walk(0.2, 1, 0, wiener=True), {}, 0.01),
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
@pytest.mark.parametrize(("model", "options", "tolerance"), CASES.values(), ids=CASES)
def test_against_brute_force(model, options, tolerance, seed):
    assert worst_error(model, seed, **options) < tolerance  # the brute force itself has a standard error of 0.002


@pytest.mark.slow
@pytest.mark.parametrize(("drift", "steps"), [(1, 20_000), (0.02, 4000)])
def test_when_a_step_is_much_finer_than_the_grid(drift, steps):
    rng, model, times = np.random.default_rng(1), Model.standard(drift, 1), np.arange(1.0, steps + 1)
    ys = dense.simulate(model, times, rng)[1]
    estimate = (ys + drift * times) / 2
    level = estimate[: int(0.9 * steps)].max()
    chances = Tracker(above=level, model=model, confidence=0.5, rearm=False).trace(ys).probability
    first = int(np.argmax(level - estimate < 5 * np.sqrt(times / 2)))
    errors, alive = rng.normal(0, np.sqrt(first / 2), 30_000), np.ones((2, 30_000), bool)
    for row in range(first, steps):
        errors += rng.normal(0, np.sqrt(0.5), len(errors))
        alive &= np.array([errors, -errors]) < level - estimate[row]
        assert chances[row] == pytest.approx(1 - alive.mean(), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("model", [walk(0.2, 5, 0), walk(0.2, 3, 1)], ids=["reading noise", "both noises"])
def test_the_reliability_diagram_is_straight_and_early_alarms_are_rare(model):
    rng, times, chances, crossed = np.random.default_rng(2), np.arange(1.0, 121), [], []
    for _ in range(20_000):  # a run stays in a bin for a while, so a bin's standard error is still 0.007
        hidden, ys = dense.simulate(model, times, rng)
        chances.append(Tracker(above=10, model=model, confidence=0.95, rearm=False).trace(ys).probability)
        crossed.append(np.maximum.accumulate(hidden) >= 10)
    chances, crossed = np.array(chances), np.array(crossed)
    for tenth in range(10):
        chosen = np.minimum(chances * 10 // 1, 9) == tenth
        assert crossed[chosen].mean() == pytest.approx(chances[chosen].mean(), abs=0.03)
    assert ((chances >= 0.95) & ~crossed).any(axis=1).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 20_000)


def test_it_remembers_a_crossing_that_came_back_and_restarts_at_a_rearm():
    model, ys = Model(0, 1, 1), [0, 5, 10, 10, 11, 5, 0, 0, 0]
    once = Tracker(above=9, model=model, confidence=0.5, rearm=False).trace(ys).probability
    again = Tracker(above=9, model=model, confidence=0.5).trace(ys).probability
    assert once[-1] > 0.3
    assert (again[4] > 0.5, again[-1]) == (True, 0)
