"""Reading a rules file. docs/rules.md lists its settings."""

from dataclasses import fields, replace
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, NamedTuple

from streamtrack.adapters.live import sinks, sources
from streamtrack.adapters.live.rules import (
    LABEL_NAME,
    NEVER,
    SERIES_SILENT,
    SOURCE_DOWN,
    AlertRule,
    Rules,
    Serving,
    Stream,
)
from streamtrack.adapters.live.settings import RulesError, Table
from streamtrack.adapters.live.sinks.console import ConsoleSettings
from streamtrack.adapters.model_file import read_model
from streamtrack.changepoint.online import ChangeDetector, ShiryaevDetector
from streamtrack.durations import SECONDS_IN, has_unit, parse_duration
from streamtrack.errors import InputError, number
from streamtrack.fleet import MAX_KEYS
from streamtrack.model import Model
from streamtrack.tracker import Tracker

MOST_TABLES = 1000  # of each kind
TRACKER = {"above": float, "below": float, "confidence": float, "clear": float, "rearm": bool, "trend": bool}
MODEL_NUMBERS = ("drift", "volatility", "noise", "walk_noise", "start", "drift_std", "scale", "bias", "bias_drift")
MODEL = dict.fromkeys(MODEL_NUMBERS, float) | {"wiener": bool, "spikes": bool}
OUR_LABELS = ("alertname", "kind", "source")


class Placed(NamedTuple):
    """A rule with what it reads: a source, and under some name a field of that or the sensors of a model."""

    rule: AlertRule
    source: str
    field: str | None
    settings: sources.SourceSettings


def read_rules(path: Path) -> Rules:
    """Raises RulesError, which lists every fault with its place."""
    top = Table.load(path)
    tables = {name: top.tables(name) for name in ("source", "rule", "sink")}
    for name, found in tables.items():
        if len(found) > MOST_TABLES or (not found and name != "sink"):
            top.fault(name, f"a rules file needs from 1 to {MOST_TABLES:,} tables [[{name}]]")
            del found[MOST_TABLES:]
    streams = _by_name(tables["source"], _stream, default="source" if len(tables["source"]) == 1 else None)
    rules = _by_name(tables["rule"], lambda table, name: _rule(table, name, streams))
    outputs = _sinks(tables["sink"])
    state, serving = top.file("state"), _serving(top)
    equipped = _equip(streams, [rule for rule in rules.values() if rule], top)
    top.finish()
    if top.faults:
        raise RulesError(path, [text for _, text in sorted(top.faults)])
    return Rules(equipped, outputs, state, serving)


def _by_name(tables: list[Table], read: Any, default: str | None = None) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for table in tables:
        name = table.get("name", str, default=default)
        if not name or not name.isprintable() or "/" in name or len(name) > 100:
            table.fault("name", "it needs a name, of up to 100 characters and without a /")
        elif name in named or name in (SERIES_SILENT, SOURCE_DOWN):
            table.fault("name", "that name is taken")
        named.setdefault(name or "", read(table, name))
    return named


def _of_its_kind(table: Table, package: Any) -> Any:
    """The settings of a source or a sink, read by the module of the one kind that it names."""
    known = [module.name for module in iter_modules(package.__path__)]
    kinds = [kind for kind in known if kind in table.values]
    if len(kinds) != 1:
        found = f"; it has {', '.join(table.values) or 'nothing'!s:.100}"
        table.fault("", f"it needs exactly one of the settings {', '.join(known)}{found}")
        return None
    try:
        module = import_module(f"{package.__name__}.{kinds[0]}")
    except ModuleNotFoundError:
        table.fault(kinds[0], f"{kinds[0]} needs an extra: pip install 'streamtrack[live]'")
        return None
    with table.at(kinds[0]):
        return module.read(table)
    return None


def _stream(table: Table, name: str) -> Stream | None:
    if (source := _of_its_kind(table, sources)) is None:
        return None
    stream = Stream(
        name,
        source,
        stamp=table.values.get("time") == "arrival",
        backfill=source.has_history,
        stale=table.seconds("stale", None, off=NEVER),
        expire=table.seconds("expire", source.expire, off=NEVER),
        max_keys=table.get("max_keys", int, default=MAX_KEYS),
    )
    with table.at():
        number("max_keys", stream.max_keys, least=1)
    table.finish()
    return stream


