"""What a format is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tracekit.read.documents import Json
from tracekit.read.items import Fault, Item
from tracekit.read.projection import Projection

# What reading a record of the wrong shape raises.
SHAPE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Format:
    """A kind of JSON value that stands by itself, such as one export request."""

    name: str
    claims: Callable[[Json], bool]
    read: Callable[[Json, Projection], Iterator[Item]]


@dataclass(frozen=True)
class Log:
    """A kind of JSON Lines file whose lines make sense only together, such as a session's log."""

    name: str
    claims: Callable[[Json], bool]
    """Asked of the file's first lines; one is enough."""
    read: Callable[[Iterator[Json]], Iterator[Item]]
    """Gets every line that is valid JSON."""


def item_or_fault(noun: str, line: int | None, read: Callable[..., Item], *arguments: Any) -> Item:
    """One record's item, or a fault that says why there is none."""
    try:
        return read(*arguments)
    except SHAPE_ERRORS as error:
        return shape_fault(noun, error, line)


def shape_fault(noun: str, error: Exception, line: int | None) -> Fault:
    if isinstance(error, KeyError):
        return Fault(f"this {noun} has no {error}", line)
    return Fault(f"this {noun} has a field of the wrong kind ({str(error)[:80]})", line)
