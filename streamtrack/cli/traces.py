"""What `--trace` writes and `--plot` keeps, as a replay goes by."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from streamtrack.batch import Batch
from streamtrack.cli.figure import figure
from streamtrack.cli.output import say
from streamtrack.clock import Floats, Time, Timeline, elapsed
from streamtrack.events import StopEvent
from streamtrack.fleet import Fleet
from streamtrack.rows import as_tracked
from streamtrack.standing import rank
from streamtrack.trace import Trace, extremes, traced_columns

MOST_PANELS = 12
MOST_KEYS = 1000  # whose rows are kept, since only the end shows which are the most urgent
MOST_ROWS, ALL_ROWS = 100_000, 2_000_000  # kept for one key and for all of them, before they are thinned


class Traces:
    """Feeds batches to a fleet, and takes the estimate at each reading if anyone wants it."""

    def __init__(self, fleet: Fleet, write: Callable[[Mapping[str, Any]], None] | None, keep: bool) -> None:
        self.fleet, self.write, self.keep = fleet, write, keep
        self.rows: dict[Any, Floats] = {}  # a panel's time, reading and traced values
        self.events: dict[Any, list[StopEvent]] = {}
        self.thinned: set[Any] = set()

    def update(self, batch: Batch) -> list[StopEvent]:
        if not (self.write or self.keep) or not len(batch):
            return self.fleet.update_batch(batch)
        values = np.empty((len(batch), len(self.fleet.template.TRACED)))
        events = self.fleet.update_batch(batch, values)
        batch = as_tracked(self.fleet.template, batch)
        times = Timeline(values[:, 0]) if batch.times is None else batch.times
        if self.write:
            columns = {"time": times} | traced_columns(self.fleet.template, batch.readings, values)
            self.write(columns if batch.keys is None else {"key": batch.keys} | columns)
        if self.keep:
            self._keep(batch, np.column_stack([batch.readings, values]), events)
        return events

    def _keep(self, batch: Batch, rows: Floats, events: list[StopEvent]) -> None:
        for key in islice(self.fleet, len(self.rows), MOST_KEYS):
            self.rows[key] = rows[:0]
        for key, own in self._by_key(batch, rows):
            self.rows[key] = np.concatenate([self.rows[key], own])
        most = min(MOST_ROWS, ALL_ROWS // len(self.rows))
        for key, own in self.rows.items():
            if len(own) > most:
                self.rows[key] = own[extremes(elapsed(own[:, 1]), [own[:, 0], own[:, 2]], min(4000, most // 8))]
                self.thinned.add(key)
        for event in events:
            if event.key in self.rows:
                kept = self.events.setdefault(event.key, [])
                kept.append(event)
                if len(kept) > most // 20:
                    del kept[1::2]

    def _by_key(self, batch: Batch, rows: Floats) -> Iterator[tuple[Any, Floats]]:
        """The rows of each key that is kept."""
        if batch.keys is None:
            yield None, rows
            return
        order = np.argsort(batch.keys.codes, kind="stable")
        starts = np.searchsorted(batch.keys.codes[order], np.arange(len(batch.keys.names) + 1))
        for code, key in enumerate(batch.keys.names):
            if key in self.rows:
                yield key, rows[order[starts[code] : starts[code + 1]]]

    def draw(self, path: Path, value: str | None, time: str | None, top: int | None, fired: Mapping[Any, Time]) -> None:
        """A panel for each of the most urgent keys."""
        from streamtrack.plots.style import literal
        from streamtrack.plots.tracking import panel_grid, plot_traces

        drawable = (self.fleet[key] for key, rows in self.rows.items() if len(rows))
        keys = [standing.key for standing in rank(drawable, min(top or MOST_PANELS, MOST_PANELS), fired)]
        traces = [
            Trace(own[:, 0], own[:, 1:], self.events.get(key, []), self.fleet[key], key in self.thinned)
            for key, own in zip(keys, map(self.rows.__getitem__, keys), strict=True)
        ]
        if not traces:
            say("There are no new readings to draw.")
            return
        if len(self.fleet) > len(traces):
            among = f"the first {MOST_KEYS:,} of " * (len(self.fleet) > MOST_KEYS)
            say(f"The figure shows the {len(traces)} most urgent of {among}{len(self.fleet):,} keys.")
        rows, columns, size = panel_grid(len(traces))
        with figure(path, rows, columns, size) as axes:
            plot_traces(traces, list(axes))
            for ax in axes[::columns]:
                ax.set_ylabel(literal("health" if self.fleet.template.model.has_health else value or ""))
            for ax in axes[max(len(traces) - columns, 0) :]:
                ax.set_xlabel("" if traces[0].times.clock.dated else literal(time or "reading"))
