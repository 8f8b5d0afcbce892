"""An agent's session as a run in a store. One event is one transaction."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping

import msgspec

from tracekit.live.recording import Json
from tracekit.live.run import Call
from tracekit.live.session import is_once_only
from tracekit.live.shared import SharedSession
from tracekit.store import NOTES_TABLE


class Notes(msgspec.Struct):
    """What a hook remembers of a session, besides its steps."""

    rules: str = ""
    """The rule file whose hook keeps this run."""
    refused_stops: int = 0
    abandoned: list[str] = []
    """The ids of the calls that were given up since the latest call began. Their ends may still come."""
    ended: list[str] = []
    """The ids of the latest calls that ended."""


class HookSession(SharedSession):
    _database: sqlite3.Connection | None = None
    _is_held = False

    @contextlib.contextmanager
    def held(self) -> Iterator[Notes]:
        with super()._locked():
            database = self._database
            assert database
            database.execute(NOTES_TABLE)
            row = database.execute("SELECT notes FROM notes WHERE run = ?", [self.name]).fetchone()
            try:
                notes = msgspec.json.decode(row[0], type=Notes) if row else Notes()
            except (ValueError, TypeError) as error:
                raise self._store.damaged(error) from None
            self._is_held = True
            try:
                yield notes
            finally:
                self._is_held = False
            if (text := msgspec.json.encode(notes)) != (row and row[0]):
                database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (self.name, text))

    def _locked(self) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        return contextlib.nullcontext() if self._is_held else super()._locked()

    def _catch_up(self, database: sqlite3.Connection) -> None:
        self._database = database
        super()._catch_up(database)

    def open_calls(self, call_id: str | None = None) -> list[Call]:
        return [call for call in self._running() if call_id in (None, call.caller_id)]

    def record(self, call: Call, data: Mapping[str, Json]) -> None:
        """Begin a step that is not to be refused, or no longer can be."""
        self._enforce = False
        try:
            self.begin(call, data)
        finally:
            self._enforce = True

    def abandon(self, actor: str) -> list[str]:
        """Fail the actor's calls whose end never came. A once-only one may have taken effect, so it stays open."""
        calls = [call for call in self._running() if call.actor == actor and not is_once_only(call)]
        for call in calls:
            self.end(call.id, True, {}, None, None)
        return [str(call.caller_id) for call in calls]
