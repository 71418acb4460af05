"""Recordings as users' tools save them: delimited text, JSON Lines, Parquet and xlsx.

    opening.py -> a Table (lines.py, parquet.py or sheets.py) -> Cells -> parser.py -> Batch -> ReorderBuffer

`layout.py` finds the table in the text, and `columns.py` its reading, time and key. `numbers.py` and `times.py` cast
cells. `Recording` replays a whole file through these, and `LineReader` takes lines as they come.
"""

from streamtrack.adapters.files.live import LineReader
from streamtrack.adapters.files.options import ReadOptions
from streamtrack.adapters.files.recording import Recording, read

__all__ = ["LineReader", "ReadOptions", "Recording", "read"]
