"""`streamtrack evaluate`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from streamtrack.cli.figure import check_plot_file, figure
from streamtrack.cli.model_options import ModelOptions, RuleOptions
from streamtrack.cli.output import JsonFlag, PlotFile, print_json, print_table, progress, say
from streamtrack.cli.simulate import Epsilon, known_model
from streamtrack.errors import InputError
from streamtrack.evaluation import Evaluation, FixedGain, baselines, evaluate_simulated
from streamtrack.evaluation.parallel import cores
from streamtrack.evaluation.runs import read_limits
from streamtrack.model import Model
from streamtrack.tracker import Tracker

MEAN_COLUMNS = {"mae": "mean error", "standard_error": "+-", "bias": "bias", "delay": "delay"}
QUANTILE_COLUMNS = {"median": "median", "p90": "90%", "p99": "99%"}
COUNT_COLUMNS = {"misses": "misses", "false_alarms": "false", "extra": "extra"}


@Parameter(name="*", group="Simulated runs (without a file)")
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    epsilon: Epsilon = None
    runs: int = 1000
    "How many."
    seed: int = 0
    "The same seed gives the same result, on any number of cores."
    steps: int | None = None
    "End a run after this many readings. By default, when it is decided."
    dt: float = 1.0
    "The time between readings."
    learn: bool = False
    "Also score a tracker that is told nothing of the model. It must see every reading, so a far level is slow."
    workers: int | None = None
    "Processes to use. By default one a core."


def evaluate(
    *,
    above: Annotated[list[float] | None, Parameter(name=["--above", "--level"])] = None,
    below: list[float] | None = None,
    gain: list[float] | None = None,
    errors_in: Literal["readings", "time"] | None = None,
    simulated: RunOptions | None = None,
    model: ModelOptions | None = None,
    rule: RuleOptions | None = None,
    json: JsonFlag = False,
    plot: PlotFile = None,
) -> None:
    """Score the tracker and the usual rules against the true crossing, in a file's reference column or simulated runs.

    Examples: `streamtrack evaluate crack.csv --above 20`, `streamtrack evaluate --drift 1 --epsilon 1 --above 100`

    A simulation has drift 1, volatility 1, noise 0 and start 0 unless the model options say otherwise.

    Args:
        above: A level to rise to. Repeat it for more: each level is scored by itself.
        below: A level to fall to.
        gain: Also score the rule eta(c) with this gain. May be repeated, and needs a drift.
        errors_in: By default readings for a file, and time for simulated runs.
    """
    check_plot_file(plot)
    if not (limits := read_limits(above, below)):
        raise InputError("give a level: --above or --below")
    model, rule, simulated = model or ModelOptions(), rule or RuleOptions(), simulated or RunOptions()
    with progress("Scoring", 1.0) as advance:
        shared: dict[str, Any] = {"above": above, "below": below, "progress": advance}
        truth = known_model(model, simulated.epsilon)
        rules = _rules(truth, rule, 1.0, gain, simulated.learn)
        options = {name: getattr(simulated, name) for name in ("runs", "seed", "steps", "dt")}
        workers = cores() if simulated.workers is None else simulated.workers
        result = evaluate_simulated(rules, truth, errors_in=errors_in or "time", workers=workers, **options, **shared)
        subject = f"{simulated.runs:,} runs of {truth}"
    levels = ", ".join(f"{limit.side} {limit.level:.15g}" for limit in limits)
    say(f"{subject}, {levels}. Errors are in {result.errors_in}.")
    print_scores(result, json)
    if plot:
        from streamtrack.plots.scores import plot_errors, plot_scores

        with figure(plot, columns=2, size=(11, 4.5)) as axes:
            plot_scores(result, axes[0])
            plot_errors(result, axes[1])


def _rules(
    model: Model, rule: RuleOptions, time_unit: float, gains: list[float] | None, learn: bool = False
) -> dict[str, Any]:
    settings = {"confidence": rule.confidence, "lead": rule.lead * time_unit, "clear": rule.clear}
    tracker = partial(Tracker, **settings, rearm=not rule.once)  # type: ignore[arg-type]
    rules: dict[str, Any] = {"tracker": partial(tracker, model=model)}
    if learn:
        rules["learning tracker"] = partial(tracker, model=replace(Model(), wiener=model.wiener))
    if rule.confidence is not None or rule.lead:
        rules["eta*"] = partial(Tracker, model=model)
    return rules | baselines(model) | {f"eta({gain:g})": FixedGain(gain, model) for gain in gains or []}


def print_scores(result: Evaluation, json: bool = False) -> None:
    """The table of an evaluation, and its notes."""
    if json:
        for row in result.to_dicts():
            print_json(row)
    else:
        figures = QUANTILE_COLUMNS if result.cases.heavy_tailed else MEAN_COLUMNS | QUANTILE_COLUMNS
        rows = [
            [
                f"{name} ({score.rule.setting})" if score.rule.setting and "(" not in name else name,
                *(_rounded(getattr(score, figure)) for figure in figures),
                round(100 * score.early, 1),
                *(getattr(score, count) for count in COUNT_COLUMNS),
            ]
            for name, score in result.items()
        ]
        print_table(["rule", *figures.values(), "% early", *COUNT_COLUMNS.values()], rows)
    for note in result.notes:
        say(note)


def _rounded(value: float) -> float:
    return round(value, 2 if abs(value) < 100 else 0) if abs(value) >= 1 else float(f"{value:.2g}")
