import pytest
from running import Mosquitto, Watch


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
