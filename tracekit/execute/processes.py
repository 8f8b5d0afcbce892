"""Decoding on every core. Python's own pools would import the user's main module again, or fork Polars' threads."""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import IO, Any, TypeVar, cast

from tracekit.execute.prefetch import prefetch

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def done_elsewhere(
    work: Callable[[_Item], _Result], items: Sequence[_Item | None], workers: int
) -> Generator[_Result | None, None, None]:
    """For each item its result, or None where the caller is to do the work itself.

    That is so for one item in every `workers`, for a None, and after any failure, which the caller then meets too.
    """
    offered = [position for position, item in enumerate(items) if item is not None]
    with contextlib.ExitStack() as stack:
        processes = [_started(stack) for _ in range(1, min(workers, len(offered)))]
        streams: dict[int, Iterator[_Result]] = {}
        for turn, process in enumerate(processes, 1):
            own = offered[turn::workers]
            if process:
                streams |= dict.fromkeys(own, _results(process, len(own)))
                _send(process, (work, [items[at] for at in own]))
        for position in range(len(items)):
            yield next(streams[position], None) if position in streams else None


def _started(stack: contextlib.ExitStack) -> subprocess.Popen[bytes] | None:
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "POLARS_MAX_THREADS": "1"},
        )
    except OSError:
        return None
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def _send(process: subprocess.Popen[bytes], job: object) -> None:
    with contextlib.suppress(OSError), cast(IO[bytes], process.stdin) as pipe:
        pipe.write(pickle.dumps(job))


def _results(process: subprocess.Popen[bytes], number: int) -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.PickleError):
        for _ in range(number):
            yield pickle.load(cast(IO[bytes], process.stdout))


if __name__ == "__main__":
    task, given = pickle.loads(sys.stdin.buffer.read())
    for result in prefetch(map(task, given)):
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()
