"""Tables whose rows are a format's records, such as spans, and not events."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tracekit.read.formats import row_formats
from tracekit.read.formats.format import SHAPE_ERRORS, RowFormat, shape_fault
from tracekit.read.items import Item
from tracekit.read.projection import Projection


def row_format(header: Sequence[str], wanted: Projection) -> RowFormat | None:
    """A table is of events if the user named one of its columns as the state."""
    names = [name.strip() for name in header]
    if not wanted.state_keys.isdisjoint(names):
        return None
    return next((known for known in row_formats() if known.claims(names)), None)


def read_records(
    known: RowFormat, header: Sequence[str], rows: Iterable[Sequence[Any]], wanted: Projection
) -> Iterator[Item]:
    """Each row begins with its line."""
    names = [name.strip() for name in header]
    for line, *cells in rows:
        try:
            yield from known.read(dict(zip(names, cells, strict=True)), line, wanted)
        except SHAPE_ERRORS as error:
            yield shape_fault("row", error, line)
