"""Where the work on shares and partitions is done."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_THREADS = 4


class Engine(Protocol):
    workers: int

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Generator[_Result, None, None]:
        """The results in the order of the items."""


class Threads:
    """Polars releases the GIL, and many of its operations use one core, so partitions run in parallel."""

    def __init__(self) -> None:
        self.workers = min(pl.thread_pool_size(), _MAX_THREADS)

    def map(self, work: Callable[[Any], _Result], items: Sequence[Any]) -> Generator[_Result, None, None]:
        if len(items) < 2:
            yield from map(work, items)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.workers) as pool:
            yield from pool.map(work, items)


@contextlib.contextmanager
def engine_named(name: str) -> Iterator[Engine]:
    if name == "local":
        yield Threads()
        return
    from tracekit.execute.cluster import cluster

    with cluster() as engine:
        yield engine
