"""How much input and memory a decoding process is worth. It is asked before anything heavy is imported."""

from collections.abc import Sequence

from tracekit.read.io.sources import File

USUAL_MEMORY = 1 << 30
MEMORY_PER_PROCESS = 250 << 20
MIN_BYTES_PER_PROCESS = 24 << 20  # As many bytes as are decoded while one starts.
SHARE_BYTES = 32 << 20


def usual_workers(files: Sequence[File]) -> int:
    """The most processes that are sure to get work. Whether a large file can be cut depends on its format."""
    size = sum(file.size for file in files if file.size and file.size < SHARE_BYTES)
    return min(size // MIN_BYTES_PER_PROCESS, USUAL_MEMORY // MEMORY_PER_PROCESS)
