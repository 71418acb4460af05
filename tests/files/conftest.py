import math
from contextlib import closing
from types import SimpleNamespace

import pytest

from streamtrack.adapters.files import ReadOptions, read, text
from streamtrack.adapters.live.sources import Counts, Inlet
from streamtrack.adapters.live.sources.file import GrowingFile


def rows_of(batches):
    """(key, time, reading) for each row, with None for what is absent."""
    return [
        (
            None if batch.keys is None else batch.keys.names[batch.keys.codes[i]],
            None if batch.times is None else batch.times.clock.label(float(batch.times.seconds[i])),
            None if math.isnan(batch.readings[i]) else float(batch.readings[i]),
        )
        for batch in batches
        for i in range(len(batch))
    ]


@pytest.fixture(name="rows_of")
def rows_of_fixture():
    return rows_of


@pytest.fixture
def load(tmp_path):
    """Read a path, or some text or bytes as a file. Rows are gathered by key."""

    def call(content, **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "recording"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with read(path, **options) as recording:
            rows = sorted(rows_of(recording), key=lambda row: row[0] or "")
        keys, times, values = map(list, zip(*rows, strict=True)) if rows else ([], [], [])
        summary = "\n".join(recording.summary())
        return SimpleNamespace(rows=rows, keys=keys, times=times, values=values, recording=recording, summary=summary)

    return call


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a short file span many blocks."""
    monkeypatch.setattr(text, "BLOCK", 256)


@pytest.fixture
def follow(tmp_path):
    """The keys and readings of a file that is looked at after each line."""

    def call(lines, **options):
        (path := tmp_path / "log").write_text("")
        rows = []
        with closing(GrowingFile(path, ReadOptions(**options), Inlet(None, Counts(), print))) as source:
            for line in lines:
                with path.open("a") as file:
                    file.write(line + "\n")
                rows += rows_of(batch for _, batch in source.poll(0))
        return [(key, y) for key, _, y in rows]

    return call
