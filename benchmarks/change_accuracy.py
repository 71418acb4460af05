"""The change points in docs/accuracy.md. Name any of `risks`, `level`, `alarms` and `delay`, or none for all."""

import copy
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.signal import lfilter

from streamtrack.changepoint import ChangeDetector, locate
from streamtrack.evaluation.changes import compare_errors

Noise = Callable[[np.random.Generator, int], Any]
NOISES: dict[str, Noise] = {
    "Gaussian": lambda rng, n: rng.standard_normal(n),
    "AR(1), 0.3": lambda rng, n: lfilter([1], [1, -0.3], rng.standard_normal(n + 50))[50:],
    "AR(1), 0.8": lambda rng, n: lfilter([1], [1, -0.8], rng.standard_normal(n + 50))[50:],
    "Student's t, 3": lambda rng, n: rng.standard_t(3, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "2% spikes of 50 sigma": lambda rng, n: rng.standard_normal(n) + 50 * (rng.random(n) < 0.02),
    "0/1, 2% ones": lambda rng, n: rng.random(n) < 0.02,
}
SHIFTS = (0.5, 1.0, 2.0)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def risks(runs: int = 40_000, n: int = 1000, size: float = 0.5) -> None:
    from skchange.interval_scorers import CUSUM

    rng = np.random.default_rng(1)
    errors = []
    for _ in range(runs):
        change = locate(rng.standard_normal(n) + size * (np.arange(n) < n // 2), 1, before=size, after=0)
        errors.append((change.mle - n // 2, change.bayes - n // 2))
    known = compare_errors(*(np.array(errors).T * size**2))

    rng = np.random.default_rng(4)
    splits = np.column_stack([np.zeros(n - 1, int), np.arange(1, n), np.full(n - 1, n)])
    scorer = CUSUM().fit(np.zeros((n, 1)))
    errors, held = [], 0
    for k in rng.integers(200, 801, runs):
        y = rng.standard_normal(n) + size * (np.arange(n) < k)
        change = locate(y)
        errors.append((scorer.evaluate(scorer.precompute(y[:, None]), splits).argmax() + 1 - k, change.bayes - k))
        first, last = change.interval()
        held += first <= k <= last
    scores = {"known means": known, "defaults, against skchange": compare_errors(*np.array(errors).T)}
    rows = [
        [
            name,
            f"{s.mle:.1f} ± {s.mle_error:.1f}",
            f"{s.bayes:.1f} ± {s.bayes_error:.1f}",
            f"{s.ratio:.3f} ± {s.ratio_error:.3f}",
        ]
        for name, s in scores.items()
    ]
    table(["Case", "Argmax", "Bayes", "Ratio"], rows)
    print(f"The 90% interval held the change in {held / runs:.1%} of the latter runs.\n")


def level() -> None:
    def rejected(name: str, n: int, runs: int) -> str:
        rng = np.random.default_rng(5)
        return f"{np.mean([locate(NOISES[name](rng, n)).p_value < 0.05 for _ in range(runs)]):.1%}"

    rows = [
        [name, rejected(name, 20, 4000), rejected(name, 200, 4000), rejected(name, 20_000, 2000) if i < 3 else ""]
        for i, name in enumerate(NOISES)
    ]
    table(["Noise", "20 readings", "200", "20,000"], rows)


def run_length(setting: float, noise: Noise, alarms: int = 300, drift: bool = False) -> float:
    """The mean readings between alarms, over a stream as long as so many alarms should take."""
    rng, detector = np.random.default_rng(6), ChangeDetector(setting, drift=drift)
    pieces = max(round(setting * alarms / 1e6), 1)
    found = sum(len(detector.update_many(noise(rng, 1_000_000))) for _ in range(pieces))
    return 1e6 * pieces / found if found else math.inf


def alarms() -> None:
    settings = (1e3, 1e4, 1e5)
    noises = NOISES | {
        "Cauchy": lambda rng, n: rng.standard_cauchy(n),
        "lognormal": lambda rng, n: rng.lognormal(size=n),
        "lognormal, sigma 2": lambda rng, n: rng.lognormal(0, 2, n),
    }
    rows = [[name, *(f"{run_length(s, noise) / s:.2f}" for s in settings)] for name, noise in noises.items()]
    rows.append(
        ["Gaussian, `drift=True`", *(f"{run_length(s, NOISES['Gaussian'], 300, True) / s:.2f}" for s in settings)]
    )
    table(["Noise", "1,000", "10,000", "100,000"], rows)


def focus_threshold(target: float, runs: int = 200) -> float:
    """Where Focus has this run length. One pass gives the run lengths of all thresholds up to the highest."""
    from changepoint_online import Focus, Gaussian

    rng = np.random.default_rng(7)
    thresholds = math.log(target) + np.linspace(0, 0.8, 9)
    lengths = np.zeros(len(thresholds))
    for _ in range(runs):
        focus, passed, t = Focus(Gaussian()), 0, 0
        while passed < len(thresholds):
            focus.update(rng.standard_normal())
            t += 1
            while passed < len(thresholds) and focus.statistic() > thresholds[passed]:
                lengths[passed] += t / runs
                passed += 1
    assert lengths[0] < target < lengths[-1], lengths
    return float(np.interp(math.log(target), np.log(lengths), thresholds))


def river_alarm(detector: Any, y: float) -> bool:
    detector.update(y)
    return bool(detector.drift_detected)


def tuned(make: Callable[[float], Any], eager: float, calm: float, target: float) -> Callable[[], Any]:
    """A river detector whose one setting is bisected until it has this run length."""
    values = np.random.default_rng(8).standard_normal(int(100 * target)).tolist()
    for _ in range(9):
        setting = math.sqrt(eager * calm)
        detector = make(setting)
        found = sum(river_alarm(detector, y) for y in values)
        eager, calm = (setting, calm) if found > 100 else (eager, setting)
    assert 80 < found < 125, (detector, found)
    return lambda: make(setting)


def mean_delays(make: Callable[[], Any], fires: Callable[[Any, float], bool], before: int, runs: int) -> list[float]:
    """On the same streams for every detector. Runs with an early alarm are dropped; a miss counts as 2000."""
    delays = []
    for run in range(runs):
        noise = np.random.default_rng([9, run]).standard_normal(before + 2000).tolist()
        detector = make()
        if not any(fires(detector, y) for y in noise[:before]):
            twins = [(copy.deepcopy(detector), shift) for shift in SHIFTS]
            delays.append(
                [next((t for t, y in enumerate(noise[before:], 1) if fires(d, y + s)), 2000) for d, s in twins]
            )
    return list(np.mean(delays, axis=0))


def delay(before: int = 1000, runs: int = 1000) -> None:
    from changepoint_online import Focus, Gaussian
    from river.drift import ADWIN, PageHinkley

    target = run_length(1e4, NOISES["Gaussian"], 2000)
    threshold = focus_threshold(target)

    def focus_alarm(focus: Any, y: float) -> bool:
        focus.update(y)
        return bool(focus.statistic() > threshold)

    detectors: dict[str, Any] = {
        "`ChangeDetector()`": (ChangeDetector, lambda detector, y: detector.update(y) is not None),
        "`Focus`, told sigma": (lambda: Focus(Gaussian()), focus_alarm),
        "`ADWIN`": (tuned(lambda delta: ADWIN(delta), 0.99, 1e-4, target), river_alarm),
        "`PageHinkley`": (tuned(lambda h: PageHinkley(threshold=h), 20, 400, target), river_alarm),
        "`PageHinkley`, aimed at 1 sigma": (
            tuned(lambda h: PageHinkley(delta=0.5, threshold=h), 4, 20, target),
            river_alarm,
        ),
    }
    rows = [[name, *(f"{d:.1f}" for d in mean_delays(*how, before, runs))] for name, how in detectors.items()]
    table(["Detector", *(f"{shift:g} sigma" for shift in SHIFTS)], rows)
    print(f"All have a false alarm every {target:,.0f} readings. Focus's threshold is {threshold:.2f}.\n")


if __name__ == "__main__":
    TABLES: dict[str, Callable[[], None]] = {"risks": risks, "level": level, "alarms": alarms, "delay": delay}
    for chosen in sys.argv[1:] or TABLES:
        TABLES[chosen]()
