"""What follows when readings stop: a word on an unconfirmed one, a `stale` event, and at last expiry.

Our own absence says nothing of a sensor, so only time spent listening counts as silence.
"""

import math
import time
from datetime import datetime, timedelta
from typing import Any

from streamtrack.adapters.files.tally import counted
from streamtrack.adapters.live.alerts import Alerts, end
from streamtrack.adapters.live.monitor import SEVERAL
from streamtrack.adapters.live.rules import NEVER, SERIES_SILENT, SOURCE_DOWN, Stream
from streamtrack.adapters.live.sources import Say, Source
from streamtrack.adapters.store.ledger import AlertName
from streamtrack.panel import UNNAMED, trackers_of

LEAST_UNCONFIRMED, LEAST_STALE = 2.0, 10.0  # seconds: a shorter pause may be the network's
FEWEST_READINGS = 5  # that show a usual interval
SOURCE_PATIENCE = 300.0
PERIOD, COSTS = 1.0, 200  # between two looks at all series: at least these seconds, and so many times their own time


class Silence:
    def __init__(self, stream: Stream, source: Source, alerts: Alerts, say: Say) -> None:
        self.stream, self.source, self.alerts, self.say = stream, source, alerts, say
        self.book, self.ledger = alerts.book, alerts.ledger
        self._listening_since = self._up_at = time.time()
        self.began = 0.0  # series that had ended by this time, within the source's history, are not missed
        self._due = 0.0
        self._mentioned: set[Any] = set()
        self._quiet: set[Any] = set()  # keys whose silence has been told in words

    @property
    def now(self) -> float:
        """The present, as far as the source has been read."""
        return time.time() if self.source.present is None else self.source.present

    def tend(self, up: bool, catching_up: bool) -> None:
        if up:
            self._up_at = time.time()
        else:
            self._listening_since = time.time()
        if (started := time.monotonic()) < self._due:
            return
        worked = time.thread_time()
        with self.ledger.lock:
            self._watch_source(up)
            if up and not catching_up:
                self.expire(self._listening_since)
                self._watch_series()
        shortest = min(PERIOD, self.stream.expire / 10, (self.stream.stale or NEVER) / 10)
        self._due = started + max(shortest, COSTS * (time.thread_time() - worked))

    def expire(self, listening_since: float) -> None:
        if listening_since >= (before := self.now - self.stream.expire):
            return
        with self.ledger.lock:
            idle = [key for key, note in self.book.notes.items() if note.heard < before]
            for key in idle:
                self.alerts.forget(key, "it has expired")
        if idle:
            self.say(f"Forgot {counted(len(idle), 'idle key')}, such as {idle[0]!r:.60}")

    def _watch_source(self, up: bool) -> None:
        standing, stale = self.alerts.standing(None, SOURCE_DOWN), self.stream.stale
        if up and standing:
            end(self.ledger, AlertName(self.book.name, None, SOURCE_DOWN), "the source is back")
        elif not standing and time.time() - self._up_at > (stale or SOURCE_PATIENCE):
            text = f"the source {self.stream.name or 'of watch'} cannot be read, so nothing of it is watched"
            self.alerts.note_silence(None, SOURCE_DOWN, text, self._up_at)

    def _watch_series(self) -> None:
        now, stale, detectors = self.now, self.stream.stale, self.book.fleet.detectors
        standing = {name.key: name for name in self.alerts.names() if name.rule == SERIES_SILENT}
        for key, name in standing.items():
            if key in self.book.notes and self.book.notes[key].heard > _heard(self.ledger.alerts[name].event):
                end(self.ledger, name, "its readings have resumed")
        # Most series have been heard within several of their intervals, which takes no look at their detectors.
        step, soonest = self.source.step, min(stale or NEVER, LEAST_UNCONFIRMED)
        mentioned, quiet = set(), set()
        for key, note in self.book.notes.items():
            silent = now - max(note.heard, self._listening_since)
            if silent < max(soonest, min(SEVERAL * max(note.pace, step), stale or NEVER)) or key not in detectors:
                continue
            detector = detectors[key]
            trackers = trackers_of(detector)
            spacing = [tracker.filter.interval for tracker in trackers.values() if detector.clock.dated]
            several = SEVERAL * max(note.pace, step, *spacing)
            unconfirmed = _past_level_in_doubt(trackers) if silent >= min(several, stale or NEVER) else None
            if unconfirmed is not None:
                mentioned.add(key)
                if key not in self._mentioned:
                    which = f"{unconfirmed:g}{'' if key is None else f' of {key!r:.60}'}"
                    when = detector.clock.text(detector.now)
                    self.say(f"an unconfirmed reading is past the level, and none has followed it: {which} at {when}")
            usual = step > 0 or (several > 0 and detector.count >= FEWEST_READINGS)
            patience = max(several, 0.0 if step else LEAST_STALE) if usual else math.inf
            limit = stale or patience
            if silent > patience and note.heard > self.began - patience:
                quiet.add(key)
            watched = self.stream.name == UNNAMED or UNNAMED not in detector.members
            if silent > limit and watched and key not in standing and note.heard > self.began - limit:
                text = f"has sent no reading for {timedelta(seconds=round(now - note.heard))}"
                text += "" if unconfirmed is None else f"; its last, {unconfirmed:g}, is past the level and unconfirmed"
                self.alerts.note_silence(key, SERIES_SILENT, text, note.heard)
        self._mentioned = mentioned
        if stale == NEVER and self.stream.name == UNNAMED:
            self._mention_silence(quiet)

    def _mention_silence(self, quiet: set[Any]) -> None:
        """Whoever reads the events of `watch` may take each for an alarm, so without `--stale` silence gives none."""
        if new := quiet - self._quiet:
            key = min(new, key=str)
            which = "the source" if key is None else f"{key!r:.60}" + f" and {len(new) - 1:,} more" * (len(new) > 1)
            self.say(f"{which} fell silent, and so can raise no alarm; --stale auto makes an event of that")
        self._quiet = quiet


def _past_level_in_doubt(trackers: dict[str, Any]) -> float | None:
    """The latest reading, if it is in doubt and past a level that has no alarm."""
    for tracker in trackers.values():
        doubted = tracker.in_doubt
        if doubted and not tracker.crossed and not tracker.rule.below < doubted[-1] < tracker.rule.above:
            return float(doubted[-1])
    return None


def _heard(event: dict[str, Any]) -> float:
    return datetime.fromisoformat(event["heard"]).timestamp() + 1e-5  # it was rounded to microseconds
