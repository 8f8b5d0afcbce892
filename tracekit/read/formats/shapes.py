"""Tests on a JSON value that are cheap enough for every line of a log."""

from collections.abc import Collection

from tracekit.read.documents import Json
from tracekit.read.fields import STATE_KEYS


def has_no_state(keys: Collection[str]) -> bool:
    """Loggers add trace and span ids to events, so ids alone do not make a span."""
    return STATE_KEYS.isdisjoint(keys)


def first_in(value: Json, key: str, word: bytes) -> Json:
    """The first element of the list under the key. The list is not decoded unless the word occurs in the value."""
    nothing = Json(b"null", value.line)
    return next(value.each(key), nothing) if key in value.members and word in value.data else nothing
