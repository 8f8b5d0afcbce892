"""The names and constants that every layer shares."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "off"]
Outcome = Literal["failed", "paused", "succeeded", "unfinished"]

STATUSES = ("ok", "error", "interrupted")
# A run's outcome is the first of these that fits any of its last steps.
OUTCOMES: tuple[Outcome, ...] = ("failed", "paused", "succeeded", "unfinished")
# When several levels show equally many declared states, the first wins.
LEVELS = ("events", "nodes", "tools", "agents", "loop", "spans")
LOOP_STATES = ("Idle", "Reasoning", "Action", "Waiting", "Failed", "Completion")
EVENT_FIELDS = ("run", "state", "time", "from", "to", "end", "duration", "status", "actor", "event", "seq", "lifecycle")

RECORD_KEY, RECORD_VERSION = "tracekit_record", 1  # On every line that a guard writes.

MILLISECOND = 10**6
SECOND = 10**9


class Place(NamedTuple):
    """A line of a file. Rules given as Python values or flags have no line."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file
