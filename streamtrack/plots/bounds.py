"""Figures of the theory."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from streamtrack.errors import LARGEST, InputError
from streamtrack.plots.style import BLUE, GREY, INK, axes_or_new
from streamtrack.theory import Setting


def plot_bounds(setting: Setting, ax: Axes | None = None, *, span: float = 100.0, relative: bool = False) -> Axes:
    """The bounds for levels within a factor `span` of the setting's; if `relative`, as multiples of the asymptote."""
    _require_finite(setting)
    ax = axes_or_new(ax)
    levels = np.geomspace(setting.level / span, min(setting.level * span, LARGEST), 80)
    found = [replace(setting, level=level).bounds() for level in levels]
    columns = np.array([(bound.lower, bound.asymptotic, bound.upper) for bound in found]).T
    lower, asymptotic, upper = columns / columns[1] if relative else columns
    distances = levels * setting.volatility * np.sqrt(setting.dt)
    ax.fill_between(distances, lower, upper, color=BLUE, alpha=0.12, linewidth=0)
    ax.plot(distances, upper, color=BLUE, label=f"upper bound for eta*, Theorem {2.4 if setting.wiener else 2.1}")
    ax.plot(distances, asymptotic, color=INK, linestyle=":", label="asymptote")
    ax.plot(distances, lower, color=BLUE, linestyle="--", label="lower bound, for any rule")
    ax.set(xscale="log", xlabel="distance from the start to the level")
    if relative:
        ax.set(ylim=(0, 3), ylabel="mean absolute error / asymptote")
    else:
        ax.axvline(setting.level * setting.volatility * np.sqrt(setting.dt), color=GREY, linewidth=1)
        ax.set(yscale="log", ylim=(asymptotic[0] / 3, upper[-1] * 2), ylabel="mean absolute error")
    ax.legend(frameon=False)
    return ax


def plot_gains(setting: Setting, ax: Axes | None = None) -> Axes:
    """The asymptotic error of eta(c), from the clock (c = 0) to the raw threshold (c = 1)."""
    _require_finite(setting)
    ax = axes_or_new(ax)
    gains = np.linspace(0, 1, 101)
    ax.plot(gains, [setting.gain_bounds(gain).asymptotic for gain in gains], color=INK, ls=":", label="asymptote")
    ax.axvline(setting.best_gain, color=BLUE, linewidth=1, label=f"eta*: c = {setting.best_gain:.3g}")
    ax.set(xlabel="gain c (0: the clock, 1: the raw threshold)", ylabel="mean absolute error")
    ax.legend(frameon=False)
    return ax


def _require_finite(setting: Setting) -> None:
    if min(setting.drift, setting.epsilon, setting.level) <= 0:
        raise InputError("the bounds are 0 or infinite here, so there is nothing to draw")
