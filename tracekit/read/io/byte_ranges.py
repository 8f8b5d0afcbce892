"""A large file in byte ranges that can be read in parallel, if each of its lines stands alone."""

from collections.abc import Iterator
from contextlib import suppress

from tracekit.read.io import remote
from tracekit.read.io.blocks import BLOCK_BYTES, Block, newlines
from tracekit.read.io.sources import ByteRange, File
from tracekit.read.text import format_of_lines


def byte_ranges(file: File, size: int) -> Iterator[File]:
    """Each has about `size` bytes. Line numbers take a pass over the file, which is too slow in object storage."""
    ranges: list[ByteRange] = []
    if (file_size := file.size or 0) > size * 1.5 and not remote.is_remote(file.path):
        with suppress(OSError):  # The error is reported when the file is read.
            ranges = list(_split(file, file_size, size))
    if not ranges:
        yield file
    for each in ranges:
        yield file._replace(size=(each.end or file_size) - each.start, byte_range=each)


def _split(file: File, file_size: int, size: int) -> Iterator[ByteRange]:
    with file.open() as stream:
        head = stream.read(BLOCK_BYTES)
        if (name := format_of_lines(Block(head[: head.rfind(b"\n") + 1], 1, 0))) is None:
            return
        start, line = stream.seek(0), 1
        while file_size - start > size * 1.5:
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
