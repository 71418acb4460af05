"""`streamtrack events`."""

from collections.abc import Sequence
from json import loads
from pathlib import Path

from streamtrack.adapters.records import Record
from streamtrack.adapters.store import Database
from streamtrack.cli.output import JsonFlag, printable, say
from streamtrack.cli.report import print_records, record_words


def events(state: Path, /, *, json: JsonFlag = False) -> None:
    """List the events in a state file, oldest first, each once and with its id. The file may be in use.

    Example: `streamtrack events disks.db --json`

    Args:
        state: The file that `track` or `watch` was given as `--state`.
    """
    with Database(state, writable=False) as database, database.naming_errors():
        for page in database.pages():
            show(page, json)
        if not database.header.get("events"):
            say("There are no events so far.")


def show(records: Sequence[Record], json: bool) -> None:
    print_records(records if json else [record._replace(line=_words(record)) for record in records], json=True)


def _words(record: Record) -> str:
    """The event of a named rule brings its own sentence."""
    event = loads(record.line)
    words = f"{printable(event['text'])} [{event['id']}]" if "text" in event else record_words(record)
    return words if record.is_news else f"{words} (history, not sent)"
