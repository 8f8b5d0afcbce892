"""A stream of bytes as blocks of whole UTF-8 lines."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from tracekit.read.io.limits import MAX_RECORD_BYTES, LimitError, megabytes

BLOCK_BYTES = 8 << 20
_LOOK_AHEAD = 1 << 20


class Block(NamedTuple):
    data: bytes
    line: int
    """The number of its first line."""
    lines: int


def chunks(stream: BinaryIO, progress: Callable[[int], None] | None, end: int | None = None) -> Iterator[bytes]:
    while chunk := stream.read(_next_size(stream, end)):
        if progress:
            progress(len(chunk))
        yield chunk


def _next_size(stream: BinaryIO, end: int | None) -> int:
    """Up to the end of a line, where looking ahead is cheap: such a chunk is a block with no copying."""
    size = BLOCK_BYTES
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        here = stream.tell()
        stream.seek(here + size)
        size += len(stream.readline(_LOOK_AHEAD))
        stream.seek(here)
    return size if end is None else min(size, end - stream.tell())


def newlines(data: bytes) -> int:
    """`count` looks at each byte, while `find` jumps to the end of a long line."""
    if data.count(b"\n", 0, 4096) > 4:
        return data.count(b"\n")
    number = start = 0
    while start := data.find(b"\n", start) + 1:
        number += 1
    return number


def blocks(pieces: Iterable[bytes], line: int = 1) -> Iterator[Block]:
    waiting, bare_returns = list[bytes | memoryview](), False
    for piece in pieces:
        if sum(map(len, waiting)) > MAX_RECORD_BYTES:
            raise LimitError(
                f"the line is over {megabytes(MAX_RECORD_BYTES)} long, and nothing after it was read", line
            )
        if line == 1 and not waiting:
            piece = piece.removeprefix(codecs.BOM_UTF8)
            bare_returns = b"\n" not in piece and piece.count(b"\r") > 1
        if bare_returns:
            piece = piece.replace(b"\r", b"\n")
        cut = piece.rfind(b"\n") + 1
        if cut:
            data = b"".join([*waiting, memoryview(piece)[:cut]]) if waiting else piece[:cut]
            yield Block(data, line, lines := newlines(data))
            line, waiting = line + lines, []
        if cut < len(piece):
            waiting.append(piece[cut:])
    if waiting:
        yield Block(b"".join(waiting), line, 1)
