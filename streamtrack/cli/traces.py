"""What `--trace` writes and `--plot` keeps, as a replay goes by."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from streamtrack.batch import Batch
from streamtrack.cli.figure import figure
from streamtrack.cli.output import say
from streamtrack.clock import Floats, Timeline
from streamtrack.events import StopEvent
from streamtrack.fleet import Fleet
from streamtrack.trace import Trace, extremes, traced_columns

MOST_PANELS = 12
MOST_ROWS = 100_000  # kept for each panel before they are thinned
MOST_EVENTS = 5000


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
        times = Timeline(values[:, 0]) if batch.times is None else batch.times
        if self.write:
            columns = {"time": times} | traced_columns(self.fleet.template, batch.readings, values)
            self.write(columns if batch.keys is None else {"key": batch.keys} | columns)
        if self.keep:
            self._keep(batch, np.column_stack([batch.readings, values]), events)
        return events

    def _keep(self, batch: Batch, rows: Floats, events: list[StopEvent]) -> None:
        codes = {None: 0} if batch.keys is None else {name: code for code, name in enumerate(batch.keys.names)}
        for key, _ in zip(self.fleet, range(MOST_PANELS), strict=False):
            if key not in codes:
                continue
            own = rows if batch.keys is None else rows[batch.keys.codes == codes[key]]
            own = np.concatenate([self.rows[key], own]) if key in self.rows else own
            if len(own) > MOST_ROWS:
                own = own[extremes(own[:, 1], [own[:, 0], own[:, 2]], 4000)]
                self.thinned.add(key)
            self.rows[key] = own
        for event in events:
            if event.key in self.rows:
                kept = self.events.setdefault(event.key, [])
                kept.append(event)
                if len(kept) > MOST_EVENTS:
                    del kept[1::2]

    def draw(self, path: Path, value: str | None, time: str | None) -> None:
        from streamtrack.plots.style import literal
        from streamtrack.plots.tracking import panel_grid, plot_traces

        traces = [
            Trace(rows[:, 0], rows[:, 1:], self.events.get(key, []), self.fleet[key], key in self.thinned)
            for key, rows in self.rows.items()
            if len(rows)
        ]
        if not traces:
            say("There are no new readings to draw.")
            return
        if len(self.fleet) > len(traces):
            say(f"The figure shows the first {len(traces)} of {len(self.fleet):,} keys.")
        rows, columns, size = panel_grid(len(traces))
        with figure(path, rows, columns, size) as axes:
            plot_traces(traces, list(axes))
            for ax in axes[::columns]:
                ax.set_ylabel(literal(value or ""))
            for ax in axes[max(len(traces) - columns, 0) :]:
                ax.set_xlabel("" if traces[0].times.clock.dated else literal(time or "reading"))
