"""`streamtrack changepoint`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

from streamtrack.batch import Batch, by_key
from streamtrack.changepoint import Change, ChangeDetector, ChangeEvent, locate
from streamtrack.cli.figure import check_plot_file, figure
from streamtrack.cli.model_options import SECONDS
from streamtrack.cli.output import JsonFlag, PlotFile, cell, print_json, print_table, say
from streamtrack.cli.source_options import SourceFile, SourceOptions, replay
from streamtrack.errors import InputError, chance, number
from streamtrack.fleet import MAX_KEYS, Fleet

SIGNIFICANT = 0.05
MOST_PANELS = 6
MOST_READINGS = 50_000_000  # held in memory at once, at about 100 bytes each


@Parameter(name="*", group="One change (without --online)")
@dataclass(frozen=True, kw_only=True)
class LocateOptions:
    before: str | None = None
    "The signal before the change: `constant` (the default), `line`, or a known number."
    after: str | None = None
    "The signal after it."
    sigma: float | None = None
    "The noise's standard deviation, if you know it."
    credible: float = 0.9
    "The probability that the interval holds."
    robust: Annotated[bool | None, Parameter(negative="--no-robust")] = None
    "Set spikes aside and allow for correlated noise. On unless --sigma is given."


@Parameter(name="*", group="Every change (with --online)")
@dataclass(frozen=True, kw_only=True)
class OnlineOptions:
    false_alarm_every: float = 10_000
    "The mean number of readings between false alarms."
    max_keys: int = MAX_KEYS
    "Refuse a file with more keys than this."


def changepoint(
    file: SourceFile,
    /,
    *,
    online: bool = False,
    in_drift: bool = False,
    time_unit: Literal["ms", "s", "min", "hour", "day", "week", "year"] | None = None,
    one: LocateOptions | None = None,
    every: OnlineOptions | None = None,
    source: SourceOptions | None = None,
    json: JsonFlag = False,
    plot: PlotFile = None,
) -> None:
    """Find when a signal changed: the one change in a recording, or every change with --online.

    Examples: `streamtrack changepoint nile.csv --plot nile.png`, `streamtrack changepoint cpu.csv --online`

    A change is dated by the last reading before it.

    Args:
        online: Replay the file through the online detector, and list every change.
        in_drift: Look for a change in the slope of a trend, not in the level.
        time_unit: Where the times are dates: slopes are reported per this unit. Seconds by default.
    """
    check_plot_file(plot)
    one, every = one or LocateOptions(), every or OnlineOptions()
    if online and one != LocateOptions():
        raise InputError("--before, --after, --sigma, --credible and --robust do not go with --online")
    if not online and every != OnlineOptions():
        raise InputError("--false-alarm-every and --max-keys need --online")
    usual = "line" if in_drift else "constant"
    shapes = {"before": _segment("--before", one.before or usual), "after": _segment("--after", one.after or usual)}
    chance("--credible", one.credible)
    if one.sigma is not None:
        number("--sigma", one.sigma, positive=True)
    detector = ChangeDetector(number("--false-alarm-every", every.false_alarm_every, least=100), drift=in_drift)
    with (source or SourceOptions()).open(file) as recording:
        if time_unit and not recording.dated:
            raise InputError("--time-unit applies to dates, and these times are plain numbers")
        unit = SECONDS[time_unit or "s"]
        if online:
            _list_changes(replay(recording), Fleet(detector, max_keys=every.max_keys), unit, json, plot)
        else:
            _report_change(_locate_each(replay(recording), one, shapes), one.credible, unit, json, plot)


def _segment(option: str, text: str) -> str | float:
    if text in ("constant", "line"):
        return text
    try:
        return number(option, float(text))
    except ValueError:
        raise InputError(f"{option} must be constant, line or a number, not {text!r:.40}") from None


def _keep(batch: Batch, kept: list[Batch], so_far: int) -> int:
    if so_far + len(batch) > MOST_READINGS:
        raise InputError(f"more than {MOST_READINGS:,} readings do not fit in memory: use --online, without --plot")
    kept.append(replace(batch, rows=None))
    return so_far + len(batch)


def _locate_each(batches: Iterable[Batch], options: LocateOptions, shapes: dict[str, Any]) -> dict[Any, Change]:
    kept: list[Batch] = []
    rows = 0
    for batch in batches:
        rows = _keep(batch, kept, rows)
    changes = {}
    for key, batch in by_key(kept).items():
        try:
            changes[key] = locate(batch.readings, options.sigma, t=batch.times, robust=options.robust, **shapes)
        except InputError as error:
            if key is None:
                raise
            say(f"{key}: left out, since {error}")
    if not changes:
        raise InputError("there are too few readings to look for a change")
    return changes


def _report_change(changes: dict[Any, Change], credible: float, unit: float, json: bool, plot: Path | None) -> None:
    records = [_record(key, change, credible, unit) for key, change in changes.items()]
    if json:
        for record in records:
            print_json(record)
    else:
        header = ["changed", "p-value", "last before", f"{100 * credible:g}% from", "to", "posterior mean"]
        _print_keyed([*header, "readings before", "before", "after", "sigma"], [*map(_row, records)], list(changes))
    if len(records) == 1:
        say(_verdict(records[0]))
    if any(record["trend"] for record in records):
        say("To look for a change in a trend, use --in-drift.")
    if spikes := sum(record["spikes"] for record in records):
        say(f"{spikes:,} spike{'s' * (spikes != 1)} set aside; --no-robust keeps them.")
    if plot:
        from streamtrack.plots.changes import plot_change, plot_posterior

        shown = _panels([r["key"] for r in sorted(records, key=lambda r: (not r["changed"], r["p_value"]))])
        size = (10, 1.5 + 4 * len(shown))
        with figure(plot, 2 * len(shown), size=size, height_ratios=[3, 1] * len(shown)) as axes:
            for key, above, below in zip(shown, axes[::2], axes[1::2], strict=True):
                below.sharex(above)
                plot_change(changes[key], above, credible)
                plot_posterior(changes[key], below, credible)
                _title(above, key, _verdict(records[list(changes).index(key)]))


def _row(record: dict[str, Any]) -> list[Any]:
    if record["trend"]:
        return ["a trend, no step", *[None] * 9]
    p_value = float(f"{record['p_value']:.2g}") if record["p_value"] > 1e-12 else "< 1e-12"
    if not record["changed"]:
        return ["no evidence", p_value, *[None] * 7, record["sigma"]]
    when = record["change_time"], *record["interval"], record["bayes_time"], record["mle"]
    segments = (", ".join(map(cell, record[name])) or "known" for name in ("before", "after"))
    return ["yes", p_value, *when, *segments, record["sigma"]]


def _line_fits_better(change: Change) -> bool:
    """Than two constants. Any trend is certain evidence against one constant, and so passes for a step."""
    if len(change.before) != 1 or len(change.after) != 1:
        return False
    seen = ~np.isnan(change.readings)
    seen[change.spikes] = False
    y, t = change.readings[seen], change.times.seconds[seen]
    step, y, t = y - change.fitted[seen], y - y.mean(), t - t.mean()
    line = y - t * (t @ y) / (t @ t or 1.0)
    return bool(line @ line < step @ step)


def _record(key: Any, change: Change, credible: float, unit: float) -> dict[str, Any]:
    before, after = ([float(v) * unit**power for power, v in enumerate(p)] for p in (change.before, change.after))
    trend = change.p_value < SIGNIFICANT and _line_fits_better(change)
    return {
        "key": key,
        "changed": change.p_value < SIGNIFICANT and not trend,
        "trend": trend,
        "p_value": change.p_value,
        "change_time": change.change_time,
        "bayes_time": change.bayes_time,
        "median_time": change.time_of(change.median),
        "interval": change.time_interval(credible),
        "mle": change.mle,
        "bayes": change.bayes,
        "median": change.median,
        "size": change.size,
        "before": before,
        "after": after,
        "sigma": change.sigma,
        "correlation": change.correlation,
        "spikes": len(change.spikes),
    }


def _verdict(record: dict[str, Any]) -> str:
    p_value = f"p = {record['p_value']:.2g}" if record["p_value"] > 1e-12 else "p < 1e-12"
    if record["trend"]:
        return "One straight line fits better than a step."
    if record["changed"]:
        return f"It changed after {cell(record['change_time'])} ({p_value})."
    return f"There is no evidence of a change ({p_value})."


def _list_changes(batches: Iterable[Batch], fleet: Fleet, unit: float, json: bool, plot: Path | None) -> None:
    events: list[ChangeEvent] = []
    kept: list[Batch] = []
    rows = found = 0
    for batch in batches:
        if plot:
            rows = _keep(batch, kept, rows)
        for event in fleet.update_batch(batch):
            found += 1
            event = replace(event, size=event.size * unit) if fleet.template.drift else event
            if json:
                print_json({"key": event.key} | asdict(event))
            if plot or not json:
                events.append(event)
    if events and not json:
        table = [[event.time, event.change_time, *event.interval, event.size] for event in events]
        _print_keyed(["alarm", "last before", "90% from", "to", "size"], table, [event.key for event in events])
    say(f"{found:,} change{'s' * (found != 1)}.")
    if plot and kept:
        from streamtrack.plots.changes import plot_events

        streams = by_key(kept)
        shown = _panels(list(dict.fromkeys([*(event.key for event in events), *streams])))
        with figure(plot, len(shown), size=(11, 1.5 + 3 * len(shown))) as axes:
            for key, ax in zip(shown, axes, strict=True):
                own = [event for event in events if event.key == key]
                plot_events(streams[key].readings, own, streams[key].times, ax)
                _title(ax, key, f"{len(own):,} change{'s' * (len(own) != 1)}")


def _print_keyed(header: list[str], rows: list[Any], keys: list[Any]) -> None:
    if keys[0] is None:
        print_table(header, rows)
    else:
        print_table(["key", *header], [[key, *row] for key, row in zip(keys, rows, strict=True)])


def _panels(keys: list[Any]) -> list[Any]:
    if len(keys) > MOST_PANELS:
        say(f"The figure shows {MOST_PANELS} of the {len(keys):,} keys, those with changes first.")
    return keys[:MOST_PANELS]


def _title(ax: Any, key: Any, text: str) -> None:
    from streamtrack.plots.style import literal

    ax.set_title(text if key is None else f"{literal(key)}: {text}", loc="left")