def _rule(table: Table, name: str, streams: dict[str, Any]) -> Placed | None:
    source = table.get("source", str, default=next(iter(streams)) if len(streams) == 1 else None)
    if source not in streams and streams:
        table.fault("source", f"source must name one of {', '.join(map(repr, streams))!s:.200}")
    field, stream = table.get("field", str), streams.get(source)
    globs, own = table.part("match"), table.part("labels")
    match = {label: globs.texts(label) for label in globs.values} | ({"key": k} if (k := table.texts("key")) else {})
    if stream is not None and not stream.source.labelled and (others := match.keys() - {"key", "field"}):
        table.fault("match", f"this source has no labels such as {min(others)!r:.60}: match its `key`")
    labels = {label: own.get(label, str) for label in own.values}
    for label in labels:
        if not LABEL_NAME.fullmatch(label) or label.startswith("__") or label in OUR_LABELS:
            table.fault("labels", f"a label has letters, digits and _, and is none of {OUR_LABELS}: not {label!r:.60}")
    template: Any = None
    dated = False
    with table.at():
        template, dated = (_change_detector(table), False) if table.get("change", bool) else _tracker(table)
    table.finish()

    def check(dates: bool) -> None:
        if dated and not dates:
            raise InputError(
                f'the rule {name!r} counts in units of time, so its readings need dates: see time = "arrival"'
            )

    if template is None or stream is None:
        return None
    settings, model = stream.source, template.model if isinstance(template, Tracker) else Model()
    with table.at("field" if field else "model"):
        if field is not None:
            settings = settings.rereading(lambda options: replace(options, value=field), field)
        if model.sensors is not None:
            label = " ".join(filter(None, [field, Path(table.values["model"]).stem]))
            settings, field = settings.rereading(lambda options: options.for_model(model), label), label
    return Placed(AlertRule(name, template, match, labels, check=check), source, field, settings)


def _change_detector(table: Table) -> Any:
    if "before" in table.values or "after" in table.values:
        before, after, sigma, hazard = (table.get(name, float) for name in ("before", "after", "sigma", "hazard"))
        return ShiryaevDetector(before, after, sigma, hazard, table.get("confidence", float, default=0.99))
    every = table.get("false_alarm_every", float, default=ChangeDetector().settings()["false_alarm_every"])
    return ChangeDetector(every, drift=table.get("drift", bool, default=False))


def _tracker(table: Table) -> tuple[Tracker, bool]:
    """A tracker, and whether its settings need times that are dates."""
    settings, given = (
        {name: value for name, kind in kinds.items() if (value := table.get(name, kind)) is not None}
        for kinds in (TRACKER, MODEL)
    )
    if table.get("once", bool):
        settings["rearm"] = False
    lead, unit, file = table.get("lead", str, float, default=0), table.get("time_unit", str), table.file("model")
    start_time, periods = table.get("start_time", float, datetime, date), []
    for name in ("season", "seasons"):
        value = table.get(name, str, float, list, default=[])
        periods += value if isinstance(value, list) else [value]
    if unit is not None and unit not in SECONDS_IN:
        raise InputError("time_unit must be ms, s, min, hour, day, week or year", setting="time_unit")
    per_unit = SECONDS_IN[unit or "s"]

    def seconds(name: str, duration: Any) -> float:
        return parse_duration(name, str(duration), True, per_unit)

    base, per_second = read_model(file) if file else (Model(), False)
    base = base if per_second else base.rescale_time(per_unit)
    scaled = replace(Model(), **given).rescale_time(per_unit)
    given = {each.name: getattr(scaled, each.name) for each in fields(Model) if each.name in given}
    given |= {"seasons": [seconds("season", period) for period in periods]} if periods else {}
    given |= {} if start_time is None else {"start_time": start_time}
    model = base.overridden(**given)
    dated = per_second or unit is not None or any(has_unit(str(each)) for each in (lead, *periods))
    return Tracker(model=model, lead=seconds("lead", lead), clears=True, **settings), dated


def _equip(streams: dict[str, Any], rules: list[Placed], top: Table) -> tuple[Stream, ...]:
    """Each source with its rules, once for each field or model of sensors that they name."""
    if top.faults:
        return ()
    equipped = []
    for name, stream in streams.items():
        by_field: dict[str | None, list[Placed]] = {}
        for placed in (each for each in rules if each.source == name):
            by_field.setdefault(placed.field, []).append(placed)
        for field, own in by_field.items():
            if any(each.rule.template.sensors() != own[0].rule.template.sensors() for each in own):
                top.fault("rule", f"the rules for {field!r:.60} have different sensors: give their models other names")
            equipped.append(
                replace(stream, source=own[0].settings, field=field, rules=tuple(each.rule for each in own))
            )
        equipped += [] if by_field else [stream]
    if sum(stream.source.is_standard_input for stream in equipped) > 1:
        top.fault("source", "standard input can be read only once, for one field")
    return tuple(equipped)


def _sinks(tables: list[Table]) -> tuple[sinks.SinkSettings, ...]:
    found: dict[str, sinks.SinkSettings] = {}
    for table in tables:
        table.get("name", str)
        if (sink := _of_its_kind(table, sinks)) is not None:
            table.finish()
            if table.sound and found.setdefault(sink.cursor, sink) is not sink:
                table.fault("", "it is the same as an earlier sink")
    found.setdefault(ConsoleSettings().cursor, ConsoleSettings())
    return tuple(found.values())


def _serving(top: Table) -> Serving | None:
    port, host = top.get("metrics_port", int), top.get("metrics_host", str, default=Serving.host)
    most, url = top.get("metrics_keys", int, default=Serving.most_keys), top.get("url", str)
    with top.at():
        return None if port is None else Serving(port, host, most, url)
    return None
