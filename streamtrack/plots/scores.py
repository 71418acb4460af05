"""Figures of an evaluation."""

import math

import numpy as np
from matplotlib.axes import Axes

from streamtrack.evaluation.scores import Evaluation
from streamtrack.plots.style import BLUE, GREEN, GREY, INK, ORANGE, RED, axes_or_new, literal

COLOURS = (BLUE, RED, ORANGE, GREEN, INK, GREY)
DASHES = ("-", "--", ":")


def plot_scores(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Each rule's mean absolute error, with two standard errors; its median where the error has no mean."""
    ax = axes_or_new(ax)
    heavy = evaluation.cases.heavy_tailed
    for row, score in enumerate(evaluation.values()):
        value = score.median if heavy else score.mae
        length = value if math.isfinite(value) else 0.0
        spread = 0.0 if math.isnan(score.standard_error) else 2 * score.standard_error
        ax.barh(row, length, xerr=spread or None, color=COLOURS[row % len(COLOURS)], ecolor=GREY, height=0.6)
        text = f"{value:,.{0 if value >= 100 else 2}f}" if value >= 0.1 else f"{value:.2g}"
        label = text if math.isfinite(value) else "unknown"
        ax.annotate(label, (length + spread, row), xytext=(5, 0), textcoords="offset points", va="center")
    names = (f"{name}\n{score.rule.setting}".strip() for name, score in evaluation.items())
    ax.set_yticks(range(len(evaluation)), ["\n".join(map(literal, name.split("\n"))) for name in names])
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.15)
    ax.set_xlim(left=0)
    ax.grid(False, axis="y")
    ax.set_xlabel(f"{'median' if heavy else 'mean'} absolute error ({evaluation.errors_in})")
    return ax


def plot_errors(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The share of each rule's errors that exceed a size, on logarithmic axes, which show a heavy tail as a line."""
    ax = axes_or_new(ax)
    lines = []
    for row, score in enumerate(evaluation.values()):
        sizes = score.sizes
        distinct = np.unique(sizes[(sizes > 0) & np.isfinite(sizes)])
        larger = 1 - sizes.searchsorted(distinct, "left") / max(len(sizes), 1)
        dashes = DASHES[row // len(COLOURS) % len(DASHES)]
        lines += ax.step(distinct, larger, where="pre", color=COLOURS[row % len(COLOURS)], linestyle=dashes)
    if any(np.size(line.get_xdata()) for line in lines):
        ax.set(xscale="log", yscale="log")
    ax.set(xlabel=f"absolute error ({evaluation.errors_in})", ylabel="share of errors at least this large")
    ax.legend(lines, [literal(name) for name in evaluation], frameon=False, loc="lower left")
    return ax
