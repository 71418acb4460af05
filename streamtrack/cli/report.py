"""Events and standings in words, for every command that tracks."""

import math
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from json import loads
from typing import Any

from streamtrack.adapters.records import Record, event_fields, to_json, what_happened
from streamtrack.cli.output import cell, print_table, printable
from streamtrack.clock import Clock, Time, read_time
from streamtrack.events import StopEvent
from streamtrack.fleet import Fleet
from streamtrack.standing import Standing

DURATION_UNITS = (("years", 31557600), ("days", 86400), ("hours", 3600), ("minutes", 60))
WHOLE_WRITE = 4096


def print_events(events: Sequence[StopEvent], fleet: Fleet, json: bool) -> None:
    if json:
        _print_lines([to_json(event_fields(event)) for event in events])
    else:
        _print_lines([_words(event_fields(event), what_happened(event, fleet[event.key])) for event in events])


def print_records(records: Sequence[Record], json: bool) -> None:
    _print_lines([record.line if json else record_words(record) for record in records])


def record_words(record: Record) -> str:
    fields = loads(record.line)
    if isinstance(fields["time"], str):
        fields["time"] = datetime.fromisoformat(fields["time"])
    return _words(fields, record.what) + (f" [{fields['id']}]" if "id" in fields else "")


def _words(event: Mapping[str, Any], what: str) -> str:
    who = "" if event["key"] is None else f"{printable(str(event['key']))}: "
    if "level" not in event:  # from a change detector in a saved fleet
        return f"{who}{printable(what)} by {event['size']:.6g}, seen at {time_text(event['time'])}"
    reading = "missing" if event["reading"] is None else f"{event['reading']:.6g}"
    values = f"estimate {event['estimate']:.6g}, reading {reading}"
    return f"{who}{printable(what)} {event['level']:.15g} at {time_text(event['time'])} ({values})"


def _print_lines(lines: Sequence[str]) -> None:
    """Few writes, each of whole lines and small enough for a pipe to take whole, so that a kill cuts no line."""
    first = size = 0
    for at, line in enumerate(lines):
        if size and size + len(line) >= WHOLE_WRITE:
            _write(lines[first:at])
            first, size = at, 0
        size += len(line) + 1
    if size:
        _write(lines[first:])


def _write(lines: Sequence[str]) -> None:
    sys.stdout.write("\n".join(lines) + "\n")
    sys.stdout.flush()


def time_text(time: Time | None) -> str:
    return f"{time:.15g}" if isinstance(time, float) else cell(time)


def outlook_text(standing: Standing) -> str:
    """When the crossing is expected, as a date where the stream has dates."""
    if standing.time is None or math.isnan(standing.time_left):
        return "no readings"
    now, clock = read_time(standing.time)

    def at(left: float) -> str:
        return "never" if left == math.inf else _rounded_time(clock, now, left)

    if standing.time_left == math.inf:
        hedge = "" if standing.soonest == math.inf else f", 5% by {at(standing.soonest)}"
        return f"no crossing in sight ({standing.never:.0%} never{hedge})"
    left = duration_text(standing.time_left, clock)
    return f"expected at {at(standing.time_left)}, in {left} (90%: {at(standing.soonest)} to {at(standing.latest)})"


def print_standings(standings: Sequence[Standing], latest: Mapping[Any, Time], lead: bool, to_stderr: bool) -> None:
    """A line a key. `latest` has the time of each key's latest event."""
    rows = []
    for standing in standings:
        fired = f"at {time_text(latest[standing.key])}" if standing.key in latest else "earlier"
        if standing.alarmed and not (lead and standing.time_left > 0):
            words = f"{'warned' if lead else 'crossed'} {fired}"
        elif standing.alarmed:
            words = f"warned {fired}; {outlook_text(standing)}"
        else:
            words = outlook_text(standing) + (f"; back since the event {fired}" if standing.key in latest else "")
        rows.append([standing.key, time_text(standing.time), standing.estimate, float(f"{standing.std:.2g}"), words])
    first = 1 if all(row[0] is None for row in rows) else 0
    header = ["key", "last reading", "estimate", "+-", "crossing"]
    print_table(header[first:], [row[first:] for row in rows], to_stderr=to_stderr)


def _rounded_time(clock: Clock, now: float, left: float) -> str:
    """A forecast's time, without the digits that it cannot have."""
    label = clock.label(now + left)
    if isinstance(label, float):
        return f"{now + float(f'{left:.4g}'):.12g}"
    if not isinstance(label, datetime):
        return str(label)
    if left > 30 * 86400:
        return "after 9999" if label.year == 9999 else label.date().isoformat()
    return label.isoformat(" ", "minutes" if left > 3600 else "seconds")


def duration_text(left: float, clock: Clock) -> str:
    if not clock.dated:
        return cell(float(f"{left:.4g}"))
    name, size = next((unit for unit in DURATION_UNITS if left >= 2 * unit[1]), ("seconds", 1))
    return f"{cell(float(f'{left / size:.3g}'))} {name}"
