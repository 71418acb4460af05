"""`streamtrack changepoint`."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter

from streamtrack.batch import Batch, by_key
from streamtrack.changepoint import Change, ChangeDetector, ChangeEvent, ChangePoint, Segmentation, locate, segment
from streamtrack.cli.figure import check_plot_file, figure
from streamtrack.cli.output import JsonFlag, Numeral, PlotFile, cell, precise, print_json, print_table, say
from streamtrack.cli.source_options import PlainOptions, SourceFile, replay
from streamtrack.durations import SECONDS_IN, TimeUnit, duration_text, parse_duration
from streamtrack.errors import InputError, chance, number
from streamtrack.fleet import MAX_KEYS, Fleet

Found = TypeVar("Found")

LEAST_P_VALUE = 1e-12  # that is printed
MOST_PANELS = 6
MOST_READINGS = 50_000_000  # held in memory at once, at about 100 bytes each


@Parameter(name="*", group="Exactly one change (any of these asks for it)")
@dataclass(frozen=True, kw_only=True)
class LocateOptions:
    one: bool = False
    "Estimate the position of exactly one change."
    before: str | None = None
    "The signal before the change: `constant` (the default), `line`, or a known number."
    after: str | None = None
    "The signal after it."
    sigma: float | None = None
    "The noise's standard deviation, if you know it."
    robust: Annotated[bool | None, Parameter(negative="--no-robust")] = None
    "Set spikes aside and allow for correlated noise. On unless --sigma is given."


@Parameter(name="*", group="As a stream (with --online)")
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
    season: list[str] | None = None,
    credible: float = 0.9,
    time_unit: TimeUnit | None = None,
    single: LocateOptions | None = None,
    every: OnlineOptions | None = None,
    source: PlainOptions | None = None,
    json: JsonFlag = False,
    plot: PlotFile = None,
) -> None:
    """Find every change in a recording: of level, of slope and of spread.

    Examples: `streamtrack changepoint nile.csv --plot nile.png`, `streamtrack changepoint cpu.csv --online`

    A change is dated by the last reading before it.

    Args:
        online: Replay the file through the online detector, and list its alarms.
        in_drift: Look only at the slope of a trend: for exactly one change, or with --online for every one.
        season: The period of a cycle that is no change, such as 8h, or `none`. Days, weeks and years are found.
        credible: The probability that an interval holds its change.
        time_unit: Where the times are dates: slopes are reported per this unit. Seconds by default, but days in
            the table of every change.
    """
    check_plot_file(plot)
    one, every = single or LocateOptions(), every or OnlineOptions()
    if online and (one, credible) != (LocateOptions(), 0.9):
        raise InputError("--one, --before, --after, --sigma, --credible and --robust do not go with --online")
    if not online and every != OnlineOptions():
        raise InputError("--false-alarm-every and --max-keys need --online")
    if season and (online or in_drift or one != LocateOptions()):
        raise InputError("--season goes only with the search for every change")
    usual = "line" if in_drift else "constant"
    shapes = {"before": _shape("--before", one.before or usual), "after": _shape("--after", one.after or usual)}
    chance("--credible", credible)
    if one.sigma is not None:
        number("--sigma", one.sigma, positive=True)
    detector = ChangeDetector(number("--false-alarm-every", every.false_alarm_every, least=100), drift=in_drift)
    with (source or PlainOptions()).open(file) as recording:
        if time_unit and not recording.dated:
            raise InputError("--time-unit applies to dates, and these times are plain numbers")
        unit = SECONDS_IN[time_unit or "s"]
        if online:
            _list_changes(replay(recording), Fleet(detector, max_keys=every.max_keys), unit, json, plot)
        elif in_drift or one != LocateOptions():
            changes = _each_key(replay(recording), partial(locate, sigma=one.sigma, robust=one.robust, **shapes))
            _report_change(changes, credible, unit, json, plot)
        else:
            periods = [parse_duration("--season", s, recording.dated, unit) for s in season or () if s != "none"]
            search = partial(segment, seasons=periods if season else None)
            per = time_unit or ("day" if recording.dated and not json else None)
            _report_segments(_each_key(replay(recording), search), credible, per, json, plot)


def _shape(option: str, text: str) -> str | float:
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


def _each_key(batches: Iterable[Batch], find: Callable[..., Found]) -> dict[Any, Found]:
    kept: list[Batch] = []
    rows = 0
    for batch in batches:
        rows = _keep(batch, kept, rows)
    changes = {}
    for key, batch in by_key(kept).items():
        try:
            changes[key] = find(batch.readings, t=batch.times)
        except InputError as error:
            if key is None:
                raise
            say(f"{key}: left out, since {error}")
    if not changes:
        raise InputError("there are too few readings to look for a change")
    return changes


def _report_segments(
    found: dict[Any, Segmentation], credible: float, per: str | None, json: bool, plot: Path | None
) -> None:
    unit = SECONDS_IN[per or "s"]
    rows: list[list[Any]] = []
    keys: list[Any] = []
    for key, whole in found.items():
        records = [_segment_record(key, change, whole, credible, unit) for change in whole.changes]
        if json:
            for record in records or [_no_change_record(key, whole, credible, unit)]:
                print_json(record)
        else:
            rows += [*map(_segment_row, records)] or [["a trend" if whole.trend else "no evidence", *[None] * 8]]
            keys += [key] * (len(rows) - len(keys))
    count = sum(len(whole.positions) for whole in found.values())
    if rows and (count or len(found) > 1):
        header = ["change of", "last before", f"{100 * credible:g}% from", "to", "readings before"]
        _print_keyed([*header, "before", "after", "size", "p-value"], rows, keys)
    if len(found) == 1:
        say(_summary(*found.values()))
    else:
        say(
            f"{_counted(count, 'change')} in {sum(bool(w.positions) for w in found.values()):,} of {len(found):,} keys."
        )
    if per and any(change.kind == "slope" for whole in found.values() for change in whole.changes):
        say(f"Slopes are per {per}.")
    if seasons := {period: whole.times.clock for whole in found.values() for period in whole.seasons}:
        periods = " and ".join(duration_text(period, seasons[period]) for period in sorted(seasons))
        say(f"What comes round every {periods} was taken out first; --season none leaves it in.")
    if spikes := sum(len(whole.spikes) for whole in found.values()):
        say(f"{_counted(spikes, 'spike')} set aside.")
    if plot:
        from streamtrack.plots.changes import plot_segments

        shown = _panels(sorted(found, key=lambda key: not found[key].positions))
        with figure(plot, len(shown), size=(11, 1.5 + 3 * len(shown))) as axes:
            for key, ax in zip(shown, axes, strict=True):
                plot_segments(found[key], ax, credible)
                _title(ax, key, _summary(found[key]))


def _segment_record(key: Any, change: ChangePoint, whole: Segmentation, credible: float, unit: float) -> dict[str, Any]:
    return (
        {"key": key, "changed": True, "trend": False, "kind": change.kind, "position": change.position}
        | _estimates(change, credible, unit)
        | {"size": change.size * (unit if change.kind == "slope" else 1), "sigma": change.sigmas[0]}
        | {"sigma_after": change.sigmas[1], "correlation": whole.correlation, "spikes": len(whole.spikes)}
    )


def _no_change_record(key: Any, whole: Segmentation, credible: float, unit: float) -> dict[str, Any]:
    """The same fields. They tell of the one change that would be likeliest, as those of --one do."""
    record = _record(key, locate(whole.readings, t=whole.times), credible, unit)
    del record["explains"]
    return record | {"changed": False, "trend": whole.trend, "kind": None, "position": None, "sigma_after": None}


def _segment_row(record: dict[str, Any]) -> list[Any]:
    if record["kind"] == "spread":
        values = [record["sigma"], record["sigma_after"], Numeral(f"x{record['size']:.3g}")]
    else:
        sides = ([*record[side], 0.0][record["kind"] == "slope"] for side in ("before", "after"))
        values = [precise(value, record["size"] / 100) for value in (*sides, record["size"])]
    return [record["kind"], record["change_time"], *record["interval"], record["position"], *values, _p_value(record)]


def _summary(whole: Segmentation) -> str:
    if whole.positions:
        return f"{_counted(len(whole.positions), 'change')}."
    return "There is no evidence of a change" + (" in this trend." if whole.trend else ".")


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _p_value(record: dict[str, Any]) -> Any:
    return float(f"{record['p_value']:.2g}") if record["p_value"] > LEAST_P_VALUE else Numeral(f"< {LEAST_P_VALUE:g}")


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
    if not all(record["explains"] for record in records):
        say("One such change does not explain the readings. Without options, the command finds every change.")
    if spikes := sum(record["spikes"] for record in records):
        say(f"{_counted(spikes, 'spike')} set aside; --no-robust keeps them.")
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
    p_value = _p_value(record)
    if not record["changed"]:
        return ["no evidence", p_value, *[None] * 7, record["sigma"]]
    when = record["change_time"], *record["interval"], record["bayes_time"], record["mle"]
    segments = (", ".join(map(cell, record[name])) or "known" for name in ("before", "after"))
    return ["yes" if record["explains"] else "yes, and more", p_value, *when, *segments, record["sigma"]]


def _record(key: Any, change: Change, credible: float, unit: float) -> dict[str, Any]:
    return (
        {"key": key, "changed": change.changed, "trend": change.trend, "explains": change.explains}
        | _estimates(change, credible, unit)
        | {"size": change.size, "sigma": change.sigma, "correlation": change.correlation, "spikes": len(change.spikes)}
    )


def _estimates(change: Change | ChangePoint, credible: float, unit: float) -> dict[str, Any]:
    before, after = ([float(v) * unit**power for power, v in enumerate(p)] for p in (change.before, change.after))
    return {
        "p_value": change.p_value,
        "change_time": change.change_time,
        "bayes_time": change.bayes_time,
        "median_time": change.time_of(change.median),
        "interval": change.time_interval(credible),
        "mle": change.mle,
        "bayes": change.bayes,
        "median": change.median,
        "before": before,
        "after": after,
    }


def _verdict(record: dict[str, Any]) -> str:
    p_value = f"p = {record['p_value']:.2g}" if record["p_value"] > LEAST_P_VALUE else f"p < {LEAST_P_VALUE:g}"
    if record["trend"]:
        return "One straight line fits better than a step."
    if not record["explains"]:
        return f"It changed, but not only in this one way ({p_value})."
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
    say(f"{_counted(found, 'change')}.")
    if plot and kept:
        from streamtrack.plots.changes import plot_events

        streams = by_key(kept)
        shown = _panels(list(dict.fromkeys([*(event.key for event in events), *streams])))
        with figure(plot, len(shown), size=(11, 1.5 + 3 * len(shown))) as axes:
            for key, ax in zip(shown, axes, strict=True):
                own = [event for event in events if event.key == key]
                plot_events(streams[key].readings, own, streams[key].times, ax)
                _title(ax, key, _counted(len(own), "change"))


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
