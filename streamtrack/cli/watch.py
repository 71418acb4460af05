"""`streamtrack watch`."""

import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from streamtrack.adapters.files import ReadOptions
from streamtrack.adapters.files.tally import counted
from streamtrack.adapters.live.address import CREDENTIALS, Broker, BrokerOptions, check_topic, read_address
from streamtrack.adapters.live.growing import GrowingFile
from streamtrack.adapters.live.lines import StandardInput
from streamtrack.adapters.live.messages import MessageParser
from streamtrack.adapters.live.monitor import Monitor
from streamtrack.adapters.live.source import Counts, Source
from streamtrack.adapters.store.database import Database
from streamtrack.adapters.store.ledger import Ledger, saved_position
from streamtrack.cli.fleet_options import FleetOptions, StateFile
from streamtrack.cli.model_options import ModelOptions, RuleOptions
from streamtrack.cli.output import JsonFlag, say
from streamtrack.cli.source_options import SourceOptions
from streamtrack.cli.watch_loop import Loop, stop_on_signals
from streamtrack.errors import InputError, number

SOURCE_HELP = "A growing file, `-` for standard input (the default), or `mqtt://HOST/TOPIC`, which may be repeated."


@Parameter(name="*", group="MQTT (credentials: STREAMTRACK_MQTT_USERNAME and STREAMTRACK_MQTT_PASSWORD)")
@dataclass(frozen=True, kw_only=True)
class MqttOptions(BrokerOptions):
    publish: str | None = None
    "Publish each event as JSON to `mqtt://HOST/TOPIC`, or to this topic at the broker that is watched."


@Parameter(name="*", group="Metrics")
@dataclass(frozen=True, kw_only=True)
class MetricsOptions:
    metrics_port: int | None = None
    "Serve metrics for Prometheus at this port; 0 picks a free one."
    metrics_host: str = "127.0.0.1"
    "The address to serve them at. They have no password."
    metrics_keys: int = 10_000
    "Give series of their own to at most this many keys, those nearest to their limit."


def watch(
    *inputs: Annotated[str, Parameter(name="source", help=SOURCE_HELP, allow_leading_hyphen=False)],
    level: FleetOptions | None = None,
    source: SourceOptions | None = None,
    model: ModelOptions | None = None,
    rule: RuleOptions | None = None,
    mqtt: MqttOptions | None = None,
    metrics: MetricsOptions | None = None,
    json: JsonFlag = False,
    state: StateFile = None,
    clears: bool = False,
    expire: float | None = None,
    no_table: bool = False,
) -> None:
    """Follow readings as they come, and report each crossing at once. Ctrl-C or SIGTERM saves and stops.

    Readings without times count 1, 2, 3; `--time arrival` gives them the time at which they arrive instead.

    Example: `streamtrack watch 'mqtt://localhost/tanks/#' --above 90 --state tanks.db --metrics-port 9464`

    Args:
        clears: Also report when an alarm clears. Each JSON object then has a `state`: alarmed or cleared.
        expire: Forget a key after this many seconds without a usable reading.
        no_table: Show no live table, even in a terminal.
    """
    level, model, rule = level or FleetOptions(), model or ModelOptions(), rule or RuleOptions()
    source, mqtt, metrics = source or SourceOptions(), mqtt or MqttOptions(), metrics or MetricsOptions()
    stamp = source.time == "arrival"
    options = replace(source, time="none") if stamp else source
    fleet = level.fleet(rule, model, model.time_unit is not None, clears)  # checked again once the times show
    broker, topics = _topics(inputs)
    target = _target(mqtt, broker)
    _check(inputs, state, expire, metrics, mqtt, [broker, target and target[0]])
    path = None if broker or inputs in ((), ("-",)) else Path(inputs[0])
    what = f"MQTT topics {', '.join(topics)}" if broker else "a file" if path else "standard input"
    what += f" read by `watch{' --time arrival' * stamp}`"
    counts = Counts()
    with stop_on_signals() as stop, ExitStack() as stack:
        database = None if state is None else stack.enter_context(Database(state))
        saved = None if database is None else saved_position(database, what)
        ledger = Ledger(fleet, database, what)
        if broker:
            feed = _subscriber(broker, topics, mqtt, options, saved, state is not None, counts, target)
        else:
            feed = (
                GrowingFile(path, options, saved, counts, say) if path else StandardInput(options, saved, counts, say)
            )
        stack.enter_context(closing(feed))
        monitor = Monitor(ledger, counts, distinct=not (path or stamp))  # a file's position is exact
        loop = Loop(feed, monitor, json, model.build, stamp, expire)
        if ledger.notes:
            say(f"Going on with {counted(len(ledger.notes), 'key')} and {counted(ledger.events, 'event')} in {state}")
        _equip(loop, stack, metrics, mqtt, target, broker)
        typed = not broker and not path and sys.stdin.isatty()
        if typed:
            say("Type one reading a line, and end with Ctrl-D.")
        elif sys.stderr.isatty() and not no_table:
            from streamtrack.cli.live_table import LiveTable

            loop.table = stack.enter_context(LiveTable(loop.monitor))
        loop.run(stop)
    if loop.table is None:
        say(str(counts))
    if loop.publisher and (left := loop.publisher.waiting):
        if state is None:
            raise InputError(
                f"--publish: {counted(left, 'event')} not published; with --state, events wait for the next run"
            )
        say(f"--publish: {counted(left, 'event')} left for the next run")


