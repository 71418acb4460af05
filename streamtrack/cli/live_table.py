"""The table that `watch` keeps at the foot of a terminal."""

import math
import sys
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from streamtrack.adapters.live.monitor import Monitor
from streamtrack.adapters.live.outlook import nearest
from streamtrack.cli.output import cell, printable
from streamtrack.cli.report import duration_text, estimate_text
from streamtrack.clock import DATETIMES
from streamtrack.standing import DOUBTFUL, Standing, in_sight, rank

MOST_ROWS = 30
PERIOD = 0.5  # seconds between drawings, unless they take more than a tenth of that


class LiveTable:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self.console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        # Events go straight to standard output, so that they are never wrapped. `hide` makes room for them.
        self.live = Live(console=self.console, auto_refresh=False, redirect_stdout=False)
        self._due = 0.0
        self._table = Table()

    def __enter__(self) -> Self:
        self.live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.live.update(self._build())
        self.live.stop()

    def hide(self) -> None:
        if sys.stdout.isatty():
            self.live.update("", refresh=True)

    def show(self) -> None:
        self.live.update(self._table, refresh=True)

    def refresh(self) -> None:
        if (started := time.monotonic()) >= self._due:
            self._table = self._build()
            self.show()
            self._due = started + max(PERIOD, 10 * (time.monotonic() - started))

    def _build(self) -> Table:
        monitor, room = self.monitor, max(1, min(MOST_ROWS, self.console.height - 8))
        with monitor.lock:
            standings = rank(nearest(monitor, 2 * room), room)
        keys = len(monitor.fleet)
        shown = f"the nearest {len(standings)} of " if keys > len(standings) else ""
        table = Table(box=None, pad_edge=False, caption_justify="left", min_width=min(72, self.console.width))
        table.caption = f"{shown}{keys:,} key{'s' * (keys != 1)}; {monitor.counts}"
        table.add_column("key", no_wrap=True, max_width=max(10, self.console.width - 72))
        for name in ("estimate", "+-", "state", "rejected", "time left", "last heard"):
            table.add_column(name, no_wrap=True, justify="left" if name == "state" else "right")
        for standing in standings:
            age = max(0.0, time.time() - monitor.ledger.notes[standing.key].heard)
            table.add_row(
                Text("-" if standing.key is None else printable(standing.key)),
                estimate_text(standing, monitor.fleet[standing.key]),
                cell(float(f"{standing.std:.2g}")),
                _state(standing),
                f"{standing.rejected:,}",
                self._time_left(standing),
                f"{duration_text(round(age), DATETIMES)} ago" if age >= 1.5 else "now",
            )
        return table

    def _time_left(self, standing: Standing) -> str:
        tracker = self.monitor.fleet[standing.key]
        if standing.time_left > 0 and not in_sight(standing.time_left, tracker.now, tracker.clock):
            return "not in sight"
        if standing.time_left > 0 and standing.never > DOUBTFUL:
            return f"{standing.never:.0%} never"
        if not standing.time_left > 0:
            return "crossed" if standing.alarmed else "-" if math.isnan(standing.time_left) else "none"
        untimed = self.monitor.ledger.notes[standing.key].form.clock is None
        return duration_text(standing.time_left, tracker.clock) + " readings" * untimed


def _state(standing: Standing) -> Text:
    if standing.alarmed:
        return Text("ALARM", "bold red")
    return Text(f"{standing.in_doubt} in doubt", "yellow") if standing.in_doubt else Text("ok", "green")
