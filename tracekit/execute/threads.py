"""Work in threads. It saves time where the work is in Polars or I/O, which release the GIL."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_THREADS = 4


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