def _topics(inputs: tuple[str, ...]) -> tuple[Broker | None, list[str]]:
    addresses = [read_address(name) for name in inputs if "://" in name]
    if len(inputs) > 1 and (len(addresses) < len(inputs) or len({broker for broker, _ in addresses}) > 1):
        raise InputError("watch follows one file, or standard input, or topics of one broker")
    return addresses[0][0] if addresses else None, sorted({topic for _, topic in addresses})


def _target(mqtt: MqttOptions, watched: Broker | None) -> tuple[Broker, str] | None:
    if mqtt.publish is None:
        return None
    if "://" in mqtt.publish:
        return read_address(mqtt.publish)
    if watched is None:
        raise InputError("--publish needs a whole address here, such as mqtt://localhost/alarms")
    return watched, check_topic(mqtt.publish)


def _check(
    inputs: tuple[str, ...],
    state: Path | None,
    expire: float | None,
    metrics: MetricsOptions,
    mqtt: MqttOptions,
    brokers: list[Broker | None],
) -> None:
    if expire is not None:
        number("--expire", expire, positive=True)
    number("--metrics-keys", metrics.metrics_keys, least=0)
    if not 0 <= (metrics.metrics_port or 0) <= 65535:
        raise InputError(f"--metrics-port must be from 0 to 65535, not {metrics.metrics_port}")
    if state and state.resolve() in [Path(name).resolve() for name in inputs]:
        raise InputError(f"--state needs a file of its own, and {state} is the input")
    if (mqtt.ca_file or mqtt.cert_file) and not any(broker and broker.scheme == "mqtts" for broker in brokers):
        raise InputError("--ca-file and --cert-file need an address with mqtts://, since mqtt:// is not encrypted")
    for module, wanted in (("paho", any(brokers)), ("prometheus_client", metrics.metrics_port is not None)):
        if wanted and find_spec(module) is None:
            raise InputError("MQTT and metrics need an extra: pip install 'streamtrack[live]'")


def _subscriber(
    broker: Broker,
    topics: list[str],
    mqtt: MqttOptions,
    options: ReadOptions,
    saved: Any,
    durable: bool,
    counts: Counts,
    target: tuple[Broker, str] | None,
) -> Source:
    from streamtrack.adapters.live.subscriber import Subscriber

    subscriber = Subscriber(broker, topics, mqtt, MessageParser(options), saved, durable, counts, say)
    subscriber.ignored = target[1] if target else None
    return subscriber


def _equip(
    loop: Loop,
    stack: ExitStack,
    metrics: MetricsOptions,
    mqtt: MqttOptions,
    target: tuple[Broker, str] | None,
    watched: Broker | None,
) -> None:
    if metrics.metrics_port is not None:
        from streamtrack.adapters.live.metrics import Metrics, serving

        collector = Metrics(loop.monitor, loop.source, metrics.metrics_keys)
        port = stack.enter_context(serving(collector, metrics.metrics_host, metrics.metrics_port))
        say(f"Serving metrics at http://{metrics.metrics_host}:{port}/metrics")
    if target:
        from streamtrack.adapters.live.publisher import Publisher

        # One broker's password is never sent to another.
        credentials = CREDENTIALS if watched in (None, target[0]) else "STREAMTRACK_PUBLISH"
        loop.publisher = stack.enter_context(closing(Publisher(*target, mqtt, credentials, loop.ledger, say)))
