"""Where each run's records lie, and which runs wait to be linted. It is on disk, so finished runs cost no memory.

A key is a trace id, or the run id of transition events.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from tracekit.servers.otlp.store import Address

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -8000;
CREATE TABLE parts (key, file, number, offset, size, whole, PRIMARY KEY (key, file, number, whole)) WITHOUT ROWID;
CREATE TABLE waiting (key UNIQUE, seen, has_spans, has_root, not_before DEFAULT 0, held DEFAULT 0);
CREATE TABLE correlations (key, kind, value, PRIMARY KEY (key, kind, value)) WITHOUT ROWID;
CREATE INDEX by_value ON correlations (value);
CREATE TABLE binding_keys (key, kind, PRIMARY KEY (key, kind)) WITHOUT ROWID;
CREATE TABLE binding_values (value PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE reported (finding PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE runs (run PRIMARY KEY, has_errors) WITHOUT ROWID;
"""
_WAIT = """
INSERT INTO waiting (key, seen, has_spans, has_root) VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET
seen = excluded.seen, has_spans = has_spans OR excluded.has_spans, has_root = has_root OR excluded.has_root,
not_before = 0, held = 0
"""
_DUE = "max(not_before, seen + iif(has_root OR NOT has_spans, :settle, :quiet))"
_KEYS = "key IN (SELECT value FROM json_each(:keys))"


class PendingKey(NamedTuple):
    seen: float
    due: float
    held: bool
    """It was linted, and waits only for a verdict on its ending."""


class RunIndex:
    def __init__(self, settle: float, quiet: float) -> None:
        self._times = {"settle": settle, "quiet": quiet}
        self._db = sqlite3.connect("", check_same_thread=False)  # With no name, it is a file that deletes itself.
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def add_spans(self, address: Address, traces: Mapping[str, bool], now: float) -> None:
        self._db.executemany("INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?, ?, 0)", ((t, *address) for t in traces))
        self._db.executemany(_WAIT, ((trace, now, True, has_root) for trace, has_root in traces.items()))

    def add_events(self, address: Address, run: str, now: float) -> None:
        self._db.execute("INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?, ?, 1)", (run, *address))
        self._db.execute(_WAIT, (run, now, False, False))

    def add_correlations(self, shared: Collection[tuple[str, str, str]], binding: Collection[tuple[str, str]]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO correlations VALUES (?, ?, ?)", shared)
        self._db.executemany("INSERT OR IGNORE INTO binding_keys VALUES (?, ?)", binding)
        bound = f"SELECT value FROM correlations JOIN binding_keys USING (key, kind) WHERE {_KEYS}"
        self._db.execute(
            f"INSERT OR IGNORE INTO binding_values {bound}", _keys({row[0] for row in (*shared, *binding)})
        )

    def due(self, now: float, most: int) -> dict[str, bool]:
        """The keys whose wait is over, and whether each is a trace that has ended and is joined to no other."""
        correlated = "SELECT 1 FROM correlations JOIN binding_values USING (value) WHERE correlations.key = waiting.key"
        query = f"SELECT key, has_root AND NOT EXISTS ({correlated}) FROM waiting WHERE {_DUE} <= :now LIMIT :most"
        return dict(self._db.execute(query, self._times | {"now": now, "most": most}))

    def correlated_keys(self, key: str) -> tuple[set[str], set[str]]:
        """All the keys that may be one run with this one, and the values that join them."""
        keys, values, unvisited = {key}, set[str](), [key]
        while unvisited:
            own = "SELECT value FROM correlations JOIN binding_values USING (value) WHERE key = ?"
            for value in {value for (value,) in self._db.execute(own, [unvisited.pop()])} - values:
                values.add(value)
                others = {
                    other for (other,) in self._db.execute("SELECT key FROM correlations WHERE value = ?", [value])
                }
                unvisited += others - keys
                keys |= others
        return keys, values

    def waiting(self, keys: Iterable[str]) -> list[PendingKey]:
        query = f"SELECT seen, {_DUE}, held FROM waiting WHERE {_KEYS}"
        return [PendingKey(*row) for row in self._db.execute(query, self._times | _keys(keys))]

    def postpone(self, keys: Iterable[str], until: float, held: bool) -> None:
        query = f"UPDATE waiting SET not_before = :until, held = held OR :held WHERE {_KEYS}"
        self._db.execute(query, {"until": until, "held": held, **_keys(keys)})

    def finish(self, keys: Iterable[str]) -> None:
        self._db.execute(f"DELETE FROM waiting WHERE {_KEYS}", _keys(keys))

    def parts(self, keys: Iterable[str]) -> dict[Address, bool]:
        """The messages with records of these keys, in order, and whether each is needed whole."""
        query = f"SELECT file, number, offset, size, max(whole) FROM parts WHERE {_KEYS} GROUP BY 1, 2 ORDER BY 1, 2"
        return {Address(*row[:4]): bool(row[4]) for row in self._db.execute(query, _keys(keys))}

    def add_if_new(self, finding: str) -> bool:
        return self._db.execute("INSERT OR IGNORE INTO reported VALUES (?)", [finding]).rowcount > 0

    def add_runs(self, runs: Iterable[str], with_errors: Iterable[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO runs VALUES (?, 0)", zip(runs))
        self._db.executemany("UPDATE runs SET has_errors = 1 WHERE run = ?", zip(with_errors))

    def totals(self) -> tuple[int, int]:
        """The runs that were checked, and those with errors."""
        runs, bad = self._db.execute("SELECT count(*), total(has_errors) FROM runs").fetchone()
        return runs, int(bad)


def _keys(keys: Iterable[str]) -> dict[str, str]:
    return {"keys": json.dumps(list(keys))}
