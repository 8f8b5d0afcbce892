"""What a format yields."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import polars as pl
from msgspec import Struct, field

from tracekit.frames import Dtype
from tracekit.read.projection import Projection
from tracekit.values import as_text, well_formed

EXCEPTION_KEYS = frozenset({"exception.type", "exception.message", "exception.escaped"})
MODEL_CALL = "chat"  # The name of the span that a transcript gives for a reply.
LINK = "tracekit.link"
IS_SPAN_EVENT = "tracekit.span_event"
EVENT_BODY = "tracekit.event_body"


class SpanEvent(Struct, frozen=True):
    name: str
    time: int
    attributes: Mapping[str, Any]


class Span(Struct, kw_only=True):
    trace: str
    """If it is empty the file is the trace, and if it begins with # it is an id only within its file."""
    id: str
    parent: str | None = None
    name: str
    start: int
    """Nanoseconds since 1970."""
    end: int | None
    timed: bool = True
    """If not, `start` and `end` only give an order, and should lie 10 ms or more apart."""
    failed: bool = False
    attributes: Mapping[str, Any] = {}
    resource: Mapping[str, Any] = {}
    events: Sequence[SpanEvent] = ()
    line: int | None = None


class Event(Struct, frozen=True):
    record: Mapping[str, Any]
    line: int | None
    local: bool = False
    """Its `run` tells runs apart only within its file."""


class EventTable(Struct, frozen=True):
    """Many events at once: a `line` column, and a text column `@key` for each wanted key."""

    rows: pl.DataFrame


class Fault(Struct, frozen=True):
    cause: str
    line: int | None


INCOMPLETE = "incomplete input: "
"""Begins the cause of a fault that is a missing part. A converted table keeps only a fault's text."""


def incomplete(cause: str, line: int | None) -> Fault:
    return Fault(INCOMPLETE + cause, line)


class ExportPage(Struct, frozen=True):
    """One part of an export whose other parts may be in other files."""

    series: tuple[str, str]
    cause: str | None = None
    """What to report if the series is not whole. Without a `total`, a page that has none completes its series."""
    line: int | None = None
    part: str = ""
    size: int = 0
    total: int = 0
    """What the sizes of the series' distinct parts add up to, if the export says so."""


class Skipped(NamedTuple):
    """Something that is no part of any run. `keys` are a record's, to say what was seen."""

    noun: str
    why: str
    number: int = 1
    keys: tuple[str, ...] = ()
    like_trace: bool = False
    error: Fault | None = None
    """What it means if it stands among traces, since it may be a server's error."""


SPAN_COLUMNS = {
    "trace": pl.String,
    "id": pl.String,
    "parent": pl.String,
    "name": pl.String,
    "start": pl.Int64,
    "end": pl.Int64,
    "timed": pl.Boolean,
    "failed": pl.Boolean,
    "line": pl.UInt32,
}


def series_of(name: str, values: Sequence[Any], dtype: Dtype) -> pl.Series:
    """A text may hold half of a surrogate pair, which Polars refuses."""
    try:
        return pl.Series(name, values, dtype)
    except UnicodeEncodeError:
        return pl.Series(name, well_formed(values), dtype)


TRANSCRIPT_COLUMNS = {name: dtype for name, dtype in SPAN_COLUMNS.items() if name not in ("trace", "timed")}


class RowKind(NamedTuple):
    """Spans with the same attributes. Those of a lower rank come first."""

    rank: int
    keys: tuple[str, ...]


class TranscriptRows(Struct, frozen=True):
    """The spans of one transcript. A row has the `TRANSCRIPT_COLUMNS`, then a value or None for each key of its kind.

    Its start and end are positions in `times`. A value that is `bytes` is JSON that has not been decoded.
    """

    trace: str
    times: list[object]
    """As they were written."""
    rows: dict[RowKind, list[tuple[Any, ...]]]


class SpanTable(Struct):
    """Many spans at once, by column. An attribute has the rows that hold it, and their values."""

    columns: dict[str, list[Any]] = field(default_factory=lambda: {name: [] for name in SPAN_COLUMNS})
    rows: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    values: defaultdict[str, list[str | None]] = field(default_factory=lambda: defaultdict(list))

    def __len__(self) -> int:
        return len(self.columns["trace"])

    def add(self, spans: Sequence[Span], projection: Projection) -> None:
        keys_of, named, rows, values = projection.keys_of_span, projection.named, self.rows, self.values
        for row, span in enumerate(spans, len(self)):
            attributes = span.attributes
            if span.resource and not named.isdisjoint(span.resource):
                attributes = {key: span.resource[key] for key in named if key in span.resource} | dict(attributes)
            for key in filter(keys_of(span.name).__contains__, attributes):
                rows[key].append(row)
                values[key].append(value if type(value := attributes[key]) is str else as_text(value))
        for name, column in self.columns.items():
            column += map(attrgetter(name), spans)

    def extend(self, other: "SpanTable") -> None:
        offset = len(self)
        for name, column in self.columns.items():
            column += other.columns[name]
        for key, rows in other.rows.items():
            self.rows[key] += [row + offset for row in rows]
            self.values[key] += other.values[key]

    def join_prefixed(self, projection: Projection) -> None:
        """A list that was flattened has keys for each element, which would be thousands of columns."""
        for prefix in projection.prefixes:
            joined: defaultdict[int, dict[str, str | None]] = defaultdict(dict)
            for key in [key for key in self.rows if key.startswith(prefix)]:
                for row, value in zip(self.rows[key], self.values[key], strict=True):
                    joined[row][key.removeprefix(prefix)] = value
                if key not in projection.attributes and key not in projection.named:
                    del self.rows[key], self.values[key]
            if joined:
                self.rows[prefix + "*"], self.values[prefix + "*"] = list(joined), list(map(as_text, joined.values()))


Item = Span | TranscriptRows | SpanTable | Event | EventTable | Fault | Skipped | ExportPage
