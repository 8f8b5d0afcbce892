"""Producing an iterator's items in a background thread."""

from collections.abc import Iterator
from queue import Queue
from threading import Event, Thread
from typing import TypeVar

_Item = TypeVar("_Item")


def prefetch(items: Iterator[_Item], depth: int = 2) -> Iterator[_Item]:
    """This saves time where the work is in Polars or I/O, which release the GIL."""
    ready: Queue[tuple[_Item] | BaseException | None] = Queue(depth)
    cancelled = Event()

    def produce() -> None:
        try:
            for item in items:
                ready.put((item,))
                if cancelled.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    Thread(target=produce, daemon=True).start()
    try:
        while (entry := ready.get()) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield entry[0]
    finally:
        cancelled.set()
        while not ready.empty():
            ready.get()
