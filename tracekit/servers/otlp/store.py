"""The folder of a receiver. Each start adds one file in the Collector's format: messages, each after its length."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracekit.errors import TracekitError

_NAMES = "received-*Z-*.otlp"
_LENGTH_BYTES = 4
Note = Callable[[list[str]], None]
"""Prints lines for the user that are no findings."""


class Address(NamedTuple):
    file: int
    number: int
    """From 1. It is the line that `lint` gives for the message."""
    offset: int
    size: int


class Extent(NamedTuple):
    messages: int
    size: int


def framed(messages: Iterable[bytes]) -> Iterator[bytes]:
    return (len(message).to_bytes(_LENGTH_BYTES, "big") + message for message in messages)


class RequestStore:
    def __init__(self, folder: str, note: Note) -> None:
        self.folder = Path(folder)
        self.durable = Extent(0, 0)
        """How much of the newest file is on disk for certain."""
        self._waiting: list[bytes] = []
        self._written = Future[None]()
        self._queue_lock, self._write_lock = threading.Lock(), threading.Lock()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._folder_lock = _lock_folder(self.folder)
            self.files = [path for path in sorted(self.folder.glob(_NAMES)) if _repair(path, note)]
            self.path = self.folder / f"received-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}.otlp"
            self._file = open(self.path, "xb", buffering=0)  # noqa: SIM115
            self.files.append(self.path)
            _sync_folder(self.folder)
        except OSError as error:
            raise TracekitError(f"{folder}: cannot write there: {error.strerror}; give --out another folder") from None

    def close(self) -> None:
        self._file.close()
        if not self.durable.size:
            self.path.unlink(missing_ok=True)
        self._folder_lock.close()

    def append(self, message: bytes) -> None:
        """Returns once it is on disk, or raises OSError. Threads that come during one flush share the next."""
        with self._queue_lock:
            self._waiting.append(message)
            written = self._written
        with self._write_lock:
            if not written.done():
                with self._queue_lock:
                    group, self._waiting, self._written = self._waiting, [], Future()
                try:
                    self._write(group)
                    written.set_result(None)
                except Exception as error:
                    written.set_exception(error)
        written.result()

    def _write(self, messages: list[bytes]) -> None:
        if not os.fstat(self._file.fileno()).st_nlink:
            raise OSError(0, "the file was deleted")
        rest = memoryview(b"".join(framed(messages)))
        after = Extent(self.durable.messages + len(messages), self.durable.size + len(rest))
        try:
            self._file.seek(self.durable.size)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError:
            self._file.truncate(self.durable.size)
            raise
        self.durable = after

    def addresses(self, after: Address | None, until: Extent) -> Iterator[Address]:
        """The messages after an address, in all files. The newest file is read only as far as `until`."""
        file, number, offset, size = after or Address(0, 0, 0, 0)
        for index, path in enumerate(self.files[file:], file):
            start, before = (offset + size, number) if index == file else (0, 0)
            end = until.size if path == self.path else path.stat().st_size
            for own, (at, length) in enumerate(_frames(path, start, end), before + 1):
                yield Address(index, own, at, length)

    def read(self, address: Address) -> bytes:
        with open(self.files[address.file], "rb") as stream:
            stream.seek(address.offset)
            return stream.read(address.size)


def _repair(path: Path, note: Note) -> bool:
    """Cut off the message that a crash left unfinished, and tell whether anything remains."""
    size = path.stat().st_size
    whole = max((at + length for at, length in _frames(path, 0, size)), default=0)
    if whole < size:
        # It is kept, hidden from `lint`, in case it was damage and no crash that broke the file.
        aside = path.with_name(f".{path.name}.torn")
        with open(path, "r+b") as stream, open(aside, "ab") as kept:
            stream.seek(whole)
            shutil.copyfileobj(stream, kept)
            stream.truncate(whole)
        note([f"{path} ended in an unfinished message; moved its {size - whole:,} bytes to {aside}"])
    if not whole:
        path.unlink()
    return whole > 0


def _frames(path: Path, start: int, end: int) -> Iterator[tuple[int, int]]:
    if start >= end:
        return
    with open(path, "rb", buffering=0) as stream:
        while start + _LENGTH_BYTES <= end:
            stream.seek(start)
            size = int.from_bytes(stream.read(_LENGTH_BYTES), "big")
            if not size or start + _LENGTH_BYTES + size > end:
                return
            yield start + _LENGTH_BYTES, size
            start += _LENGTH_BYTES + size


def _lock_folder(folder: Path) -> sqlite3.Connection:
    """A second receiver would cut off a write in progress. SQLite's lock is portable, and ends with the process."""
    (folder / ".lock").touch()
    try:
        lock = sqlite3.connect(folder / ".lock", timeout=0, isolation_level=None)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        raise TracekitError(f"{folder}: another receiver writes there; stop it, or give --out another folder") from None
    return lock


def _sync_folder(folder: Path) -> None:
    for each in (folder, folder.resolve().parent):
        with suppress(OSError):  # Windows cannot open a folder, and does not need to.
            handle = os.open(each, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
