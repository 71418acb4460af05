"""When alarms clear, found to the reading in the trace of a batch."""

import math
from collections import defaultdict, deque
from typing import Any

import numpy as np

from streamtrack.adapters.records import side_of
from streamtrack.adapters.store.ledger import Ledger
from streamtrack.batch import Batch, Keys
from streamtrack.events import StopEvent


def update_with_clears(ledger: Ledger, batch: Batch, keys: Keys) -> None:
    """Feed a batch to the ledger's fleet, and queue its events and a clear for each alarm that ends, in order."""
    fleet, traced = ledger.fleet, ledger.fleet.template.TRACED
    trace = np.empty((len(batch), len(traced)))
    events = fleet.update_batch(batch, trace)
    times, estimates, alarmed = (trace[:, traced.index(name)] for name in ("time", "estimate", "alarmed"))
    coming: defaultdict[Any, deque[StopEvent]] = defaultdict(deque)
    for event in events:
        coming[event.key].append(event)

    # The rows that can matter: where a key's alarm goes off, and those that fired, which show by their estimate.
    order = np.argsort(keys.codes, kind="stable")
    codes = keys.codes[order]
    is_open = np.array([key in ledger.notes and not math.isnan(ledger.notes[key].level) for key in keys.names])
    before = np.where(np.diff(codes, prepend=-1) != 0, is_open[codes], np.roll(alarmed[order], 1))
    matters = np.isin(estimates, [event.estimate for event in events]) & (alarmed > 0)
    matters[order] |= alarmed[order] < before

    for row in np.flatnonzero(matters).tolist():
        key, estimate = keys.names[keys.codes[row]], float(estimates[row])
        tracker, note, queue = fleet[key], ledger.note(key), coming[key]
        time = tracker.clock.label(float(times[row]))
        fires = bool(alarmed[row] and queue) and (queue[0].time, queue[0].estimate) == (time, estimate)
        # A jump across a band ends one alarm and starts the next in a single step.
        if (fires or not alarmed[row]) and not math.isnan(note.level):
            reading = float(batch.readings[row])
            clear = StopEvent(time, note.level, estimate, None if math.isnan(reading) else reading, key)
            ledger.add(clear, f"cleared, no longer {side_of(note.level, tracker)}", state="cleared")
            note.level = math.nan
        if fires:
            ledger.add(queue.popleft(), state="alarmed")
