"""A SQLite file that holds the lines of guards' records, for processes to share.

It keeps SQLite's rollback journal, so it is one file whenever nobody writes, and can be copied or read from anywhere.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tracekit.errors import TracekitError

STORE_VERSION = 1
MAGIC, APPLICATION_ID = b"SQLite format 3\0", b"tkit"
WAIT_SECONDS = 5.0
_TABLES = [
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, last_time INTEGER NOT NULL)",
    "CREATE TABLE lines (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, line BLOB NOT NULL)",
    "CREATE INDEX lines_of_run ON lines (run, id)",
    # Only a cache: the state of a run up to a line, for one set of rules and one build of tracekit.
    "CREATE TABLE snapshots (run INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, line INTEGER NOT NULL, state BLOB)",
    f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}",
    f"PRAGMA user_version = {STORE_VERSION}",
]
# Made on first use: what a hook remembers of a run, besides its lines.
NOTES_TABLE = "CREATE TABLE IF NOT EXISTS notes (run TEXT PRIMARY KEY, notes BLOB NOT NULL)"
_FIXES = {
    "SQLITE_BUSY": "another process holds it; try again, or end that process",
    "SQLITE_FULL": "make room on its disk",
    "SQLITE_CANTOPEN": "check its path, and that you may write to its folder",
    "SQLITE_READONLY": "check that you may write to it and to its folder",
}
_LINES_AT_ONCE = 2000


class StoreError(TracekitError):
    def __init__(self, shown: str, cause: str, fix: str) -> None:
        super().__init__(f"{shown}: cannot use the store: {cause}; {fix}")
        self.shown, self.cause, self.fix = shown, cause, fix

    def __reduce__(self) -> tuple[type["StoreError"], tuple[str, str, str]]:
        return StoreError, (self.shown, self.cause, self.fix)


def is_store(head: bytes) -> bool:
    return head.startswith(MAGIC) and head[68:72] == APPLICATION_ID


class Store:
    """Each transaction opens the file anew, so a store may be moved or deleted between two, and a process may fork."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.shown, self._path = os.fspath(path), Path(path).expanduser().absolute()

    def damaged(self, cause: object) -> StoreError:
        return StoreError(self.shown, str(cause), "restore it from a copy, or move it away to start afresh")

    @contextmanager
    def transaction(self, *, writes: bool = True, creates: bool = False) -> Iterator[sqlite3.Connection]:
        """Only one process at a time is inside one that `writes`. An exception takes back all that it wrote."""
        with self._connection(creates) as database:
            database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            self._require_format(database, creates)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connection(self, creates: bool) -> Iterator[sqlite3.Connection]:
        if creates:
            with suppress(OSError):  # It may hold private text, and SQLite would let everyone read it.
                self._path.touch(0o600, exist_ok=False)
        try:
            address = f"{self._path.as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, WAIT_SECONDS, isolation_level=None, uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            fix = next((fix for code, fix in _FIXES.items() if name.startswith(code)), None)
            raise (StoreError(self.shown, str(error), fix) if fix else self.damaged(error)) from None

    def _require_format(self, database: sqlite3.Connection, creates: bool) -> None:
        [(application,)], [(version,)] = (
            database.execute(f"PRAGMA {each}") for each in ("application_id", "user_version")
        )
        if application == int.from_bytes(APPLICATION_ID):
            if version != STORE_VERSION:
                cause = f"it is of format {version}, and this tracekit reads {STORE_VERSION}"
                raise StoreError(self.shown, cause, "upgrade tracekit")
        elif creates and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _TABLES:
                database.execute(statement)
        else:
            raise StoreError(self.shown, "no guard made this database", "name another file")

    def all_lines(self) -> Iterator[bytes]:
        """In blocks, each from a short transaction, so that reading holds up no guard."""
        last, query = 0, "SELECT id, CAST(line AS BLOB) FROM lines WHERE id > ? ORDER BY id LIMIT ?"
        while True:
            with self.transaction(writes=False) as database:
                rows = database.execute(query, (last, _LINES_AT_ONCE)).fetchall()
            if not rows:
                return
            last = rows[-1][0]
            yield b"".join(line + b"\n" for _, line in rows)

    def prune(self, before: int) -> tuple[int, int]:
        """Delete the runs with no line since a time. Returns how many were deleted, and how many are left."""
        with self.transaction() as database:
            for table in ("lines", "snapshots"):
                database.execute(
                    f"DELETE FROM {table} WHERE run IN (SELECT id FROM runs WHERE last_time < ?)", [before]
                )
            deleted = database.execute("DELETE FROM runs WHERE last_time < ?", [before]).rowcount
            database.execute(NOTES_TABLE)
            database.execute("DELETE FROM notes WHERE run NOT IN (SELECT name FROM runs)")
            [(left,)] = database.execute("SELECT count(*) FROM runs")
        if deleted:
            with self._connection(creates=False) as database:
                database.execute("VACUUM")  # Otherwise the deleted text would stay in the file.
        return deleted, left
