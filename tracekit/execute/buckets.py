"""Rows in parts that have whole runs. Spilled rows are sorted into buckets, of which any range can be read alone."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import polars as pl
from msgspec import Struct

from tracekit.execute.spill import SpillStore, all_columns, to_ipc
from tracekit.read.batches import Kind
from tracekit.steps.activities import run_code

BUCKETS = 4096
_ROWS_PER_PIECE = 8192
_SAMPLE_STEP = 101
# What checking costs at its peak: bytes for each row, and a multiple of the rows' own size. Measured on the corpora.
_ROW_BYTES, _COPIES = 80, 2

Rows = dict[Kind, pl.DataFrame]


def memory_needed(rows: pl.DataFrame) -> int:
    return len(rows) * _ROW_BYTES + int(rows.estimated_size()) * _COPIES


def run_hashes(rows: pl.DataFrame, kind: Kind, files: pl.Series) -> pl.Series:
    """A hash of each row's trace or run, or of its file if it has neither. It decides the row's bucket."""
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
    sizes: pl.DataFrame
    """The `bytes` of memory that checking each `bucket` needs."""


def write_chunk(store: SpillStore, name: str, kind: Kind, rows: pl.DataFrame, hashes: pl.Series) -> Chunk:
    """The rows of a bucket keep their order."""
    buckets = (hashes % BUCKETS).cast(pl.UInt16).alias("bucket")
    # With so few buckets, grouping takes a third of the time of a stable sort.
    groups = buckets.to_frame().with_row_index("row").group_by("bucket").agg("row").sort("bucket")
    ordered = store.stored(rows).with_columns(buckets)[groups["row"].explode()]
    slices = list(ordered.iter_slices(_ROWS_PER_PIECE))
    blobs = list(map(to_ipc, slices))
    store.put(name, b"".join(blobs))
    offsets = pairwise(accumulate(map(len, blobs), initial=0))
    pieces = [(each["bucket"][0], each["bucket"][-1], *offset) for each, offset in zip(slices, offsets, strict=True)]
    sizes = groups.select("bucket", bytes=pl.col("row").list.len() * (memory_needed(rows) / len(rows)))
    return Chunk(kind, name, rows.schema, pieces, sizes)


class Partition(Struct, frozen=True):
    """A range of buckets, and the pieces of chunks that hold its rows."""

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
        return {kind: concatenated(frames) for kind, frames in found.items()}


def concatenated(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal", rechunk=True)


def split_by_run(frames: list[pl.DataFrame], count: int) -> list[list[pl.DataFrame]]:
    """Empties a list of events, and gives them in parts that have whole runs.

    Runs are numbered as they are met, so most frames lie in one range of numbers, and are not copied.
    """
    codes = [each["run"].to_physical().fill_null(0) for each in frames]
    sample = pl.concat(each.gather_every(min(_SAMPLE_STEP, len(each) // 8 + 1)) for each in codes).sort()
    cuts = sorted({0, *sample.gather_every(len(sample) // count + 1)[1:], 2**32 - 1})
    parts: list[list[pl.DataFrame]] = []
    for start, end in pairwise(cuts):
        inside = (own.is_between(start, end, closed="left") for own in codes)
        parts.append([each.filter(rows) for each, rows in zip(frames, inside, strict=True) if rows.any()])
    frames.clear()
    return list(filter(None, parts))


def sorted_by_run(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Empties the list, so that only one copy is left."""
    events = concatenated(frames)
    frames.clear()
    return events[events.select(run_code).to_series().arg_sort()]


def split_by_trace(frames: list[pl.DataFrame], count: int, files: pl.Series) -> list[pl.DataFrame]:
    """Empties a list of spans, and gives them in parts that have whole traces."""
    spans = concatenated(frames)
    frames.clear()
    part = run_hashes(spans, "spans", files) % count
    return [spans.filter(part == number) for number in part.unique().sort()]


def partitions(store: SpillStore, chunks: Sequence[Chunk], max_bytes: float, min_count: int) -> Iterator[Partition]:
    """Each needs about `max_bytes` at most, unless one bucket needs more by itself."""
    sizes = pl.concat(chunk.sizes for chunk in chunks).group_by("bucket").sum().sort("bucket")
    size = max(1.0, min(max_bytes, float(sizes["bytes"].sum()) / min_count))
    nth = (pl.col("bytes").cum_sum() - pl.col("bytes")) // size
    bucket = pl.col("bucket")
    for _, first, last in sizes.group_by(nth, maintain_order=True).agg(first=bucket.min(), last=bucket.max()).rows():
        own = ((chunk, [each for each in chunk.pieces if each[0] <= last and each[1] >= first]) for chunk in chunks)
        parts = [chunk._replace(pieces=pieces, sizes=sizes.clear()) for chunk, pieces in own if pieces]
        yield Partition(store, first, last, parts)
