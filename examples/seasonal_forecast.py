"""The README's figure: four weeks of a server's load, and when its peaks will reach 85%.

`python examples/seasonal_forecast.py [FILE]` draws it, by default in forecast.png.
"""

import sys
from datetime import timedelta

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import lfilter

from streamtrack import Tracker
from streamtrack.plots.tracking import plot_trace


def main(path: str) -> None:
    rng, days = np.random.default_rng(0), np.arange(28 * 288) / 288
    busy = np.where(days % 7 < 5, 16, 6) * np.sin(np.pi * days) ** 2  # by day, and less at weekends
    lingering = lfilter([0.2], [1, -0.97], rng.standard_normal(len(days)))
    load = 45 + 0.6 * days + busy + lingering + rng.normal(0, 1, len(days))
    times = np.datetime64("2026-03-02") + (days * 86400).round().astype("timedelta64[s]")

    trace = Tracker(above=85, lead=timedelta(days=3)).trace(load, times)
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    ax = plot_trace(trace, figure.subplots())
    ax.set_ylabel("CPU load, %")
    ax.legend(loc="lower right", ncols=3, fontsize="small")
    figure.savefig(path, dpi=110)
    print("Seasons in days:", [period / 86400 for period in trace.tracker.seasons])


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "forecast.png")
