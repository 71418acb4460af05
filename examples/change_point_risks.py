"""Draw the Bayes estimate's risk over maximum likelihood's, against the signal-to-noise ratio.

    python examples/change_point_risks.py --plot risks.png

A level drops to a known 0. Under 1, Bayes is better. For the position the ratio tends to (8/13) zeta(3), and for the
integral to 1. In a short series with the change near the end, Bayes is worse.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

from streamtrack.changepoint import locate
from streamtrack.changepoint.theory import EFFICIENCY
from streamtrack.evaluation.changes import ChangeStream, RiskScore, compare_errors
from streamtrack.plots.style import BLUE, GREEN, GREY, INK, RED, axes_or_new

CASES = {(400, 200): BLUE, (20, 10): GREEN, (20, 19): RED}  # readings, and how many come before the change
SIZES = (0.15, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0)  # the jump over the noise


def scores(n: int, k: int, size: float, runs: int) -> tuple[RiskScore, RiskScore]:
    """For the position, and for the signal's integral."""
    stream = ChangeStream(n, [k], -size)
    errors = np.empty((runs, 4))
    for run in range(runs):
        change = locate(size + stream.readings(run=run), sigma=1, after=0)
        integral = change.integral()
        errors[run] = change.mle - k, change.bayes - k, integral.mle - k * size, integral.bayes - k * size
    return compare_errors(*errors.T[:2]), compare_errors(*errors.T[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plot", default="change_point_risks.png", help="the figure's file")
    parser.add_argument("--runs", type=int, default=2000, help="for each point")
    options = parser.parse_args()

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    axes = [axes_or_new(ax) for ax in figure.subplots(1, 2, sharey=True)]
    print("readings  before  jump/noise  position  integral")
    for (n, k), colour in CASES.items():
        found = [scores(n, k, size, options.runs) for size in SIZES]
        for size, (position, integral) in zip(SIZES, found, strict=True):
            print(f"{n:8}  {k:6}  {size:10}  {position.ratio:8.2f}  {integral.ratio:8.2f}")
        for ax, column in zip(axes, zip(*found, strict=True), strict=True):
            ratios, errors = [s.ratio for s in column], [s.ratio_error for s in column]
            ax.errorbar(SIZES, ratios, errors, color=colour, marker="o", label=f"change after {k} of {n} readings")
    axes[0].axhline(EFFICIENCY, color=INK, linestyle="--", linewidth=1, label=r"the limit, $(8/13)\,\zeta(3)$")
    top = axes[0].get_ylim()[1]
    for ax, title in zip(axes, ("The position", "The integral of the signal"), strict=True):
        ax.axhspan(1, top, color=GREY, alpha=0.15, linewidth=0)
        ax.text(0.02, 0.96, "Bayes is worse", transform=ax.transAxes, va="top")
        ax.set(xlabel="jump / noise", ylim=(0, top))
        ax.set_title(title, loc="left")
    axes[0].set_ylabel("mean squared error: Bayes / maximum likelihood")
    axes[0].legend(loc="lower right", fontsize="small")
    figure.savefig(options.plot, dpi=130)
    print(f"Drew {options.plot}")


if __name__ == "__main__":
    main()
