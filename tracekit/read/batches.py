"""Items gathered into frames. Small files share a frame, so that many of them cost no more than one large one."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import polars as pl

from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.read.event_lines import text_table, with_exact_values
from tracekit.read.items import Event, EventTable, Span, SpanTable
from tracekit.read.projection import Projection
from tracekit.read.span_events import unpacked
from tracekit.read.span_frames import SpanFrame
from tracekit.values import encode

Kind = Literal["events", "spans", "steps"]  # Steps are read as events, and separated later.
_BATCH_ROWS = 50_000
_BATCH_TEXT = 32 << 20


class Batch(NamedTuple):
    """Rows with their `file` and `line`, and a text column `@key` for each wanted key that any of them has."""

    kind: Kind
    rows: pl.DataFrame


class Batcher:
    def __init__(self, projection: Projection, diagnostics: ReadDiagnostics) -> None:
        self._projection = projection
        self._diagnostics = diagnostics
        self._spans = SpanFrame(projection)
        self._events: list[tuple[int, int | None, bytes]] = []
        self._event_keys: dict[str, None] = {}
        self._bytes = 0

    def add(self, item: Span | SpanTable | Event | EventTable, file: int) -> Iterable[Batch]:
        if isinstance(item, Span) and item.events:
            return [batch for each in unpacked(item, self._projection) for batch in self.add(each, file)]
        if isinstance(item, EventTable):
            return [*self.flush(), Batch("events", item.rows.with_columns(file=pl.lit(file, pl.UInt32)))]
        if isinstance(item, Event):
            record, keys = item.record, self._projection.event_keys
            kept = record if self._projection.everything else {key: record[key] for key in record if key in keys}
            self._event_keys.update(dict.fromkeys(kept))
            self._events.append((file, item.line, encode(kept)))
        else:
            self._spans.add(item, file)
            if isinstance(item, SpanTable):
                self._bytes += sum(len(values[0] or "") * len(values) for values in item.values.values())
        full = len(self._events) + len(self._spans) >= _BATCH_ROWS or self._bytes >= _BATCH_TEXT
        return list(self.flush()) if full else ()

    def flush(self) -> Iterator[Batch]:
        if self._events:
            yield from self._event_batches(self._events)
        if self._spans:
            yield Batch("spans", self._spans.frame())
        self._spans, self._events, self._event_keys, self._bytes = SpanFrame(self._projection), [], {}, 0

    def _event_batches(self, events: list[tuple[int, int | None, bytes]]) -> Iterator[Batch]:
        files, lines, records = zip(*events, strict=True)
        # Events take the same reader as large files do, so that values are spelled alike in both.
        table = text_table(with_exact_values(b"\n".join(records)), self._event_keys)
        if table is not None:
            yield Batch(
                "events",
                table.with_columns(file=pl.Series(files, dtype=pl.UInt32), line=pl.Series(lines, dtype=pl.UInt32)),
            )
        elif len(events) == 1:
            self._diagnostics.faults.append(
                Unreadable(files[0], lines[0], "it holds a value that is too large or too deep")
            )
        else:
            yield from self._event_batches(events[: len(events) // 2])
            yield from self._event_batches(events[len(events) // 2 :])
