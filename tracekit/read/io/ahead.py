"""Reading ahead in threads. It saves time where the work is in Polars or I/O, which release the GIL."""

from collections import deque
from collections.abc import Callable, Iterator
from queue import Queue
from threading import Event, Thread
from typing import TypeVar

from tracekit.read.io.limits import LimitError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_ITEMS_AHEAD = 2


def map_ahead(work: Callable[[_Item], _Result], items: Iterator[_Item]) -> Iterator[_Result]:
    """If the items end at a limit, the results of those before it still come first."""
    from concurrent.futures import Future, ThreadPoolExecutor

    started = deque[Future[_Result]]()
    with ThreadPoolExecutor(_ITEMS_AHEAD) as pool:
        try:
            for item in items:
                started.append(pool.submit(work, item))
                if len(started) > _ITEMS_AHEAD:
                    yield started.popleft().result()
        except LimitError:
            yield from (each.result() for each in started)
            raise
        yield from (each.result() for each in started)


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
