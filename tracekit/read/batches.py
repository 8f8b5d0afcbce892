"""Items gathered into frames. Small files share a frame, so that many of them cost no more than one large one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import polars as pl

from tracekit.frames import places_of
from tracekit.model import MILLISECOND
from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.read.event_lines import text_table, with_exact_values
from tracekit.read.items import LINK, SPAN_COLUMNS, Event, EventTable, Span, SpanTable, TranscriptRows, series_of
from tracekit.read.projection import Projection
from tracekit.read.span_events import unpacked
from tracekit.read.transcript_frame import TranscriptFrame
from tracekit.values import encode
from tracekit.wording import clipped

Kind = Literal["events", "spans", "steps"]  # Steps are read as events, and separated later.
_BATCH_ROWS = 50_000
_BATCH_TEXT = 32 << 20
# Python's objects are copied and freed much faster while they are still in the processor's cache.
_MAX_PENDING, _MAX_SINGLES = 600, 50


class Batch(NamedTuple):
    """Rows with their `file` and `line`, and a text column `@key` for each wanted key that any of them has."""

    kind: Kind
    rows: pl.DataFrame


class Batcher:
    def __init__(self, projection: Projection, diagnostics: ReadDiagnostics) -> None:
        self._projection = projection
        self._faults = diagnostics.faults
        self._spans, self._transcripts = _SpanFrame(projection), TranscriptFrame(projection)
        self._events: list[tuple[int, int | None, bytes]] = []
        self._event_keys: dict[str, None] = {}
        self._bytes = 0

    def add(self, item: Span | TranscriptRows | SpanTable | Event | EventTable, file: int) -> Iterable[Batch]:
        if isinstance(item, Span):
            if item.events:
                return [batch for each in unpacked(item, self._projection) for batch in self.add(each, file)]
            self._spans.add_one(item, file)
        elif isinstance(item, TranscriptRows):
            self._transcripts.add(item, file)
        elif isinstance(item, EventTable):
            return [*self.flush(), Batch("events", item.rows.with_columns(file=pl.lit(file, pl.UInt32)))]
        elif isinstance(item, Event):
            record, keys = item.record, self._projection.event_keys
            kept = record if self._projection.everything else {key: record[key] for key in record if key in keys}
            self._event_keys.update(dict.fromkeys(kept))
            self._events.append((file, item.line, encode(kept)))
        else:
            self._spans.add(item, file)
            self._bytes += sum(len(values[0] or "") * len(values) for values in item.values.values())
        rows = len(self._events) + len(self._spans) + self._transcripts.size
        full = rows >= _BATCH_ROWS or self._bytes + self._transcripts.bytes >= _BATCH_TEXT
        return list(self.flush()) if full else ()

    def flush(self) -> Iterator[Batch]:
        if self._events:
            yield from self._event_batches(self._events)
        if self._spans:
            yield Batch("spans", self._with_ends(_with_normalized_ids(self._spans.frame(), "trace", "id", "parent")))
        if self._transcripts.size:
            yield Batch("spans", self._with_ends(_with_normalized_ids(self._transcripts.frame(), "trace")))
            self._transcripts = TranscriptFrame(self._projection)
        self._spans, self._events, self._event_keys, self._bytes = _SpanFrame(self._projection), [], {}, 0

    def _with_ends(self, spans: pl.DataFrame) -> pl.DataFrame:
        """A span that ends before it starts is still a step. Less than a millisecond is the rounding of a clock."""
        end = pl.col("end")
        backwards = spans.filter("timed", end > 0, end <= pl.col("start") - MILLISECOND)
        for file, line, name in backwards.select("file", "line", "name").rows():
            self._faults.append(Unreadable(file, line, f"the span `{clipped(name, 40)}` ends before it starts"))
        return spans.with_columns(end=pl.when(end > 0).then(pl.max_horizontal(end, "start")))

    def _event_batches(self, events: list[tuple[int, int | None, bytes]]) -> Iterator[Batch]:
        files, lines, records = zip(*events, strict=True)
        # Events take the same reader as large files do, so that values are spelled alike in both.
        table = text_table(with_exact_values(b"\n".join(records)), self._event_keys)
        if table is not None:
            places = pl.DataFrame({"file": files, "line": lines}, {"file": pl.UInt32, "line": pl.UInt32})
            yield Batch("events", table.with_columns(places))
        elif len(events) == 1:
            self._faults.append(Unreadable(files[0], lines[0], "it holds a value that is too large or too deep"))
        else:
            yield from self._event_batches(events[: len(events) // 2])
            yield from self._event_batches(events[len(events) // 2 :])


class _SpanFrame:
    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._pending = SpanTable()
        self._singles: list[Span] = []
        self._pending_files: list[int] = []
        self._columns: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._rows: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._values: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._flushed = 0

    def __len__(self) -> int:
        return self._flushed + len(self._pending_files)

    def add_one(self, span: Span, file: int) -> None:
        self._singles.append(span)
        self._pending_files.append(file)
        if len(self._singles) >= _MAX_SINGLES:
            self._take_singles()
        if len(self._pending_files) >= _MAX_PENDING:
            self._flush()

    def _take_singles(self) -> None:
        if self._singles:
            self._pending.add(self._singles, self._projection)
            self._singles = []

    def add(self, spans: SpanTable, file: int) -> None:
        self._take_singles()
        self._pending.extend(spans)
        self._pending_files += [file] * (len(self._pending) - len(self._pending_files))
        if len(self._pending_files) >= _MAX_PENDING:
            self._flush()

    def _flush(self) -> None:
        self._take_singles()
        pending = self._pending
        pending.join_prefixed(self._projection)
        for name, dtype in SPAN_COLUMNS.items():
            self._columns[name].append(series_of(name, pending.columns[name], dtype))
        self._columns["file"].append(pl.Series("file", self._pending_files, pl.UInt32))
        for key, rows in pending.rows.items():
            self._rows[key].append(pl.Series(rows, dtype=pl.UInt32) + self._flushed)
            self._values[key].append(series_of("@" + key, pending.values[key], pl.String))
        self._flushed, self._pending, self._pending_files = len(self), SpanTable(), []

    def frame(self) -> pl.DataFrame:
        self._flush()
        frame = pl.DataFrame([pl.concat(parts, rechunk=True) for parts in self._columns.values()])
        attributes = [
            pl.concat(self._values[key], rechunk=True)[places_of(pl.concat(rows, rechunk=True), len(frame))]
            for key, rows in self._rows.items()
        ]
        return frame.with_columns(attributes)


def _with_normalized_ids(spans: pl.DataFrame, *ids: str) -> pl.DataFrame:
    return spans.with_columns(_normalized_id(spans[name]) for name in (*ids, "@" + LINK) if name in spans.columns)


def _normalized_id(ids: pl.Series) -> pl.Expr:
    """Lower-case hex, whichever way the id was written. An empty or zero id is none."""
    plain = pl.col(ids.name)
    if ids.str.contains("[^0-9a-f]").any():
        is_base64 = plain.str.contains("^(?:[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==)$")
        decoded = plain.str.decode("base64", strict=False).bin.encode("hex")
        is_hex = plain.str.contains("^(?:0x)?[0-9a-fA-F]{16,}$")
        lower = plain.str.strip_prefix("0x").str.to_lowercase()
        plain = pl.when(is_base64).then(decoded).when(is_hex).then(lower).otherwise(plain)
    return pl.when(~plain.is_in(["", "0" * 16, "0" * 32])).then(plain).alias(ids.name)
