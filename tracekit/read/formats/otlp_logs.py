"""OTLP's other signals. A log record may carry a transition; the rest are counted."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tracekit.read.documents import BROKEN, Json, decode_json
from tracekit.read.formats.format import item_or_fault
from tracekit.read.formats.otlp_values import any_value, attribute_values, camel_keys, unix_nano
from tracekit.read.items import Event, Item, Skipped, SpanEvent
from tracekit.read.projection import Projection
from tracekit.read.span_events import carried_event

_LOGS = ("resourceLogs", "resource_logs")
_METRICS = ("resourceMetrics", "resource_metrics")
OTHER_SIGNALS = (*_LOGS, *_METRICS)


def other_signals(request: Json, projection: Projection) -> Iterator[Item]:
    for group in request.each(*_LOGS):
        resource = resource_of(group)
        for scope in group.each("scopeLogs", "scope_logs", "instrumentationLibraryLogs"):
            for record in scope.each("logRecords", "log_records", "logs"):
                yield item_or_fault("log record", record.line, _record, record.value, resource, record.line, projection)
    for group in request.each(*_METRICS):
        for scope in group.each("scopeMetrics", "scope_metrics", "instrumentationLibraryMetrics"):
            if number := sum(1 for _ in scope.each("metrics")):
                yield skipped_metrics(number)


def resource_of(group: Json) -> dict[str, Any]:
    resource = decode_json(group.members.get("resource", b"{}")) or {}
    return attribute_values(resource.get("attributes"))


def skipped_metrics(number: int) -> Skipped:
    return Skipped("metric", "of OpenTelemetry", number)


def _record(record: Mapping[str, Any], resource: Mapping[str, Any], line: int, projection: Projection) -> Item:
    fields = camel_keys(record)
    time = unix_nano(fields.get("timeUnixNano")) or unix_nano(fields.get("observedTimeUnixNano"))
    event = SpanEvent(str(fields.get("eventName") or ""), time, attribute_values(fields.get("attributes")))
    return log_item(event, any_value(fields.get("body")), str(fields.get("traceId") or ""), resource, line, projection)


def log_item(
    event: SpanEvent, body: Any, trace: str, resource: Mapping[str, Any], line: int | None, projection: Projection
) -> Item:
    """The transition may be in the attributes, in a structured body, or in a body that is a line of JSON."""
    if isinstance(body, str) and body.startswith("{"):
        with suppress(*BROKEN):
            body = decode_json(body)
    attributes = {**(body if isinstance(body, dict) else {}), **event.attributes}
    name = event.name or attributes.get("event.name") or (body if isinstance(body, str) else "")
    record = carried_event(SpanEvent(str(name), event.time, attributes), trace, projection)
    if record is None:
        return Skipped("log record", "with no state")
    return Event({**{key: resource[key] for key in projection.named if key in resource}, **record}, line)
