"""Parquet files and spreadsheets as tables."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtrack.adapters.files import arrays
from streamtrack.adapters.files.arrays import Column
from streamtrack.adapters.files.cells import MAX_COLUMNS, OTHER_INPUT, Cells, NoRowsError
from streamtrack.adapters.files.layout import COMMENT, SAMPLE_CELLS, SAMPLE_LINES, find_header
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.errors import InputError

ROWS = 65_536


class ParquetTable:
    def __init__(self, stream: IO[bytes], growing: bool) -> None:
        from pyarrow.parquet import ParquetFile

        self._file = ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        self._growing = growing
        fields = [field for field in self._file.schema_arrow if not pa.types.is_nested(field.type)]
        self.names = [field.name for field in fields]
        self.rows: int = self._file.metadata.num_rows
        if len(self.names) > MAX_COLUMNS:
            raise InputError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
        if len(set(self.names)) < len(self.names):
            raise InputError("two of its columns have the same name")
        if not self.rows or not self.names:
            raise NoRowsError("it has no rows")

    def sample(self) -> Cells:
        everything = range(len(self.names))
        return next(self._read(everything, everything, min(5000, 1_000_000 // len(self.names))))

    def chunks(self, wanted: Sequence[int], labels: Sequence[int], after: Sequence[int]) -> Iterator[Cells]:
        chunks = self._read(wanted, labels, ROWS)
        return _marked(chunks, after) if self._growing else chunks

    def _read(self, wanted: Sequence[int], labels: Sequence[int], size: int) -> Iterator[Cells]:
        done = 0
        for batch in self._file.iter_batches(size, columns=[self.names[at] for at in wanted], use_threads=False):
            columns = {at: _as_cells(batch.column(self.names[at]), at in labels) for at in wanted}
            yield Cells(columns, np.arange(done + 1, done + batch.num_rows + 1))
            done += batch.num_rows


def _as_cells(column: Column, as_text: bool) -> Column:
    kind = column.type
    if pa.types.is_duration(kind):
        seconds = pc.cast(pc.cast(column, pa.int64()), pa.float64(), safe=False)
        per_second = {"s": "1", "ms": "1e3", "us": "1e6", "ns": "1e9"}[kind.unit]
        return _as_cells(pc.divide(seconds, arrays.text(per_second).cast(pa.float64())), as_text)
    # A float32 goes through text so that 1.4 stays 1.4, as in the same table saved as CSV.
    if not as_text and (pa.types.is_float64(kind) or pa.types.is_integer(kind) or pa.types.is_timestamp(kind)):
        return column
    try:
        return arrays.as_text(column)
    except pa.ArrowException:
        return arrays.texts([f"<{kind}>"] * len(column))


class SheetTable:
    """One sheet of a workbook. The format holds at most about a million rows, which are loaded at once."""

    def __init__(self, stream: IO[bytes], options: ReadOptions, growing: bool) -> None:
        self._columns = _load_sheet(stream.read(), options.sheet)
        self._growing = growing
        self.rows = len(self._columns[0])
        most = min(SAMPLE_LINES, SAMPLE_CELLS // len(self._columns) + 2)
        head = list(zip(*(column[:most].to_pylist() for column in self._columns), strict=True))
        filled = [at for at, row in enumerate(head) if "".join(row).strip() and not COMMENT.match(row[0])]
        header, start, self.names = find_header([head[at] for at in filled], options.missing)
        self._start, self._header = filled[start], None if header is None else filled[header]

    def sample(self) -> Cells:
        return self._cells(range(len(self.names)))

    def chunks(self, wanted: Sequence[int], labels: Sequence[int], after: Sequence[int]) -> Iterator[Cells]:
        chunks = iter([self._cells(wanted)])
        return _marked(chunks, after) if self._growing else chunks

    def _cells(self, wanted: Sequence[int]) -> Cells:
        rows = np.arange(1, self.rows + 1)
        kinds = {
            "above the table": rows <= self._start,
            "blank": np.logical_and.reduce([arrays.is_empty(column) for column in self._columns]),
            "comment": arrays.matches(self._columns[0], "^# "),
        }
        left = np.ones(self.rows, bool)
        if self._header is not None:
            same = [arrays.among(column, [column[self._header].as_py()]) for column in self._columns]
            kinds["repeated header"] = np.logical_and.reduce(same)
            left[self._header] = False
        skipped = {}
        for kind, found in kinds.items():
            skipped[kind] = rows[found & left].tolist()
            left &= ~found
        return Cells({at: arrays.blank_out(self._columns[at], ~left).drop_null() for at in wanted}, rows[left], skipped)


def _load_sheet(data: bytes, wanted: str | None) -> list[Column]:
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        if wanted is not None:
            chosen = [name for name in names if name.casefold() == wanted.casefold()]
            chosen = chosen or [name for at, name in enumerate(names, 1) if str(at) == wanted]
            if not chosen:
                raise InputError(f"there is no sheet {wanted!r:.40}; the sheets are {', '.join(map(repr, names))}")
            names = chosen
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow() for name in names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"it is not a readable workbook: {str(error).splitlines()[0]}") from None
    tables = {name: [arrays.as_text(column) for column in sheet.columns] for name, sheet in sheets.items()}
    # A cover sheet or a page of notes has hardly any numbers.
    counts = {name: sum(arrays.matches(c, "^-?[0-9]").sum() for c in table) for name, table in tables.items()}
    filled = [name for name, count in counts.items() if count > 2] or [name for name in counts if counts[name]]
    if not filled:
        raise NoRowsError("there are no rows with numbers in it")
    if len(filled) > 1:
        raise InputError(f"several sheets have numbers: choose one of {', '.join(map(repr, filled))} with --sheet")
    return tables[filled[0]]


def _marked(chunks: Iterable[Cells], after: Sequence[int]) -> Iterator[Cells]:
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
    return [
        zlib.crc32("".join(cell + "\n" for cell in arrays.as_text(column).to_pylist()).encode(), before)
        for column, before in zip(columns, sums or [0] * len(columns), strict=True)
    ]
