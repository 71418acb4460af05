"""The table that `watch` keeps at the foot of a terminal."""

import sys
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from streamtrack.adapters.files.tally import counted
from streamtrack.adapters.live.outlook import Standings, watched
from streamtrack.adapters.live.service import Service
from streamtrack.cli.output import cell, printable
from streamtrack.cli.report import estimate_text
from streamtrack.standing import Standing

MOST_ROWS = 30
PERIOD = 0.5  # seconds between drawings, unless they take more than a tenth of that


class LiveTable:
    def __init__(self, service: Service) -> None:
        self.service, self._standings = service, Standings(PERIOD)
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
        feeds, named = self.service.feeds, self.service.rules.named
        rows, room = list(watched(feeds)), max(1, min(MOST_ROWS, self.console.height - 8))
        ranked, keys = self._standings.ranked(rows, room), sum(len(feed.book.fleet) for feed in feeds)
        counts = "; ".join(f"{feed.stream.book}{': ' * named}{feed.counts}" for feed in feeds)
        table = Table(box=None, pad_edge=False, caption_justify="left", min_width=min(72, self.console.width))
        shown = f"the nearest {len(ranked)} of " if len(rows) > len(ranked) else ""
        table.caption = printable(f"{shown}{counted(keys, 'key')}; {counts}")
        table.add_column("rule and key" if named else "key", no_wrap=True, max_width=max(10, self.console.width - 66))
        for name in ("estimate", "+-", "state", "rejected", "time left", "last heard"):
            table.add_column(name, no_wrap=True, justify="left" if name == "state" else "right")
        for row, standing in ranked:
            name = "-" if standing.key is None else _briefly(row.labels) if named else standing.key
            table.add_row(
                Text(printable(f"{row.rule} {name}" if named else name)),
                estimate_text(standing, row.tracker),
                cell(standing.shown_std),
                _state(standing, row.remark(standing)),
                f"{standing.rejected:,}",
                row.time_left(standing),
                row.heard,
            )
        return table


def _state(standing: Standing, remark: str) -> Text:
    if standing.alarmed:
        return Text("ALARM", "bold red") if standing.crossed else Text("WARNING", "bold yellow")
    return Text(remark, "yellow") if remark else Text("ok", "green")


def _briefly(labels: dict[str, str]) -> str:
    return " ".join(value for name, value in labels.items() if name != "__name__") or labels.get("__name__", "-")
