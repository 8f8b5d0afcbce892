"""Running a command whose OpenTelemetry exporters point at a receiver of its own."""

import asyncio
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.results.gate import Alarm
from tracekit.servers.access import AccessPolicy
from tracekit.servers.otlp.intake import Intake
from tracekit.servers.otlp.server import Receiver, handling_stop_signals
from tracekit.servers.otlp.store import Note, RequestStore

_STDERR = 2
# An SDK drops what does not fit in its queue, 2,048 by default. Some allocate the whole queue at the start.
_QUEUE_SIZES = {"OTEL_BSP_MAX_QUEUE_SIZE": 1_000_000, "OTEL_BLRP_MAX_QUEUE_SIZE": 100_000}
_NOTHING_SENT = (
    "the command sent no span or log; give it an OTLP exporter that reads OTEL_EXPORTER_OTLP_ENDPOINT, "
    "and shut down its tracer provider before it exits"
)


@contextmanager
def recorded(command: Sequence[str], folder: str | None, note: Note) -> Iterator[tuple[str, list[Alarm]]]:
    """Gives the file of what arrived, and why it may be incomplete. If it may, the block fails whatever its verdict."""
    access = AccessPolicy()
    with (
        tempfile.TemporaryDirectory(prefix="tracekit-") as scratch,
        access.open() as listener,
        closing(RequestStore(folder or scratch, note)) as store,
    ):
        intake = Intake(store, note)
        receiver = Receiver(intake, access)
        problems = asyncio.run(_run(command, environment(access.url(listener), os.environ), receiver, listener))
        note(intake.summary_lines())
        problems += intake.losses()
        gaps = [_gap(problem, Place(command[0])) for problem in problems]
        errors = [f"{gap.message}; {gap.help}" for gap in gaps]
        if not store.durable.messages:
            raise TracekitError(*errors or [_NOTHING_SENT])
        try:
            yield str(store.path), gaps
        except TracekitError as error:
            errors += error.args
        if errors:
            raise TracekitError(*errors)


def _gap(problem: str, place: Place) -> Alarm:
    cause, _, fix = problem.partition("; ")
    return Alarm("not-recorded", "error", cause, fix or "mend the exporter, and run the command again", place)


def environment(url: str, inherited: Mapping[str, str]) -> dict[str, str]:
    own = {
        "OTEL_SDK_DISABLED": "false",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_TRACES_SAMPLER": "always_on",  # A run that is sampled out would pass unseen.
        # These outrank OpenTelemetry's own variables. Phoenix also replaces the endpoint's port.
        "PHOENIX_COLLECTOR_ENDPOINT": url,
        "PHOENIX_GRPC_PORT": url.rpartition(":")[2],
        "GEMINI_TELEMETRY_OTLP_ENDPOINT": url,
    }
    for name, size in _QUEUE_SIZES.items():
        given = inherited.get(name, "")
        own[name] = str(max(size, int(given) if given.isdecimal() else 0))
    kept = dict(inherited)
    # A variable for one signal outranks the general one, so an inherited one would send spans elsewhere.
    for infix, path in (("", ""), ("TRACES_", "/v1/traces"), ("LOGS_", "/v1/logs")):
        endpoint, protocol, insecure = (
            f"OTEL_EXPORTER_OTLP_{infix}{end}" for end in ("ENDPOINT", "PROTOCOL", "INSECURE")
        )
        asked = inherited.get(protocol, inherited.get("OTEL_EXPORTER_OTLP_PROTOCOL"))
        own |= {protocol: asked if asked in ("http/json", "grpc") else "http/protobuf", insecure: "true"}
        if path and asked == "grpc":
            kept.pop(endpoint, None)  # Go's gRPC exporter takes a path for a part of the address.
        else:
            own[endpoint] = url + path
    direct = inherited.get("no_proxy") or inherited.get("NO_PROXY")
    if direct != "*":
        own |= dict.fromkeys(("no_proxy", "NO_PROXY"), f"{direct},127.0.0.1" if direct else "127.0.0.1")
    return kept | own


async def _run(command: Sequence[str], env: dict[str, str], receiver: Receiver, listener: socket.socket) -> list[str]:
    arrived = asyncio.Queue[int]()
    forwarded: list[int] = []

    async def forward_signals() -> None:
        while True:
            forwarded.append(number := await arrived.get())
            if number != signal.SIGINT or not _in_foreground():
                with suppress(ProcessLookupError):
                    child.send_signal(number)

    async with receiver.listening(listener):
        with handling_stop_signals(arrived.put_nowait):
            try:
                child = await asyncio.create_subprocess_exec(*command, env=env, stdout=_STDERR)
            except OSError as error:
                raise TracekitError(f"cannot run `{command[0]}`: {error.strerror}; check what follows --") from None
            forwarding = asyncio.create_task(forward_signals())
            status = await child.wait()
            forwarding.cancel()
    if forwarded or status < 0:
        return [f"the command was stopped by signal {forwarded[0] if forwarded else -status}; let it run to its end"]
    return [f"the command failed with exit status {status}; see its output, and fix that first"] if status else []


def _in_foreground() -> bool:
    """A terminal sends Ctrl-C to the command too, and many programs exit with no clean-up on a second one."""
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
