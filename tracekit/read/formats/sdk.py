"""Spans straight from the OpenTelemetry SDK: printed by its console exporter, dumped as JSON, or still in memory."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format, Record, any_of, first_in, has_no_state, item_or_fault
from tracekit.read.formats.otlp_values import attribute_values, camel_keys, is_error
from tracekit.read.items import Item, Span, SpanEvent
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

# The keys that each way of dumping a span has: Python's own, JavaScript's own, and those flattened by hand.
_NESTED = ({"context", "start_time"}, {"spanContext", "startTime"}, {"_spanContext", "startTime"})
_FLAT = (
    {"trace_id", "span_id", "start_time", "attributes"},
    {"traceId", "spanId", "startTime", "attributes"},
    {"traceId", "spanId", "startTimeUnixNano"},
    {"trace_id", "span_id", "start_time_unix_nano"},
    {"traceId", "id", "timestamp", "duration", "attributes"},
)


def _is_span(value: Json) -> bool:
    keys = value.members.keys()
    if "name" not in keys or not has_no_state(keys):
        return False
    if any(shape <= keys for shape in _NESTED):
        return b'"span_id"' in value.data or b'"spanId"' in value.data
    return any(shape <= keys for shape in _FLAT)


def _claims(value: Json) -> bool:
    return _is_span(value) or (_is_span(first_in(value, "spans", b'"name"')) and has_no_state(value.members))


def _read(value: Json, _projection: Projection) -> Iterator[Item]:
    for span in [value] if _is_span(value) else value.each("spans"):
        yield item_or_fault("span", span.line, _dumped, span.value, span.line)


def _dumped(dump: Record, line: int) -> Span:
    record = camel_keys({key.lstrip("_"): value for key, value in dump.items()})
    context = camel_keys(record.get("context") or record.get("spanContext") or record)
    parent = any_of(record, "parentId", "parentSpanId", "parentSpanContext", "parent")
    resource = record.get("resource") or {}
    start, end = _times(record)
    return Span(
        trace=_id(context["traceId"], 32),
        id=_id(context["spanId"] if "spanId" in context else record["id"], 16),
        parent=_id(camel_keys(parent).get("spanId") if isinstance(parent, dict) else parent, 16),
        name=str(record["name"]),
        start=start,
        end=end,
        failed=is_error(record.get("status") or record.get("statusCode")),
        attributes=attribute_values(record.get("attributes")),
        events=[_event(camel_keys(each)) for each in any_of(record, "events", "spanEvents") or ()],
        resource=attribute_values(any_of(resource, "attributes", "_attributes")),
        line=line,
    )


def _times(record: Record) -> tuple[int, int]:
    if "startTime" not in record and "timestamp" in record:
        # JavaScript's console exporter counts in microseconds.
        start = int(record["timestamp"]) * 1000
        return nanoseconds(start), nanoseconds(start + round(float(record["duration"]) * 1000))
    start = _time(record.get("startTimeUnixNano") or record["startTime"])
    return start, _time(any_of(record, "endTime", "endTimeUnixNano") or 0)


def _event(event: Record) -> SpanEvent:
    time = _time(any_of(event, "timestamp", "time", "timeUnixNano") or 0)
    return SpanEvent(str(any_of(event, "name", "eventName") or ""), time, attribute_values(event.get("attributes")))


def _time(moment: Any) -> int:
    """JavaScript's pair of seconds and nanoseconds, ISO 8601, or a count whose unit follows from its size."""
    if isinstance(moment, list):
        return nanoseconds(int(moment[0]) * 10**9 + sum(map(int, moment[1:2])))
    if isinstance(moment, int | float):
        units = (10**9, 10**6, 10**3) if isinstance(moment, float) else (10**6, 10**3)
        moment *= next((unit for unit in units if 10**18 <= moment * unit < 4 * 10**18), 1)
    return nanoseconds(moment)


def _id(value: object, digits: int) -> str:
    """Python keeps ids as integers."""
    return f"{value:0{digits}x}" if isinstance(value, int) else str(value or "")


def finished_span(span: "ReadableSpan") -> Span:
    return Span(
        trace=f"{span.context.trace_id:032x}" if span.context else "",
        id=f"{span.context.span_id:016x}" if span.context else "",
        parent=f"{span.parent.span_id:016x}" if span.parent else None,
        name=span.name,
        start=span.start_time or 0,
        end=span.end_time,
        failed=not span.status.is_ok,
        attributes=span.attributes or {},
        events=[SpanEvent(each.name, each.timestamp, each.attributes or {}) for each in span.events],
        resource=span.resource.attributes,
    )


FORMAT = Format("SDK spans", _claims, _read)
