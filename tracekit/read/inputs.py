"""All that the user gave, as batches of rows, with an account of the rest."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl
from msgspec import Struct

from tracekit.checks.incomplete_input import UNREAD
from tracekit.errors import TracekitError
from tracekit.read.batches import Batch, Batcher
from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.read.files import read_file
from tracekit.read.io import remote
from tracekit.read.io.blocks import BLOCK_BYTES, Block, newlines
from tracekit.read.io.sources import ByteRange, File, find_files, is_dangling
from tracekit.read.items import INCOMPLETE, Event, EventTable, ExportPage, Fault, Item, Skipped
from tracekit.read.likeness import has_trace_keys
from tracekit.read.projection import Projection
from tracekit.read.tables.records import read_records, row_format
from tracekit.read.text import format_of_lines
from tracekit.wording import listing

MEMORY = "<memory>"
EMPTY = "with nothing in it"
_TRACE_SUFFIXES = (".json", ".jsonl", ".ndjson", ".pb", ".gz", ".zst", ".csv", ".tsv", ".parquet", ".xlsx")
_DATA_SUFFIXES = (*_TRACE_SUFFIXES, ".log", ".zip", ".eval", ".traj", ".otlp", ".db", ".sqlite", ".arrow", ".avro")
_PROSE_AND_CODE = (".md", ".mdx", ".rst", ".html", ".ipynb", ".py", ".js", ".mjs", ".ts", ".sh", ".toml")
_PACKED, _PACKED_SUFFIXES = 4, (".gz", ".zst", ".zstd", ".parquet", ".eval")  # These give more rows for a byte.
_MOST_KEYS = 30
_MOST_SHRINKING = 5  # Each share has a fixed cost too.


class Inputs(Struct, frozen=True):
    files: Sequence[File]
    objects: Sequence[Any] = ()
    first: int = 0
    """The position of its first file, if it is a share of a larger input."""

    @classmethod
    def of(cls, given: object) -> "Inputs":
        """Paths, patterns, data frames, event mappings or the SDK's spans, alone or in lists."""
        flat = list(_flatten(given))
        files = find_files(os.fspath(each) for each in flat if isinstance(each, str | os.PathLike))
        return cls(files, [each for each in flat if not isinstance(each, str | os.PathLike)])

    @property
    def names(self) -> list[str]:
        return [file.name for file in self.files] + [MEMORY] * bool(self.objects)

    @property
    def size(self) -> int | None:
        """The bytes to read, unless some come through a pipe or are in memory."""
        sizes = [file.size for file in self.files if file.size is not None]
        return sum(sizes) if len(sizes) == len(self.files) and not self.objects else None

    def shares(self, most: int, workers: int = 0) -> Iterator["Inputs"]:
        """Files, or stretches of a large one, in their order, with about this many bytes to a share.

        With `workers`, the last ones are smaller. Each takes the next share when it is free, so all end together.
        """

        def size_for(*left: int) -> int:
            return max(min(most, int(sum(left) / (workers + 0.5))), most // _MOST_SHRINKING) if workers else most

        start = held = 0
        size = size_for(left := self.size or 0)
        for position, file in enumerate(self.files):
            is_large = (file.size or 0) > size * 1.5
            if position > start and (is_large or held >= size):
                yield Inputs(self.files[start:position], first=start)
                start, held, size = position, 0, size_for(left)
            left -= file.size or 0
            if is_large:
                ranges = _byte_ranges(file, partial(size_for, left))
                yield from (Inputs([each], first=position) for each in ranges)
                start, size = position + 1, size_for(left)
            else:
                held += (file.size or 0) * (_PACKED if file.path.lower().endswith(_PACKED_SUFFIXES) else 1)
        if start < len(self.files):
            yield Inputs(self.files[start:], first=start)

    @property
    def label(self) -> str:
        """What tells it from the other shares."""
        byte_range = self.files[0].byte_range if self.files else None
        return f"{self.first}-{byte_range.start if byte_range else 0}"

    def read(
        self, wanted: Projection, diagnostics: ReadDiagnostics, progress: Callable[[int], None] | None = None
    ) -> Iterator[Batch]:
        """The `files` of the diagnostics are the `names` of the whole input."""
        batcher = Batcher(wanted, diagnostics)
        for index, file in enumerate(self.files, self.first):
            if not file.named and file.size is None and is_dangling(file.path):
                diagnostics.skip(1, "link", "to a file that is gone")
                diagnostics.without_runs.add(index)
                continue
            formats: dict[str, None] = {}
            yield from _account(file, index, read_file(file, wanted, formats, progress), batcher, diagnostics)
            diagnostics.formats.update(formats.keys())
        if self.objects:
            items = _in_memory(self.objects, wanted)
            yield from _account(File(MEMORY, named=True), len(self.files), items, batcher, diagnostics)
        yield from batcher.flush()


def _flatten(given: Any) -> Iterator[object]:
    if hasattr(given, "get_finished_spans"):
        yield from given.get_finished_spans()
    elif isinstance(given, str | bytes | Mapping) or _is_frame(given) or not isinstance(given, Iterable):
        yield given
    else:
        for each in given:
            yield from _flatten(each)


def _is_frame(given: object) -> bool:
    return isinstance(given, pl.LazyFrame) or hasattr(given, "columns")


def _in_memory(objects: Sequence[Any], wanted: Projection) -> Iterator[Item]:
    for number, each in enumerate(objects, 1):
        if _is_frame(each):
            from tracekit.read.tables.frames import read_frame

            yield from read_frame(each, wanted, MEMORY)
        elif isinstance(each, Mapping):
            yield from _mapping(each, number, wanted)
        elif hasattr(each, "get_span_context"):
            from tracekit.read.formats.sdk import finished_span

            yield finished_span(each)
        else:
            raise TracekitError(
                f"cannot read a value of type {type(each).__name__}; give paths, a data frame, events or finished spans"
            )


def _mapping(record: Mapping[str, Any], number: int, wanted: Projection) -> Iterator[Item]:
    names = list(map(str, record))
    if known := row_format(names, wanted):
        yield from read_records(known, names, [(number, *record.values())], wanted)
    else:
        yield (
            Event(record, number) if wanted.is_event(record) else Skipped("record", "with no state", keys=tuple(record))
        )


def _account(
    file: File, index: int, items: Iterator[Item], batcher: Batcher, diagnostics: ReadDiagnostics
) -> Iterator[Batch]:
    """Pass on a file's records. If it has none, it is no trace, and its lines are not held against it."""
    own, has_records = ReadDiagnostics(), file.byte_range is not None
    like_trace, has_events, errors = False, False, list[Fault]()
    for item in items:
        if isinstance(item, Fault):
            own.faults.append(Unreadable(index, item.line, item.cause))
        elif isinstance(item, ExportPage):
            diagnostics.pages.add((index, item))
        elif isinstance(item, Skipped):
            # A record was examined when it was read, and a table gives only its header.
            like_trace |= item.like_trace or (item.noun in ("row", "sheet") and has_trace_keys(item.keys))
            errors += filter(None, [item.error])
            own.skip(item.number, item.noun, item.why)
            if len(own.keys_without_state) < _MOST_KEYS:
                own.keys_without_state |= dict.fromkeys(item.keys)
        else:
            has_records = True
            has_events |= isinstance(item, Event | EventTable)
            if isinstance(item, Event) and item.local:
                item = Event({**item.record, "run": f"{file.name}#{item.record['run']}"}, item.line)
            yield from batcher.add(item, index)
    # A log has errors among its other lines. A reply has one after its traces, or in their place.
    if not has_events and own.skipped["record", "with no state"] == len(errors) and (has_records or not file.named):
        own.faults += [Unreadable(index, error.line, error.cause) for error in errors]
    if has_records or (own.faults and (file.named or file.path.endswith((*_TRACE_SUFFIXES, ".traj", ".eval")))):
        diagnostics.faults += own.faults
        diagnostics.skipped += own.skipped
    elif file.named and own.skipped:
        advice = state_advice(own)
        if errors and own.skipped.total() == len(errors):
            advice = f"{errors[0].cause.removeprefix(INCOMPLETE)}, so export it again"
        elif like_trace:
            advice += "; if it is only a list of traces, export their spans"
        raise TracekitError(f"{file.name}: no trace here, only {listing(own.skips(), 'and')}; {advice}")
    elif like_trace and not file.path.lower().endswith(_PROSE_AND_CODE):
        diagnostics.faults.append(Unreadable(index, None, INCOMPLETE + UNREAD))
    else:
        diagnostics.skip(1, "file", "with no trace" if own.skipped or own.faults else EMPTY)
        if file.path.lower().endswith(_DATA_SUFFIXES):
            diagnostics.without_runs.add(index)
    if len(diagnostics.keys_without_state) < _MOST_KEYS:
        diagnostics.keys_without_state |= own.keys_without_state


def state_advice(diagnostics: ReadDiagnostics) -> str:
    if not diagnostics.keys_without_state:
        return "give events, spans or transcripts; `tracekit inspect FILE` tells what a file holds"
    fields = listing(diagnostics.keys_without_state)
    return f"their fields are {fields}; name the one with the state: --fields state=NAME"


def _byte_ranges(file: File, size_for: Callable[[int], int]) -> list[File]:
    """Parts, if each line stands alone, each of a size for the bytes that are left.

    Counting lines is too slow in object storage.
    """
    file_size = file.size or 0
    with suppress(OSError):  # The error is reported when the file is read.
        if not remote.is_remote(file.path) and (ranges := list(_split(file, file_size, size_for))):
            return [file._replace(size=(each.end or file_size) - each.start, byte_range=each) for each in ranges]
    return [file]


def _split(file: File, file_size: int, size_for: Callable[[int], int]) -> Iterator[ByteRange]:
    with file.open() as stream:
        head = stream.read(BLOCK_BYTES)
        if (name := format_of_lines(Block(head[: head.rfind(b"\n") + 1], 1))) is None:
            return
        start, line = stream.seek(0), 1
        while file_size - start > (size := size_for(file_size - start)) * 1.5:
            lines = 0
            while (left := start + size - stream.tell()) > 0 and (piece := stream.read(min(left, 1 << 20))):
                lines += newlines(piece)
            while (rest := stream.readline(1 << 20)) and not rest.endswith(b"\n"):
                pass
            if not rest:
                break
            yield ByteRange(start, stream.tell(), line, name)
            start, line = stream.tell(), line + lines + 1
        yield ByteRange(start, None, line, name)
