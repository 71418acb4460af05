"""A key's row in the state file: its detector's numbers, what the reorder buffer knows of it, and a note.

What `Detector.to_bytes` would repeat for every key, the class, the settings and the layout, is stored once as a kind.
So a commit writes little but numbers, and restored trackers share their settings as new ones do. A kind with no layout
is of format 1; its rows stay as they are until their keys next change.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from streamtrack.adapters.records import to_json
from streamtrack.adapters.store.database import damaged
from streamtrack.clock import Clock
from streamtrack.errors import InputError
from streamtrack.fleet import Fleet
from streamtrack.state import Layout


class Form(NamedTuple):
    """How a key's live readings are written. Those that come in another form do not belong to its series."""

    clock: Clock | None = None
    field: str = ""  # the JSON field that holds the reading, where that was a guess


PLAIN = Form()


@dataclass(slots=True)
class Note:
    """What is known of a key beside its detector."""

    form: Form = PLAIN
    events: int = 0  # a count that makes the ids of its events differ
    fired: float = math.nan  # the time of its latest event
    level: float = math.nan  # that event's level, until it has been reported as cleared
    heard: float = math.nan  # the wall clock at its latest usable reading
    pace: float = 0.0  # about the longest recent wait for such a reading, in seconds


class Unit(NamedTuple):
    key: Any
    detector: Any  # None while the key's only rows are held
    order: bytes  # from `ReorderBuffer.dump`
    note: Note | None
    tied: tuple[complex, ...]  # what a note of format 1 adds to `order`


def key_text(key: Any) -> str:
    """A key as JSON. One that would come back as something else is refused."""
    text = to_json(key)
    if type(key) is not str and _hashable(json.loads(text)) != key:
        raise InputError(f"only a key that is text, a number or a tuple of them can be saved, not {key!r:.40}")
    return text


class Codec:
    """Turns the units of one fleet into rows, and back."""

    def __init__(self, fleet: Fleet, kinds: Iterable[tuple[int, str]]) -> None:
        self.fleet = fleet
        self.unsaved: list[tuple[int, str]] = []  # kinds
        self._texts = dict(kinds)
        self._ids = {text: number for number, text in self._texts.items()}
        self._written: dict[tuple[int, Clock | None, Layout | None, Form], tuple[int, int]] = {}
        self._read: dict[tuple[int, int], tuple[Any, Clock | None, Layout | None, Form]] = {}

    def row(self, number: int, key: Any, detector: Any, order: bytes, note: Note | None) -> tuple[Any, ...]:
        clock, layout, numbers = (None, None, ()) if detector is None else detector.snapshot()
        template = self.fleet.templates.get(key, self.fleet.template)
        traits = id(template), clock, layout, PLAIN if note is None else note.form
        kind, seed = self._written.get(traits) or self._written.setdefault(traits, self._kind(template, *traits[1:]))
        text, packed, noted = key_text(key), _pack(numbers), b""
        if note is not None:
            noted = _pack([note.events, note.fired, note.level, note.heard, note.pace])
        return number, text, kind, packed, order, noted, zlib.crc32(text.encode() + packed + order + noted, seed)

    def unit(self, row: tuple[Any, ...]) -> Unit:
        """The unit in a row, under the level and rule that the fleet now has for its key."""
        _, text, kind, packed, order, noted, checksum = row
        try:
            seed = zlib.crc32(self._texts[kind].encode())
            if zlib.crc32(text.encode() + packed + order + noted, seed) != checksum:
                raise ValueError("checksum")
        except (ValueError, TypeError, LookupError, AttributeError):
            raise damaged("a key's row does not match its checksum") from None
        key = _hashable(json.loads(text))
        template = self.fleet.templates.get(key, self.fleet.template)
        if (kind, id(template)) not in self._read:
            self._read[kind, id(template)] = _read_kind(json.loads(self._texts[kind]), template)
        saved, clock, layout, form = self._read[kind, id(template)]
        detector = note = None
        pairs: list[float] = []
        if packed:
            detector = saved.spawn(key)
            try:
                detector.restore((clock, layout, _unpack(packed)))
            except InputError:
                raise damaged(f"the numbers of the key {key!r:.60} do not fit its model") from None
            detector = detector if saved is template else detector.retuned(template)
        if noted:
            events, fired, level, heard, *pairs = _unpack(noted)
            pace = pairs.pop() if len(pairs) % 2 else 0.0  # format 1 has pairs in its place
            note = Note(form, int(events), fired, level, heard, pace)
        return Unit(key, detector, order, note, tuple(map(complex, pairs[::2], pairs[1::2])))

    def _kind(self, template: Any, clock: Clock | None, layout: Layout | None, form: Form) -> tuple[int, int]:
        shared = {"class": type(template).__name__, "settings": template.settings(), "clock": _clock_json(clock)}
        text = to_json(shared | {"layout": layout, "form": [_clock_json(form.clock), form.field]})
        if text not in self._ids:
            self._ids[text] = len(self._ids) + 1
            self.unsaved.append((self._ids[text], text))
        return self._ids[text], zlib.crc32(text.encode())


def _read_kind(kind: dict[str, Any], template: Any) -> tuple[Any, Clock | None, Layout | None, Form]:
    """The template that made a kind's detectors, which is the present one if nothing has changed."""
    if kind["class"] != type(template).__name__:
        raise InputError(f"it holds {kind['class']} objects, not {type(template).__name__} objects")
    saved = template
    if to_json(kind["settings"]) != to_json(template.settings()):
        saved = template.from_settings(kind["settings"])
        if not hasattr(saved, "retuned"):
            raise InputError(f"it was made with other settings, {kind['settings']}: use those, or a new state file")
        if saved.model.to_dict() != template.model.to_dict():
            was, now = (tracker.model.to_dict() or "all learned" for tracker in (saved, template))
            raise InputError(f"it was made with another model ({was}, not {now}): use that one, or a new state file")
    return saved, _clock(kind["clock"]), kind.get("layout"), Form(_clock(kind["form"][0]), kind["form"][1])


def _clock_json(clock: Clock | None) -> Any:
    if clock is None:
        return None
    offset = datetime.now(clock.zone).utcoffset()  # the next reading brings back a zone that has summer time
    return clock.style, None if offset is None else offset.total_seconds()


def _clock(saved: Any) -> Clock | None:
    return saved and Clock(saved[0], None if saved[1] is None else timezone(timedelta(seconds=saved[1])))


def _pack(numbers: Any) -> bytes:
    return struct.pack(f"<{len(numbers)}d", *numbers)


def _unpack(data: bytes) -> tuple[float, ...]:
    return struct.unpack_from(f"<{len(data) // 8}d", data)


def _hashable(saved: Any) -> Any:
    return tuple(map(_hashable, saved)) if isinstance(saved, list) else saved
