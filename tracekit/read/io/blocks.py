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


def wide_encoding(head: bytes) -> str | None:
    """UTF-16, as PowerShell and Excel write it, with its mark or without."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, letters, zeros in (
        ("utf-16-le", head[0:16:2], head[1:16:2]),
        ("utf-16-be", head[1:16:2], head[:16:2]),
    ):
        if len(head) >= 16 and all(letters) and not any(zeros):
            return encoding
    return None


def as_utf8(pieces: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    if encoding is None:
        yield from pieces
    else:
        yield from (text.encode() for text in codecs.iterdecode(pieces, encoding, errors="replace"))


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


def to_utf8(data: bytes) -> bytes:
    """Valid UTF-8. Text that is not UTF-8 is taken to be Windows-1252."""
    if data.isascii():
        return data
    try:
        # A line that was cut inside a character is still UTF-8.
        return codecs.getincrementaldecoder("utf-8")().decode(data).encode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace").encode()
