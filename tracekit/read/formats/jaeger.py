"""Jaeger's JSON: a download from its UI, an answer of its query API, or one bare trace."""

from collections.abc import Iterator
from typing import Any

from tracekit.read.documents import Json, decode_json
from tracekit.read.formats.format import Format, Record, first_in, item_or_fault
from tracekit.read.formats.otlp_values import as_attributes
from tracekit.read.items import Fault, Item, Span, SpanEvent
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds

_WORD = b'"operationName"'


def _claims(value: Json) -> bool:
    if "spans" not in value.members and "data" not in value.members:
        return False
    is_trace = {"spanID", "operationName"} <= first_in(value, "spans", _WORD).members.keys()
    return is_trace or {"traceID", "spans"} <= first_in(value, "data", _WORD).members.keys()


def _read(value: Json, _projection: Projection) -> Iterator[Item]:
    for trace in [value] if "spans" in value.members else value.each("data"):
        if not bytes(trace.members.get("spans", b"")).startswith(b"["):
            yield Fault("this trace has no list of spans", trace.line)
        processes = decode_json(trace.members.get("processes", b"{}")) or {}
        for span in trace.each("spans"):
            yield item_or_fault("span", span.line, _span, span.value, processes, span.line)


def _span(record: Record, processes: Record, line: int) -> Span:
    tags = _tags(record.get("tags"))
    process = record.get("process") or processes.get(record.get("processID", "")) or {}
    start = int(record["startTime"])
    return Span(
        trace=str(record["traceID"]),
        id=str(record["spanID"]),
        parent=_parent(record),
        name=str(record["operationName"]),
        start=nanoseconds(start * 1000),
        end=nanoseconds((start + int(record.get("duration") or 0)) * 1000),
        failed=tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR",
        attributes=tags
        | as_attributes(None, None, None, (each.get("traceID") for each in record.get("references") or ())),
        resource={"service.name": process.get("serviceName"), **_tags(process.get("tags"))},
        events=[_event(each) for each in record.get("logs") or ()],
        line=line,
    )


def _parent(record: Record) -> str:
    """A reference into another trace is a link. FOLLOWS_FROM names the parent only where no CHILD_OF does."""
    trace = record["traceID"]
    near = [each for each in record.get("references") or () if each.get("traceID", trace) == trace]
    near.sort(key=lambda each: each.get("refType") != "CHILD_OF")
    return str(near[0]["spanID"] if near else record.get("parentSpanID") or "")


def _event(log: Record) -> SpanEvent:
    fields = _tags(log.get("fields"))
    return SpanEvent(str(fields.pop("event", "")), nanoseconds(int(log["timestamp"]) * 1000), fields)


def _tags(tags: Any) -> dict[str, Any]:
    return {str(each["key"]): each.get("value") for each in tags or ()}


FORMAT = Format("Jaeger", _claims, _read)
