"""Rows on a shelf, sorted into buckets by their run, so that any stretch of buckets can be read by itself."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import polars as pl

from tracekit.execute.spill import SpillStore, all_columns, to_ipc
from tracekit.read.batches import Kind

BUCKETS = 4096
_ROWS_IN_A_PIECE = 8192
# What checking costs at its peak: bytes for each row, and a multiple of the rows' own size. Measured on the corpora.
_ROW_BYTES, _COPIES = 80, 2

Rows = dict[Kind, pl.DataFrame]


def weight(rows: pl.DataFrame) -> int:
    return len(rows) * _ROW_BYTES + int(rows.estimated_size()) * _COPIES


def homes(rows: pl.DataFrame, kind: Kind, files: pl.Series) -> pl.Series:
    """A hash of the name that each row's run has, unless its trace is tied to another."""
    column = "trace" if kind == "spans" else "run"
    if kind != "spans" and column in rows.columns and not rows[column].has_nulls():
        return rows[column].cast(pl.String).hash()
    file = files.gather(rows["source" if kind == "steps" else "file"])
    if column not in rows.columns:
        return file.hash()
    own = rows[column].cast(pl.String)
    if kind == "spans" and (is_local := own.str.starts_with("#")).any():
        own = (file + own).zip_with(is_local.fill_null(False), own)
    return (own.fill_null(file) if own.has_nulls() else own).hash()


class Chunk(NamedTuple):
    """One file, made of pieces that can each be read alone."""

    kind: Kind
    name: str
    schema: pl.Schema
    pieces: list[tuple[int, int, int, int]]
    """The first and last bucket of each, and where its bytes start and end."""
    weights: pl.DataFrame
    """The `weight` of each `bucket`."""


def write_chunk(store: SpillStore, name: str, kind: Kind, rows: pl.DataFrame, home: pl.Series) -> Chunk:
    """The rows of a bucket keep their order."""
    buckets = (home % BUCKETS).cast(pl.UInt16).alias("bucket")
    ordered = store.stored(rows).with_columns(buckets)[buckets.arg_sort()]
    slices = list(ordered.iter_slices(_ROWS_IN_A_PIECE))
    blobs = list(map(to_ipc, slices))
    store.put(name, b"".join(blobs))
    places = pairwise(accumulate(map(len, blobs), initial=0))
    pieces = [(each["bucket"][0], each["bucket"][-1], *place) for each, place in zip(slices, places, strict=True)]
    weights = buckets.value_counts().select("bucket", weight=pl.col("count") * (weight(rows) / len(rows)))
    return Chunk(kind, name, rows.schema, pieces, weights)


class Partition(NamedTuple):
    """A stretch of buckets, and the pieces that hold some of it."""

    store: SpillStore
    first: int
    last: int
    chunks: list[Chunk]

    def rows(self) -> Rows:
        found: dict[Kind, list[pl.DataFrame]] = {}
        for chunk in self.chunks:
            start = chunk.pieces[0][2]
            data = self.store.get(chunk.name, start, chunk.pieces[-1][3])
            rows = pl.concat(pl.read_ipc(data[begin - start : end - start]) for *_, begin, end in chunk.pieces)
            rows = rows.filter(pl.col("bucket").is_between(self.first, self.last))
            if len(rows):
                found.setdefault(chunk.kind, []).append(rows.select(all_columns(rows.schema, chunk.schema)))
        return {kind: joined(frames) for kind, frames in found.items()}


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal", rechunk=True)


def partitions(store: SpillStore, chunks: Sequence[Chunk], most: float, fewest: int = 1) -> Iterator[Partition]:
    """Each weighs about `most` at most, unless one bucket is heavier by itself."""
    if not chunks:
        return
    weights = pl.concat(chunk.weights for chunk in chunks).group_by("bucket").sum().sort("bucket")
    size = max(1.0, min(most, float(weights["weight"].sum()) / fewest))
    nth = (pl.col("weight").cum_sum() - pl.col("weight")) // size
    bucket = pl.col("bucket")
    for _, first, last in weights.group_by(nth, maintain_order=True).agg(first=bucket.min(), last=bucket.max()).rows():
        own = ((chunk, [each for each in chunk.pieces if each[0] <= last and each[1] >= first]) for chunk in chunks)
        parts = [chunk._replace(pieces=pieces, weights=weights.clear()) for chunk, pieces in own if pieces]
        yield Partition(store, first, last, parts)
