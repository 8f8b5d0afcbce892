"""The process of the server that the proxy stands in front of."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import anyio

from tracekit.errors import TracekitError
from tracekit.servers.access import TOKEN
from tracekit.servers.mcp.messages import MAX_MESSAGE_BYTES, Log
from tracekit.servers.mcp.stdio import LineStream

# It leads the server's process group, and ends that group when its stdin closes: so also if the proxy is killed.
_WATCHDOG = "trap '' TERM HUP; read line; kill -s TERM 0; sleep 1; kill -s KILL 0"
_GRACE_SECONDS = 1.5


class Upstream:
    def __init__(self, process: Process, watchdog: Process, log: Log) -> None:
        assert process.stdin
        assert process.stdout
        assert watchdog.stdin
        self._process, self._stdin, self._watchdog_stdin = process, process.stdin, watchdog.stdin
        self.stream = LineStream(process.stdout, self._write, log, of_client=False)

    def _write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    @property
    def has_exited(self) -> bool:
        return self._process.returncode is not None

    async def stop(self) -> str:
        """Close its input, and send signals if that is not enough. Returns how it ended."""
        for pipe in (self._stdin, self._watchdog_stdin):
            pipe.close()
            with anyio.move_on_after(_GRACE_SECONDS):
                await self._process.wait()
        status = self._process.returncode or 0
        return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"


@asynccontextmanager
async def started(command: Sequence[str], log: Log) -> AsyncIterator[Upstream]:
    # With the tokens, a tool could act as any agent.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(TOKEN)}
    watchdog = await asyncio.create_subprocess_exec(
        "/bin/sh", "-c", _WATCHDOG, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0
    )
    upstream = None
    try:
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, env=environment, limit=MAX_MESSAGE_BYTES, process_group=watchdog.pid
            )
        except OSError as error:
            raise TracekitError(f"cannot start `{command[0]}`: {error.strerror}; check the command after --") from None
        yield (upstream := Upstream(process, watchdog, log))
    finally:
        with anyio.CancelScope(shield=True):
            if upstream:
                await upstream.stop()
            if sys.platform != "win32" and watchdog.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(watchdog.pid, signal.SIGKILL)
            await watchdog.wait()
