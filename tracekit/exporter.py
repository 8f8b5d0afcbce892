"""Spans of the OpenTelemetry SDK, written as OTLP JSON lines."""

import json
import logging
import math
import os
import sys
import threading
import time
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, DEFAULT_OFF

from tracekit.values import well_formed

_log = logging.getLogger("tracekit")
_OtlpMessage = dict[str, object]
_MLFLOW_SWITCH = "MLFLOW_USE_DEFAULT_TRACER_PROVIDER"


class FileExporter(SpanExporter):
    """An OpenTelemetry span exporter that writes to a folder, which `tracekit lint` can read.

    The default folder is the environment variable `TRACEKIT_TRACES_DIR`, or else `traces`. Each process writes its own
    file. A failure is logged once, and never raised.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = Path(os.path.expanduser(folder or os.environ.get("TRACEKIT_TRACES_DIR") or "traces"))
        with suppress(OSError):  # The agent may change its working folder later; this one may be gone already.
            self._folder = self._folder.absolute()
        # By process id, so that a forked child takes over neither its parent's file nor a lock that was held.
        self._files: dict[int, _SpanFile] = {}
        self._logged: set[str] = set()
        self._installed_at: float | None = None

    def install(self, provider: trace.TracerProvider | None = None) -> Self:
        """Add this exporter to a tracer provider, so that each span is written as it ends.

        The default is the global provider, which is created if there is none.
        """
        if provider is None:
            if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
                trace.set_tracer_provider(TracerProvider())
            provider = trace.get_tracer_provider()
        if add := getattr(provider, "add_span_processor", None):
            # A batching processor drops spans in a burst, and loses its queue when a worker ends by `os._exit`.
            add(SimpleSpanProcessor(self))
            if obstacle := _obstacle(provider):
                _log.warning("tracekit %s", obstacle)
            else:
                self._installed_at = time.time()
        else:
            fix = "pass the SDK's TracerProvider to install()"
            _log.warning("tracekit records nothing: %s takes no span processor; %s", type(provider).__name__, fix)
        return self

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        """Write finished spans. The OpenTelemetry SDK calls this."""
        result = SpanExportResult.SUCCESS
        try:
            lines = [_line(spans)] if spans else []
        except Exception:  # One bad span must not lose the rest of its batch.
            lines = []
            for span in spans:
                try:
                    lines.append(_line([span]))
                except Exception as error:
                    result = self._failed("encode a span", error, "check its attributes and times")
        try:
            if lines:
                self._file().append(b"".join(lines))
        except Exception as error:
            result = self._failed(f"write to {self._folder}", error, "make room there, or choose another folder")
        return result

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Returns True at once, because spans are never buffered."""
        return True

    def shutdown(self) -> None:
        """Warn if no span arrived after `install`. A span that ends while the program exits is still written."""
        since, self._installed_at = self._installed_at, None
        # Child processes may have done the writing. Some file systems round times down by 2 s.
        if since is not None and not self._files and not _written_since(self._folder, since - 2):
            fix = "if the agent's library keeps a tracer provider of its own, pass that one to install()"
            _log.warning("tracekit got no span; %s", _mlflow_obstacle() or fix)

    def _file(self) -> "_SpanFile":
        process = os.getpid()
        return self._files.get(process) or self._files.setdefault(process, _SpanFile(self._folder))

    def _failed(self, action: str, error: Exception, fix: str) -> SpanExportResult:
        if action not in self._logged:
            self._logged.add(action)
            _log.warning("tracekit is losing spans: cannot %s (%s); %s. This is logged once.", action, error, fix)
        return SpanExportResult.FAILURE


