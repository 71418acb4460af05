"""`streamtrack fit`."""

from pathlib import Path

from streamtrack.adapters.model_file import write_model
from streamtrack.cli.figure import check_plot_file, figure
from streamtrack.cli.model_options import ModelOptions
from streamtrack.cli.output import JsonFlag, PlotFile, print_json, print_table, refuse_overwrite, say
from streamtrack.cli.source_options import SourceFile, SourceOptions, replay
from streamtrack.fit import fit_batches


def fit(
    file: SourceFile,
    /,
    *,
    output: Path | None = None,
    reference: str | None = None,
    source: SourceOptions | None = None,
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
    with (source or SourceOptions()).open(file, reference) as recording:
        dated = recording.dated
        found = fit_batches(replay(recording), model.build(dated))
    shown = found.model.rescale_time(1 / model.seconds_per_unit)
    values = {name: getattr(shown, name) for name in found.errors}
    errors = {name: error / model.to_core(name, 1.0) for name, error in found.errors.items()}
    if json:
        counts = {"readings": found.readings, "units": found.units, "log_likelihood": found.log_likelihood}
        print_json({"model": shown.to_dict(), "standard_errors": errors, "problems": found.problems} | counts)
    else:
        print_table(
            ["field", "estimate", "standard error"], [[k, values[k], float(f"{errors[k]:.2g}")] for k in values]
        )
    if dated:
        say(f"Time is in units of one {model.time_unit or 'second'}.")
    verdict = "The model does not suit the data:" if found.problems else "The residuals show no fault in the model."
    for line in (*found.notes, verdict, *(f"- {problem}" for problem in found.problems)):
        say(line)
    if found.problems:
        say("Run `track` with no model instead: it learns as it goes, and copes with spikes and a changing drift.")
    if output:
        write_model(output, found.model, dated=dated, errors=found.errors)
        say(f"Wrote {output}")
    if plot:
        from streamtrack.plots.residuals import plot_autocorrelation, plot_residuals

        with figure(plot, columns=2, size=(12, 4.5), width_ratios=[3, 2]) as axes:
            plot_residuals(found, axes[0])
            plot_autocorrelation(found, axes[1])
