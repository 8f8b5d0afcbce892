"""gzip and zstd, unpacked as they are read."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from tracekit.read.io import blocks
from tracekit.read.io.limits import FREE_BYTES, MAX_RATIO
from tracekit.read.items import Fault

_GZIP = b"\x1f\x8b\x08"
ZSTD_FRAME = b"\x28\xb5\x2f\xfd"
_ZSTD_INDEX = b"\x50\x2a\x4d\x18"  # What pzstd puts before a frame.


class _Damaged(Exception):
    pass


def is_packed(head: bytes) -> bool:
    return head.startswith((_GZIP, ZSTD_FRAME, _ZSTD_INDEX))


class Unpacker:
    """The bytes end with the last whole line before any damage, and `fault` then says what happened."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._packed = 0

    def unpack(self, head: bytes, pieces: Iterator[bytes]) -> Iterator[bytes]:
        # A slice unpacks to 32 MB at most, so that the ratio is checked before memory is spent.
        parts = _gzip(self._slices(pieces, 16 << 10)) if head.startswith(_GZIP) else _zstd(self._slices(pieces, 1024))
        waiting, size, line = bytearray(), 0, 1
        try:
            for part in parts:
                size += len(part)
                if size > max(FREE_BYTES, self._packed * MAX_RATIO):
                    raise _Damaged(f"it unpacks to over {MAX_RATIO} times its size; if that is right, unpack it first")
                waiting += part
                if len(waiting) >= blocks.BLOCK_BYTES:
                    yield (piece := _take_lines(waiting))
                    line += piece.count(b"\n")
        except _Damaged as error:
            piece = _take_lines(waiting) if line == 1 or b"\n" in waiting else b""
            self.fault = Fault(str(error), line + piece.count(b"\n"))
            yield piece
        else:
            yield bytes(waiting)

    def _slices(self, pieces: Iterator[bytes], size: int) -> Iterator[bytes]:
        for piece in pieces:
            for start in range(0, len(piece), size):
                self._packed += len(data := piece[start : start + size])
                yield data


def _take_lines(waiting: bytearray) -> bytes:
    cut = waiting.rfind(b"\n") + 1 or len(waiting)
    piece = bytes(waiting[:cut])
    del waiting[:cut]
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
                # A call that fails gives nothing, so the slice is gone through again, up to the damage.
                with suppress(zlib.error):
                    yield from (before.decompress(data[at : at + 1]) for at in range(len(data)))
                raise _Damaged("the gzip stream is damaged, and was not read beyond here") from None
            data, member = member.unused_data, None if member.eof else member
    if member:
        raise _Damaged("the gzip stream is cut off")


def _zstd(slices: Iterator[bytes]) -> Iterator[bytes]:
    import zstandard

    frame, decompressor = None, zstandard.ZstdDecompressor()
    for data in slices:
        while data:
            frame = frame or decompressor.decompressobj()
            try:
                yield frame.decompress(data)
            except zstandard.ZstdError:
                raise _Damaged("the zstd stream is damaged, and was not read beyond here") from None
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise _Damaged("the zstd stream is cut off")
