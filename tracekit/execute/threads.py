"""Work in threads. It saves time where the work is in Polars or I/O, which release the GIL."""

from collections.abc import Callable, Generator, Iterator, Sequence
from queue import Queue
from threading import Event, Thread
from typing import TypeVar

import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_THREADS, _ITEMS_AHEAD = 4, 2


class Threads:
    """The local engine. Many of Polars' operations use one core, so partitions run in parallel."""

    def __init__(self) -> None:
        self.workers = min(pl.thread_pool_size(), _MAX_THREADS)

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Generator[_Result, None, None]:
        if len(items) < 2:
            yield from map(work, items)
            return
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)  # `map` cancels nothing if a signal comes while it hands out the items.


def prefetch(items: Iterator[_Item]) -> Iterator[_Item]:
    ready: Queue[tuple[_Item] | BaseException | None] = Queue(_ITEMS_AHEAD)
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
