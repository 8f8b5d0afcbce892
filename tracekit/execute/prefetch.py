"""Letting one stage work ahead of the next."""

from collections.abc import Iterator
from queue import Queue
from threading import Event, Thread
from typing import TypeVar

_Item = TypeVar("_Item")


def prefetch(items: Iterator[_Item], depth: int = 2) -> Iterator[_Item]:
    """The same items, made by another thread. It pays where the work is in Polars or I/O, which let go of the GIL."""
    ready: Queue[tuple[_Item] | BaseException | None] = Queue(depth)
    unwanted = Event()

    def make() -> None:
        try:
            for item in items:
                ready.put((item,))
                if unwanted.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    Thread(target=make, daemon=True).start()
    try:
        while (made := ready.get()) is not None:
            if isinstance(made, BaseException):
                raise made
            yield made[0]
    finally:
        unwanted.set()
        while not ready.empty():
            ready.get()
