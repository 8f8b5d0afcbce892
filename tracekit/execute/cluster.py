"""Ray as an engine. A task only reads its input and writes files of fixed names, so Ray may run it again."""

import contextlib
import logging
import os
import signal
import socket
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar
from unittest.mock import patch
from urllib.parse import urlsplit

import polars as pl

from tracekit.errors import TracekitError
from tracekit.steps.spans.calls import MessagesNeededError

_Result = TypeVar("_Result")
_PASSED_ON = (TracekitError, MessagesNeededError)
_RETRIES = 5
_SHUTDOWN_SECONDS = 60
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


def _task(work: Callable[[Any], _Result], item: object, folder: str, version: str) -> _Result | Exception:
    if pl.__version__ != version:  # Buckets depend on Polars' hash, which is stable only within a version.
        return TracekitError(f"a Ray worker has Polars {pl.__version__}, and this machine {version}; install the same")
    with contextlib.suppress(OSError):
        os.chdir(folder)
    try:
        return work(item)
    except _PASSED_ON as error:
        return error


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self.workers = max(1, int(ray.cluster_resources().get("CPU", 1)))

    def map(self, work: Callable[[Any], _Result], items: Sequence[Any]) -> Generator[_Result, None, None]:
        ray = self._ray
        task, shared = ray.remote(max_retries=_RETRIES)(_task), ray.put(work)
        unsent, running, waiting = deque(items), list[Any](), deque[Any]()
        try:
            while unsent or waiting:
                while unsent and len(running) < 2 * self.workers:
                    running.append(sent := task.remote(shared, unsent.popleft(), os.getcwd(), pl.__version__))
                    waiting.append(sent)
                _, running = ray.wait(running, fetch_local=False)
                while waiting and waiting[0] not in running:
                    if isinstance(result := ray.get(waiting.popleft()), _PASSED_ON):
                        raise result
                    yield result
        except ray.exceptions.RayError as error:
            cause = str(getattr(error, "cause", None) or error).strip().partition("\n")[0]
            raise TracekitError(
                f"a task on Ray failed: {cause}; check that every node has this tracekit, and memory for --memory "
                "on each core"
            ) from None
        finally:
            # Running tasks would write to a folder that is about to be removed. `ray.cancel` can crash the driver
            # when a task ends at that moment, so few are sent at a time, and those are waited for.
            if running:
                ray.wait(running, num_returns=len(running), timeout=_SHUTDOWN_SECONDS, fetch_local=False)


@contextlib.contextmanager
def cluster() -> Iterator[Cluster]:
    """The cluster that the program is connected to, else the one at RAY_ADDRESS, else a new one on this machine."""
    address = os.environ.get("RAY_ADDRESS")
    # Without the second setting, a local Ray would listen on every interface.
    settings = {"RAY_USAGE_STATS_ENABLED": "0"} | ({} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"})
    with patch.dict(os.environ, settings | dict(os.environ)):
        try:
            import ray
        except ImportError:
            raise TracekitError(
                "the ray engine needs an extra; in a clone of tracekit, run: pip install '.[ray]'"
            ) from None
        if started_here := not ray.is_initialized():
            # Older versions of Ray warn about GPU settings.
            with _restoring_sigterm(), warnings.catch_warnings(action="ignore", category=FutureWarning):
                _connect(ray, address)
    try:
        yield Cluster(ray)
    finally:
        if started_here:
            ray.shutdown()


def _connect(ray: Any, address: str | None) -> None:
    try:
        if address:
            place = urlsplit(address if "://" in address else f"//{address}")
            if place.hostname and place.port:  # Where nothing listens, Ray would go on trying for many minutes.
                socket.create_connection((place.hostname, place.port), timeout=10).close()
            ray.init(address, **_QUIET)
            return
        # Even with the dashboard and usage statistics off, this server asks the clouds' metadata addresses.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init("local", include_dashboard=False, **_QUIET)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        where = f"reach Ray at {address}" if address else "start Ray"
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise TracekitError(f"cannot {where}: {cause}; check RAY_ADDRESS, or leave out --engine") from None


@contextlib.contextmanager
def _restoring_sigterm() -> Iterator[None]:
    """Ray puts in a handler of its own, and leaves it there."""
    before = signal.getsignal(signal.SIGTERM)
    yield
    if callable(before) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, before)
