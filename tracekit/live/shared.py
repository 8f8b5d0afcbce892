"""A guard's session whose run is in a store. Each thing that it does is one transaction, which first catches up."""

import contextlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping

from tracekit.errors import TracekitError
from tracekit.live.finding import Finding, Refused
from tracekit.live.record import Kind, line_of, parsed_line
from tracekit.live.recording import Json
from tracekit.live.replay import apply
from tracekit.live.run import Call
from tracekit.live.session import GuardSession
from tracekit.rules.machine import Machine
from tracekit.store import Store, StoreError

_LINES_PER_SNAPSHOT = 64


class _Lines:
    """What a transaction has written."""

    def __init__(self, shown: str, run: str) -> None:
        self.shown, self._run = shown, run
        self.new: list[bytes] = []

    def write(self, kind: Kind, at: int, keys: Mapping[str, object], *, sync: bool = False, retry: bool = True) -> None:
        self.new.append(line_of(self._run, kind, at, keys))


class SharedSession(GuardSession):
    def __init__(self, rules: Machine, name: str, store: Store, enforce: bool) -> None:
        self._store, self._lines = store, _Lines(store.shown, name)
        super().__init__(rules, name, self._lines, enforce)
        self._forget()

    def _forget(self) -> None:
        self._run, self._finished, self._id = None, False, 0
        self._last: tuple[int, bytes] | None = None
        """The latest line that it knows, with its number."""
        self._since_snapshot = 0

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        raised = None
        with self._lock:
            try:
                with self._store.transaction(creates=True) as database:
                    self._catch_up(database)
                    try:
                        yield
                    except (Refused, TracekitError) as error:  # These leave the run sound, and a refusal is recorded.
                        raised = error
                    self._save(database)
            except BaseException:
                self._forget()
                raise
            finally:
                self._lines.new.clear()
        if raised:
            raise raised

    def begin(self, call: Call, data: Mapping[str, Json], around: int | None = None) -> None:
        try:
            super().begin(call, data, around)
        except StoreError as error:
            message = f"Not recorded: cannot use {error.shown}: {error.cause}"
            finding = Finding(check="not-recorded", severity="error", run=self.name, message=message, help=error.fix)
            raise (Refused(finding, []) if self._enforce else error) from error

    def _to_settle(self) -> list[Call]:
        """No process can tell whether the one that began a step is still at it."""
        return self._running()

    def _catch_up(self, database: sqlite3.Connection) -> None:
        def lines_from(first: int) -> list[tuple[int, bytes]]:
            query = "SELECT lines.id, line FROM lines JOIN runs ON run = runs.id WHERE name = ? AND lines.id >= ?"
            return database.execute(query + " ORDER BY lines.id", (self.name, first)).fetchall()

        rows = lines_from(self._last[0]) if self._last else []
        if not rows or rows[0] != self._last:  # It is new here, or the run was pruned, or the file was replaced.
            self._forget()
            rows = lines_from(self._restore(database))
        for row in rows[bool(self._run) :]:
            try:
                self._apply(row[1])
            except (ValueError, KeyError, TypeError) as error:
                raise self._store.damaged(f"its line {row[0]} is damaged ({error})") from None
        self._last = rows[-1] if rows else None
        running = self._run.running if self._run else {}
        self._waiting = {each: None for each, call in running.items() if call.paused or call.cancelled}
        self._exported = len(self._run.findings) if self._run else 0

    def _apply(self, text: bytes) -> None:
        line = parsed_line(text)
        self._time, self._id = max(self._time, line.time), max(self._id, line.step_id)
        self._since_snapshot += 1
        run = self._run or self._started(line.time)
        if line.type == "workflow.completed":
            run.finish(line.time, line.limit)
            self._finished = True
        elif not self._finished:
            apply(run, line)

    def _restore(self, database: sqlite3.Connection) -> int:
        """Take the run from its snapshot, if one fits. Returns the number of the last line in that."""
        query = "SELECT fingerprint, line, state FROM snapshots JOIN runs ON run = runs.id WHERE name = ?"
        row = database.execute(query, [self.name]).fetchone()
        if row and row[0] == self._snapshots.fingerprint:
            with contextlib.suppress(Exception):  # Damaged bytes can raise anything, and the lines are still there.
                self._run, self._finished, self._id, time = self._snapshots.loads(zlib.decompress(row[2]))
                self._time = max(self._time, time)
                return int(row[1])
        return 0

    def _save(self, database: sqlite3.Connection) -> None:
        if not (new := self._lines.new):
            return
        upsert = "INSERT INTO runs (name, last_time) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET last_time = ?2"
        database.execute(upsert, (self.name, self._time))
        [(run,)] = database.execute("SELECT id FROM runs WHERE name = ?", [self.name])
        for line in new:
            number = database.execute("INSERT INTO lines (run, line) VALUES (?, ?)", (run, line)).lastrowid or 0
        self._last = number, line
        self._since_snapshot += len(new)
        if self._since_snapshot >= _LINES_PER_SNAPSHOT:
            state = zlib.compress(self._snapshots.dumps((self._run, self._finished, self._id, self._time)), 1)
            row = run, self._snapshots.fingerprint, number, state
            database.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?)", row)
            self._since_snapshot = 0
