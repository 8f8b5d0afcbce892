"""A temporary folder for what does not fit in memory, on a disk or in object storage."""

import contextlib
import errno
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from itertools import combinations

import polars as pl
from msgspec import Struct

from tracekit.errors import TracekitError
from tracekit.read.io import remote
from tracekit.steps.activities import NAME, RUN


class SpillStore(Struct, frozen=True):
    """Only an address, so that it can be sent to other processes."""

    folder: str
    private: bool = False
    """Only this process reads it, so categorical columns can be stored as their codes."""

    def put(self, name: str, data: bytes) -> None:
        path = f"{self.folder}/{name}"
        if remote.is_remote(path):
            remote.write(path, data)
            return
        with _reporting_disk_errors(self.folder), open(path, "wb") as file:
            file.write(data)

    def get(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        path = f"{self.folder}/{name}"
        if remote.is_remote(path):
            return remote.read(path, start, end)
        with _reporting_disk_errors(self.folder), open(path, "rb") as file:
            file.seek(start)
            return file.read(-1 if end is None else end - start)

    def keep(self, name: str, frame: pl.DataFrame) -> "SpilledFrame":
        stored = self.stored(frame)
        # A step's times often equal each other, and compressing them is the largest cost of spilling.
        pairs = combinations([column for column in stored if column.dtype == pl.Int64], 2)
        copies = {later.name: one.name for one, later in reversed(list(pairs)) if one.equals(later)}
        self.put(name, to_ipc(stored := stored.drop(copies)))
        return SpilledFrame(self, name, stored.schema, frame.schema, copies)

    def stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = without_empty_columns(frame)
        return frame.with_columns(pl.selectors.categorical().to_physical()) if self.private else frame


class SpilledFrame(Struct, frozen=True):
    store: SpillStore
    name: str
    stored: pl.Schema
    schema: pl.Schema
    copies: dict[str, str]
    """Each column that is not stored since it equals another, and the first such one."""

    def lazy(self) -> pl.LazyFrame:
        if remote.is_remote(self.store.folder):
            frame = pl.defer(lambda: pl.read_ipc(self.store.get(self.name)), schema=self.stored)
        else:
            frame = pl.scan_ipc(f"{self.store.folder}/{self.name}", glob=False)
        frame = frame.select(all_columns(self.stored, self.schema))
        return frame.with_columns(pl.col(source).alias(name) for name, source in self.copies.items())


class TempSpillDir:
    """Removes its folder when it is garbage-collected, or when the process ends."""

    def __init__(self, place: str | None, private: bool) -> None:
        # Polars drops a category's mapping of codes when no column uses it.
        self._categories = [pl.Series([], dtype=kind) for kind in (RUN, NAME)]
        if place and remote.is_remote(place):
            remote.require(place)
            self.store = SpillStore(f"{place.rstrip('/')}/tracekit-{os.urandom(8).hex()}", private)
        else:
            with _reporting_disk_errors(place or tempfile.gettempdir()):
                self.store = SpillStore(os.path.abspath(tempfile.mkdtemp(prefix="tracekit-", dir=place)), private)
        self.remove = weakref.finalize(self, _remove, self.store.folder, os.getpid())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() != owner:
        return
    if remote.is_remote(folder):
        with contextlib.suppress(TracekitError):
            remote.remove(folder)
    else:
        shutil.rmtree(folder, ignore_errors=True)


def to_ipc(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc(None, compression="lz4").getvalue()


def without_empty_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """A column of nulls costs nothing in memory, and its full width in a file or a pipe."""
    return frame.drop(column.name for column in frame.get_columns()[1:] if column.null_count() == len(column))


def all_columns(stored: pl.Schema, schema: pl.Schema) -> list[pl.Expr]:
    """The expressions that restore a stored frame to its schema."""

    def restored(name: str, kind: pl.DataType) -> pl.Expr:
        if name not in stored:
            return pl.lit(None, kind).alias(name)
        column = pl.nth(stored.names().index(name))
        return column if stored[name] == kind else column.cat.to(kind)

    return [restored(*each) for each in schema.items()]


@contextlib.contextmanager
def _reporting_disk_errors(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            fix = "free some space, name a larger disk with --spill, or raise --memory"
        else:
            fix = "give --spill a folder that exists, that you may write to, and that all machines share"
        raise TracekitError(f"{folder}: cannot keep temporary files: {error.strerror}; {fix}") from None
