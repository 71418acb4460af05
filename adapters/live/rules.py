"""What `watch` is to do: its sources, rules and sinks. Flags and rules files both come down to these."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from streamtrack.adapters.live.sinks import SinkSettings
from streamtrack.adapters.live.sources import SourceSettings
from streamtrack.errors import LARGEST, InputError
from streamtrack.fleet import MAX_KEYS, Fleet
from streamtrack.panel import UNNAMED, Panel
from streamtrack.tracker import Tracker

SERIES_SILENT, SOURCE_DOWN = "SeriesSilent", "SourceDown"  # the rules that are always there
NEVER = math.inf
LABEL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")


@dataclass(frozen=True)
class AlertRule:
    """The one rule that flags make has no name, and its events have the plain form that `track` prints."""

    name: str
    template: Any  # a tracker or a change detector
    match: Mapping[str, list[str]] = field(default_factory=dict)  # each label must fit one of its globs
    labels: Mapping[str, str] = field(default_factory=dict)
    by_key: Mapping[Any, Any] = field(default_factory=dict)  # other templates for some keys
    check: Callable[[bool], object] = bool  # given whether the times are dates, refuses settings that do not suit

    def matches(self, key: Any, labels: Mapping[str, str]) -> bool:
        values = {"key": "" if key is None else str(key)} | dict(labels)
        return all(any(fnmatchcase(values.get(name, ""), glob) for glob in globs) for name, globs in self.match.items())


@dataclass(frozen=True)
class Stream:
    """A source with its rules. A source whose rules name several fields gives a stream for each."""

    name: str
    source: SourceSettings
    rules: tuple[AlertRule, ...] = ()
    field: str | None = None
    stamp: bool = False  # give readings the time of their arrival
    backfill: bool = False  # what it holds at its first start is history
    stale: float | None = NEVER  # seconds of silence; None for several of each series' usual intervals
    expire: float = NEVER
    max_keys: int = MAX_KEYS

    @property
    def book(self) -> str:
        """Its name in the state."""
        return self.name if self.field is None else f"{self.name}/{self.field}"

    def labels_of(self, key: Any) -> dict[str, str]:
        return self.source.labels_of(key) | ({} if self.field is None else {"field": self.field})

    def rule_named(self, name: str) -> AlertRule:
        return next(rule for rule in self.rules if rule.name == name)

    def rules_for(self, key: Any) -> list[AlertRule]:
        labels = self.labels_of(key)
        return [rule for rule in self.rules if rule.matches(key, labels)]

    def fleet(self) -> tuple[Fleet, Callable[[Any], Any] | None]:
        """An empty fleet, and what chooses each key's template where the fleet cannot."""
        if self.name == UNNAMED:
            return Fleet(self.rules[0].template, self.rules[0].by_key, self.max_keys), None
        model = next((rule.template.model for rule in self.rules if rule.template.sensors()), None)
        # A series that no rule matches is learned all the same, for the day when one does.
        panels: dict[tuple[str, ...], Panel] = {(): Panel({UNNAMED: Tracker(above=LARGEST, model=model)})}

        def choose(key: Any) -> Panel:
            templates = {rule.name: rule.template for rule in self.rules_for(key)}
            return panels.get(tuple(templates)) or panels.setdefault(tuple(templates), Panel(templates))

        return Fleet(panels[()], None, self.max_keys), choose


@dataclass(frozen=True)
class Serving:
    """Where the metrics and the page are served."""

    port: int
    host: str = "127.0.0.1"
    most_keys: int = 10_000
    url: str | None = None  # by which others reach the page

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise InputError(f"--metrics-port must be from 0 to 65535, not {self.port}", setting="metrics_port")
        if self.most_keys < 0:
            raise InputError(f"--metrics-keys must be at least 0, not {self.most_keys}", setting="metrics_keys")
        if self.url is not None and not re.fullmatch(r"https?://[\w.:-]+(/[\w.~/-]*)?", self.url, re.ASCII):
            raise InputError("url must be the address of the page, such as https://watch.example.org", setting="url")


@dataclass(frozen=True)
class Rules:
    streams: tuple[Stream, ...]
    sinks: tuple[SinkSettings, ...]
    state: Path | None = None
    serving: Serving | None = None

    @property
    def named(self) -> bool:
        """Whether they come from a file, and not from flags."""
        return self.streams[0].name != UNNAMED


def with_labels(series: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """A series' labels as Prometheus allows them, and ours. Where a name is taken, theirs is `exported_`, as there."""
    labels = dict(own)
    for name, value in series.items():
        name = name if LABEL_NAME.fullmatch(name) else re.sub(r"^(?=\d)|^$|\W", "_", name, flags=re.ASCII)
        name = "metric" if name == "__name__" else name
        while name in labels or name.startswith("__"):
            name = f"exported_{name}"
        labels[name] = value
    return labels