def _obstacle(provider: trace.TracerProvider) -> str | None:
    """Why spans will not arrive, and the fix."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return "records nothing: OTEL_SDK_DISABLED is true; unset it"
    if getattr(provider, "sampler", None) in (ALWAYS_OFF, DEFAULT_OFF):
        return "records nothing: the provider's sampler is off; set OTEL_TRACES_SAMPLER=always_on"
    if provider is trace.get_tracer_provider() and (obstacle := _mlflow_obstacle()):
        return f"will miss spans: {obstacle}"
    return None


def _mlflow_obstacle() -> str | None:
    if "mlflow" in sys.modules and os.environ.get(_MLFLOW_SWITCH, "").lower() not in ("false", "0"):
        return f"MLflow keeps a tracer provider of its own; set {_MLFLOW_SWITCH}=false to get its spans"
    return None


def _written_since(folder: Path, since: float) -> bool:
    try:
        return any(path.stat().st_mtime >= since for path in folder.glob("*.jsonl"))
    except OSError:
        return False


class _SpanFile:
    """It has one writer, since appends by several processes can interleave on Windows and on network drives."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.RLock()  # A signal handler or a finalizer may end a span in the middle of a write.
        self._path = self._new_path()

    def _new_path(self) -> Path:
        # Containers that share a folder often have the same process id.
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        return self._folder / f"{now}-{os.getpid()}-{os.urandom(4).hex()}.jsonl"

    def append(self, lines: bytes) -> None:
        # It is opened each time, so that the folder can be emptied or moved while the agent runs.
        with self._lock:
            if not os.path.isdir(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
            size = None
            try:
                with open(self._path, "ab") as file:
                    size = file.tell()
                    file.write(lines)
            except OSError:
                if size is not None:
                    self._truncate(size)
                raise

    def _truncate(self, size: int) -> None:
        """A full disk takes part of a line, which would spoil the next one too."""
        try:
            if size:
                os.truncate(self._path, size)
            else:
                self._path.unlink()
        except OSError:
            self._path = self._new_path()


def _line(spans: Iterable[ReadableSpan]) -> bytes:
    # By identity, since a resource's hash serializes its attributes, and fails on some.
    groups: dict[int, dict[int, list[ReadableSpan]]] = {}
    for span in spans:
        groups.setdefault(id(span.resource), {}).setdefault(id(span.instrumentation_scope), []).append(span)
    request = {"resourceSpans": [_resource_spans(list(scopes.values())) for scopes in groups.values()]}
    text = json.dumps(request, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    try:
        return f"{text}\n".encode()
    except UnicodeEncodeError:  # OTLP's strings are UTF-8, which has no lone surrogates.
        return well_formed(f"{text}\n").encode()


def _resource_spans(scopes: Sequence[Sequence[ReadableSpan]]) -> _OtlpMessage:
    resource = scopes[0][0].resource
    return _message(
        resource=_message(attributes=_pairs(resource.attributes)),
        scopeSpans=[_scope_spans(spans) for spans in scopes],
        schemaUrl=resource.schema_url,
    )


def _scope_spans(spans: Sequence[ReadableSpan]) -> _OtlpMessage:
    scope = spans[0].instrumentation_scope
    return _message(
        scope=scope and _message(name=scope.name, version=scope.version, attributes=_pairs(scope.attributes)),
        spans=[_span(span) for span in spans],
        schemaUrl=scope and scope.schema_url,
    )


def _span(span: ReadableSpan) -> _OtlpMessage:
    events = [
        _message(
            timeUnixNano=_time(event.timestamp),
            name=str(event.name),
            attributes=_pairs(event.attributes),
            droppedAttributesCount=event.dropped_attributes,
        )
        for event in span.events
    ]
    links = [
        _message(
            **_context(link.context, remote=link.context.is_remote),
            attributes=_pairs(link.attributes),
            droppedAttributesCount=link.dropped_attributes,
        )
        for link in span.links
    ]
    return _message(
        **_context(span.context, remote=bool(span.parent and span.parent.is_remote)),
        parentSpanId=span.parent and f"{span.parent.span_id:016x}",
        name=str(span.name),
        kind=span.kind.value + 1,  # OTLP keeps 0 for "unspecified".
        startTimeUnixNano=_time(span.start_time),
        endTimeUnixNano=_time(span.end_time),
        attributes=_pairs(span.attributes),
        droppedAttributesCount=span.dropped_attributes,
        events=events,
        droppedEventsCount=span.dropped_events,
        links=links,
        droppedLinksCount=span.dropped_links,
        status=_message(code=span.status.status_code.value, message=span.status.description),
    )


def _context(context: trace.SpanContext, *, remote: bool) -> _OtlpMessage:
    return {
        "traceId": f"{context.trace_id:032x}",
        "spanId": f"{context.span_id:016x}",
        "traceState": context.trace_state and context.trace_state.to_header(),
        # Above the W3C flags, one bit says that remoteness is known and the next one gives it.
        "flags": context.trace_flags | (0x300 if remote else 0x100),
    }


def _time(nanoseconds: int | None) -> str:
    return str(int(nanoseconds or 0))


def _message(**fields: object) -> _OtlpMessage:
    """Protobuf's JSON leaves out a field that has its default."""
    return {name: value for name, value in fields.items() if value}


def _pairs(attributes: Mapping[str, object] | None) -> list[_OtlpMessage]:
    return [{"key": str(key), "value": _value(value)} for key, value in (attributes or {}).items()]


def _value(value: object) -> _OtlpMessage:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue" if -(2**63) <= value < 2**63 else "stringValue": str(int(value))}
        case float():
            # `NaN` and `Infinity` are spelled as Python's JSON has them, but in quotes.
            return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
        case bytes() | bytearray():
            return {"bytesValue": b64encode(value).decode()}
        case Mapping():
            return {"kvlistValue": {"values": _pairs(value)}}
        case Sequence():
            return {"arrayValue": {"values": [_value(each) for each in value]}}
    return {} if value is None else {"stringValue": str(value)}
