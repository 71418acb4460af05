"""The figures of docs/forecasts.md: `python benchmarks/forecasts.py FOLDER`, with the public recordings in FOLDER."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from harness import table
from scipy.signal import lfilter

from streamtrack import Tracker
from streamtrack.clock import DATETIME64, Floats, Timeline
from streamtrack.evaluation.backtest import backtest
from streamtrack.evaluation.backtest_questions import Answers, Past

DAY = 86400.0
HORIZONS, WINDOW = [DAY / 4, DAY, 3 * DAY], 14 * DAY
GROWTHS = (0.03, 0.1, 0.3)  # a day, of the 5% to 95% range
MOMENTS = 216  # for each series as it is, and for its growing copies together
RUNS, TREND_RUNS = 200, 300


def copies(path: Path) -> Iterator[tuple[str, Floats, Floats]]:
    frame = pd.read_csv(path, parse_dates=["time"])
    seconds, values = (frame.time - frame.time[0]).dt.total_seconds().to_numpy(), frame.value.to_numpy(float)
    yield "as they are", seconds, values
    seconds, values = seconds[seconds < 60 * DAY], values[seconds < 60 * DAY]
    for growth in GROWTHS:
        yield "growing", seconds, values + growth * np.ptp(np.quantile(values, [0.05, 0.95])) * seconds / DAY


def ask(seconds: Floats, values: Floats, moments: int, rng: np.random.Generator) -> Iterator[tuple[str, list[float]]]:
    """At random readings, whether three levels from the last two weeks' truth will be reached."""
    times, tracker = Timeline(seconds, DATETIME64), Tracker(above=1e30)
    width = 3 if np.median(np.diff(seconds)) > 3000 else 7
    outside = pd.Series(values).rolling(width, center=True, min_periods=1).median().to_numpy()
    truths = {"own": tracker.spawn().trace(values, times).estimate, "outside": outside}
    askable = np.flatnonzero((seconds >= max(5 * DAY, seconds[-1] / 4)) & (seconds <= seconds[-1] - 3 * DAY))
    for row in np.sort(rng.choice(askable, moments, replace=False)):
        tracker.update_many(values[tracker.count : row + 1], times[tracker.count : row + 1])
        for name, truth in truths.items():
            recent = truth[np.searchsorted(seconds, seconds[row] - WINDOW) : row + 1]
            median, high, top = np.quantile(recent, [0.5, 0.95, 1])
            for level in (high, (high + top) / 2, top + (top - median) / 4):
                if level > recent[-3:].max():
                    asked = tracker.retuned(Tracker(above=level))
                    yield from (
                        (name, one) for one in Past(seconds, values, truth).answers(asked, row, HORIZONS, WINDOW)
                    )


def operations(folder: Path) -> None:
    """Every third file, in the order of their names, was left out when the constants were chosen."""
    rows, rng = defaultdict(list), np.random.default_rng(11)
    for place, path in enumerate(sorted((folder / "operations").glob("*.csv.gz"))):
        for kind, seconds, values in copies(path):
            for truth, row in ask(seconds, values, MOMENTS // (3 if kind == "growing" else 1), rng):
                rows[f"{truth}, {kind}"].append([*row, place % 3 == 2])
    scores, bins = [], []
    for name in sorted(rows, key=lambda name: (not name.startswith("own"), name)):
        answers, aside = np.array(rows[name])[:, :-1], np.array(rows[name])[:, -1] > 0
        whole, *parts = (Answers(answers[chosen]).brier() for chosen in (slice(None), ~aside, aside))
        ratios = [part["forecast"] / part["counting"] for part in (whole, *parts)]
        scores.append([name, *(f"{whole[rule]:.3f}" for rule in ("line", "counting", "forecast")), *ratios])
        bins.append([name, *(f"{stated:.2f}, {seen:.2f}" for stated, seen, _ in Answers(answers).reliability())])
    table(
        "Brier scores", ["Truth, series", "Line", "Counting", "Ours", "Over counting", "Tuned on", "Set aside"], scores
    )
    table("Stated, observed", ["Truth, series", *(f"{k}/6 to {k + 1}/6" for k in range(6))], bins)


def seasonal(rng: np.random.Generator, days: Floats) -> Floats:
    """A daily wave, and either a weekly one or a dip at weekends."""
    week = days / 7 + rng.random()
    weekly = (
        rng.uniform(2, 5) * np.sin(2 * np.pi * week) if rng.random() < 0.5 else -rng.uniform(3, 7) * (week % 1 > 5 / 7)
    )
    return np.asarray(50 + rng.uniform(4, 10) * np.sin(2 * np.pi * (days + rng.random())) + weekly)


def warnings() -> Iterable[Sequence[object]]:
    """A rise of 0.3 to 0.8 a day under both cycles. Notice is before the noiseless signal crosses."""
    rng = np.random.default_rng(11)
    for minutes, noise in ((5, 0.3), (5, 1.0), (60, 0.3), (60, 1.0)):
        days = np.arange(0, 85, minutes / 1440)
        times, notices, counts, false = Timeline(days * DAY, DATETIME64), [], [], 0
        for _ in range(RUNS):
            cycles, errors = seasonal(rng, days), rng.normal(0, noise, len(days))
            hidden = cycles + rng.uniform(0.3, 0.8) * days
            tracker = Tracker(above=hidden[days < 30].max() + rng.uniform(3, 14), lead=3 * DAY)
            events = tracker.spawn().update_many(hidden + errors, times)
            warned = [
                event.time.astype("datetime64[s]").astype(float) / DAY for event in events if event.kind == "warning"
            ]
            notices.append(days[np.argmax(hidden >= tracker.above)] - min(warned, default=np.inf))
            counts.append(len(warned))
            flat = backtest(tracker, cycles + errors, times, questions=1)
            false += flat.false_warnings + flat.standing + len(flat.notice)
        timely = np.mean((np.array(notices) >= 1.5) & (np.array(notices) <= 5))
        yield f"{minutes} minutes, {noise:g}", f"{timely:.0%}", float(np.median(notices)), float(np.mean(counts)), false


def trends(folder: Path) -> Iterable[Sequence[object]]:
    """A straight rise of 20 standard deviations in 1,000 readings under AR(1) noise, and the CO2 series."""
    rng = np.random.default_rng(11)
    for correlation in (0, 0.8, 0.95, 0.98):
        shocks = np.sqrt(1 - correlation**2) * rng.standard_normal((TREND_RUNS, 1800))
        runs = np.arange(1500) / 50 + lfilter([1], [1, -correlation], shocks)[:, 300:]
        plain, sure = (
            np.array([Tracker(above=20, confidence=c, trend=True).update_many(ys)[0].time - 1001 for ys in runs])
            for c in (None, 0.95)
        )
        yield str(correlation), np.abs(plain).mean(), f"{np.mean(sure < 0):.1%}"
    co2 = pd.read_csv(folder / "series" / "co2_mlo_daily.csv", index_col=0, parse_dates=True).iloc[:, 0]
    yield "CO2 above 400", ", ".join(str(e.time)[:10] for e in Tracker(above=400, trend=True).update_many(co2)), ""


if __name__ == "__main__":
    operations(Path(sys.argv[1]))
    table("Warnings", ["Readings, noise", "1.5 to 5 days", "Median", "Warnings a run", "Without the rise"], warnings())
    table("Trends", ["Correlation", "Error", "Early at 0.95"], trends(Path(sys.argv[1])))
