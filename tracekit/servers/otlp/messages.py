"""OTLP requests as they are stored: in the encoding they came in, and normalized so that `lint` recognizes them."""

import re
import time
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tracekit.read.documents import Json
from tracekit.read.formats import otlp
from tracekit.read.formats.format import SHAPE_ERRORS
from tracekit.read.items import Fault
from tracekit.read.projection import Projection
from tracekit.servers.access import RequestError

SIGNALS = {"traces": "span", "logs": "log record", "metrics": "metric"}
_KEYS = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    "metrics": ("resourceMetrics", "scopeMetrics", "metrics"),
}
_TRACE_ID = re.compile(r"(?!0+$)[0-9a-fA-F]{32}")
_NO_TRACE = bytes(16)
_NO_FIELDS = Projection(frozenset(), frozenset(), frozenset(), "")


class ExportRequest(NamedTuple):
    data: bytes
    records: int


class Outline(NamedTuple):
    traces: dict[str, bool]
    """Each trace that has spans here, and whether its root is among them. A message of logs has none."""
    has_events: bool


def from_protobuf(body: bytes, signal: str) -> ExportRequest:
    request: Any = {"traces": TracesData, "logs": LogsData, "metrics": MetricsData}[signal]()
    try:
        request.ParseFromString(body)
    except DecodeError:
        raise RequestError(
            400, f"the body is not OTLP {signal} in protobuf; check the path and the Content-Type"
        ) from None
    outer, inner, own = (re.sub("[A-Z]", r"_\g<0>", key).lower() for key in _KEYS[signal])
    groups = getattr(request, outer)
    # A file's format is recognized by its first bytes, which an empty group or an unknown field would change.
    for index in reversed(range(len(groups))):
        if not getattr(groups[index], inner):
            del groups[index]
    request.DiscardUnknownFields()
    records = [record for group in groups for scope in getattr(group, inner) for record in getattr(scope, own)]
    if signal == "traces":
        for span in records:
            if len(trace := span.trace_id) != 16 or trace == _NO_TRACE:
                raise RequestError(400, "a span has no valid trace id; it must be 16 bytes, not all zero")
            if not 0 < span.start_time_unix_nano < 2**62 or span.end_time_unix_nano >= 2**62:
                raise RequestError(400, "a span's time is missing or out of range; give nanoseconds since 1970")
    elif signal == "logs":
        for record in records:
            # The reader needs a time to distinguish stored logs from spans.
            if not (record.time_unix_nano or record.observed_time_unix_nano):
                record.observed_time_unix_nano = time.time_ns()
    return ExportRequest(request.SerializeToString(), len(records))


def from_json(body: bytes, signal: str) -> ExportRequest:
    outer = _KEYS[signal][0]
    try:
        request = msgspec.json.decode(body or b"{}")
        records = [record for listed in _lists(request, signal) for record in listed]
        data = msgspec.json.encode({outer: request.get(outer) or []})
        if signal == "traces" and not all(_TRACE_ID.fullmatch(span.get("traceId", "")) for span in records):
            raise RequestError(400, "a span has no valid `traceId`; it must be 32 hex digits, not all zero")
        faults = [item for item in otlp.FORMAT.read(Json(data, 1), _NO_FIELDS) if isinstance(item, Fault)]
    except (*SHAPE_ERRORS, msgspec.MsgspecError, RecursionError):
        raise RequestError(400, f"the body is not OTLP {signal} in JSON; check the path and the Content-Type") from None
    if faults:
        raise RequestError(400, faults[0].cause)
    return ExportRequest(data, len(records))


def _lists(request: Any, signal: str) -> Iterator[list[Any]]:
    outer, inner, own = _KEYS[signal]
    for group in _member(request, outer):
        for scope in _member(group, inner):
            yield _member(scope, own)


def _member(holder: Any, key: str) -> list[Any]:
    # Unknown keys are to be ignored, but a list under another name would be records lost in silence.
    if key not in holder and any(isinstance(value, list) and value for value in holder.values()):
        raise RequestError(
            400, f"a list is not under the key `{key}`; check the path, and write keys in lowerCamelCase"
        )
    listed = holder.get(key) or []
    if not isinstance(listed, list):
        raise RequestError(400, f"`{key}` is not a list; send OTLP as its specification spells it")
    return listed


def outline(data: bytes) -> Outline:
    if data.startswith(b"{"):
        is_traces = data.startswith(b'{"resourceSpans"')
        records = [span for spans in _lists(msgspec.json.decode(data), "traces") for span in spans] if is_traces else []
        roots = {span["traceId"].lower() for span in records if not str(span.get("parentSpanId") or "").strip("0")}
        traces = {(trace := span["traceId"].lower()): trace in roots for span in records}
        return Outline(traces, not is_traces or any(span.get("events") for span in records))
    try:
        request = TracesData.FromString(data)
    except DecodeError:
        return Outline({}, True)
    spans = [span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans]
    if not spans or not spans[0].start_time_unix_nano:
        return Outline({}, True)
    rooted = {span.trace_id for span in spans if not span.parent_span_id.strip(b"\0")}
    ids = dict.fromkeys(span.trace_id for span in spans)
    return Outline({trace.hex(): trace in rooted for trace in ids}, any(span.events for span in spans))


def only_traces(data: bytes, traces: Container[str]) -> bytes:
    """A message of spans, with only those of some traces."""
    if data.startswith(b"{"):
        document = msgspec.json.decode(data)
        for listed in _lists(document, "traces"):
            listed[:] = [span for span in listed if span["traceId"].lower() in traces]
        return msgspec.json.encode(document)
    request, is_whole = TracesData.FromString(data), True
    for spans in (scope.spans for group in request.resource_spans for scope in group.scope_spans):
        for index in reversed([index for index, span in enumerate(spans) if span.trace_id.hex() not in traces]):
            del spans[index]
            is_whole = False
    return data if is_whole else request.SerializeToString()
