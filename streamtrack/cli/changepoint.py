"""`streamtrack changepoint`."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import Parameter

from streamtrack.batch import Batch, by_key
from streamtrack.changepoint import ChangeDetector, ChangeEvent, locate, segment
from streamtrack.cli.change_report import report_change, report_events, report_segments
from streamtrack.cli.figure import check_plot_file
from streamtrack.cli.output import JsonFlag, PlotFile, print_json, say
from streamtrack.cli.source_options import PlainOptions, SourceFile, replay
from streamtrack.durations import SECONDS_IN, TimeUnit, parse_duration
from streamtrack.errors import InputError, chance, number
from streamtrack.fleet import MAX_KEYS, Fleet

Found = TypeVar("Found")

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
            report_change(changes, credible, unit, json, plot)
        else:
            periods = [parse_duration("--season", s, recording.dated, unit) for s in season or () if s != "none"]
            search = partial(segment, seasons=periods if season else None)
            per = time_unit or ("day" if recording.dated and not json else None)
            report_segments(_each_key(replay(recording), search), credible, per, json, plot)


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
    report_events(events, found, by_key(kept), json, plot)
