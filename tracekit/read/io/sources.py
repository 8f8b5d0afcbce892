"""From the user's arguments to the files that they name."""

import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import BinaryIO, NamedTuple

from msgspec import Struct

from tracekit.errors import TracekitError
from tracekit.read.io import remote
from tracekit.wording import nearest

STDIN = "<stdin>"
_PROCESS_LOCAL_PATHS = ("/dev/stdin", "/dev/fd/", "/proc/self/")
_IGNORED_FOLDERS = ("node_modules", "__pycache__")
# Beside a log called X.jsonl, X/tool-results holds long outputs of its tools, which may look like events.
_LOG_ATTACHMENT_FOLDERS = ("tool-results",)


class ByteRange(Struct, frozen=True):
    """Some whole lines of a file."""

    start: int
    end: int | None
    line: int
    format: str
    """The format of the file's first line."""


class File(NamedTuple):
    path: str
    named: bool
    """The user named this very file, and not a folder or pattern that holds it."""
    size: int | None = None
    """Not known for a pipe."""
    byte_range: ByteRange | None = None

    @property
    def name(self) -> str:
        """The path as text, with an escape for each byte that is not UTF-8."""
        return self.path if self.path.isascii() else os.fsencode(self.path).decode(errors="backslashreplace")

    def open(self) -> AbstractContextManager[BinaryIO]:
        if remote.is_remote(self.path):
            return remote.opened(self.path)
        return nullcontext(sys.stdin.buffer) if self.path == STDIN else open(self.path, "rb")


def find_files(arguments: Iterable[str]) -> list[File]:
    """Each file once, however many arguments reach it."""
    found: dict[object, File] = {}
    for argument in arguments:
        for identity, file in _expand(argument):
            found.setdefault(identity, file)
    return list(found.values())


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _identity(path: str, status: os.stat_result | None) -> object:
    return (status.st_dev, status.st_ino) if status and status.st_ino else path


def _local(path: str, named: bool, status: os.stat_result | None) -> tuple[object, File]:
    """It has a size only if it is a regular file that another process can open."""
    is_shared = status and stat.S_ISREG(status.st_mode) and not path.startswith(_PROCESS_LOCAL_PATHS)
    return _identity(path, status), File(path, named, status.st_size if status and is_shared else None)


def _expand(argument: str) -> list[tuple[object, File]]:
    """Each file, after what identifies it."""
    if argument == "-":
        return [(STDIN, File(STDIN, named=True))]
    if remote.is_remote(argument):
        return [(path, File(path, path == argument, size)) for path, size in remote.sizes(argument).items()]
    path = os.path.expanduser(argument)
    if os.path.exists(path) and not os.path.isdir(path):
        return [_local(path, True, _status(path))]
    matches = [path] if os.path.isdir(path) else sorted(glob.glob(path, recursive=True))
    if not matches:
        raise TracekitError(_missing(argument))
    files = [_local(each, False, status) for match in matches for each, status in _walk(match)]
    if not files:
        raise TracekitError(
            f"{argument}: the folder holds no file, hidden ones aside; name the folder that the agent writes traces to"
        )
    return files


def _walk(top: str) -> Iterator[tuple[str, os.stat_result | None]]:
    if not os.path.isdir(top):
        yield top, _status(top)
        return

    def refuse(error: OSError) -> None:
        raise TracekitError(f"{error.filename}: cannot list the folder: {error.strerror}; check its permissions")

    seen = set()
    for folder, inner, names in os.walk(top, onerror=refuse, followlinks=True):
        if (identity := _identity(folder, _status(folder))) in seen:
            inner.clear()
            continue
        seen.add(identity)
        ignored = _IGNORED_FOLDERS + _LOG_ATTACHMENT_FOLDERS * os.path.isfile(os.path.abspath(folder) + ".jsonl")
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in ignored)
        prefix = os.path.normpath(os.path.join(folder, "_"))[:-1]
        for path in (prefix + name for name in sorted(names) if not name.startswith(".")):
            if stat.S_ISREG(status.st_mode) if (status := _status(path)) else is_dangling(path):
                yield path, status


def is_dangling(path: str) -> bool:
    return os.path.islink(path) and not os.path.exists(path)


def _missing(argument: str) -> str:
    if any(mark in argument for mark in "*?["):
        return f"{argument}: no file fits this pattern; check it, or name a folder"
    folder, name = os.path.split(argument)
    close = nearest(name, os.listdir(folder or ".")) if os.access(folder or ".", os.R_OK | os.X_OK) else None
    fix = f"did you mean {os.path.join(folder, close)}?" if close else "check the path"
    return f"{argument}: no such file or folder; {fix}"
