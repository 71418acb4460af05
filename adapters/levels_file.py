"""The CSV file behind `--levels`: a row a key, a column a setting."""

import csv
import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

from streamtrack.errors import InputError
from streamtrack.levels import MODEL_COLUMNS, RULE_COLUMNS

SETTINGS = (*RULE_COLUMNS, *MODEL_COLUMNS)
SWITCHES = {"true": True, "false": False}


def read_levels(path: Path | str) -> list[dict[str, Any]]:
    """Rows for `templates_from_table`. The column that names no setting holds the keys, as text."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        lines = [line for line in lines if line.strip(" \t,;") and not line.startswith(("#", "sep="))]
        separator = max(",;\t", key=lambda mark: sum(mark in line for line in lines[:20]) + 0.5 * (mark != ","))
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} must be a CSV file in UTF-8: {error}") from None
    while rows and sum(map(bool, rows[0])) < 2:  # a title
        del rows[0]
    if len(rows) < 2:
        raise InputError(f"{path} needs a header, such as key,above, and a row for each key")
    names = [name.lower().replace("-", "_").replace(" ", "_") for name in rows[0]]
    others = [name for name in names if name and name not in SETTINGS]
    if len(others) != 1 or len(set(filter(None, names))) < len(list(filter(None, names))):
        raise InputError(
            f"{path} has the columns {', '.join(names):.200}; "
            f"it needs one of keys, and any of {', '.join(SETTINGS)}, once each"
        )
    table = []
    for row in rows[1:]:
        if any(cell and not name for name, cell in zip_longest(names, row)):
            raise InputError(f"{path}: the row {separator.join(row)!r:.60} has a cell under no heading")
        cells = {name: cell for name, cell in zip(names, row, strict=False) if cell}
        key = cells.pop(others[0], None)
        table.append({"key": key} | {n: _setting(f"{path}, key {key!r:.60}: {n}", c) for n, c in cells.items()})
    return table


def _setting(place: str, cell: str) -> float | bool:
    if cell.lower() in SWITCHES:
        return SWITCHES[cell.lower()]
    try:
        # Before three digits, a comma could as well mark thousands.
        return float(cell if re.search(r"[1-9]\d*,\d{3}$", cell) else cell.replace(",", "."))
    except ValueError:
        raise InputError(f"{place} is {cell!r:.40}; write a plain number, such as 1400.5") from None
