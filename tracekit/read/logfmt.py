"""Log lines of `key=value` pairs."""

import re
from contextlib import suppress

import msgspec

from tracekit.encoding import decode_text
from tracekit.read.fields import spellings
from tracekit.read.items import Event, Fault
from tracekit.read.projection import Projection

_PAIR = re.compile(r'(?<!\S)(?:([\w@][\w.:-]*+)=)?("(?:[^"\\]++|\\.)*+"?|\S*+)')
_CLOSED_QUOTE = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_LEADING_TIME = re.compile(r"\[?(\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)")
_TIME_KEYS = frozenset(spellings("time"))
_TIME_OR_RUN_KEYS = _TIME_KEYS.union(spellings("run"))


def paired_event(line: bytes, number: int, wanted: Projection) -> Event | Fault | None:
    """None for other text. Prose has a `state=open` too, so an event also needs a run, a time or a named key."""
    text = decode_text(line, final=True)
    pairs = {found[1]: found[2] for found in _PAIR.finditer(text) if found[1]}
    record = {key: _unquoted(value) for key, value in pairs.items()}
    if len(record) < 2 or not wanted.is_event(record):
        return None
    if "issue_id" in record:
        # An orchestrator's `session_id` changes with each turn of its work on one issue.
        record.setdefault("run_id", record["issue_id"])
    if _TIME_OR_RUN_KEYS.isdisjoint(record) and wanted.named.isdisjoint(record):
        return None
    if any(value.startswith('"') and not _CLOSED_QUOTE.fullmatch(value) for value in pairs.values()):
        return Fault("the line is cut off inside a quoted value", number)
    if _TIME_KEYS.isdisjoint(record) and (time := _LEADING_TIME.match(text)):
        record["timestamp"] = time[1]
    return Event(record, number)


def _unquoted(value: str) -> str:
    if not value.startswith('"'):
        return value
    with suppress(ValueError):
        return msgspec.json.decode(value, type=str)
    return value[1:-1]
