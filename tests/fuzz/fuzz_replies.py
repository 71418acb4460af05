"""No reply of Prometheus may raise but ValueError: `python tests/fuzz/fuzz_replies.py -max_total_time=60`."""

import sys
import warnings

import atheris

with atheris.instrument_imports(include=["streamtrack.adapters.live.sources.prometheus.matrix"]):
    from streamtrack.adapters.live.sources.prometheus.matrix import error_of, key_of, labels_of, read_reply

# Random bytes are seldom JSON, so most inputs only fill the gaps of a frame.
WHOLE = b'{"status":"success","data":{"resultType":"matrix","result":%b}}'
FRAMES = [
    b"%b%b%b",
    WHOLE % b'[{"metric":{"%b":"%b"},"values":[[1,"%b"]]}]',
    WHOLE % b'[{"metric":{%b},"values":[[%b,"1"],[9,"2"]]},{%b}]',
    WHOLE % b'[{"values":[%b],"metric":%b}]},"warnings":%b,"x":{',
]


def one_input(data):
    """The first byte chooses the frame."""
    if not data:
        return
    body = FRAMES[data[0] % len(FRAMES)] % (*data[1:].split(b"|", 2), b"", b"")[:3]
    assert len(error_of(body)) < 400
    try:
        batch = read_reply(body).batch
    except ValueError:
        return
    assert len(batch) == len(batch.keys) == len(batch.times)
    assert [key_of(labels_of(key)) for key in batch.keys.names] == batch.keys.names


if __name__ == "__main__":
    warnings.simplefilter("error")
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
