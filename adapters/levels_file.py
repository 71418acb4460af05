"""The CSV file behind `--levels`: a row a key, a column a setting."""

import csv
from pathlib import Path
from typing import Any

from streamtrack.errors import InputError

SWITCHES = {"true": True, "false": False}


def read_levels(path: Path | str) -> list[dict[str, Any]]:
    """Rows for `templates_from_table`. The first column holds the keys, as text; the header is the first full row."""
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
    table = []
    for key, *cells in rows[1:]:
        settings: dict[str, Any] = {"key": key or None}
        for name, cell in zip([*names[1:], *[""] * len(cells)], cells, strict=False):
            if not cell:
                continue
            if not name or name in settings:
                raise InputError(f"{path}, key {key!r:.60}: {cell!r:.40} is under no heading, or a repeated one")
            try:
                settings[name] = SWITCHES[cell.lower()] if cell.lower() in SWITCHES else float(cell)
            except ValueError:
                raise InputError(
                    f"{path}, key {key!r:.60}: {name} is {cell!r:.40}; write a number, as 1400.5"
                ) from None
        table.append(settings)
    return table
