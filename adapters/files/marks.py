"""Places to go on from, in tables that are not text."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from streamtrack.adapters.files import arrays
from streamtrack.adapters.files.arrays import Column
from streamtrack.adapters.files.cells import OTHER_INPUT, Cells
from streamtrack.errors import InputError


def marked(chunks: Iterable[Cells], after: Sequence[int]) -> Iterator[Cells]:
    """Give each chunk its mark, and leave out the rows up to `after` if they are the same as they were."""
    sums: list[int] = []
    resuming = bool(after)
    for cells in chunks:
        if not len(cells.rows):
            continue
        if resuming:
            old = int(np.searchsorted(cells.rows, after[0], side="right"))
            sums = _checksums([column[:old] for column in cells.columns.values()], sums)
            if cells.rows[-1] < after[0]:
                continue
            if sums != list(after[1:]):
                break
            resuming = False
            skipped = {kind: [row for row in rows if row > after[0]] for kind, rows in cells.skipped.items()}
            cells = Cells({at: column[old:] for at, column in cells.columns.items()}, cells.rows[old:], skipped)
        sums = _checksums(list(cells.columns.values()), sums)
        cells.mark = (int(cells.rows[-1]) if len(cells.rows) else after[0], *sums)
        yield cells
    if resuming:
        raise InputError(OTHER_INPUT)


def _checksums(columns: Sequence[Column], sums: list[int]) -> list[int]:
    end = arrays.text("\n")
    return [
        zlib.crc32(arrays.contents(pc.binary_join_element_wise(arrays.as_text(column), end, end)), before)
        for column, before in zip(columns, sums or [0] * len(columns), strict=True)
    ]
