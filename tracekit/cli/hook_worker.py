"""A background process that runs `tracekit hook` for `hook_client`, one call at a time. It starts in their folder.

All state is in the store, so it may be ended at any time. It ends by itself when it is idle, when its socket is
deleted, or when tracekit's files change.
"""

import contextlib
import io
import marshal
import os
import socket
import sys
import time

from tracekit.cli import main
from tracekit.hook_client import send, socket_name

_IDLE_SECONDS, _WATCH_SECONDS = 600, 2


def _run(arguments: list[str], folder: str, environment: dict[str, str], event: bytes) -> tuple[object, ...]:
    os.chdir(folder)
    if environment != os.environ:
        os.environ.clear()
        os.environ.update(environment)
    out, errors = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True) for _ in range(2))
    sys.stdin, status = io.TextIOWrapper(io.BytesIO(event), "utf-8"), None
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        try:
            main(arguments, prog_name="tracekit")
        except SystemExit as stop:
            status = stop.code
    os.chdir("/")  # Otherwise the project's disk could not be ejected.
    return status or 0, out.buffer.getvalue(), errors.buffer.getvalue()


def _has_left(connection: socket.socket) -> bool:
    """A client that has waited too long handles the call itself."""
    connection.setblocking(False)
    try:
        return not connection.recv(1)
    except BlockingIOError:
        return False
    finally:
        connection.settimeout(_WATCH_SECONDS)


def _is_outdated(since: float) -> bool:
    modules = (module for name, module in list(sys.modules.items()) if name.startswith("tracekit"))
    return any(os.stat(module.__file__).st_ctime > since for module in modules if module.__file__)


def _serve(server: socket.socket, path: str, began: float) -> None:
    last_call = time.monotonic()
    while time.monotonic() < last_call + _IDLE_SECONDS and os.path.exists(path):
        try:
            connection, _ = server.accept()
        except TimeoutError:
            continue
        with connection:
            if _is_outdated(began):
                return
            connection.settimeout(_WATCH_SECONDS)
            with contextlib.suppress(OSError, EOFError), connection.makefile("rb") as request:
                call = marshal.load(request)
                if not _has_left(connection):
                    send(connection, _run(*call))
        last_call = time.monotonic()


if __name__ == "__main__" and sys.platform != "win32":
    import fcntl

    began, name = time.time(), socket_name()
    os.umask(0o077)
    with open(name + ".lock", "w") as lock, socket.socket(socket.AF_UNIX) as listening:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Of the workers that start together, the others end here.
        with contextlib.suppress(FileNotFoundError):
            os.remove(name)
        listening.bind(name)
        listening.listen(128)
        listening.settimeout(_WATCH_SECONDS)
        _serve(listening, os.path.abspath(name), began)
