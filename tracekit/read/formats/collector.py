"""The Collector's file exporter, when it writes protobuf or compresses: each message follows its length.

Such a file has no lines, so a message's number stands for one.
"""

import re
from collections.abc import Iterator
from itertools import count

from tracekit.read.documents import Json, is_json, relaxed
from tracekit.read.formats import otlp
from tracekit.read.formats.format import SHAPE_ERRORS, shape_fault
from tracekit.read.io.compression import ZSTD_FRAME
from tracekit.read.io.limits import MAX_RECORD_BYTES, megabytes
from tracekit.read.items import Fault, Item
from tracekit.read.projection import Projection

# A big-endian length whose first byte no text begins with, then zstd, JSON, or the first field of a request.
OPENING = re.compile(rb'[\x00-\x08]...(?:\x28\xb5\x2f\xfd|\{"resource|\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12])', re.S)
_TOO_LARGE = f"this message is larger than {megabytes(MAX_RECORD_BYTES)}"


def read_messages(pieces: Iterator[bytes], projection: Projection) -> Iterator[Item]:
    buffer = bytearray()

    def take(size: int) -> bytes:
        while len(buffer) < size and (piece := next(pieces, None)) is not None:
            buffer.extend(piece)
        piece = bytes(buffer[:size])
        del buffer[:size]
        return piece

    for number in count(1):
        if not (prefix := take(4)):
            return
        size = int.from_bytes(prefix, "big")
        if size > MAX_RECORD_BYTES:
            yield Fault(f"{_TOO_LARGE} or its length is damaged, and the file was not read beyond it", number)
            return
        if len(prefix) < 4 or len(message := take(size)) < size:
            yield Fault("the last message is cut off", number)
            return
        if not size and buffer.startswith(prefix):
            # A crash can leave zeros, which would read as empty messages.
            yield Fault("the file holds zeros in place of a message, and was not read beyond them", number)
            return
        yield from _message(message, number, projection)


def _message(data: bytes, number: int, projection: Projection) -> Iterator[Item]:
    if data.startswith(ZSTD_FRAME):
        data = _decompressed(data)
        if not 0 < len(data) <= MAX_RECORD_BYTES:
            yield Fault(_TOO_LARGE if data else "this message's compressed data is damaged", number)
            return
    if not data.startswith(b'{"'):
        from tracekit.read.formats.otlp_protobuf import read_message

        yield from read_message(data, projection, number)
        return
    request = Json((data if is_json(data) else relaxed(data)).replace(b"\n", b" "), number)
    try:
        yield from otlp.FORMAT.read(request, projection) if otlp.FORMAT.claims(request) else [Fault("not OTLP", number)]
    except SHAPE_ERRORS as error:
        yield shape_fault("message", error, number) if is_json(request.data) else Fault("not valid JSON", number)


def _decompressed(data: bytes) -> bytes:
    """Empty if it is damaged. It stops soon after the limit, since a small frame can hold gigabytes."""
    import zstandard

    plain = bytearray()
    try:
        with zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True) as stream:
            while len(plain) <= MAX_RECORD_BYTES and (piece := stream.read(1 << 20)):
                plain += piece
    except zstandard.ZstdError:
        return b""
    return bytes(plain)
