"""Decoding on every core, in plain subprocesses.

`multiprocessing` would import the caller's main module again, or fork Polars' threads. loky does neither, but its two
helper processes delay the start by a fifth of a second.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, TypeVar, cast

from tracekit.execute.worker import DONE, FAILED

if TYPE_CHECKING:
    from concurrent.futures import Future

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AHEAD = 2  # Items for each process that may be done before the caller gets to them.


class _Worker:
    """A process that runs `worker.py`. It prints nothing, and gets no signal that is meant for the command."""

    def __init__(self) -> None:
        if hasattr(sys, "frozen") or not sys.executable:
            raise OSError("there is no interpreter for another process")
        own = {"POLARS_MAX_THREADS": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tracekit.execute.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | own,
            start_new_session=True,
        )
        self._requests, self._answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)

    def run(self, request: bytes) -> None:
        """Raises OSError if the work was not done."""
        self._requests.write(request)
        self._requests.flush()
        answers = (line.rstrip().rpartition(b" ")[2] for line in self._answers)
        if next((each for each in answers if each in (DONE, FAILED)), FAILED) == FAILED:
            raise ChildProcessError

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # This closes its pipes, and waits for it.
            pass


_early: list[_Worker] = []


def _started(number: int, stack: ExitStack) -> list[_Worker]:
    """There are fewer if no more can be started."""
    workers = []
    with suppress(OSError):
        for _ in range(number):
            if _early:  # `started_early` waits for it later, by when it has ended.
                workers.append(_early.pop())
                stack.callback(workers[-1].kill)
            else:
                workers.append(_Worker())
                stack.callback(workers[-1].close)
    return workers


@contextmanager
def started_early(workers: int) -> Iterator[None]:
    """For the next `map_in_processes`. The processes then load their modules while the caller loads its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ExitStack() as stack:
        stack.callback(_early.clear)
        _early.extend(_started(min(workers, cores) - 1, stack))
        yield


class _Pool:
    """A thread for each process hands it items. Closing the stack ends both."""

    def __init__(self, work: Callable[[Any], object], size: int, stack: ExitStack) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._work, self._names = pickle.dumps(work), map(str, count())
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="tracekit-")))
        self._threads = ThreadPoolExecutor(size)
        stack.callback(self._threads.shutdown, cancel_futures=True)
        self._idle = deque(_started(size, stack))

    def submit(self, item: object) -> "Future[Path]":
        return self._threads.submit(self._run, item, self._folder / next(self._names))

    def _run(self, item: object, folder: Path) -> Path:
        worker = self._idle.popleft()
        try:
            worker.run(pickle.dumps((self._work, item, folder)))
        finally:
            self._idle.append(worker)
        return folder


def map_in_processes(
    work: Callable[[_Item], _Result], items: Iterable[_Item], may_send: Callable[[_Item], bool], workers: int
) -> Generator[tuple[_Item, _Result | None], None, None]:
    """Each item with its result, or with None if the caller must do that work itself.

    The caller is one of the workers. It also gets each item that may not be sent, or that failed in another process.
    """
    pool, listed = None, list[_Item]()
    with ExitStack() as stack:
        for item in items:  # The others start while the rest is listed.
            listed.append(item)
            if pool is None and may_send(item):
                with suppress(OSError):
                    pool = _Pool(work, workers - 1, stack)
        unsent = deque(position for position, item in enumerate(listed) if position and may_send(item))
        if not unsent:
            stack.close()
        sent: dict[int, Future[Path]] = {}
        done_here: dict[int, _Result | None] = {}
        for position, item in enumerate(listed):
            while pool and unsent and len(sent) + len(done_here) < _AHEAD * workers:
                sent[unsent[0]] = pool.submit(listed[unsent[0]])
                unsent.popleft()
            future = sent.pop(position, None)
            if future is None or future.cancel():
                yield item, done_here.pop(position, None)
                continue
            # In place of waiting, this process takes back what no other has begun.
            for later in list(sent):
                if not future.done() and sent[later].cancel():
                    del sent[later]
                    done_here[later] = _attempt(work, listed[later])
            yield item, None if future.exception() else _loaded(future.result())


def _attempt(work: Callable[[_Item], _Result], item: _Item) -> _Result | None:
    """An error comes again when it is the item's turn, so that the first one in the input is the one reported."""
    with suppress(Exception):
        return work(item)
    return None


def _loaded(folder: Path) -> Any:
    from tracekit.execute.transfer import load_result  # It needs Polars, which loads while the processes start.

    return load_result(folder)
