"""A stream of bytes as blocks of whole lines."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import BinaryIO

import polars as pl
from msgspec import Struct

from tracekit.read.io.limits import MAX_RECORD_BYTES, LimitError, megabytes

BLOCK_BYTES = 6 << 20  # Polars' allocator does not reuse the memory of a copy of 8 MB or more.
_MAX_LINE_SEARCH = 1 << 20


class Block(Struct, dict=True):
    data: bytes
    line: int
    """The number of its first line."""

    @cached_property
    def lines(self) -> int:
        is_bulk = len(self.data) > BLOCK_BYTES // 8 and _has_short_lines(self.data)
        return (self._counts[0] if is_bulk else newlines(self.data)) + (not self.data.endswith(b"\n"))

    @property
    def commas(self) -> int:
        return self._counts[1]

    @cached_property
    def _counts(self) -> list[int]:
        """`bytes.count` is slower for a block, and keeps other threads waiting. Most of the time goes to the copies."""
        values = pl.Series([self.data]).cast(pl.List(pl.UInt8)).explode()
        return [int((values == each).sum()) for each in b"\n,"]


def chunks(stream: BinaryIO, progress: Callable[[int], None] | None, end: int | None = None) -> Iterator[bytes]:
    while chunk := stream.read(_next_size(stream, end)):
        if progress:
            progress(len(chunk))
        yield chunk


def _next_size(stream: BinaryIO, end: int | None) -> int:
    """In a seekable file, a chunk is extended to the end of a line, so that it becomes a block with no copying."""
    size = BLOCK_BYTES
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        here = stream.tell()
        stream.seek(here + size)
        size += len(stream.readline(_MAX_LINE_SEARCH))
        stream.seek(here)
    return size if end is None else min(size, end - stream.tell())


def _has_short_lines(data: bytes) -> bool:
    return data.count(b"\n", 0, 4096) > 4


def newlines(data: bytes) -> int:
    """`count` looks at each byte, while `find` jumps to the end of a long line."""
    if _has_short_lines(data):
        return data.count(b"\n")
    number = start = 0
    while start := data.find(b"\n", start) + 1:
        number += 1
    return number


def blocks(pieces: Iterable[bytes], line: int = 1) -> Iterator[Block]:
    partial_line, ends_lines_with_cr = list[bytes | memoryview](), False
    block = None
    for piece in pieces:
        if block:  # Its lines are counted only if more follows.
            line, block = line + block.lines, None
        if sum(map(len, partial_line)) > MAX_RECORD_BYTES:
            raise LimitError(
                f"the line is over {megabytes(MAX_RECORD_BYTES)} long, and nothing after it was read", line
            )
        if line == 1 and not partial_line:
            piece = piece.removeprefix(codecs.BOM_UTF8)
            ends_lines_with_cr = b"\n" not in piece and piece.count(b"\r") > 1
        if ends_lines_with_cr:
            piece = piece.replace(b"\r", b"\n")
        cut = piece.rfind(b"\n") + 1
        if cut:
            data = b"".join([*partial_line, memoryview(piece)[:cut]]) if partial_line else piece[:cut]
            yield (block := Block(data, line))
            partial_line = []
        if cut < len(piece):
            partial_line.append(piece[cut:])
    if partial_line:
        yield Block(b"".join(partial_line), line + block.lines if block else line)
