"""A stream of bytes as blocks of whole lines."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import BinaryIO

from msgspec import Struct

from tracekit.frames import byte_count
from tracekit.read.io.limits import MAX_RECORD_BYTES, LimitError, megabytes

BLOCK_BYTES = 8 << 20
_MAX_LINE_SEARCH = 1 << 20


class Block(Struct, dict=True):
    data: bytes
    line: int
    """The number of its first line."""

    @cached_property
    def lines(self) -> int:
        return newlines(self.data) + (not self.data.endswith(b"\n"))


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


def newlines(data: bytes) -> int:
    """`count` looks at each byte, while `find` jumps to the end of a long line."""
    if data.count(b"\n", 0, 4096) > 4:
        return byte_count(data, b"\n") if len(data) > BLOCK_BYTES // 8 else data.count(b"\n")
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
