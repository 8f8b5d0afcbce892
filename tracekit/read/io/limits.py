"""Size limits for one input. Each is far above real use, and an input is refused before it takes 1 GB of memory."""

from collections.abc import Iterable

MAX_RECORD_BYTES = 128 << 20
"""One line, row, message or value of a document."""
MAX_DOCUMENT_BYTES = 256 << 20
"""What has to be held whole, such as JSON that runs over many lines."""
MAX_RATIO = 500
"""Unpacked bytes for each packed one. Traces reach about 50; gzip can reach 1,030, and zstd 30,000."""
FREE_BYTES = 64 << 20
"""What may be unpacked whatever the ratio, since a small file says little about it."""
MAX_WORKBOOK_BYTES = 256 << 20
"""A workbook's unpacked size: it cannot be streamed."""
MAX_SHEET_CELLS = 16_000_000
"""Rows times columns, the empty cells included."""


class LimitError(Exception):
    """Ends the reading of a file. Its text becomes a finding."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def megabytes(size: int) -> str:
    return f"{size >> 20} MB"


def joined(pieces: Iterable[bytes]) -> bytes:
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) > MAX_DOCUMENT_BYTES:
            raise LimitError(f"it is one document of over {megabytes(MAX_DOCUMENT_BYTES)}; split it, or use JSON Lines")
    return b"".join(held)
