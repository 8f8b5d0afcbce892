"""Spans straight from the OpenTelemetry SDK: printed by its console exporter, or still in memory."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format, attempt
from tracekit.read.items import Item, Span, SpanEvent
from tracekit.read.times import nanoseconds
from tracekit.read.wanted import Wanted

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan


def _claims(value: Json) -> bool:
    return {"context", "start_time", "name"} <= value.members.keys()


def _read(value: Json, wanted: Wanted) -> Iterator[Item]:
    yield attempt("span", value.line, _printed, value.value, value.line)


def _printed(record: Mapping[str, Any], line: int) -> Span:
    return Span(
        trace=str(record["context"]["trace_id"]),
        id=str(record["context"]["span_id"]),
        parent=str(record.get("parent_id") or ""),
        name=str(record["name"]),
        start=nanoseconds(record["start_time"]),
        end=nanoseconds(record.get("end_time") or 0),
        failed=record["status"]["status_code"] == "ERROR",
        attributes=dict(record.get("attributes") or {}),
        events=[
            SpanEvent(str(each["name"]), nanoseconds(each["timestamp"]), dict(each.get("attributes") or {}))
            for each in record.get("events") or ()
        ],
        resource=dict((record.get("resource") or {}).get("attributes") or {}),
        line=line,
    )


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
