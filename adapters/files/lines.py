"""A text file, delimited or JSON Lines, as a table."""

from collections.abc import Iterator, Sequence
from itertools import chain

from streamtrack.adapters.files.cells import Cells
from streamtrack.adapters.files.delimited import split_delimited
from streamtrack.adapters.files.jsonlines import find_json_layout, split_json
from streamtrack.adapters.files.layout import Layout, find_layout
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.text import Block, skip_to

HEAD_LINES = 20_000  # the header must lie within these
SAMPLE_CELLS = 1_000_000
JSON_SAMPLE = 5000  # lines: these may go through Python's slower parser


class TextTable:
    """Blocks of lines as cells. The layout is found in the first block unless it is given."""

    def __init__(self, blocks: Iterator[Block], options: ReadOptions, layout: Layout | None = None) -> None:
        self._blocks = blocks
        self._first = next(blocks, Block(b"", 1, 0))
        if layout is None:
            lines = self._first.data.decode().split("\n", HEAD_LINES)[:-1]
            layout = (None if options.separator else find_json_layout(lines)) or find_layout(lines, options)
        self.layout = layout
        self.names = layout.names

    def sample(self) -> Cells:
        everything = range(len(self.names))
        block = self._first.after(self.layout.start - 1)
        most = min(SAMPLE_CELLS // len(self.names), block.lines if self.layout.separator else JSON_SAMPLE)
        return self.split(block.head(most), everything, everything)

    def chunks(self, wanted: Sequence[int], labels: Sequence[int], after: Sequence[int]) -> Iterator[Cells]:
        blocks: Iterator[Block] = chain([self._first], self._blocks)
        for block in skip_to(blocks, after) if after else blocks:
            yield self.split(block, wanted, labels)

    def split(self, block: Block, wanted: Sequence[int], labels: Sequence[int]) -> Cells:
        rows = block.after(self.layout.start - 1)
        if self.layout.separator is None:
            cells = split_json(rows, self.layout, wanted, labels)
        else:
            cells = split_delimited(rows, self.layout, wanted)
        if above := [line for line in range(block.first, rows.first) if line != self.layout.header]:
            cells.skipped["above the table"] = above
        cells.mark = (block.first + block.lines - 1, block.checksum)
        return cells
