"""`streamtrack bounds`."""

import math
from dataclasses import asdict
from typing import Annotated, Any

from cyclopts import Parameter

from streamtrack.cli.figure import check_plot_file, figure
from streamtrack.cli.model_options import ModelOptions
from streamtrack.cli.output import JsonFlag, PlotFile, cell, print_json, print_table, say
from streamtrack.cli.simulate import Epsilon, known_model
from streamtrack.theory import LARGE, Bounds, SensorNeed, Setting


def bounds(
    *,
    above: Annotated[float | None, Parameter(name=["--above", "--level"])] = None,
    below: float | None = None,
    dt: float = 1.0,
    gain: list[float] | None = None,
    error: float | None = None,
    epsilon: Epsilon = None,
    model: ModelOptions | None = None,
    json: JsonFlag = False,
    plot: PlotFile = None,
) -> None:
    """Show how well a crossing can be timed with a sensor whose error accumulates (arXiv:1005.0616).

    Example: `streamtrack bounds --drift 1 --epsilon 1 --level 1e6 --error 300`

    Nothing is learned here: the model has drift 1, volatility 1, noise 0 and start 0 unless you say otherwise.

    Args:
        above: The level that the hidden value rises to.
        below: Or the level that it falls to.
        dt: The time between readings.
        gain: Also show the rule eta(c) with this gain. May be repeated.
        error: Also say how good the sensor must be for this mean absolute error.
    """
    check_plot_file(plot)
    setting = Setting.of(known_model(model, epsilon), above, below, dt)
    best = setting.bounds()
    gains = [setting.gain_bounds(c) for c in dict.fromkeys([0.0, 1.0, *(gain or [])])]
    crossing = setting.crossing_bounds() if setting.drift > 0 and setting.level > 0 else None
    need = None if error is None else setting.sensor_needed(error)
    if json:
        parts: dict[str, Any] = {"setting": setting, "crossing": crossing, "sensor_needed": need}
        extras = {"finite": math.isfinite(best.upper), "best_gain": setting.best_gain, "gains": [*map(asdict, gains)]}
        print_json(best.to_dict() | extras | {name: part and asdict(part) for name, part in parts.items()})
    else:
        names = {0.0: "clock", 1.0: "raw"}
        rows = [("eta*", setting.best_gain, best.lower, best.asymptotic, best.upper)] + [
            (names.get(rule.gain, "eta(c)"), rule.gain, best.lower, rule.asymptotic, rule.upper) for rule in gains
        ]
        print(f"Mean absolute error of the alarm's time, for a {'Wiener process' if setting.wiener else 'walk'}\n")
        print_table(["rule", "gain", "lower bound", "asymptote", "upper bound"], rows)
        print()
        if crossing:
            mean = f"between {cell(crossing.mean_lower)} and {cell(crossing.mean_upper)}"
            print(f"The mean crossing time is {cell(crossing.mean_lower) if setting.wiener else mean}.")
            print(f"The crossing is on average at most {cell(crossing.deviation)} from {cell(crossing.mean_lower)}.")
        if crossing and not setting.wiener:
            print(f"The mean overshoot is at most {cell(crossing.overshoot)}.")
        if need:
            print(_sensor_advice(need, error))
    (say if json else print)(_verdict(setting, best))
    if plot:
        from streamtrack.plots.bounds import plot_bounds, plot_gains

        with figure(plot, columns=2, size=(11, 4.5)) as axes:
            plot_bounds(setting, axes[0])
            plot_gains(setting, axes[1])


def _verdict(setting: Setting, best: Bounds) -> str:
    if best.upper == 0:
        return "eta* is exact: " + ("the start is already at the level." if setting.level <= 0 else "so is the sensor.")
    if best.upper == math.inf:
        return "With no drift toward the level, every rule's mean error is infinite. `evaluate` gives its quantiles."
    if best.asymptotic_applies:
        return f"The asymptotic regime applies: its three conditions are all at least {best.regime:.3g}."
    return (
        f"The asymptotic regime does not apply: one of its conditions is {best.regime:.3g}, not {LARGE:g} or more. "
        "The bounds hold but are loose; `evaluate` measures the error."
    )


def _sensor_advice(need: SensorNeed, error: float | None) -> str:
    def sensors(limit: float) -> str:
        if limit == math.inf:
            return "any sensor"
        return f"walk noise up to {cell(limit)}" if limit else "a perfect sensor only"

    return (
        f"For a mean error of {cell(error)}:\n"
        f"  guaranteed with    {sensors(need.sufficient)}\n"
        f"  asymptotically     {sensors(need.asymptotic)}\n"
        f"  not ruled out for  {sensors(need.necessary)}"
    )
