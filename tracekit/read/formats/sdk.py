"""Spans straight from the OpenTelemetry SDK: printed by its console exporter, dumped as JSON, or still in memory."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format, Record, first_in, has_no_state, item_or_fault
from tracekit.read.formats.otlp_values import as_attributes
from tracekit.read.formats.span_rows import row_span
from tracekit.read.items import Item, Span, SpanEvent
from tracekit.read.projection import Projection

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan

# The keys that each way of dumping a span has: Python's own, JavaScript's own, and those flattened by hand.
_NESTED = ({"context", "start_time"}, {"spanContext", "startTime"}, {"_spanContext", "startTime"})
_CONSOLE = {"traceId", "id", "timestamp", "duration", "attributes"}
_FLAT = (
    {"trace_id", "span_id", "start_time", "attributes"},
    {"traceId", "spanId", "startTime", "attributes"},
    {"traceId", "spanId", "startTimeUnixNano"},
    {"trace_id", "span_id", "start_time_unix_nano"},
    _CONSOLE,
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


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    for span in [value] if _is_span(value) else value.each("spans"):
        yield item_or_fault("span", span.line, _dumped, span.value, span.line, projection)


def _dumped(dump: Record, line: int, projection: Projection) -> Item:
    record = {key.lstrip("_"): value for key, value in dump.items()}
    if record.keys() >= _CONSOLE and "startTime" not in record:
        record["duration_us"] = record.pop("duration")
    if isinstance(resource := record.get("resource"), dict) and "_attributes" in resource:
        record["resource"] = {"attributes": resource["_attributes"]}
    return row_span(record, line, projection)


def finished_span(span: "ReadableSpan") -> Span:
    links = (f"{each.context.trace_id:032x}" for each in span.links)
    return Span(
        trace=f"{span.context.trace_id:032x}" if span.context else "",
        id=f"{span.context.span_id:016x}" if span.context else "",
        parent=f"{span.parent.span_id:016x}" if span.parent else None,
        name=span.name,
        start=span.start_time or 0,
        end=span.end_time,
        failed=not span.status.is_ok,
        attributes={
            **(span.attributes or {}),
            **as_attributes(span.events, span.status.status_code, span.status.description, links),
        },
        events=[SpanEvent(each.name, each.timestamp, each.attributes or {}) for each in span.events],
        resource=span.resource.attributes,
    )


FORMAT = Format("SDK spans", _claims, _read)
