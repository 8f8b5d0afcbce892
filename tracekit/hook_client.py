"""Hands a hook's call to the worker in `cli/hook_worker.py`, which has tracekit and the rules loaded already.

An agent starts a process for every hook, so this module imports almost nothing. The worker only saves time: if it gives
no answer, the call is handled in this process.
"""

import io
import marshal
import os
import socket
import sys
import zlib

SWITCH = "TRACEKIT_HOOK_WORKER"
_MOST_BYTES = 1 << 28  # More than a hook accepts, so that it can say that the event is too large.
_WAIT_SECONDS = 10
_FOR_A_PERSON = {"--install", "--uninstall", "--help", "-h"}


def home_folder() -> str:
    return os.path.join(os.path.expanduser("~"), ".tracekit")


def socket_name() -> str:
    """Each installation has a worker of its own, and so has each machine or container that shares a home folder."""
    root = os.stat("/")
    owner = ascii((sys.executable, __file__, socket.gethostname(), root.st_dev, root.st_ino))
    return f".hook-{zlib.crc32(owner.encode()):08x}"


def send(connection: socket.socket, message: tuple[object, ...]) -> None:
    connection.sendall(marshal.dumps(message))  # type: ignore[arg-type]


def forward(arguments: list[str]) -> None:
    """Exits with the worker's answer. If it returns, stdin still holds the event."""
    is_wanted = os.environ.get(SWITCH) != "off" and _FOR_A_PERSON.isdisjoint(arguments)
    if sys.platform == "win32" or not is_wanted or None in (sys.stdin, sys.stdout, sys.stderr) or sys.stdin.isatty():
        return
    try:
        event = sys.stdin.buffer.read(_MOST_BYTES)
        sys.stdin = io.TextIOWrapper(io.BytesIO(event), "utf-8")
        status, out, errors = _answer(arguments, event)
        for stream, data in ((sys.stdout, out), (sys.stderr, errors)):
            stream.buffer.write(data)
            stream.flush()
    except (OSError, EOFError, ValueError):
        return
    sys.exit(status)


def _answer(arguments: list[str], event: bytes) -> tuple[int, bytes, bytes]:
    if sys.platform == "win32":
        raise OSError("there are no Unix sockets")
    folder, here = home_folder(), os.getcwd()
    os.makedirs(folder, 0o700, exist_ok=True)
    if (status := os.stat(folder)).st_mode & 0o022 or status.st_uid != os.getuid():
        raise PermissionError  # Another user could put a socket there.
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_WAIT_SECONDS)
        os.chdir(folder)  # A socket's path may have only about 100 characters.
        try:
            connection.connect(socket_name())
        except (FileNotFoundError, ConnectionRefusedError):
            _start_worker()
            raise
        finally:
            os.chdir(here)
        send(connection, (arguments, here, dict(os.environ), event))
        with connection.makefile("rb") as reply:
            answer: tuple[int, bytes, bytes] = marshal.load(reply)
    return answer


def _start_worker() -> None:
    import subprocess

    # The agent waits until the hook's pipes close, and may end its whole process group.
    nowhere = subprocess.DEVNULL
    command = [sys.executable, "-m", "tracekit.cli.hook_worker"]
    subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
