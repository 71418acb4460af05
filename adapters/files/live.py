"""Lines of text as they come, from a pipe or a growing file."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamtrack.adapters.files.cells import NoRowsError
from streamtrack.adapters.files.direction import NEWEST_FIRST, is_newest_first
from streamtrack.adapters.files.lines import TextTable
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.parser import Columns, Parser
from streamtrack.adapters.files.position import Position
from streamtrack.adapters.files.tally import Tally
from streamtrack.adapters.files.text import BLOCK, BOM, MAX_LINE, Block, count_lines
from streamtrack.batch import Batch
from streamtrack.clock import Clock
from streamtrack.errors import InputError

MAX_WAITING = 1000  # lines that may come before the first readable row
TOO_LONG = '"a line over the length limit'  # unreadable in every layout


class LineReader:
    """Gives lines the same layout and cell parsing as a replay, but counts bad rows and goes on.

    >>> reader = LineReader()
    >>> len(reader.feed(["time,value"])), reader.feed(["1,20.5", "2,oops", "3,21"]).readings.tolist()
    (0, [20.5, 21.0])
    >>> reader.tally.set_aside
    {'unreadable': 1}

    The layout is settled by the lines up to the first call that holds a readable row, so pass all that are at hand.
    Only that call can raise InputError: for an unknown column, a date or number that reads two ways, or rows that
    run from new to old. A header that comes again, as after a log's rotation, is set aside.

    Batches are not yet in time order: pass each to `Gate.sift`, and its verdict to `tally.count`. `position` holds
    what has been settled and counted, for a new reader to go on from; the place in the source is the caller's to keep.
    """

    def __init__(self, options: ReadOptions | None = None, position: dict[str, Any] | None = None) -> None:
        self.options = options or ReadOptions()
        self.tally = Tally()
        self.lines = 0  # fed so far
        self._waiting = b""
        self._settled: tuple[TextTable, Parser] | None = None
        if position is not None:
            saved = Position.load(position, self.options)
            if saved.layout is None or not saved.mark:
                raise InputError("the saved position is not that of a text")
            self._settled = TextTable(iter(()), self.options, saved.layout), saved.parser
            self.tally, self.lines = saved.tally, saved.mark[0]

    @property
    def settled(self) -> bool:
        """Whether a readable row has come. Until then `columns`, `clock` and `position` are None."""
        return self._settled is not None

    @property
    def columns(self) -> Columns | None:
        return self._settled[1].columns if self._settled else None

    @property
    def clock(self) -> Clock | None:
        return self._settled[1].time.clock if self._settled and self._settled[1].time else None

    @property
    def problem(self) -> str | None:
        """What was wrong with the first bad row of the latest call that had one."""
        return self._settled[1].problem if self._settled else None

    @property
    def position(self) -> dict[str, Any] | None:
        if self._settled is None:
            return None
        return Position([self.lines, 0], self._settled[0].layout, self._settled[1], self.tally).save(self.options)

    def choice(self) -> str:
        return self._settled[1].choice() if self._settled else "columns: not known yet"

    def summary(self) -> list[str]:
        return self.tally.lines(wide=self._settled is not None and self._settled[1].roles.wide)

    def feed(self, lines: Iterable[str]) -> Batch:
        """The rows in some whole lines, which may have their line ends or not."""
        text = "\n".join([*[line.rstrip("\r\n") if len(line) <= MAX_LINE else TOO_LONG for line in lines], ""])
        data = self._waiting + text.replace(BOM, "").replace("\r", " ").encode(errors="backslashreplace")
        block = Block(data, self.lines - count_lines(self._waiting) + 1, count_lines(data))
        self._settled = self._settled or self._settle(block)
        self.lines = block.first + block.lines - 1
        self._waiting = b"" if self._settled else data
        if self._settled is None:
            return Batch(np.empty(0))
        table, parser = self._settled
        return parser.parse(table.split(block, parser.roles.used, parser.roles.labels), self.tally, lenient=True)

    def _settle(self, block: Block) -> tuple[TextTable, Parser] | None:
        try:
            table = TextTable(iter([block]), self.options)
            table.layout.multiline = False  # or a stray quote would swallow the lines after it
            parser = Parser.settle(table, table.layout.separator, self.options, None, False)
        except NoRowsError:
            if block.lines > MAX_WAITING or len(block.data) > BLOCK:
                raise
            return None
        cells = table.split(block, parser.roles.used, parser.roles.labels)
        if parser.doubt(cells):
            parser.refuse(cells)
        # One late row among the first few is no reason to stop.
        if len(cells.rows) > 3 and is_newest_first(parser, cells):
            raise InputError(NEWEST_FIRST)
        return table, parser
