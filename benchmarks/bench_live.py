"""`streamtrack watch` as a whole process, and the cost of a commit. The MQTT rows need mosquitto and its clients.

Set STREAMTRACK_BENCH_HUGE=1 for the soak of 1e8 readings; by default it has 1e7. Memory is read from Linux's /proc.
"""

import getpass
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import Comparison, best_time

from streamtrack import Model, Tracker
from streamtrack.adapters.store import SavedFleet

KEYS, BLOCK, MESSAGES, TRIALS = 1000, 250_000, 60_000, 200
GIVEN = ["--drift", "0", "--volatility", "1", "--noise", "0"]
WATCH = [sys.executable, "-m", "streamtrack", "watch", "--json", "--above", "90"]
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin")

# The peers keep no state on disk and do not check the order of times. Each prints a line when told to, as we do.
RIVER_LINES = """
import collections, csv, sys
from river import drift
detectors = collections.defaultdict(drift.PageHinkley)
for t, key, value in csv.reader(line for line in sys.stdin if not line.startswith("time")):
    detectors[key].update(float(value))
    if key.startswith("mark"):
        print(key, flush=True)
"""
RIVER_MQTT = """
import collections, json, sys
from paho.mqtt import client as mqtt
from river import drift
detectors = collections.defaultdict(drift.PageHinkley)
def take(client, data, message):
    detectors[message.topic].update(float(json.loads(message.payload)["value"]))
    if message.topic.startswith("s/mark"):
        print(message.topic, flush=True)
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "peer", clean_session=False)
client.on_message, client.on_connect = take, lambda *_: client.subscribe("s/#", 1)
client.on_subscribe = lambda *_: print("Subscribed", file=sys.stderr, flush=True)
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_forever()
"""


@contextmanager
def running(command: list[Any]) -> Iterator[Any]:
    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, stderr=pipe) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_until(stream: Any, word: bytes) -> None:
    while word not in (line := stream.readline()):
        if not line:
            raise RuntimeError(f"the process ended before it said {word!r}")


def pour(command: list[Any], blocks: int) -> tuple[float, list[float]]:
    """Seconds a reading through standard input, and the peak megabytes after each block."""
    values = (50 + (row * 7919 % 1009) / 200 for row in range(BLOCK))
    block = "".join(f"@{row // KEYS:03},s{row % KEYS},{y:.3f}\n" for row, y in enumerate(values)).encode()
    # A key's times run 1000 to 1249, 2000 to 2249, and so on.
    with running(command) as process:

        def mark(name: bytes) -> None:
            process.stdin.write(b"".join(b"%d,mark%b,99\n" % (t, name) for t in range(30)))
            process.stdin.flush()
            read_until(process.stdout, b"mark" + name)

        process.stdin.write(b"time,sensor,value\n")
        mark(b"first")
        started, peaks = time.perf_counter(), []
        for number in range(1, blocks + 1):
            process.stdin.write(block.replace(b"@", b"%d" % number))
            peaks.append(int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1e3)
        mark(b"last")
        return (time.perf_counter() - started) / (blocks * BLOCK), peaks


def delays(what: str, process: Any, send: Callable[[int, int], object]) -> Iterator[Comparison]:
    """From sending a reading that crosses to reading its event."""
    taken = []
    for trial in range(TRIALS + 5):
        send(2 * trial, 0)
        time.sleep(0.005 + trial % 7 / 300)
        started = time.perf_counter()
        send(2 * trial + 1, 99)
        read_until(process.stdout, b"level")
        taken.append(time.perf_counter() - started)
    cuts = statistics.quantiles(taken[5:], n=100)
    for name, delay in (("median", cuts[49]), ("99th percentile", cuts[98])):
        yield Comparison(f"Reading to event, {what}, with `--state`, {name}", "the limit", delay, 0.1, target=1)


