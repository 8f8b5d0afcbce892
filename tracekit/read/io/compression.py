"""gzip and zstd, decompressed as they are read."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from tracekit.read.io import blocks
from tracekit.read.io.limits import FREE_BYTES, MAX_RATIO
from tracekit.read.items import Fault

_GZIP = b"\x1f\x8b\x08"
ZSTD_FRAME = b"\x28\xb5\x2f\xfd"
_ZSTD_INDEX = b"\x50\x2a\x4d\x18"  # What pzstd puts before a frame.
COMPRESSED = (_GZIP, ZSTD_FRAME, _ZSTD_INDEX)


class _DamagedStream(Exception):
    pass


def decompress(head: bytes, pieces: Iterator[bytes], faults: list[Fault]) -> Iterator[bytes]:
    """The bytes end with the last whole line before any damage, which is added to `faults`."""
    buffer, packed, size, line = bytearray(), 0, 0, 1

    def slices(length: int) -> Iterator[bytes]:
        nonlocal packed
        for piece in pieces:
            for start in range(0, len(piece), length):
                packed += len(data := piece[start : start + length])
                yield data

    try:
        # A slice unpacks to 32 MB at most, so that the ratio is checked before memory is spent.
        for part in _gzip(slices(16 << 10)) if head.startswith(_GZIP) else _zstd(slices(1024)):
            size += len(part)
            if size > max(FREE_BYTES, packed * MAX_RATIO):
                raise _DamagedStream(
                    f"it unpacks to over {MAX_RATIO} times its size; if that is right, unpack it first"
                )
            buffer += part
            if len(buffer) >= blocks.BLOCK_BYTES:
                yield (piece := _take_lines(buffer))
                line += piece.count(b"\n")
    except _DamagedStream as error:
        piece = _take_lines(buffer) if line == 1 or b"\n" in buffer else b""
        faults.append(Fault(str(error), line + piece.count(b"\n")))
        yield piece
    else:
        yield bytes(buffer)


def _take_lines(buffer: bytearray) -> bytes:
    cut = buffer.rfind(b"\n") + 1 or len(buffer)
    piece = bytes(buffer[:cut])
    del buffer[:cut]
    return piece


def _gzip(slices: Iterator[bytes]) -> Iterator[bytes]:
    member = None
    for data in slices:
        # Zeros may pad a member.
        while data := data if member else data.lstrip(b"\0"):
            member = member or zlib.decompressobj(wbits=31)
            before = member.copy()
            try:
                yield member.decompress(data)
            except zlib.error:
                # A failed call returns nothing, so the slice is fed again byte by byte, up to the damage.
                with suppress(zlib.error):
                    yield from (before.decompress(data[at : at + 1]) for at in range(len(data)))
                raise _DamagedStream("the gzip stream is damaged, and was not read beyond here") from None
            data, member = member.unused_data, None if member.eof else member
    if member:
        raise _DamagedStream("the gzip stream is cut off")


def _zstd(slices: Iterator[bytes]) -> Iterator[bytes]:
    import zstandard

    frame, decompressor = None, zstandard.ZstdDecompressor()
    for data in slices:
        while data:
            frame = frame or decompressor.decompressobj()
            try:
                yield frame.decompress(data)
            except zstandard.ZstdError:
                raise _DamagedStream("the zstd stream is damaged, and was not read beyond here") from None
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise _DamagedStream("the zstd stream is cut off")
