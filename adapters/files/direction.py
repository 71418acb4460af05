"""Whether a file runs from old to new or from new to old."""

import numpy as np

from streamtrack.adapters.files import arrays
from streamtrack.adapters.files.cells import Cells
from streamtrack.adapters.files.parser import Parser
from streamtrack.adapters.files.units import count_steps
from streamtrack.errors import InputError

NEWEST_FIRST = "its newest row comes first, so new rows would not come at its end: replay it whole, or sort it by time"


def is_newest_first(parser: Parser, cells: Cells, first_time: float | None = None) -> bool | None:
    """Judge by some rows and the time of the file's first; None if they do not show it."""
    if parser.time is None:
        return False
    times = parser.time.rough(parser.time_cells(cells))
    known = np.isfinite(times)
    keys = [cells.columns[at] for at in parser.roles.key]
    back, _, on = count_steps(times[known], arrays.encode(arrays.join(keys, "/"))[0][known] if keys else None)
    if min(back, on) > max(5, (back + on) / 4):
        raise InputError(
            f"its rows are not in time order ({back:,} of the first {back + on:,} steps go back): "
            "sort it by time, or name the column that tells units apart with --key"
        )
    if back or on:
        return back > on
    # No key has come twice yet, as at the start of a large fleet's file.
    back, _, on = count_steps(np.concatenate([[] if first_time is None else [first_time], times[known]]))
    return None if not back and not on else back > 10 * on and (len(times) > 1000 or first_time is not None)
