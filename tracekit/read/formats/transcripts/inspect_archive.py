"""Inspect's `.eval` files: a ZIP archive with a header, and a JSON file for each sample."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator

import zstandard

from tracekit.read.documents import Json, relaxed
from tracekit.read.formats.format import SHAPE_ERRORS
from tracekit.read.formats.transcripts.inspect_ai import NO_SAMPLES, read_sample
from tracekit.read.io.limits import FREE_BYTES, MAX_DOCUMENT_BYTES, MAX_RATIO, LimitError
from tracekit.read.items import Fault, Item
from tracekit.read.projection import Projection

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGE = (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error, EOFError, RuntimeError, *SHAPE_ERRORS)


def read_archive(data: bytes, projection: Projection) -> Iterator[Item]:
    """A finding's line is the sample's number."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # A sample that was run again is written again under its name.
        members = {member.filename: member for member in archive.infolist()}
        sizes = [member.file_size for member in members.values()]
        if sum(sizes) > FREE_BYTES + MAX_RATIO * len(data) or max(sizes) > MAX_DOCUMENT_BYTES:
            raise LimitError("it unpacks to too much; log fewer samples or no images in each file")
        header = members.get("header.json") or members.get("_journal/start.json")
        about = Json(_unpacked(archive, data, header), 1).value["eval"] if header else {}
    except _DAMAGE as error:
        yield Fault(f"this Inspect archive is damaged or cut off ({str(error)[:80]})", None)
        return
    samples = [member for name, member in members.items() if name.startswith("samples/") and name.endswith(".json")]
    for number, member in enumerate(samples, 1):
        try:
            sample = Json(_unpacked(archive, data, member).replace(b"\n", b" "), number)
        except _DAMAGE as error:
            yield Fault(f"{member.filename} is damaged ({str(error)[:80]})", number)
        else:
            yield from read_sample(sample, about, projection)
    if not samples:
        yield Fault(NO_SAMPLES, None)


def _unpacked(archive: zipfile.ZipFile, data: bytes, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type != _ZSTANDARD:
        return relaxed(archive.read(member)).strip()
    # `zipfile` knows this method only from Python 3.14.
    start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, member.header_offset))
    packed = data[start : start + member.compress_size]
    reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
    return relaxed(reader.read(member.file_size)).strip()