def line_rows(folder: Path) -> Iterator[Comparison]:
    theirs = pour([sys.executable, "-c", RIVER_LINES], 4)[0]
    peer = "`csv` and river `PageHinkley`, no state"
    job = f"`watch --state` on standard input, {KEYS:,} keys"
    blocks = 400 if os.environ.get("STREAMTRACK_BENCH_HUGE") == "1" else 40
    learned = pour([*WATCH, "--state", folder / "learned.db"], 8)[0]
    yield Comparison(f"{job}, learned model, per reading", peer, learned, theirs)
    given, peaks = pour([*WATCH, *GIVEN, "--state", folder / "given.db"], blocks)
    yield Comparison(f"{job}, given model, per reading", peer, given, theirs)
    soak = f"The same, peak memory after {blocks * BLOCK:,} readings"
    yield Comparison(soak, "after a tenth of them", peaks[-1], peaks[blocks // 10], "MB", target=0.9)

    with running([*WATCH, *GIVEN, "--state", folder / "pipe.db"]) as process:
        os.write(pipe := process.stdin.fileno(), b"time,value\n")
        yield from delays("standard input", process, lambda t, y: os.write(pipe, b"%d,%d\n" % (t, y)))
    with (folder / "log.csv").open("wb", buffering=0) as log:
        log.write(b"time,value\n")
        with running([*WATCH, log.name, *GIVEN, "--state", folder / "log.db"]) as process:
            yield from delays("a growing file", process, lambda t, y: log.write(b"%d,%d\n" % (t, y)))


def mqtt_rows(folder: Path) -> Iterator[Comparison]:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion

    from streamtrack.adapters.live.sources.mqtt import MOST_PACKETS

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [f"user {getpass.getuser()}", "max_queued_messages 1000000", "set_tcp_nodelay true"]
    (folder / "broker.conf").write_text("\n".join([*settings, f"listener {port} 127.0.0.1", "allow_anonymous true\n"]))
    ours = [*WATCH, f"mqtt://127.0.0.1:{port}/s/#", *GIVEN, "--state", folder / "mqtt.db"]
    commands = [ours, [sys.executable, "-c", RIVER_MQTT, port]]

    def publish(topic: str, count: int, value: int) -> None:
        lines = "".join(f'{{"time": {t}, "value": {value}}}\n' for t in range(count))
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(port), "-q", "1", "-l", "-t", topic]
        subprocess.run(command, input=lines, text=True, check=True)

    with running([MOSQUITTO, "-c", folder / "broker.conf"]) as broker:
        read_until(broker.stderr, b"running")
        # Each works off the same backlog from its session, so that no publisher competes for the processor.
        for command in commands:
            with running(command) as process:
                read_until(process.stderr, b"Subscribed")
        publish("s/mark-first", 3, 99)
        for key in range(20):
            publish(f"s/{key}", MESSAGES // 20, 50)
        publish("s/mark-last", 3, 99)
        seconds = []
        for command in commands:
            with running(command) as process:
                read_until(process.stdout, b"mark-first")
                started = time.perf_counter()
                read_until(process.stdout, b"mark-last")
                # We print the first mark only after the whole batch that holds it.
                counted = MESSAGES - MOST_PACKETS * (command is ours)
                seconds.append((time.perf_counter() - started) / counted)
        peer = "paho and river `PageHinkley`, no state"
        yield Comparison("`watch --state` on MQTT, JSON at QoS 1, per message", peer, seconds[0], seconds[1], target=1)

        sender = Client(CallbackAPIVersion.VERSION2)
        sender.on_socket_open = lambda _, __, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]
        sender.connect("127.0.0.1", port)
        sender.loop_start()
        with running(ours) as process:
            read_until(process.stderr, b"Subscribed")
            yield from delays("MQTT", process, lambda t, y: sender.publish("s/d", f'{{"time": {t}, "value": {y}}}', 1))
        sender.disconnect()
        sender.loop_stop()


def commit_rows(folder: Path) -> Iterator[Comparison]:
    def commit(saved: SavedFleet, changed: int) -> float:
        keys = [f"s{key}" for key in range(0, len(saved.fleet), len(saved.fleet) // changed)]
        return best_time(lambda: saved.save(*keys), repeats=5)

    template = Tracker(above=90, model=Model(drift=0, volatility=1, noise=1))
    with SavedFleet(folder / "small.db", template) as small, SavedFleet(folder / "large.db", template) as large:
        for saved, keys in ((small, 10_000), (large, 200_000)):
            saved.update_many([f"s{key}" for key in range(keys)], [1.0] * keys)
        few = commit(large, 100)
        yield Comparison("A commit of 100 keys among 200,000", "among 10,000", few, commit(small, 100), target=0.5)
        yield Comparison("The same", "a commit of all 200,000", few, commit(large, 200_000))

    def step_and_commit(readings: int, steps: int) -> float:
        keys, draw = [f"s{key}" for key in range(1000)], np.random.default_rng().standard_normal
        with SavedFleet(folder / f"after-{readings}.db", Tracker(above=90)) as saved:
            saved.update_many(keys * readings, draw(len(keys) * readings))
            return best_time(lambda: [saved.update_many(keys, draw(len(keys))) for _ in range(steps)], 1) / steps

    job = "A reading and a commit for 1,000 keys with full histories"
    young = min(step_and_commit(5, 5) for _ in range(3))
    yield Comparison(job, "with none", step_and_commit(4000, 32), young, target=1 / 1.5)
    yield Comparison("The same while each reading adds a block", "with none", step_and_commit(470, 32), young)


def run() -> Iterator[Comparison]:
    with TemporaryDirectory() as name:
        yield from line_rows(Path(name))
        yield from commit_rows(Path(name))
        if MOSQUITTO and shutil.which("mosquitto_pub"):
            yield from mqtt_rows(Path(name))
        else:
            print("The MQTT rows are left out: mosquitto or its clients are not installed.", file=sys.stderr)
