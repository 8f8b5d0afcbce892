"""What a command that reads files does before its imports, which take as long as decoding 50 MB."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice

from tracekit.execute.sizes import MEMORY_PER_PROCESS, MIN_BYTES_PER_PROCESS, USUAL_MEMORY

_MOST_EXAMINED, _LONG_LINE = 5000, 1024


def prepared(arguments: Sequence[str]) -> AbstractContextManager[None]:
    # Polars' allocator keeps what one thread frees from the others, and soon gives it back. New pages are slow.
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"narenas:{(os.cpu_count() or 1) // 4 + 1},dirty_decay_ms:3000")
    has_own_budget = any(each.startswith(("--memory", "--engine")) for each in arguments)
    if has_own_budget or (workers := likely_workers(arguments)) < 2:
        return nullcontext()
    from tracekit.execute.processes import started_early

    return started_early(workers)


def likely_workers(arguments: Iterable[str]) -> int:
    """The processes that the files and folders on a command line are likely to keep busy. It is only a quick guess."""
    most, total = USUAL_MEMORY // MEMORY_PER_PROCESS, 0
    for size in islice(_sizes(arguments), _MOST_EXAMINED):
        total += size
        if total >= most * MIN_BYTES_PER_PROCESS:
            break
    return min(total // MIN_BYTES_PER_PROCESS, most)


def _sizes(paths: Iterable[str]) -> Iterator[int]:
    waiting = list(paths)
    while waiting:
        with suppress(OSError, ValueError):
            status = os.stat(path := waiting.pop())
            yield status.st_size if status.st_size < MIN_BYTES_PER_PROCESS or _may_be_cut(path) else 0
            if stat.S_ISDIR(status.st_mode):
                waiting += (os.path.join(path, name) for name in os.listdir(path) if not name.startswith("."))


def _may_be_cut(path: str) -> bool:
    """Spans are cut among processes, and have long lines. Events have short ones, and Polars reads them in threads."""
    with open(path, "rb") as file:
        head = file.read(_LONG_LINE)
    return head.startswith(b'{"') and head.count(b"\n") < 2
