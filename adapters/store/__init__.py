"""Crash-safe state: detectors, the position in the source and the events, committed together in one SQLite file.

`database.py` is the file, `units.py` a key's row in it, `book.py` the keys of one source, and `ledger.py` all
that a commit stores. `SavedFleet` puts them behind two calls, for a monitoring loop of your own.
"""

from streamtrack.adapters.store.database import Database, read_events
from streamtrack.adapters.store.ledger import Ledger
from streamtrack.adapters.store.saved_fleet import SavedFleet

__all__ = ["Database", "Ledger", "SavedFleet", "read_events"]
