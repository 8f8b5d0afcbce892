"""Decoding on every core, with loky. Python's own pools would import the main module again, or fork Polars' threads."""

import importlib
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import loky

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# loky would take a large share for a memory leak, and print a warning.
_WORKER_ENVIRONMENT = {"POLARS_MAX_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
_NO_PROCESS = (OSError, RuntimeError, AssertionError)  # No other process can be started, or one was killed.


def map_in_processes(
    work: Callable[[_Item], _Result], items: Iterable[_Item], may_send: Callable[[_Item], bool], workers: int
) -> Generator[tuple[_Item, _Result | None], None, None]:
    """Each item with its result, or with None if the caller must do that work itself.

    The caller is one of the workers. It also gets each item that may not be sent, or that failed in another process.
    """
    pool, futures = None, dict[int, Future[Path]]()
    with ExitStack() as stack:
        with suppress(*_NO_PROCESS):
            folder = stack.enter_context(TemporaryDirectory(prefix="tracekit-"))
            pool = None if hasattr(sys, "frozen") else _start_pool(workers - 1, stack)
        listed = list(items)  # The others start meanwhile.
        offered = [position for position, item in enumerate(listed) if may_send(item)]
        del offered[: len(offered) > workers]  # The caller does one more, since it is ready first.
        unsent = [position for turn, position in enumerate(offered) if turn % workers]
        for position, item in enumerate(listed):
            with suppress(*_NO_PROCESS):
                while pool and unsent and len(futures) < 2 * workers:  # This limits the results that wait.
                    sent = unsent.pop(0)
                    futures[sent] = pool.submit(_save_result, work, listed[sent], Path(folder, str(sent)))
            future = futures.pop(position, None)
            yield item, _load_result(future.result()) if future and not future.exception() else None


def _save_result(work: Callable[[_Item], object], item: _Item, path: Path) -> Path:
    """loky would wait for ever if a worker were killed while it sends a large result through the pipe."""
    path.write_bytes(pickle.dumps(work(item)))
    return path


def _load_result(path: Path) -> Any:
    data = path.read_bytes()
    path.unlink()
    return pickle.loads(data)


def _start_pool(size: int, stack: ExitStack) -> loky.ProcessPoolExecutor:
    """New processes inherit what is set here: they import nothing from the current folder, and ignore Ctrl-C."""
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
        return pool


def _load_libraries() -> None:
    importlib.import_module("polars")


def _set_up_worker(parent: int) -> None:
    """A worker prints nothing, and ends if its parent is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if sys.platform != "win32":  # There the parent may be a launcher.
        threading.Thread(target=exit_with_parent, daemon=True).start()
