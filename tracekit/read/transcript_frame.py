"""Many transcripts gathered into one frame, where their times are parsed and their JSON is decoded together."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from types import NoneType
from typing import Any

import polars as pl

from tracekit.read.documents import COMPACT_OBJECT, NEEDLESS_ESCAPE, text_of_json
from tracekit.read.items import TRANSCRIPT_COLUMNS, RowKind, TranscriptRows, series_of
from tracekit.read.projection import Projection
from tracekit.read.times import parse_times
from tracekit.values import as_text, encode

_EARLIEST, _LATEST = 10**18, 4 * 10**18  # 2001 and 2096. What lies outside is a placeholder.
_TIMED_GAP, _UNTIMED_GAP = 1_000, 10_000_000
# Python's objects are copied and freed much faster while they are still in the processor's cache.
_MAX_PENDING = 1500


class TranscriptFrame:
    def __init__(self, projection: Projection) -> None:
        self._keys = projection.span_keys
        self._transcripts: list[tuple[str, int, int]] = []
        """The trace, the file and the number of times of each."""
        self._pending_times: list[object] = []
        self._times: list[pl.Series] = []
        self._pending: defaultdict[RowKind, tuple[list[tuple[Any, ...]], list[int]]] = defaultdict(lambda: ([], []))
        """Rows, and the number of each one's transcript."""
        self._frames: defaultdict[RowKind, list[pl.DataFrame]] = defaultdict(list)
        self.size = self.bytes = 0

    def add(self, transcript: TranscriptRows, file: int) -> None:
        for kind, added in transcript.rows.items():
            rows, owners = self._pending[kind]
            rows += added
            owners += [len(self._transcripts)] * len(added)
            self.size += len(added)
            if len(rows) >= _MAX_PENDING:
                self._flush(kind)
        self._transcripts.append((transcript.trace, file, len(transcript.times)))
        self._pending_times += transcript.times
        if len(self._pending_times) >= 4 * _MAX_PENDING:
            self._flush_times()

    def _flush(self, kind: RowKind) -> None:
        rows, owners = self._pending.pop(kind)
        given = zip(*rows, strict=True)
        columns = [series_of(name, next(given), dtype) for name, dtype in TRANSCRIPT_COLUMNS.items()]
        for key, values in zip(kind.keys, given, strict=True):
            if key in self._keys and (types := {*map(type, values)} - {NoneType}):
                columns.append(_texts("@" + key, values, types))
        self._frames[kind].append(pl.DataFrame([*columns, pl.Series("transcript", owners, pl.UInt32)]))
        self.bytes += int(self._frames[kind][-1].estimated_size())

    def _flush_times(self) -> None:
        written, self._pending_times = self._pending_times, []
        try:
            self._times.append(series_of("time", written, pl.String))
        except TypeError:  # Some are numbers.
            self._times.append(series_of("time", list(map(as_text, written)), pl.String))

    def frame(self) -> pl.DataFrame:
        for kind in list(self._pending):
            self._flush(kind)
        self._flush_times()
        frames = (each for kind in sorted(self._frames) for each in self._frames[kind])
        parts = (pl.concat(alike, how="diagonal", rechunk=True) for _, alike in groupby(frames, _undecoded))
        texts = (pl.DataFrame([_decoded(each) if each.dtype == pl.Binary else each for each in part]) for part in parts)
        spans = pl.concat(texts, how="diagonal")
        traces, files, counts = zip(*self._transcripts, strict=True)
        sizes, owner = pl.Series(counts, dtype=pl.UInt32), spans.drop_in_place("transcript")
        times, first = _ordered(pl.concat(self._times), sizes), (sizes.cum_sum() - sizes)[owner]
        return spans.rechunk().with_columns(
            trace=series_of("trace", traces, pl.String)[owner],
            file=pl.Series(files, dtype=pl.UInt32)[owner],
            start=times["time"][first + spans["start"]],
            end=times["time"][first + spans["end"]],
            timed=times["timed"][first],
        )


def _texts(name: str, values: Sequence[Any], types: set[type]) -> pl.Series:
    """It is binary if some value is JSON that has not been decoded. Then all of them are."""
    if bytes not in types:
        return series_of(name, values if types <= {str} else list(map(as_text, values)), pl.String)
    if types != {bytes}:
        values = [each if each is None or type(each) is bytes else encode(as_text(each)) for each in values]
    return pl.Series(name, values, pl.Binary)


def _undecoded(frame: pl.DataFrame) -> list[str]:
    return [name for name, dtype in zip(frame.columns, frame.dtypes, strict=True) if dtype == pl.Binary]


def _decoded(written: pl.Series) -> pl.Series:
    """`text_of_json` of each value. Most objects are that text already, and most other values are strings."""
    try:
        texts = written.cast(pl.String)
    except pl.exceptions.PolarsError:  # It is not all UTF-8.
        return pl.Series(written.name, [each and text_of_json(each) for each in written], pl.String)
    text = pl.first()
    is_string = text.str.starts_with('"')
    is_compact = text.str.contains(COMPACT_OBJECT) & ~text.str.contains(NEEDLESS_ESCAPE)
    kinds = texts.to_frame().select(string=is_string, other=~is_string & ~is_compact)
    if kinds["string"].all():
        return texts.str.json_decode(pl.String)
    for kind in kinds:
        if kind.any():
            rows = kind.arg_true()
            own = texts[rows].str.json_decode(pl.String) if kind.name == "string" else map(text_of_json, written[rows])
            texts.scatter(rows, pl.Series(own, dtype=pl.String))
    return texts


def _ordered(written: pl.Series, sizes: pl.Series) -> pl.DataFrame:
    """Each time comes after the one before it in its transcript, even if the clock is coarse or goes backwards.

    One that cannot be read is passed over, since the order does not depend on it.
    """
    time, position = pl.col("time"), pl.col("position")
    times = sizes.to_frame("size").select(position=pl.int_ranges("size")).with_row_index("transcript")
    times = times.explode("position").with_columns(time=parse_times(written)).set_sorted("transcript")
    times = times.with_columns(pl.when(time.is_between(_EARLIEST, _LATEST, closed="left")).then(time))
    # One time on every message is the time of the export, or a placeholder.
    whole = times.group_by("transcript", maintain_order=True).agg(
        first=time.first(ignore_nulls=True), timed=(time.min() < time.max()).fill_null(False)
    )
    times = times.hstack(whole.drop("transcript")[times["transcript"]])
    earliest = pl.max_horizontal("first", time - position * _TIMED_GAP).cum_max().over("transcript")
    ordered = pl.when("timed").then(earliest + position * _TIMED_GAP).otherwise((position + 1) * _UNTIMED_GAP)
    return times.select("timed", time=ordered)
