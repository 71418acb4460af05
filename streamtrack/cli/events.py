"""`streamtrack events`."""

from pathlib import Path

from streamtrack.adapters.store import Database
from streamtrack.cli.output import JsonFlag, say
from streamtrack.cli.report import print_records


def events(state: Path, /, *, json: JsonFlag = False) -> None:
    """List the events in a state file, oldest first, each once and with its id. The file may be in use.

    Example: `streamtrack events disks.db --json`

    Args:
        state: The file that `track` or `watch` was given as `--state`.
    """
    with Database(state, writable=False) as database, database.naming_errors():
        for page in database.pages():
            print_records(page, json)
        if not database.header.get("events"):
            say("There are no events so far.")
