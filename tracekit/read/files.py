"""One file's items, by what its first bytes say that it is."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

from tracekit.errors import TracekitError
from tracekit.read.blocks import as_utf8, blocks, chunks, wide_encoding
from tracekit.read.items import Item, Skipped
from tracekit.read.sources import File
from tracekit.read.text import TextReader
from tracekit.read.wanted import Wanted

_BINARY = re.compile(rb"[\x00-\x06\x10-\x19]")
# Field 1 with its length, then the resource or the first scope.
_PROTOBUF = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]")


def read_file(
    file: File, wanted: Wanted, formats: dict[str, None], progress: Callable[[int], None] | None
) -> Iterator[Item]:
    """Adds the names of the formats that it meets to `formats`."""
    try:
        with file.open() as stream:
            pieces = chunks(stream, progress)
            head = next(pieces, b"")
            pieces = chain([head], pieces)
            encoding = wide_encoding(head)
            if not encoding and _PROTOBUF.match(head) and _BINARY.search(head, 0, 65536):
                from tracekit.read.formats.otlp_protobuf import read_message

                formats["OTLP protobuf"] = None
                yield from read_message(b"".join(pieces))
            elif not encoding and not head.lstrip().startswith((b"{", b"[")) and b"\0" in head[:512]:
                yield Skipped("file", "of an unknown binary format")
            else:
                reader = TextReader(wanted)
                yield from reader.read(blocks(as_utf8(pieces, encoding)))
                formats |= reader.formats
    except OSError as error:
        raise TracekitError(f"{file.path}: cannot read it: {error.strerror}; check its permissions") from None
