"""Lines of delimited text as cells."""

import csv
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamtrack.adapters.files import arrays
from streamtrack.adapters.files.cells import Broken, Cells
from streamtrack.adapters.files.layout import COMMENT, Layout, split
from streamtrack.adapters.files.text import Block
from streamtrack.adapters.files.vocabulary import kind_of


def split_delimited(block: Block, layout: Layout, wanted: Sequence[int]) -> Cells:
    cells = _split_regular(block, layout, wanted) or _split_without_extras(block, layout, wanted)
    return cells or _split_each(block, layout, wanted)


def _split_regular(block: Block, layout: Layout, wanted: Sequence[int]) -> Cells | None:
    """The quick way, for a block in which each line is one full row."""
    data = block.data
    if not data or any(heading.encode() + b"\n" in data for heading in layout.headings):
        return None
    if layout.separator == " " and (b"\t" in data or b"  " in data or b"\n " in data or b" \n" in data):
        if b'"' in data:
            return None
        data = re.sub(rb"[ \t]+", b" ", data).replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")
    if b'"' in data and b' "' in data and layout.separator != " ":
        return None
    names = [str(at) for at in range(len(layout.names))]
    included = [names[at] for at in sorted({0, *wanted})]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(included, pa.string()), include_columns=included, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != block.lines or table.column(0).num_chunks != 1:
        return None
    columns = {int(name): table.column(name).chunk(0) for name in included}
    # Looking for one byte is many times as fast as looking for two.
    may_have_comment = b"#" in data or (b"/" in data and b"//" in data)
    if layout.comments and may_have_comment and arrays.matches(columns[0], r"^\s*(#|//)").any():
        return None
    filled = [pc.utf8_trim_whitespace(columns[0])] if len(names) == 1 else list(columns.values())
    if np.logical_and.reduce([arrays.is_empty(column) for column in filled]).any():
        return None
    if b'"' in data and any(column[-1].as_py().endswith("\n") for column in columns.values()):
        return None  # a quote in the last line was never closed
    return Cells(columns, np.arange(block.first, block.first + block.lines))


def _split_without_extras(block: Block, layout: Layout, wanted: Sequence[int]) -> Cells | None:
    """The quick way again, for a long block whose only faults are some empty lines, comments and headers."""
    if block.lines < 1000 or not layout.comments:
        return None
    lines = arrays.lines(block.data)
    headings = arrays.among(lines, [heading + "\n" for heading in layout.headings])
    comments, blanks = arrays.matches(lines, "^# ") & ~headings, arrays.among(lines, ["\n"])
    extra = headings | comments | blanks
    if not extra.any():
        return None
    data = arrays.contents(arrays.blank_out(lines, extra).drop_null())
    cells = _split_regular(Block(data, 0, int((~extra).sum())), layout, wanted)
    if cells is not None:
        numbers = np.arange(block.first, block.first + block.lines)
        kinds = {"repeated header": headings, "comment": comments, "blank": blanks}
        cells.rows, cells.skipped = numbers[~extra], {kind: numbers[found].tolist() for kind, found in kinds.items()}
    return cells


def _split_each(block: Block, layout: Layout, wanted: Sequence[int]) -> Cells:
    lines = block.data.decode().split("\n")[:-1]
    separator, width, headings = layout.separator or ",", len(layout.names), set(layout.headings)
    cells = Cells({}, np.empty(0, np.int64))
    records, numbers = [], []
    at = 0
    while at < len(lines):
        line, number = lines[at], block.first + at
        at += 1
        if line in headings or (layout.comments and COMMENT.match(line)):
            cells.skipped.setdefault("repeated header" if line in headings else "comment", []).append(number)
            continue
        record: list[str] | None = split(line, separator)
        if '"' in line and line.count('"') % 2 and separator != " ":
            record, at = _split_quoted(lines, at - 1, len(lines) if layout.multiline else at, separator)
        if record is None:
            cells.broken.append(Broken(number, f"a quote is not closed in {line!r:.60}"))
        elif not "".join(record).strip() and (width > 1 or '"' not in line):
            cells.skipped.setdefault("blank", []).append(number)
        elif len(record) > width and "".join(record[width:]).strip():
            problem = f"{line!r:.60} has {len(record)} cells, and the table has {width} columns"
            cells.broken.append(Broken(number, problem, "text" not in map(kind_of, record[1 : width + 1])))
        elif len(record) < width and (separator == " " or len(record) < max(wanted, default=0)):
            cells.broken.append(Broken(number, f"{line!r:.60} has only {len(record)} of the table's {width} cells"))
        else:
            records.append(record)  # some tools leave out the empty cells at a row's end
            numbers.append(number)
    cells.columns = {i: arrays.texts([record[i] if i < len(record) else "" for record in records]) for i in wanted}
    cells.rows = np.array(numbers, np.int64)
    return cells


def _split_quoted(lines: list[str], start: int, end: int, separator: str) -> tuple[list[str] | None, int]:
    """The record that begins on this line and may run over several, and the index of the line after it."""
    following = (lines[at] + "\n" for at in range(start, end))
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader), start + reader.line_num
    except csv.Error:
        return None, start + 1
