"""Past units' wear, alone or behind a unit that is being tracked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from streamtrack.clock import Clock, Floats
from streamtrack.fitting.population import Population
from streamtrack.plots.style import BLUE, RED, axes_or_new, positions

MOST_CURVES = 120
DAY = 86400.0


def _curves(population: Population) -> tuple[Floats, Floats]:
    """The ages and the values of some units, a row each."""
    lives = population.lives.only(
        np.arange(0, len(population.lives.spans), len(population.lives.spans) // MOST_CURVES + 1)
    )
    return lives.spans[:, None] * np.linspace(0, 1, lives.curves.shape[1]), lives.curves[..., 0]


def _lines(x: Floats, y: Floats, alpha: float) -> LineCollection:
    return LineCollection(list(np.stack([x, y], axis=2)), colors=BLUE, linewidths=0.6, alpha=alpha, zorder=0.5)


def plot_population(population: Population, ax: Axes | None = None, dated: bool = False) -> Axes:
    """The curves that `fit` learned. Those of units that had not worn far are completed by a draw."""
    ax, (ages, values) = axes_or_new(ax), _curves(population)
    ax.add_collection(_lines(ages / (DAY if dated else 1.0), values, 0.5))
    ax.autoscale()
    ax.set(xlabel="age in days" if dated else "age", ylabel="health" if population.to_failure else "wear")
    ax.set_title(f"{len(population.lives.spans)} past units", loc="left")
    if population.to_failure:
        ax.axhline(0, color=RED, linestyle="--", linewidth=1)
    return ax


def draw_population(ax: Axes, tracker: Any, clock: Clock) -> None:
    """Behind a tracker's unit, as if they had all been new when it was. It leaves the limits as they are."""
    ages, values = _curves(tracker.model.wear)
    lines = _lines(positions(tracker.started + ages, clock), values, min(0.35, 6 / len(ages) + 0.06))
    lines.set_label("past units")
    ax.add_collection(lines, autolim=False)


def plot_errors(errors: Floats, shares: Sequence[float], ax: Axes | None = None) -> Axes:
    """Those of a fleet's backtest, with a line for each unit. Over zero the forecast was late: the unsafe side."""
    ax = axes_or_new(ax)
    ax.plot(100 * np.array(shares), 100 * errors[:MOST_CURVES].T, color=BLUE, linewidth=0.6, alpha=0.4)
    ax.axhline(0, color=RED, linestyle="--", linewidth=1)
    ax.set(xlabel="% of the life gone", ylabel="forecast late by, in % of the life")
    return ax
