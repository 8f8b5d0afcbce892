"""One file's items, by what its first bytes say that it is."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO

from tracekit.encoding import detect_encoding
from tracekit.errors import TracekitError
from tracekit.read.formats import collector
from tracekit.read.io.blocks import Block, blocks, chunks
from tracekit.read.io.compression import COMPRESSED, decompress
from tracekit.read.io.limits import LimitError, joined
from tracekit.read.io.sources import File
from tracekit.read.items import Fault, Item, Skipped
from tracekit.read.likeness import prints_trace
from tracekit.read.projection import Projection
from tracekit.read.text import TextReader
from tracekit.store import Store, is_store

_SMALL_BYTES = 1 << 20
_PARQUET, _ZIP = b"PAR1", b"PK\x03\x04"
_DATA_NAME = re.compile(r"[^.]*|.*\.(?:[ctp]sv|tab|txt|dat|log|logfmt|out|err|\d+)")
_COMPRESSED_NAME = re.compile(r"\.(?:gz|zstd?)$")
_NOTATIONS = (".yaml", ".yml", ".xml", ".xes", ".textproto", ".pbtxt")
_JSON = re.compile(rb'[\[\s]*\{\s*"')
_BINARY = re.compile(rb"[\x00-\x06\x10-\x19]")
# Field 1 with its length, then the resource or the first scope. Two empty lines in UTF-16 would fit too.
_PROTOBUF = re.compile(rb"(?!\n\0\n\0)\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]")


def read_file(
    file: File, wanted: Projection, formats: dict[str, None], progress: Callable[[int], None] | None
) -> Iterator[Item]:
    """Adds the names of the formats that it meets to `formats`."""
    try:
        with file.open() as stream:
            if byte_range := file.byte_range:
                stream.seek(byte_range.start)
                # The offset keeps its lists of states apart from those of other byte ranges.
                reader = TextReader(wanted, formats, _is_data(file, _uncompressed_name(file)), lists=byte_range.start)
                yield from reader.by_line(blocks(chunks(stream, progress, byte_range.end), byte_range.line))
                if byte_range.start:
                    formats.pop(byte_range.format, None)
                return
            pieces = _whole(stream, progress) if 0 < (file.size or 0) <= _SMALL_BYTES else chunks(stream, progress)
            head = next(pieces, b"")
            pieces, damage = chain([head], pieces), list[Fault]()
            if head.startswith(_PARQUET) and os.path.isfile(file.path) and file.name == file.path:
                formats["Parquet"] = None
                yield from _read_parquet(os.path.abspath(file.path), wanted, file.name)
                return
            if is_store(head):
                if not os.path.isfile(file.path):
                    raise TracekitError(f"{file.name}: a guard's store is read only from a local file; copy it to one")
                formats["guard store"] = None
                yield from TextReader(wanted, {}, True).by_line(blocks(Store(file.path).all_lines()))
                return
            content = decompress(head, pieces, damage) if head.startswith(COMPRESSED) else pieces
            for item in _read_content(content, file, wanted, formats):
                # The record that a broken stream leaves unfinished is no second fault.
                if not (damage and isinstance(item, Fault) and "cut off" in item.cause):
                    yield item
            yield from damage
    except LimitError as error:
        yield Fault(str(error), error.line)
    except OSError as error:
        raise TracekitError(f"{file.name}: cannot read it: {error.strerror}; check its permissions") from None


def _read_parquet(source: str | bytes, wanted: Projection, name: str) -> Iterator[Item]:
    from tracekit.read.tables.frames import read_parquet

    return read_parquet(source, wanted, name)


def _whole(stream: BinaryIO, progress: Callable[[int], None] | None) -> Iterator[bytes]:
    """Each read of a block allocates a whole block, which costs more than decoding a small file."""
    data = stream.read()
    if progress:
        progress(len(data))
    return iter([data])


def _read_content(pieces: Iterator[bytes], file: File, wanted: Projection, formats: dict[str, None]) -> Iterator[Item]:
    head = next(pieces, b"")
    pieces = chain([head], pieces)
    if head.startswith(_PARQUET):
        formats["Parquet"] = None
        yield from _read_parquet(joined(pieces), wanted, file.name)
    elif head.startswith(_ZIP) and (b"_journal/" in head[:64] or file.path.endswith(".eval")):
        from tracekit.read.formats.transcripts.inspect_archive import read_archive

        formats["Inspect"] = None
        yield from read_archive(joined(pieces), wanted)
    elif head.startswith(_ZIP) and (file.named or b"xl/" in head or file.path.endswith(".xlsx")):
        from tracekit.read.tables.workbook import read_workbook

        formats["Excel"] = None
        yield from read_workbook(joined(pieces), wanted, file.name)
    elif not file.named and file.path.lower().endswith(".html"):  # A report's script has lines that look like records.
        yield Skipped("file", "with no trace")
    elif collector.OPENING.match(head):
        formats["Collector file"] = None
        yield from collector.read_messages(pieces, wanted)
    elif _PROTOBUF.match(head) and _BINARY.search(head, 0, 65536):
        from tracekit.read.formats.otlp_protobuf import read_message

        formats["OTLP protobuf"] = None
        yield from read_message(joined(pieces), wanted)
    elif b"\0" in head[:512] and (encoding := detect_encoding(head[:16])).startswith(("utf-16", "utf-32")):
        # These must be decoded before lines can be found. Other text is decoded only where it is not UTF-8.
        utf8 = map(str.encode, codecs.iterdecode(pieces, encoding, "replace"))
        yield from _read_text(blocks(utf8), file, wanted, formats)
    elif not head.lstrip().startswith((b"{", b"[")) and head.count(b"\0", 0, 512) > 1:
        yield Skipped("file", "of an unknown binary format")
    else:
        yield from _read_text(blocks(pieces), file, wanted, formats)


def _read_text(lines: Iterator[Block], file: File, wanted: Projection, formats: dict[str, None]) -> Iterator[Item]:
    if (first := next(lines, None)) is None:
        return
    lines = chain([first], lines)
    is_data = _is_data(file, name := _uncompressed_name(file))
    if is_data and not first.data.startswith(b"{"):
        from tracekit.read.tables.delimited import find_header, read_delimited

        if header := find_header(first, wanted, is_table=name.endswith((".csv", ".tsv"))):
            formats["TSV" if header.separator == "\t" else "CSV"] = None
            yield from read_delimited(header, lines, wanted, file.name)
            return
    if (is_data or name.endswith(_NOTATIONS)) and not _JSON.match(first.data) and prints_trace(first.data):
        yield Skipped("line", "of plain text", 0, like_trace=True)
    yield from TextReader(wanted, formats, is_data).read(first, lines)


def _uncompressed_name(file: File) -> str:
    return _COMPRESSED_NAME.sub("", os.path.basename(file.path).lower())


def _is_data(file: File, name: str) -> bool:
    """Prose and source code quote tables and log lines, so a file in a folder must be named like data."""
    return file.named or (_DATA_NAME.fullmatch(name) is not None and not name.startswith("readme"))
