"""Reproduce the theory of Burnashev and Tchamkerten (arXiv:1005.0616) with the real tracker.

    python examples/first_passage_theory.py [--quick] [--output first-passage-theory.png]

It prints three tables and draws four figures: the error between its bounds for the walk and the Wiener process, the
error against the gain, and the error's heavy tail without drift.
"""

import argparse
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streamtrack import Model, Tracker
from streamtrack.evaluation import FixedGain, evaluate_simulated
from streamtrack.plots.bounds import plot_bounds, plot_gains
from streamtrack.plots.scores import plot_errors
from streamtrack.plots.style import INK, RED
from streamtrack.theory import Setting, bounds

LEVELS = (1e2, 1e3, 1e4, 1e5, 1e6)


def between_the_bounds(ax: Axes, wiener: bool, runs: int) -> None:
    """Theorems 2.1 to 2.6."""
    model, name = Model.standard(drift=1, epsilon=1, wiener=wiener), "Wiener" if wiener else "walk"
    ratios, spreads = [], []
    for level in LEVELS:
        rules = {"eta*": Tracker(above=level, model=model)}
        score = evaluate_simulated(rules, model, above=level, runs=runs, seed=int(level) + wiener)["eta*"]
        found = bounds(drift=1, epsilon=1, level=level, wiener=wiener)
        ratios.append(score.mae / found.asymptotic)
        spreads.append(2 * score.standard_error / found.asymptotic)
        figures = (found.lower, score.mae, score.standard_error, found.upper, found.asymptotic)
        print(f"{name:8}{level:9.0f}" + "".join(f"{figure:11.2f}" for figure in figures) + f"{ratios[-1]:8.3f}")
    plot_bounds(Setting(1, 1, 1e4, wiener), ax, span=100, relative=True)
    ax.errorbar(LEVELS, ratios, spreads, fmt="o", color=RED, label="measured, eta*")
    ax.set_title(f"The bounds close on the asymptote: {name}")
    ax.legend(frameon=False)


def against_the_gain(ax: Axes, runs: int) -> None:
    """The error of eta(c) is lowest at c = 1 / (1 + epsilon^2)."""
    model, setting = Model.standard(drift=1, epsilon=0.5), Setting(drift=1, epsilon=0.5, level=1e4)
    gains = [tenths / 10 for tenths in range(11)]
    scores = evaluate_simulated({str(c): FixedGain(c, model) for c in gains}, model, above=1e4, runs=runs).values()
    print(f"\nDrift 1, epsilon 0.5, level 1e4: the best gain is {setting.best_gain:g}")
    print(f"{'gain':8}{'measured':>11}{'+-':>11}{'asymptote':>11}{'upper':>11}")
    for gain, score in zip(gains, scores, strict=True):
        found = setting.gain_bounds(gain)
        print(f"{gain:<8}{score.mae:11.2f}{score.standard_error:11.2f}{found.asymptotic:11.2f}{found.upper:11.2f}")
    plot_gains(setting, ax)
    errors, spreads = [score.mae for score in scores], [2 * score.standard_error for score in scores]
    ax.errorbar(gains, errors, spreads, fmt="o", color=RED, label="measured")
    ax.set_title("The best gain is 1 / (1 + epsilon²)")
    ax.legend(frameon=False)


def without_drift(ax: Axes, runs: int, steps: int) -> None:
    """Theorem 2.7: P(|error| > d) falls only like 1 / sqrt(d), so no moment from 1/2 on is finite."""
    model = Model.standard(drift=0, epsilon=1)
    result = evaluate_simulated({"eta*": partial(Tracker, model=model)}, model, above=3, runs=runs, steps=steps)
    score = result["eta*"]
    print(f"\nNo drift, epsilon 1, level 3: {score.censored} of {runs} runs had not crossed after {steps} steps")
    print(f"{'d':8}{'P(|error| > d)':>16}{'times sqrt(d)':>16}")
    sizes = 10.0 ** np.arange(1, np.log10(steps))
    for size in sizes:
        print(f"{size:<8.0f}{1 - score.within(size):16.3f}{(1 - score.within(size)) * size**0.5:16.2f}")
    plot_errors(result, ax).lines[0].set_label("measured, eta*")
    line = np.array([30, steps])
    ax.plot(line, (1 - score.within(sizes[-1])) * np.sqrt(sizes[-1] / line), ":", color=INK, label="slope -1/2")
    ax.set_title("Without drift the error has no mean")
    ax.legend(frameon=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="200 runs a point, not 5,000")
    parser.add_argument("--output", default="first-passage-theory.png")
    options = parser.parse_args()
    runs, steps = (200, 10_000) if options.quick else (5000, 1_000_000)

    figure = Figure(figsize=(11, 8), layout="constrained")
    walk, wiener, gain, tail = figure.subplots(2, 2).ravel()
    print(f"Mean absolute error of eta*, with drift 1 and epsilon 1, over {runs} runs")
    columns = "".join(f"{name:>11}" for name in ("lower", "measured", "+-", "upper", "asymptote"))
    print(f"{'process':8}{'level':>9}{columns}{'ratio':>8}")
    between_the_bounds(walk, False, runs)
    between_the_bounds(wiener, True, runs)
    against_the_gain(gain, runs)
    without_drift(tail, runs, steps)
    figure.savefig(options.output, dpi=110)
    print(f"\nDrew {options.output}")


if __name__ == "__main__":
    main()
