"""Decoding on every core, with loky. Python's own pools would import the main module again, or fork Polars' threads."""

import gc
import importlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    from loky import ProcessPoolExecutor

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# loky would take a large share for a memory leak, and print a warning.
_WORKER_ENVIRONMENT = {"POLARS_MAX_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_NO_PROCESS = (OSError, RuntimeError, AssertionError)  # No other process can be started, or one was killed.


class _Pool(NamedTuple):
    executor: "ProcessPoolExecutor"
    size: int
    stack: ExitStack
    """Closing it ends the processes."""


_early: list[_Pool] = []


@contextmanager
def started_early(workers: int) -> Iterator[None]:
    """For the next `map_in_processes`. The processes then load their modules while the caller loads its own."""
    import loky

    with ExitStack() as stack:
        stack.callback(_early.clear)
        with suppress(*_NO_PROCESS):
            _early.append(_start_pool(min(workers, loky.cpu_count()) - 1, stack))
        yield


def caller_lead() -> int:
    """How many more items the caller does than the others, since they have yet to start."""
    return 0 if _early else 1


def _pool_of(size: int, stack: ExitStack) -> "ProcessPoolExecutor":
    if _early:
        early = _early.pop()
        if early.size == size:
            stack.push(early.stack)
            return early.executor
        early.stack.close()
    return _start_pool(size, stack).executor


def map_in_processes(
    work: Callable[[_Item], _Result], items: Iterable[_Item], may_send: Callable[[_Item], bool], workers: int
) -> Generator[tuple[_Item, _Result | None], None, None]:
    """Each item with its result, or with None if the caller must do that work itself.

    The caller is one of the workers. It also gets each item that may not be sent, or that failed in another process.
    """
    # They need Polars, which loads while the processes start.
    from tracekit.execute.transfer import load_result, save_result

    pool, futures, listed = None, dict[int, Future[Path]](), list[_Item]()
    lead = caller_lead()
    with ExitStack() as stack:
        for item in items:  # The others start while the rest is listed.
            listed.append(item)
            with suppress(*_NO_PROCESS):
                if pool is None and len(listed) > 1 and may_send(item):
                    folder = stack.enter_context(TemporaryDirectory(prefix="tracekit-"))
                    pool = _pool_of(workers - 1, stack)
        offered = [position for position, item in enumerate(listed) if may_send(item)]
        del offered[: lead if len(offered) > workers else 0]
        unsent = [position for turn, position in enumerate(offered) if turn % workers]
        for position, item in enumerate(listed):
            with suppress(*_NO_PROCESS):
                while pool and unsent and len(futures) < 2 * workers:  # This limits the results that wait.
                    sent = unsent.pop(0)
                    futures[sent] = pool.submit(save_result, work, listed[sent], Path(folder, str(sent)))
            future = futures.pop(position, None)
            yield item, load_result(future.result()) if future and not future.exception() else None


def _start_pool(size: int, stack: ExitStack) -> _Pool:
    """New processes inherit what is set here: they import nothing from the current folder, and ignore Ctrl-C."""
    from multiprocessing import resource_tracker

    import loky

    if size < 1 or hasattr(sys, "frozen"):
        raise RuntimeError("there is no core or no interpreter for another process")
    imports = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with ExitStack() as undo:
        for name, value in imports.items():
            undo.callback(os.putenv, name, os.environ.get(name, ""))
            os.putenv(name, value)
        if sys.platform != "win32":
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
            resource_tracker.ensure_running()  # It unblocks SIGINT, so it must start first.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        set_up = partial(_set_up_worker, os.getpid())
        pool = loky.ProcessPoolExecutor(size, initializer=set_up, env=_WORKER_ENVIRONMENT | imports)
        stack.callback(pool.shutdown, kill_workers=True)
        pool.submit(_load_libraries)  # The first task starts the workers.
        return _Pool(pool, size, stack)


def _load_libraries() -> None:
    gc.set_threshold(200_000)  # Decoding makes many objects, and few cycles.
    importlib.import_module("tracekit.execute.decode")


def _set_up_worker(parent: int) -> None:
    """A worker prints nothing, and ends if its parent is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if sys.platform != "win32":  # There the parent may be a launcher.
        threading.Thread(target=exit_with_parent, daemon=True).start()
