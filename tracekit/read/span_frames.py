"""Spans gathered into one frame."""

from collections import defaultdict
from typing import Any

import polars as pl

from tracekit.frames import Dtype, places_of
from tracekit.read.items import SPAN_COLUMNS, Span, SpanTable
from tracekit.read.projection import Projection
from tracekit.values import well_formed

# Python's objects are copied and freed much faster while they are still in the processor's cache.
_MAX_PENDING = 2000


class SpanFrame:
    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._pending = SpanTable()
        self._pending_files: list[int] = []
        self._columns: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._rows: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._values: defaultdict[str, list[pl.Series]] = defaultdict(list)
        self._flushed = 0

    def __len__(self) -> int:
        return self._flushed + len(self._pending_files)

    def add(self, spans: Span | SpanTable, file: int) -> None:
        if isinstance(spans, Span):
            self._pending.add(spans, self._projection)
        else:
            self._pending.extend(spans)
        self._pending_files += [file] * (len(self._pending) - len(self._pending_files))
        if len(self._pending_files) >= _MAX_PENDING:
            self._flush()

    def _flush(self) -> None:
        pending = self._pending
        for name, dtype in SPAN_COLUMNS.items():
            self._columns[name].append(_series(name, pending.columns[name], dtype))
        self._columns["file"].append(pl.Series("file", self._pending_files, pl.UInt32))
        for key, rows in pending.rows.items():
            self._rows[key].append(pl.Series(rows, dtype=pl.UInt32) + self._flushed)
            self._values[key].append(_series("@" + key, pending.values[key], pl.String))
        self._flushed, self._pending, self._pending_files = len(self), SpanTable(), []

    def frame(self) -> pl.DataFrame:
        self._flush()
        frame = pl.DataFrame([pl.concat(parts, rechunk=True) for parts in self._columns.values()])
        attributes = [
            pl.concat(self._values[key], rechunk=True).gather(places_of(pl.concat(rows, rechunk=True), len(frame)))
            for key, rows in self._rows.items()
        ]
        end = pl.col("end")
        return frame.with_columns(
            *attributes,
            *(_normalized_id(frame[name]) for name in ("trace", "id", "parent")),
            end=pl.when(end > 0).then(pl.max_horizontal(end, "start")),
        )


def _series(name: str, values: list[Any], dtype: Dtype) -> pl.Series:
    try:
        return pl.Series(name, values, dtype)
    except UnicodeEncodeError:
        return pl.Series(name, well_formed(values), dtype)


def _normalized_id(ids: pl.Series) -> pl.Expr:
    """Lower-case hex, whichever way the id was written. An empty or zero id is none."""
    plain = pl.col(ids.name)
    if ids.str.contains("[^0-9a-f]").any():
        is_base64 = plain.str.contains("^(?:[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==)$")
        decoded = plain.str.decode("base64", strict=False).bin.encode("hex")
        is_hex = plain.str.contains("^(?:0x)?[0-9a-fA-F]{16,}$")
        plain = (
            pl.when(is_base64)
            .then(decoded)
            .when(is_hex)
            .then(plain.str.strip_prefix("0x").str.to_lowercase())
            .otherwise(plain)
        )
    return pl.when(~plain.is_in(["", "0" * 16, "0" * 32])).then(plain).alias(ids.name)
