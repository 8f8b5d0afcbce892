"""A long-running receiver: it stores, lints and serves its report until a signal stops it."""

import asyncio
import socket
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from tracekit.errors import TracekitError
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.read.inputs import Inputs
from tracekit.rules.machine import Machine
from tracekit.servers.otlp.access import AccessPolicy
from tracekit.servers.otlp.findings import LintCounts, Note, ReceivedFinding
from tracekit.servers.otlp.linter import Linter
from tracekit.servers.otlp.server import Receiver
from tracekit.servers.otlp.signals import handling_stop_signals
from tracekit.servers.otlp.store import Store
from tracekit.wording import count

_TICK_SECONDS = 0.5


def serve_until_stopped(
    access: AccessPolicy,
    folder: str,
    machines: Sequence[Machine],
    quiet: float,
    report: Callable[[list[ReceivedFinding]], None],
    note: Note,
) -> LintCounts:
    with (
        access.open() as listener,
        closing(Store(folder)) as store,
        closing(Linter(store, machines, quiet, report, note)) as linter,
    ):
        receiver = Receiver(store, access, note, _ReportPage(store, machines).html)
        note(store.notes)
        asyncio.run(_serve(receiver, listener, access.url(listener), store, linter, note))
        note(receiver.summary_lines())
        if problem := _advance(linter, store, last=True):
            raise TracekitError(problem)
        counts = linter.counts()
    if counts.skipped:
        note([f"skipped {count(counts.skipped, 'trace')} with no run, or with no declared state"])
    if not counts.runs:
        fix = "point the agent's OTEL_EXPORTER_OTLP_ENDPOINT at the receiver, and see any notes above"
        raise TracekitError(f"no run was checked; {fix}")
    return counts


async def _serve(
    receiver: Receiver, listener: socket.socket, url: str, store: Store, linter: Linter, note: Note
) -> None:
    stop, before = asyncio.Event(), None
    with handling_stop_signals(lambda _: stop.set()):
        async with receiver.listening(listener):
            note([f"listening on {url}; set OTEL_EXPORTER_OTLP_ENDPOINT to it, or open it for the report"])
            while not stop.is_set():
                next_tick = time.monotonic() + _TICK_SECONDS
                problem = await asyncio.to_thread(_advance, linter, store)
                if problem and problem != before:
                    note([problem])
                before = problem
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), max(next_tick - time.monotonic(), 0))


def _advance(linter: Linter, store: Store, last: bool = False) -> str | None:
    """A full disk stops the linting, which later resumes where it stopped. The receiver goes on."""
    try:
        linter.advance(time.monotonic(), store.durable, last)
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError, TracekitError) as error:
        return f"cannot lint ({error}); what was stored can be checked with: tracekit lint {store.folder}"
    return None


class _ReportPage:
    def __init__(self, store: Store, machines: Sequence[Machine]) -> None:
        self._store, self._machines = store, machines
        self._cached: tuple[int, str] | None = None

    def html(self) -> str:
        from tracekit.render.report import report_html

        store, whole = self._store, self._store.durable.messages
        files = [path for path in store.files if whole or path != store.path]
        if not files:
            raise TracekitError("nothing has arrived; point the agent's OTEL_EXPORTER_OTLP_ENDPOINT at this address")
        if self._cached is None or self._cached[0] != whole:
            results = check(Inputs.of(files), self._machines, OutputNeeds(cost=True))
            # A message that was being written as it was read is no fault.
            faults, newest = results.diagnostics.faults, len(store.files) - 1
            faults[:] = [each for each in faults if each.file != newest or (each.line or 0) <= whole]
            self._cached = whole, report_html(results, False)
        return self._cached[1]
