"""One writer a state file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from streamtrack.errors import InputError

IN_USE = "it is in use by another process: stop that one, or give this one a state file of its own"


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Lock an empty file beside the state. The system frees it when the process dies, however that happens.

    SQLite's locks on the state itself last for one commit only, or else would keep readers out too.
    """
    marker = path.with_name(f"{path.name}-lock")
    # Closing any handle of a file drops all of this process's locks on it, so one that exists must not be opened.
    with suppress(FileExistsError):
        marker.touch(exist_ok=False)
    try:
        before = marker.stat().st_ino
    except FileNotFoundError:
        raise InputError(IN_USE) from None
    with closing(sqlite3.connect(marker, timeout=0, isolation_level=None, check_same_thread=False)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = MEMORY")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(IN_USE) from None
        if not marker.exists() or marker.stat().st_ino != before:  # its holder removed it meanwhile
            raise InputError(IN_USE)
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()
