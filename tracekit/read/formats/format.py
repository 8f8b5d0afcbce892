"""What a format is, and what formats share to claim and read a record."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from msgspec import Struct

from tracekit.read.documents import Json, Line
from tracekit.read.fields import STATE_KEYS
from tracekit.read.items import Fault, Item
from tracekit.read.projection import Projection

Record = Mapping[str, Any]
# What reading a record of the wrong shape raises.
SHAPE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
_NOTHING = Json(b"null", 0)


class Format(Struct, frozen=True):
    """A kind of JSON value that stands by itself, such as one export request."""

    name: str
    claims: Callable[[Json], bool]
    read: Callable[[Json, Projection], Iterator[Item]]


class RowFormat(Struct, frozen=True):
    """A kind of table, in any container. A row's cells are typed values, or text."""

    name: str
    claims: Callable[[Collection[str]], bool]
    """Asked of the columns' names."""
    read: Callable[[Record, int, Projection], Iterator[Item]]
    """Gets a row and its line."""


class Log(Struct, frozen=True):
    """A kind of JSON Lines file whose lines make sense only together, such as a session's log."""

    name: str
    claims: Callable[[Json], bool]
    """Asked of the file's first lines; one is enough."""
    read: Callable[[Iterator[Line], Projection], Iterator[Item]]
    """Gets every line that is a JSON object."""
    shape: Callable[[Projection], type]
    """The type that each line's `value` is decoded as. It names only what is needed, and must take any object."""


def item_or_fault(noun: str, line: int | None, read: Callable[..., Item], *arguments: Any) -> Item:
    try:
        return read(*arguments)
    except SHAPE_ERRORS as error:
        return shape_fault(noun, error, line)


def shape_fault(noun: str, error: Exception, line: int | None) -> Fault:
    if isinstance(error, KeyError):
        return Fault(f"this {noun} has no {error}", line)
    return Fault(f"this {noun} has a field of the wrong kind ({str(error)[:80]})", line)


def has_no_state(keys: Collection[str]) -> bool:
    """Loggers add trace and span ids to events, so ids alone do not make a span."""
    return STATE_KEYS.isdisjoint(keys)


def first_in(value: Json, key: str, word: bytes = b"") -> Json:
    """The first element of the list under the key. The list is not decoded unless the word occurs in the value."""
    is_list = key in value.members and memoryview(value.members[key])[0] == ord("[")
    return next(value.each(key), _NOTHING) if is_list and word in value.data else _NOTHING


def any_of(record: Record, *keys: str) -> Any:
    """The first value that is not empty."""
    return next(filter(None, map(record.get, keys)), None)
