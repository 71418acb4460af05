"""Finding the table in a file's first lines: the separator, the header, and where the rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

from streamtrack.adapters.files.cells import MAX_COLUMNS, NoRowsError
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.vocabulary import MEASURES, is_usual_name, kind_of, usual_kind
from streamtrack.errors import InputError

SAMPLE_LINES, SAMPLE_CELLS = 1000, 50_000
NO_SEPARATOR = "\x1f"  # stands in for one where each line is one cell
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "none": NO_SEPARATOR}
COMMENT = re.compile(r'\s*"?(#(?!N/A|[A-Z/0]+[!?])|//)')  # but #N/A and #DIV/0! are cells of a spreadsheet
SPACED = r"[-+0-9.,]+ [0-9.,]+"  # one number with its digits grouped, or two
DATA = ("number", "date", "clock")
NO_ROWS = "there are no rows with numbers in it"


@dataclass
class Layout:
    """The shape of a text file."""

    names: list[str]
    separator: str | None = None  # None for JSON Lines
    start: int = 1  # the first line of rows
    header: int | None = None  # the header's line
    headings: list[str] = field(default_factory=list)  # the lines above the rows, which may come again
    comments: bool = True  # False where the rows themselves begin with #
    multiline: bool = True  # whether a quoted cell may run over several lines


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' not in line and separator != " ":
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    """The layout of delimited text, from its first lines."""
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise NoRowsError("it is empty")
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*', filled[0][1], re.IGNORECASE)
    filled = filled[1:] if declared else filled
    sample = list(islice(((number, line) for number, line in filled if not COMMENT.match(line)), SAMPLE_LINES))
    # Keys such as #1 are no comments, if there is nothing else.
    comments = any(re.search("[0-9]", line) for _, line in sample) or not any(re.match(r"#\d", x) for _, x in filled)
    sample = sample if comments else filled[:SAMPLE_LINES]
    separator = _named_separator(options.separator or (declared[1] if declared else None))
    separator = separator or _find_separator([line for _, line in sample], options.decimal)
    rows = _split_some([line for _, line in sample], separator)
    header, start, names = find_header(rows, options.missing, separator)
    layout = Layout(names, separator, sample[start][0], None if header is None else sample[header][0], [], comments)
    layout.headings = [line for _, line in sample[:start] if line.strip(f"{separator} ")][-20:]
    if header is None:
        _take_commented_header(layout, [(number, line) for number, line in filled if number < layout.start])
    return layout


def _named_separator(name: str | None) -> str | None:
    separator = SEPARATOR_NAMES.get(name or "", name)
    if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise InputError(f"the separator must be one character, or tab, space or none, not {name!r:.40}")
    return separator


def _split_some(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows, cells = [], 0
    for line in lines:
        rows.append(split(line, separator))
        cells += len(rows[-1])
        if cells > SAMPLE_CELLS:
            break
    return rows


def _find_separator(lines: Sequence[str], decimal: str | None) -> str:
    numeric = [line for line in lines if re.search("[0-9]", line)][-100:]
    whole = [line.strip() for line in numeric if kind_of(line.strip().strip('"')) == "number"]
    if 2 * len(whole) > len(numeric) and _is_one_column(lines, whole, decimal):
        return NO_SEPARATOR
    counts = {}
    for separator in "\t;|, ":
        rows = _split_some([line for line in numeric if separator in line], separator)
        share = sum(_is_split_well(row) for row in rows) / max(len(rows), 1)
        counts[separator] = share * sum(separator in line for line in numeric)
    # Commas and spaces also occur within cells, so the rarer characters go first.
    best = max(counts.values())
    if whole and all(re.fullmatch(SPACED, line) for line in whole) and counts[" "] == best:
        return " "
    return next((s for s, count in counts.items() if 2 * count > best and count >= len(whole)), NO_SEPARATOR)


def _is_split_well(row: Sequence[str]) -> bool:
    """Whether there are cells with data, and none like `12:00 5`, the front of a line cut at a decimal comma."""
    cut = any(re.fullmatch(r"[-+0-9.:/T ]{1,60} [-+]?[0-9]+", cell.strip()) and kind_of(cell) == "text" for cell in row)
    return len(row) > 1 and not cut and any(kind_of(cell) in DATA for cell in row)


def _is_one_column(lines: Sequence[str], whole: Sequence[str], decimal: str | None) -> bool:
    """Whether lines that each read as one number are that, although `1,5` and `1 100` may also be two cells."""
    commas = [line for line in whole if "," in line and not line.startswith('"')]
    spaced = [line for line in whole if re.fullmatch(SPACED, line)]
    first = next(at for at, line in enumerate(lines) if kind_of(line.strip().strip('"')) == "number")
    above = [line.strip() for line in lines[:first] if not re.match(r"\s*[-+0-9]", line)]
    if len(spaced) == len(whole):
        # The thousands of a column of numbers mostly stay the same from line to line; times do not.
        thousands = {line.split()[0] for line in spaced}
        return not re.search("[ ,]", above[-1]) if above else 2 * len(thousands) <= len(spaced)
    if not commas:
        return True
    if above:
        return not any("," in line for line in above[-2:])
    if spaced:
        return True
    if decimal == "," or 10 * len(commas) < 9 * len(whole):
        return True
    if decimal == "." or not all(re.fullmatch(r"-?[0-9]{1,30},[0-9]+", line) for line in commas):
        return False
    before = [int(line.split(",")[0]) for line in commas]
    steps = {later - earlier for earlier, later in pairwise(before)}
    if (len(steps) == 1 and 0 not in steps and len(before) > 2) or min(before) > 6e8:
        return False
    raise InputError(f"{commas[0]!r:.40} is one number or two: say which with --decimal , or --separator ,")


def find_header(
    rows: Sequence[Sequence[str]], missing: Sequence[str], separator: str | None = None
) -> tuple[int | None, int, list[str]]:
    """Which row is the header, if any; which is the first of the data; and the columns' names."""
    if any(len(row) > MAX_COLUMNS for row in rows):
        raise InputError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
    kinds = [["missing" if cell.strip() in missing else kind_of(cell) for cell in row] for row in rows]
    numeric = [row for row in kinds if any(kind in DATA for kind in row)]
    if not numeric:
        raise NoRowsError(NO_ROWS)
    numeric = numeric[len(numeric) // 3 :]  # titles may hold numbers too
    widths, all_widths = Counter(map(len, numeric)), Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], all_widths[width], width))
    usual = [usual_kind((row[at] for row in numeric if len(row) == width), 1 / 3) for at in range(width)]
    typed = [at for at, kind in enumerate(usual) if kind in DATA]
    if not typed:
        raise NoRowsError(NO_ROWS)

    def fits(row: list[str], at: int) -> bool:
        return at < len(row) and row[at] == usual[at]

    def surely_data(row: list[str]) -> bool:
        return fits(row, typed[0]) and sum(fits(row, at) for at in typed) >= min(2, len(typed))

    def may_be_data(at: int) -> bool:
        if typed[0] >= len(rows[at]) or not "".join(rows[at]).strip():
            return False
        if width > 1 and set(kinds[at]) == {"missing"}:
            return False  # a rule under the header, or a row of units with none to give
        absent = kinds[at][typed[0]] == "missing" and all(kinds[at][i] != "text" for i in typed if i < len(kinds[at]))
        return absent or kinds[at][typed[0]] in DATA or any(fits(kinds[at], i) for i in typed[1:] if header is not None)

    def may_be_header(at: int) -> bool:
        if not width - 1 <= len(rows[at]) or (len(rows[at]) < width and len(rows[at]) == 1):
            return False
        if not rows[at][0].strip() and [cell.strip() for cell in rows[at][1:]] == list(map(str, range(width - 1))):
            return width > 1 and at == 0  # pandas numbers the columns that have no name
        named = sum(bool(cell.strip()) for cell in rows[at])
        has_text = any(kinds[at][i] == "text" for i in typed if i < len(kinds[at]))
        return has_text and not fits(kinds[at], typed[0]) and 2 * named >= len(typed) and (named > 1 or width <= 2)

    def merit(at: int) -> tuple[bool, int, bool, int]:
        cells = {cell.strip() for cell in rows[at]} - {""}
        return any(map(is_usual_name, cells)), min(len(cells), width), not any(map(MEASURES.fullmatch, cells)), at

    first = next((at for at, row in enumerate(kinds) if surely_data(row)), None)
    first = next(at for at, row in enumerate(kinds) if fits(row, typed[0])) if first is None else first
    header = max(filter(may_be_header, range(first)), key=merit, default=None)
    if header is not None and not merit(header)[0] and len(typed) > 1 and merit(header)[1] < 2 and rows[header][0]:
        header = None  # a title, padded with separators
    if header is not None and not merit(header)[0] and any(fits(kinds[header], at) for at in typed) and width == 2:
        header = None if rows[header][0].strip() else header  # a fact such as `Serial,1234`
    start = next(filter(may_be_data, range(0 if header is None else header + 1, first)), first)
    if header is None:
        return None, start, [""] * width
    return header, start, _align([cell.strip() for cell in rows[header]], usual, separator)


def _align(names: list[str], usual: list[str], separator: str | None) -> list[str]:
    """Names for the columns, where the header has fewer cells than the rows."""
    if len(names) >= len(usual):
        if separator == " " and len(names) > len(usual):
            raise InputError("its header has more words than its rows have cells: put quotes around names with spaces")
        return names
    if usual[-1] == "missing":
        return [*names, ""]  # each row ends with a separator
    if separator == " " and "clock" in usual[1:]:
        at = usual.index("clock", 1)
        return [*names[:at], "", *names[at:]]  # the space within a date and time
    if separator == "," and usual[-2:] == ["number", "number"] and is_usual_name(names[0]):
        raise InputError("its rows have more cells than its header: a number with a decimal comma needs quotes")
    return ["", *names]  # R leaves out the name of its row names


def _take_commented_header(layout: Layout, above: Sequence[tuple[int, str]]) -> None:
    """NumPy and gnuplot write the header as a comment."""
    for number, line in reversed(above[-3:]):
        names = [name.strip() for name in split(line.lstrip("#/ \t"), layout.separator or ",")]
        if len(names) == len(layout.names) and any(map(is_usual_name, names)):
            layout.names, layout.header = names, number
            return
