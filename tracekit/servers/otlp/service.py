"""A long-running receiver: it stores, lints and serves its report until a signal stops it."""

import asyncio
import socket
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import lru_cache, partial

from tracekit.errors import TracekitError
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.read.inputs import Inputs
from tracekit.rules.machine import Machine
from tracekit.servers.access import AccessPolicy
from tracekit.servers.otlp.intake import Intake
from tracekit.servers.otlp.linter import LintCounts, Linter, ReceivedFinding
from tracekit.servers.otlp.server import Receiver, handling_stop_signals
from tracekit.servers.otlp.store import Note, RequestStore
from tracekit.wording import count

_TICK_SECONDS = 0.5
_USUAL_HTTP_PORT, _USUAL_GRPC_PORT = 4318, 4317


def serve_until_stopped(
    access: AccessPolicy,
    grpc_port: int | None,
    folder: str,
    machines: Sequence[Machine],
    quiet: float,
    report: Callable[[list[ReceivedFinding]], None],
    note: Note,
) -> tuple[LintCounts, list[str]]:
    """Gives the counts, and why the runs may be incomplete."""

    async def serve() -> None:
        stop, before = asyncio.Event(), None
        with handling_stop_signals(lambda _: stop.set()):
            async with receiver.listening(listener, *further):
                url = access.url(listener)
                note([f"listening on {url}; set OTEL_EXPORTER_OTLP_ENDPOINT to it, or open it for the report"])
                note([f"also listening on {access.url(each)}; both ports take HTTP and gRPC" for each in further])
                while not stop.is_set():
                    next_tick = time.monotonic() + _TICK_SECONDS
                    problem = await asyncio.to_thread(_advance, linter, store)
                    if problem and problem != before:
                        note([problem])
                    before = problem
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stop.wait(), max(next_tick - time.monotonic(), 0))

    with (
        access.open() as listener,
        closing(RequestStore(folder, note)) as store,
        closing(Linter(store, machines, quiet, report, note)) as linter,
        ExitStack() as ports,
    ):
        further = [ports.enter_context(each) for each in _grpc_listeners(access, grpc_port, note)]
        page = lru_cache(maxsize=1)(partial(_report_page, store, machines))
        intake = Intake(store, note)
        receiver = Receiver(intake, access, lambda: page(store.durable.messages))
        asyncio.run(serve())
        note(intake.summary_lines())
        if problem := _advance(linter, store, last=True):
            raise TracekitError(problem)
        counts = linter.counts()
    if counts.skipped:
        note([f"skipped {count(counts.skipped, 'trace')} with no run, or with no declared state"])
    if not counts.runs:
        fix = "point the agent's OTEL_EXPORTER_OTLP_ENDPOINT at the receiver, and see any notes above"
        raise TracekitError(f"no run was checked; {fix}")
    return counts, intake.losses()


def _grpc_listeners(access: AccessPolicy, port: int | None, note: Note) -> list[socket.socket]:
    """A receiver that was moved off the usual HTTP port leaves the usual gRPC port to whatever it made room for."""
    if port is not None:
        return [] if port and port == access.port else [replace(access, port=port).open("--grpc-port")]
    try:
        return [replace(access, port=_USUAL_GRPC_PORT).open()] if access.port == _USUAL_HTTP_PORT else []
    except TracekitError:
        note([f"port {_USUAL_GRPC_PORT} is taken, so what is sent there is not checked; send gRPC to {access.port}"])
        return []


def _advance(linter: Linter, store: RequestStore, last: bool = False) -> str | None:
    """A full disk stops the linting, which later resumes where it stopped. The receiver goes on."""
    try:
        linter.advance(time.monotonic(), store.durable, last)
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError, TracekitError) as error:
        return f"cannot lint ({error}); what was stored can be checked with: tracekit lint {store.folder}"
    return None


def _report_page(store: RequestStore, machines: Sequence[Machine], whole: int) -> str:
    """`whole` counts the messages of the newest file that are on disk."""
    from tracekit.render.report.page import report_html

    files = [path for path in store.files if whole or path != store.path]
    if not files:
        raise TracekitError("nothing has arrived; point the agent's OTEL_EXPORTER_OTLP_ENDPOINT at this address")
    results = check(Inputs.of(files), machines, OutputNeeds(cost=True))
    # A message that was being written as it was read is no fault.
    faults, newest = results.diagnostics.faults, len(store.files) - 1
    faults[:] = [each for each in faults if each.file != newest or (each.line or 0) <= whole]
    return report_html(results, False)
