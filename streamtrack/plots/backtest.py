"""Figures of a backtest."""

from matplotlib.axes import Axes

from streamtrack.evaluation.backtest_questions import Answers
from streamtrack.plots.style import BLUE, GREY, axes_or_new


def plot_reliability(answers: Answers, ax: Axes | None = None) -> Axes:
    """How often the level was reached, against the probability that was stated. Honest ones lie on the diagonal."""
    ax = axes_or_new(ax)
    bins = answers.reliability()
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    ax.plot([stated for stated, _, _ in bins], [seen for _, seen, _ in bins], "o-", color=BLUE)
    for stated, seen, count in bins:
        ax.annotate(f"{count:,}", (stated, seen), xytext=(7, -11), textcoords="offset points", fontsize="small")
    ax.set(xlabel="stated probability", ylabel="share that crossed", xlim=(-0.03, 1.06), ylim=(-0.06, 1.03))
    ax.set_title("Reliability, with the number of questions", loc="left", fontsize="medium")
    return ax


def plot_brier(answers: Answers, ax: Axes | None = None) -> Axes:
    ax = axes_or_new(ax)
    scores = answers.brier()
    bars = ax.barh(list(scores), list(scores.values()), color=[BLUE, GREY, GREY], height=0.6)
    ax.bar_label(bars, fmt="%.3f", padding=4)
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.2)
    ax.grid(False, axis="y")
    ax.set_title("Brier score (less is better)", loc="left", fontsize="medium")
    return ax
