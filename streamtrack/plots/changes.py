"""Figures of changes: one with its fit and posterior, or all that an online detector found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from streamtrack.changepoint import Change, ChangeEvent
from streamtrack.clock import Floats, Time, Timeline, read_time, read_times
from streamtrack.errors import InputError
from streamtrack.plots.style import BLUE, GREY, INK, ORANGE, RED, axes_or_new, positions, time_axis
from streamtrack.readings import read_readings, sliceable
from streamtrack.trace import extremes

MOST_EVENTS = 2000  # more would only paint the figure over


def plot_change(change: Change, ax: Axes | None = None, level: float = 0.9) -> Axes:
    """The readings, the best fit, and the credible interval of the change."""
    ax = axes_or_new(ax)
    times = change.times
    _draw_readings(ax, change.readings, times)
    for label, part in (("fit", slice(change.mle)), (None, slice(change.mle, None))):
        seconds, fitted = times.seconds[part], change.fitted[part]
        rows = extremes(seconds, [fitted])
        ax.plot(positions(seconds[rows], times.clock), fitted[rows], color=BLUE, linewidth=2, label=label)
    if len(change.spikes):
        spikes = change.spikes[:: len(change.spikes) // MOST_EVENTS + 1]
        x = positions(times.seconds[spikes], times.clock)
        ax.plot(x, change.readings[spikes], "x", color=INK, markersize=4, label="spike, set aside")
    _draw_interval(ax, change, level)
    ax.legend(fontsize="small", framealpha=0.8, loc="upper right" if change.size < 0 else "upper left")
    return ax


def plot_posterior(change: Change, ax: Axes | None = None, level: float = 0.9) -> Axes:
    """The probability that the change came just after each reading."""
    ax = axes_or_new(ax)
    seconds, clock, weights = change.times.seconds[:-1], change.times.clock, change.posterior[1:]
    rows = extremes(seconds, [weights])
    time_axis(ax, clock)
    ax.fill_between(positions(seconds[rows], clock), weights[rows], step="mid", color=BLUE, linewidth=1)
    _draw_interval(ax, change, level, line=False)
    ax.set_ylim(bottom=0)
    ax.set_ylabel("posterior")
    return ax


def plot_events(ys: Any, events: Sequence[ChangeEvent], ts: Any = None, ax: Axes | None = None) -> Axes:
    """The readings with each change, its interval, and the alarm that reported it."""
    ax = axes_or_new(ax)
    readings = read_readings(sliceable("readings", ys))
    times = Timeline(np.arange(1.0, len(readings) + 1)) if ts is None else read_times(sliceable("times", ts))
    if len(times) != len(readings):
        raise InputError(f"there are {len(readings)} readings but {len(times)} times")
    _draw_readings(ax, readings, times)
    shown = events[:: len(events) // MOST_EVENTS + 1]

    def x(moments: list[Time]) -> Any:
        return positions([read_time(moment)[0] for moment in moments], times.clock)

    if shown:
        across = ax.get_xaxis_transform()
        starts, ends = (x([event.interval[end] for event in shown]) for end in (0, 1))
        spans = list(zip(starts, ends - starts, strict=True))
        ax.broken_barh(spans, (0, 1), transform=across, color=ORANGE, alpha=0.25, linewidth=0, label="90% interval")
        ax.vlines(x([e.change_time for e in shown]), 0, 1, transform=across, color=RED, linewidth=0.8, label="change")
        ax.plot(x([e.time for e in shown]), [0.98] * len(shown), "v", transform=across, color=INK, label="alarm")
    ax.legend(fontsize="small", ncols=4, loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
    return ax


def _draw_readings(ax: Axes, readings: Floats, times: Timeline) -> None:
    time_axis(ax, times.clock)
    rows = extremes(times.seconds, [readings], 5000)
    x = positions(times.seconds[rows], times.clock)
    if len(rows) < len(readings):
        ax.plot(x, readings[rows], color=GREY, linewidth=0.6, label="readings")
    else:
        ax.plot(x, readings, ".", color=GREY, markersize=5 if len(rows) < 200 else 2.5, label="readings")


def _draw_interval(ax: Axes, change: Change, level: float, line: bool = True) -> None:
    first, best, last = positions(
        change.times.seconds[np.insert(change.interval(level), 1, change.mle) - 1], change.times.clock
    )
    ax.axvspan(first, last, color=ORANGE, alpha=0.25, linewidth=0, zorder=0, label=f"{100 * level:g}% interval")
    if line:
        ax.axvline(best, color=RED, linewidth=1, label="most likely change")
