"""Gives each connection its run, and an upstream server of its own."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tracekit.api.guard import Guard
from tracekit.api.rules import Rules
from tracekit.errors import TracekitError
from tracekit.servers.mcp.calls import GuardedCalls
from tracekit.servers.mcp.messages import Log, Reader, Writer
from tracekit.servers.mcp.relay import Relay
from tracekit.servers.mcp.upstream import started


@dataclass(frozen=True)
class Proxy:
    command: Sequence[str]
    rules: Rules
    store: str | None
    run: str | None
    enforce: bool
    log: Log

    async def serve(self, reader: Reader, writer: Writer, actor: str | None) -> None:
        guard = Guard(self.rules, run=self.run, store=self.store, enforce=self.enforce)
        calls, checked = GuardedCalls(guard, actor, self.enforce, self.log), time.time()

        def may_have_changed() -> bool:
            """Reading the store takes its lock, and its time does not. Some file systems round that to 2 seconds."""
            nonlocal checked
            before, checked = checked, time.time()
            try:
                return self.store is None or os.path.getmtime(os.path.expanduser(self.store)) > before - 2
            except OSError:
                return True

        async with started(self.command, self.log) as upstream:
            try:
                await Relay(writer, upstream, calls, may_have_changed, self.log).run(reader)
            finally:
                if self.run is None and calls.has_begun:
                    self._finish(guard)

    def _finish(self, guard: Guard) -> None:
        try:
            self.log([f"run {guard.run}: {finding}" for finding in guard.finish()])
        except TracekitError as error:
            self.log([f"the end of the run {guard.run} is not recorded: {error}"])
