"""`streamtrack fit`."""

from dataclasses import asdict, replace
from pathlib import Path

from streamtrack.adapters.model_file import write_model
from streamtrack.cli.figure import check_plot_file, figure
from streamtrack.cli.model_options import ModelOptions
from streamtrack.cli.output import JsonFlag, PlotFile, print_json, print_table, refuse_overwrite, say
from streamtrack.cli.source_options import SourceFile, UnweightedOptions, replay
from streamtrack.cli.wear_options import SensorOptions
from streamtrack.fit import Fit, fit_batches


def fit(
    file: SourceFile,
    /,
    *,
    output: Path | None = None,
    reference: str | None = None,
    sensing: SensorOptions | None = None,
    source: UnweightedOptions | None = None,
    model: ModelOptions | None = None,
    json: JsonFlag = False,
    plot: PlotFile = None,
) -> None:
    """Estimate a model from one recording or many units, and check that it suits them.

    Example: `streamtrack fit cells.csv --key cell --output cell.json`, then `streamtrack track --model cell.json ...`

    Args:
        output: Write the model to this file, for `--model`.
        reference: The column of true values, if there is one. It shows the sensor's walk noise, bias and scale.
    """
    check_plot_file(plot)
    refuse_overwrite(output, file)
    model = model or ModelOptions()
    sensing = sensing or SensorOptions()
    with sensing.reading(source or UnweightedOptions()).open(file, reference) as recording:
        dated = recording.dated
        names, under = recording.sensors
        batches, given = replay(recording), model.build(dated)
        found = fit_batches(batches, given, names, under, sensing.to_failure)
    shown = found.model.rescale_time(1 / model.seconds_per_unit)
    values = {name: getattr(shown, name) for name in found.errors}
    errors = {name: error / model.to_core(name, 1.0) for name, error in found.errors.items()}
    if json:
        likelihood = None if sensing.to_failure else found.log_likelihood
        fields = replace(shown, wear=None, sensors=None).to_dict()
        print_json(
            {"model": fields, "standard_errors": errors, "problems": found.problems}
            | {"readings": found.readings, "units": found.units, "log_likelihood": likelihood}
            | {"validation": found.validation and asdict(found.validation)}
            | {"sensors": found.model.sensors and found.model.sensors.names}
        )
    elif found.model.wear is None:
        print_table(
            ["field", "estimate", "standard error"], [[k, values[k], float(f"{errors[k]:.2g}")] for k in values]
        )
        if dated:
            say(f"Time is in units of one {model.time_unit or 'second'}.")
    if not json and (checked := found.validation):
        rows = [[checked.method, checked.units, f"{checked.error:.1%} of a life", f"{checked.coverage:.0%}"]]
        print_table(["forecast by", "units left out", "mean error", "90% interval held"], rows)
    for line in (*found.notes, *_verdict(found)):
        say(line)
    if output:
        write_model(output, found.model, dated=dated, errors=found.errors)
        say(f"Wrote {output}")
    if plot:
        _draw(found, plot, dated)


def _verdict(found: Fit) -> list[str]:
    if found.model.wear is not None:
        straight = found.validation and found.validation.straight_error
        beside = f" A straight drift alone was off by {straight:.1%} of a life." if straight else ""
        return [f"The model carries the wear curves of {len(found.model.wear.lives.spans)} units.{beside}"]
    if not found.problems:
        return ["The residuals show no fault in the model."]
    advice = "Run `track` with no model instead: it learns as it goes, and copes with spikes and a changing drift."
    return ["The model does not suit the data:", *(f"- {problem}" for problem in found.problems), advice]


def _draw(found: Fit, path: Path, dated: bool) -> None:
    from streamtrack.plots.residuals import plot_autocorrelation, plot_residuals
    from streamtrack.plots.wear import plot_population

    if found.model.wear is not None:
        with figure(path) as axes:
            plot_population(found.model.wear, axes[0], dated)
        return
    with figure(path, columns=2, size=(12, 4.5), width_ratios=[3, 2]) as axes:
        plot_residuals(found, axes[0])
        plot_autocorrelation(found, axes[1])
