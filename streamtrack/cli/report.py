"""Events and standings in words, for every command that tracks."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from streamtrack.cli.output import cell, print_json, print_table, printable
from streamtrack.clock import Clock, Time, read_time
from streamtrack.events import StopEvent
from streamtrack.standing import Standing

DURATION_UNITS = (("years", 31557600), ("days", 86400), ("hours", 3600), ("minutes", 60))


def event_record(event: StopEvent) -> dict[str, Any]:
    return {name: getattr(event, name) for name in ("key", "time", "level", "estimate", "reading")}


def print_event(event: StopEvent, tracker: Any, json: bool) -> None:
    if json:
        print_json(event_record(event))
        return
    what = "about to cross" if tracker.rule.lead else "crossed"
    side = "above" if event.level == tracker.above else "below"
    who = "" if event.key is None else f"{printable(str(event.key))}: "
    values = f"estimate {event.estimate:.6g}, reading {'missing' if event.reading is None else f'{event.reading:.6g}'}"
    print(f"{who}{what} {side} {event.level:.15g} at {time_text(event.time)} ({values})")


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
    left = _duration_text(standing.time_left, clock)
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


def _duration_text(left: float, clock: Clock) -> str:
    if not clock.dated:
        return cell(float(f"{left:.4g}"))
    name, size = next((unit for unit in DURATION_UNITS if left >= 2 * unit[1]), ("seconds", 1))
    return f"{cell(float(f'{left / size:.3g}'))} {name}"
