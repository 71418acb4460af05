import json
import time
from contextlib import ExitStack

import pytest
from running import Mosquitto, Watch, Web

from streamtrack.adapters.live.rules_file import read_rules
from streamtrack.adapters.live.service import Service


@pytest.fixture
def watch(tmp_path):
    """Start `streamtrack watch --json` with these arguments."""
    started = []

    def start(*arguments, env=None):
        started.append(Watch(tmp_path / f"watch{len(started)}", arguments, env))
        return started[-1]

    yield start
    for running in started:
        running.end(9)


@pytest.fixture
def mosquitto(tmp_path):
    """Start a broker with these lines of configuration."""
    started = []

    def start(*settings):
        (folder := tmp_path / f"broker{len(started)}").mkdir()
        started.append(Mosquitto(folder, *settings))
        return started[-1]

    yield start
    for broker in started:
        broker.stop()


@pytest.fixture
def web():
    with ExitStack() as stack:

        def start(*arguments):
            stack.callback((server := Web(*arguments)).stop)
            return server

        yield start


class Driven:
    """The service of a rules file in this process. It works only within `until`."""

    def __init__(self, path):
        self.path, self.said, self.events, self.stack = path, [], [], ExitStack()

    def start(self, text=None):
        """Without saving anything first, as after a kill."""
        self.stack.close()
        if text is not None:
            self.path.write_text(text)
        self.service = self.stack.enter_context(Service(read_rules(self.path), self.said.append, self._show))
        self.service.runner.commit()  # of the console's cursor, or what was just printed would come again
        return self

    def reload(self, text):
        self.path.write_text(text)
        self.service.reload(lambda: read_rules(self.path))
        self.service.runner.commit()

    def until(self, condition, seconds=20):
        deadline = time.monotonic() + seconds

        def between_turns():
            assert time.monotonic() < deadline, (self.said, self.events)
            if condition():
                raise StopIteration
            return True

        with pytest.raises(StopIteration):
            self.service.runner.run(between_turns)
        self.service.runner.commit()

    def take(self, count):
        """Work until all sources together have given so many readings since the start."""
        feeds = self.service.feeds
        self.until(lambda: sum(f.counts.taken for f in feeds) >= count and not any(f.backfilling for f in feeds))

    def seen(self, *names):
        return [tuple(event[name] for name in names) for event in self.events]

    def _show(self, records, _):
        self.events += [json.loads(record.line) for record in records]


@pytest.fixture
def service(tmp_path, monkeypatch):
    for name in ("web.FIRST_WAIT", "silence.PERIOD", "runner.TICK"):
        monkeypatch.setattr(f"streamtrack.adapters.live.{name}", 0.01)
    driven = Driven(tmp_path / "rules.toml")
    yield driven
    driven.stack.close()
