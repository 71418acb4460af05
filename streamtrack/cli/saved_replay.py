"""`track --state`: a replay that commits as it goes, and goes on from its last commit."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from streamtrack.adapters.files import Recording
from streamtrack.adapters.files.tally import counted
from streamtrack.adapters.store.database import Database
from streamtrack.adapters.store.ledger import Ledger, saved_position
from streamtrack.batch import Batch, Keys
from streamtrack.cli.output import say
from streamtrack.cli.report import print_records
from streamtrack.cli.source_options import SourceOptions, replay
from streamtrack.cli.traces import Traces
from streamtrack.clock import Time, Timeline
from streamtrack.ordering import ReorderBuffer

SOURCE = "a recording read by `track`"


class SavedReplay:
    def __init__(self, state: Path, file: Path, source: SourceOptions, stack: ExitStack) -> None:
        self.database = stack.enter_context(Database(state))
        position = saved_position(self.database, SOURCE)
        self.recording = stack.enter_context(
            source.open(file, resumable=True, position=position, buffer=ReorderBuffer())
        )

    def run(self, traces: Traces, json: bool) -> dict[Any, Time]:
        """Read to the end, and return the time of each key's latest event."""
        recording, fleet = self.recording, traces.fleet
        ledger = Ledger(fleet, self.database, SOURCE, recording.buffer)
        recording.buffer.adopt(_no_rows(recording))
        if self.database.header:
            read = counted(recording.tally.read, "value" if recording.wide else "row")
            say(f"Going on after {read} and {counted(ledger.events, 'event')} in {self.database.name}")
        _print(ledger.hand_out(), json)
        for batch in replay(recording):
            for event in traces.update(batch):
                ledger.add(event)
            ledger.touch(recording.touched)
            # Where most keys change between any two commits, fewer commits keep their share of the time small.
            if ledger.wait(0.0 if ledger.pending else 0.25, costs=5) <= 0:
                ledger.commit(recording.position)
                _print(ledger.hand_out(), json)
        ledger.commit(recording.position)
        _print(ledger.hand_out(), json)
        if ledger.unsaved:
            ledger.commit(recording.position)
        fired = {key: note.fired for key, note in ledger.notes.items() if not math.isnan(note.fired)}
        return {key: fleet[key].clock.label(seconds) for key, seconds in fired.items()}


def _print(pages: Iterable[Any], json: bool) -> None:
    for page in pages:
        print_records(page, json)


def _no_rows(recording: Recording) -> Batch:
    """An empty batch with the recording's columns, by which a restored buffer labels the rows that it holds."""
    times = None if recording.clock is None else Timeline(np.empty(0), recording.clock)
    keys = None if recording.columns.key is None else Keys(np.empty(0, np.int32), [])
    return Batch(np.empty(0), times, keys, None, np.empty(0, np.int64))
