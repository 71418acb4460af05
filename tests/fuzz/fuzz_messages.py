"""Fuzz the parsing of live messages: any bytes give a reading that can be tracked and saved, or an InputError.

pip install atheris
python tests/fuzz/fuzz_messages.py -max_total_time=60 -max_len=200 -timeout=10 [CORPUS_FOLDER]
"""

import json
import sys
import warnings

import atheris

with atheris.instrument_imports(include=["streamtrack.adapters.live.mqtt.messages"]):
    from streamtrack.adapters.live.mqtt.messages import MessageParser
from streamtrack import Tracker
from streamtrack.adapters.files import ReadOptions
from streamtrack.errors import InputError

PARSERS = [
    MessageParser(options)
    for options in (
        ReadOptions(),
        ReadOptions(value="a.b", time="t", epoch="ms"),
        ReadOptions(key="topic,id", decimal=",", missing=("-9", "ERR")),
        ReadOptions(key="id", time="none"),
    )
]
# Random bytes are seldom JSON, so most inputs only fill the gaps of a frame.
FRAMES = [
    b"%b%b%b",
    b'{"id": %b, "t": %b, "value": %b}',
    b'{"id": "%b", "t": "%b", "a": {"b": "%b"}}',
    b'{"id": "\\u%b", "t": "2026-01-%b", "%b": 1}',
    b'{"t": "%b-01-01T00:00%b", "id": 1, "a": {"b": 1%b}}',
    b'{"%b": 1, "%b": {"%b": 2}}',
]


def one_input(data):
    """The first byte chooses the options and the frame."""
    if not data:
        return
    gaps = (*data[1:].split(b"|", 2), b"", b"")[:3]
    try:
        key, value, time, form, _ = PARSERS[data[0] % 4].parse("topic", FRAMES[data[0] // 4 % len(FRAMES)] % gaps)
    except InputError as error:
        problem = str(error)
    else:
        Tracker(above=1).update(value, form.clock and form.clock.label(time))
        assert key.encode()
        assert json.loads(json.dumps(form.field)) == form.field, "a restart would not know the field again"
        return
    assert len(problem) < 400


if __name__ == "__main__":
    warnings.simplefilter("error")
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
