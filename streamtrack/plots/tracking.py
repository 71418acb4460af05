"""A tracked stream: readings, the estimate with its band, the level, events and the forecast fan."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streamtrack.clock import Floats, Time, elapsed, read_time
from streamtrack.plots.style import BLUE, GREEN, GREY, INK, ORANGE, RED, axes_or_new, literal, positions, time_axis
from streamtrack.standing import DOUBTFUL, in_sight, rounded_time
from streamtrack.trace import Trace, extremes

BAND = 1.645  # standard deviations on each side that hold 90%
FARTHEST = 6  # lengths of the recording that the fan may reach, before the readings get too cramped


def plot_trace(
    trace: Trace,
    ax: Axes | None = None,
    hidden: Floats | None = None,
    crossing: Time | None = None,
    *,
    forecast: bool = True,
    legend: bool = True,
) -> Axes:
    """Draw what `Tracker.trace` returned. `hidden` and `crossing` are the true path and crossing time, if known."""
    ax = axes_or_new(ax)
    tracker, clock = trace.tracker, trace.times.clock
    rows = extremes(elapsed(trace.times.seconds), [trace.readings, trace.estimate])
    x, estimate, band = positions(trace.times.seconds[rows], clock), trace.estimate[rows], BAND * trace.std[rows]
    time_axis(ax, clock)
    if trace.thinned or len(rows) < len(trace.readings):
        seen = ~np.isnan(trace.readings[rows])
        ax.plot(x[seen], trace.readings[rows][seen], color=GREY, alpha=0.6, linewidth=0.6, label="readings")
    else:
        ax.plot(x, trace.readings, ".", color=GREY, markersize=5 if len(rows) < 200 else 2.5, label="readings")
    if hidden is not None:
        ax.plot(x, np.asarray(hidden)[rows], color=INK, linewidth=1, label="hidden value")
    ax.plot(x, estimate, color=BLUE, linewidth=1.5, label="estimate, 90% band")
    for place, level in enumerate(level for level in (tracker.above, tracker.below) if level is not None):
        ax.axhline(level, color=RED, linestyle="--", linewidth=1, label=None if place else "level")
    limits = ax.get_ylim()  # the first, very wide, bands and the fan must not set the scale
    ax.fill_between(x, estimate - band, estimate + band, color=BLUE, alpha=0.2, linewidth=0)
    if crossing is not None and crossing != math.inf:
        ax.axvline(float(positions(read_time(crossing)[0], clock)), color=GREEN, linestyle=":", label="true crossing")
    if trace.events:
        events = trace.events[:: len(trace.events) // 5000 + 1]
        when = positions([read_time(event.time)[0] for event in events], clock)
        ax.plot(when, [e.estimate for e in events], "v", color=RED, markersize=9, markeredgecolor="w", label="alarm")
    if forecast and len(rows) and not tracker.alarmed and not math.isnan(tracker.estimate):
        _draw_fan(ax, trace)
    ax.set_ylim(limits)
    if tracker.key is not None:
        crowded = len(name := literal(tracker.key)) > 16 and bool(ax.get_title("right"))
        ax.set_title(name + "\n" * crowded, loc="left")
    if legend:
        ax.legend(loc="upper left" if tracker.above is not None else "upper right", fontsize="small", framealpha=0.8)
    return ax


def plot_traces(traces: Sequence[Trace], axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """Small multiples, one a key. Spare axes are hidden."""
    if axes is None:
        import matplotlib.pyplot as plt

        rows, columns, size = panel_grid(len(traces))
        axes = list(plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)[1].ravel())
    for place, ax in enumerate(axes):
        if place < len(traces):
            plot_trace(traces[place], ax, legend=False)
        else:
            ax.set_visible(False)
    entries = {label: line for ax in axes for line, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    axes[0].figure.legend(entries.values(), entries, loc="outside lower center", ncols=7, frameon=False)
    return axes


def panel_grid(count: int) -> tuple[int, int, tuple[float, float]]:
    """Rows, columns and the figure's size in inches."""
    columns = 1 if count <= 2 else 2 if count <= 6 else 3
    rows = max(math.ceil(count / columns), 1)
    return rows, columns, (10.0 if columns == 1 else 12.0, 5.0 if rows == 1 else 2.9 * rows)


def _draw_fan(ax: Axes, trace: Trace) -> None:
    """Where the value may go, and on the level the 90% interval of the time at which it gets there."""
    tracker, clock = trace.tracker, trace.times.clock
    left = tracker.forecast()
    median, (soonest, latest) = left.quantile(0.5), left.interval(0.9)
    span = tracker.now - trace.times.seconds[0]
    seen = in_sight(median, tracker.now, clock)
    expected = seen and left.never <= DOUBTFUL
    near = expected and median < FARTHEST * span
    horizon = 1.1 * min(latest, 2 * median, FARTHEST * span) if near else span * (1 if seen else 0.5)
    if not horizon > 0:
        return
    ahead = np.linspace(0, horizon, 60)
    low, middle, high = _value_quantiles(tracker.components(), ahead, [0.05, 0.5, 0.95])
    x = positions(tracker.now + ahead, clock)
    ax.fill_between(x, low, high, color=ORANGE, alpha=0.2, linewidth=0)
    ax.plot(x, middle, color=ORANGE, linewidth=1.5, label="forecast, 90% fan")
    words = f"may never cross ({left.never:.0%})" if seen else "no crossing in sight"
    if expected:
        words = f"expected at {rounded_time(median, tracker.now, clock)}"
        then = _value_quantiles(tracker.components(), np.array([median]), [0.5]).item()
        level = min((v for v in (tracker.above, tracker.below) if v is not None), key=lambda v: abs(v - then))
        start, centre, end = positions(tracker.now + np.minimum([soonest, median, latest], horizon), clock)
        ax.plot([start, end], [level, level], color=ORANGE, linewidth=4, solid_capstyle="butt")
        if latest > horizon:
            ax.plot(end, level, ">", color=ORANGE, markersize=10, label="90% interval goes on")
        if median <= horizon:
            ax.plot(centre, level, "o", color=ORANGE, markeredgecolor="w", markersize=9, label="expected crossing")
    ax.set_title(words, loc="right", fontsize="medium")


def _value_quantiles(components: Any, ahead: Floats, levels: list[float]) -> Floats:
    """Quantiles of a mixture of normal paths at each time, from a fixed set of points of each."""
    from statistics import NormalDist

    weight, mean, variance, drift, rate, drift_variance, covariance, slope_noise, growth = np.array(components).T[
        :, :, None
    ]
    time = np.where(growth == 0, ahead, np.expm1(np.minimum(growth * ahead, 50)) / np.where(growth == 0, 1, growth))
    spread = variance + 2 * covariance * time + (drift_variance + slope_noise * ahead / 3) * time**2 + rate * ahead
    z = np.array([NormalDist().inv_cdf(p) for p in (np.arange(200) + 0.5) / 200])[:, None, None]
    points = (mean + drift * time + z * np.sqrt(np.maximum(spread, 0))).reshape(-1, len(ahead))
    weights = np.tile(weight[:, 0], len(z))
    quantiles: Floats = np.quantile(points, levels, axis=0, weights=weights, method="inverted_cdf")
    return quantiles
