"""`watch` at work: it sets up what the rules ask for, and keeps all that is unchanged when they are reloaded."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from streamtrack.adapters.files.tally import counted
from streamtrack.adapters.live.alerts import end
from streamtrack.adapters.live.feed import Feed
from streamtrack.adapters.live.rules import Rules, Stream
from streamtrack.adapters.live.runner import Runner
from streamtrack.adapters.live.settings import RulesError, as_setting
from streamtrack.adapters.live.sinks import Outlet, Show, Sink, SinkSettings
from streamtrack.adapters.live.sources import Counts, Inlet, Say, Source
from streamtrack.adapters.store.database import Database
from streamtrack.adapters.store.ledger import Ledger, saved_position
from streamtrack.errors import InputError

if TYPE_CHECKING:
    from streamtrack.adapters.live.server import Server

RULES_FILE = "the sources of a rules file"


class Service:
    """The state has a place for each stream of a rules file: its `position`, and what else `_place` lists."""

    def __init__(self, rules: Rules, say: Say, show: Show) -> None:
        self.rules, self.say, self.show = rules, say, show
        self.feeds: list[Feed] = []
        self.sinks: dict[SinkSettings, Sink] = {}
        self.server: Server | None = None
        self.reload_failed = False
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with self._stack as stack:
            state = self.rules.state
            if state is None and self.rules.named:  # a reload goes through the state
                state = Path(stack.enter_context(TemporaryDirectory(prefix="streamtrack-"))) / "state.db"
            database = None if state is None else stack.enter_context(Database(state))
            what = RULES_FILE if self.rules.named else _described(self.rules.streams[0])
            self._places = {} if database is None else self._saved_places(database, what)
            self.ledger = Ledger(database, what)
            self.runner = Runner(self.ledger, [], [], self._position)
            stack.callback(self._close)
            self._equip(self.rules)
            if keys := sum(len(feed.book.notes) for feed in self.feeds):
                self.say(f"Going on with {counted(keys, 'key')} and {counted(self.ledger.events, 'event')} in {state}")
            self.runner.commit()  # the state must know a broker's session before the broker does
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def reload(self, read: Callable[[], Rules]) -> None:
        """Go on under new rules or, if anything is wrong with them, under the old."""
        self.runner.commit()
        self._places = self._position()
        try:
            rules = read()
            if rules.state != self.rules.state:
                raise InputError("another state needs a restart")
            self._equip(rules)
        except (InputError, OSError) as error:
            self.reload_failed = True
            for fault in error.faults if isinstance(error, RulesError) else [error]:
                self.say(str(fault))
            self.say("The rules were not reloaded, and the old ones go on")
            return
        self.rules, self.reload_failed = rules, False
        self.runner.commit()
        self.say("Reloaded the rules")

    def _equip(self, rules: Rules) -> None:
        """All that can fail comes first, and changes nothing."""
        ledger, books, cursors = self.ledger, self.ledger.books, dict(self.ledger.handed)
        with ExitStack() as undo:
            undo.callback(setattr, ledger, "handed", cursors)
            undo.callback(setattr, ledger, "books", books)
            ledger.books = {}
            opened = [self._open(stream, rules, undo) for stream in rules.streams]
            self._pass_on_cursors(rules)
            sinks = {each: self.sinks.get(each) or self._open_sink(each, rules, undo) for each in rules.sinks}
            server = self._serve(rules, undo)
            undo.pop_all()
        kept = [server, *sinks.values(), *(source for source, _, _ in opened)]
        for part in (self.server, *self.sinks.values(), *(feed.source for feed in self.feeds)):
            if part is not None and part not in kept:
                part.close()
        with ledger.lock:
            self.feeds = [
                self._feed(stream, *parts, rules) for stream, parts in zip(rules.streams, opened, strict=True)
            ]
            for name in [name for name in ledger.alerts if name.book not in ledger.books]:
                end(ledger, name, "its rule is gone")
        if rules.named:
            ledger.handed = {sink.cursor: ledger.handed[sink.cursor] for sink in sinks.values()}
        self.server, self.sinks = server, sinks
        for sink in sinks.values():
            sink.page_url = server.url if server else None
        self.runner.intakes, self.runner.sinks = self.feeds, list(sinks.values())

    def _open(self, stream: Stream, rules: Rules, undo: ExitStack) -> tuple[Source, Any, dict[str, Any]]:
        """A stream's source, its book and its place. One that now reads something else starts afresh."""
        place = self._places.get(stream.book, {})
        if place.get("identity") != stream.source.identity:
            place = {"book": place.get("book", stream.book), "backfilling": stream.backfill, "afresh": True}
        fleet, choose = stream.fleet()
        book = self.ledger.open(place["book"], fleet, choose=choose)
        for feed in self.feeds:
            if (feed.stream.book, feed.stream.source) == (stream.book, stream.source) and not feed.failure:
                return feed.source, book, place
        inlet = Inlet(place.get("position"), Counts(), self._voice(stream.book), rules.state is not None)
        try:
            source = stream.source.open(inlet)
        except InputError as error:
            raise InputError(f"{stream.book}: {as_setting(str(error))}" if rules.named else error) from None
        undo.callback(source.close)
        return source, book, place

    def _feed(self, stream: Stream, source: Source, book: Any, place: dict[str, Any], rules: Rules) -> Feed:
        source.ignore({topic for sink in rules.sinks for topic in sink.topics}, stream.rules_for)
        # What flags began has counted its readings without times, and must go on so.
        stamp_untimed = stream.source.stamps_untimed and place["book"] != ""
        alone = len(rules.streams) == 1 and not self.feeds
        feed = Feed(stream, source, book, self._voice(stream.book), place["backfilling"], stamp_untimed, alone)
        if place.get("afresh"):
            for key in list(book.notes):
                feed.alerts.forget(key, "its source has changed")
        feed.silence.began = place.get("began", time.time() if stream.backfill else 0.0)
        feed.alerts.reconcile()
        return feed

    def _open_sink(self, settings: SinkSettings, rules: Rules, undo: ExitStack) -> Sink:
        say = (lambda text: self.say(as_setting(text))) if rules.named else self.say
        sink = settings.open(Outlet(self.ledger, say, self.show, rules.named))
        undo.callback(sink.close)
        return sink

    def _pass_on_cursors(self, rules: Rules) -> None:
        """A new sink gets the events that wait for a removed one of its kind, as when an address has been mended."""
        handed, cursors = self.ledger.handed, [sink.cursor for sink in rules.sinks]
        for cursor in cursors:
            kind = cursor.split()[0]
            left = [number for name, number in handed.items() if name.split()[0] == kind and name not in cursors]
            if left:
                handed.setdefault(cursor, min(left))

    def _serve(self, rules: Rules, undo: ExitStack) -> "Server | None":
        if rules.serving is None:
            return None
        if self.server and self.server.address == (rules.serving.host, rules.serving.port):
            self.server.serving = rules.serving
            return self.server
        try:
            from streamtrack.adapters.live.server import Server
        except ModuleNotFoundError:
            raise InputError("metrics and the page need an extra: pip install 'streamtrack[live]'") from None
        server = Server(self, rules.serving)
        undo.callback(server.close)
        self.say(f"Serving metrics at {server.local_url}/metrics, and a page at {server.local_url}/")
        return server

    def _voice(self, name: str) -> Say:
        return (lambda text: self.say(f"{name}: {as_setting(text)}")) if name else self.say

    def _position(self) -> Any:
        if not self.rules.named:
            return self.feeds[0].position
        return self._places | {feed.stream.book: _place(feed) for feed in self.feeds}

    def _saved_places(self, database: Database, what: str) -> dict[str, Any]:
        """A rules file takes over a state of flags, for its first source of the same kind. Topics may change."""
        was = database.header.get("source", "")
        heirs = [stream for stream in self.rules.streams if _kind(_described(stream)) == _kind(was)]
        position = saved_position(database, what, lambda _: bool(heirs))
        if was == RULES_FILE == what:
            return dict(position)
        place = {"book": "", "position": position, "backfilling": False, "began": 0.0}
        return {heirs[0].book: place | {"identity": heirs[0].source.identity}} if heirs else {}

    def _close(self) -> None:
        for part in (self.server, *self.sinks.values(), *(feed.source for feed in self.feeds)):
            if part is not None:
                part.close()


def _place(feed: Feed) -> dict[str, Any]:
    facts = {"book": feed.book.name, "identity": feed.stream.source.identity, "began": feed.silence.began}
    return facts | {"position": feed.position, "backfilling": feed.backfilling}


def _described(stream: Stream) -> str:
    return f"{stream.source} read by `watch{' --time arrival' * stream.stamp}`"


def _kind(described: str) -> str:
    """Of a source as a state's header names it. Version 0.1.0 stored only that text, with the topics in it."""
    source, _, how = described.rpartition(" read by ")
    return f"{'MQTT' if source.startswith('MQTT topics') else source} {how}"
