"""The prediction errors of a fitted model, which are plain noise if it suits."""

import numpy as np
from matplotlib.axes import Axes

from streamtrack.fit import Fit
from streamtrack.fitting.residuals import autocorrelations
from streamtrack.plots.style import BLUE, GREY, RED, axes_or_new
from streamtrack.trace import extremes


def plot_residuals(found: Fit, ax: Axes | None = None) -> Axes:
    ax = axes_or_new(ax)
    rows = extremes(np.arange(float(len(found.residuals))), [found.residuals], 10_000)
    ax.plot(rows, found.residuals[rows], ".", color=GREY, markersize=3)
    for edge in (-3, 3):
        ax.axhline(edge, color=RED, linestyle="--", linewidth=1)
    ax.set(xlabel="reading", ylabel="standard deviations", title="Prediction errors: 99.7% belong between the lines")
    return ax


def plot_autocorrelation(found: Fit, ax: Axes | None = None) -> Axes:
    ax = axes_or_new(ax)
    lags = max(min(40, len(found.residuals) // 4), 1)
    chance = 1.96 / np.sqrt(len(found.residuals))
    ax.axhspan(-chance, chance, color=GREY, alpha=0.3, linewidth=0)
    ax.bar(np.arange(1, lags + 1), autocorrelations(found.residuals, lags), color=BLUE)
    ax.set(xlabel="lag, in readings", title="Their correlation: 95% belong in the band")
    return ax
