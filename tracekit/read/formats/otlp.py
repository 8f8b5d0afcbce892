"""OTLP as JSON. Requests that keep to the specification are decoded by type; the rest are walked span by span."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from tracekit.read.documents import Json, decode_json
from tracekit.read.formats.format import Format, Record, first_in, item_or_fault
from tracekit.read.formats.otlp_values import (
    any_value,
    as_attributes,
    attribute_values,
    camel_keys,
    is_error,
    recorded_as_attributes,
    unix_nano,
)
from tracekit.read.items import EXCEPTION_KEYS, Fault, Item, Skipped, Span, SpanEvent, SpanTable
from tracekit.read.projection import Projection
from tracekit.read.span_events import log_item, may_be_step
from tracekit.values import as_text

METRIC = Skipped("metric", "of OpenTelemetry")
STATUS_ERROR = 2
TIME_LIMIT = 2**62
_LOGS = ("resourceLogs", "resource_logs")
_METRICS = ("resourceMetrics", "resource_metrics")
_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_SIGNALS = frozenset({"resourceSpans", "resource_spans", *_LOGS, *_METRICS})
# The query APIs of Tempo and Jaeger put a request under one key.
_ENVELOPE = re.compile(rb'\{\s*"(trace|result)"\s*:\s*\{\s*"resource(?:S|_s)pans"')
_PLAIN_REQUEST = re.compile(rb'\{\s*"resourceSpans"')


class _Attribute(msgspec.Struct, gc=False):
    key: str
    value: msgspec.Raw = msgspec.Raw(b"{}")


class _Event(msgspec.Struct, gc=False):
    name: str = ""
    attributes: tuple[_Attribute, ...] = ()


class _Status(msgspec.Struct, gc=False, frozen=True):
    code: int = 0
    message: str = ""


class _Link(msgspec.Struct, gc=False, rename="camel"):
    trace_id: str


class _Span(msgspec.Struct, gc=False, rename="camel", kw_only=True):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    start_time_unix_nano: int
    end_time_unix_nano: int
    attributes: list[_Attribute] = []
    events: tuple[_Event, ...] = ()
    links: tuple[_Link, ...] = ()
    status: _Status = _Status()


class _Scope(msgspec.Struct, gc=False):
    spans: tuple[_Span, ...] = ()


class _Resource(msgspec.Struct, gc=False, rename="camel"):
    scope_spans: tuple[_Scope, ...]
    resource: _Event | None = None


class _Request(msgspec.Struct, gc=False, rename="camel", forbid_unknown_fields=True):
    resource_spans: tuple[_Resource, ...]


class _Simple(msgspec.Struct, gc=False, rename="camel", forbid_unknown_fields=True):
    string_value: str | None = None
    int_value: str | int | None = None


# Not strict, since OTLP writes its 64-bit integers as text.
_decode_request = msgspec.json.Decoder(_Request, strict=False).decode
_decode_simple = msgspec.json.Decoder(list[_Simple]).decode


def is_plain_request(data: bytes) -> bool:
    return _PLAIN_REQUEST.match(data) is not None


def _claims(value: Json) -> bool:
    if is_plain_request(value.data) or not value.members.keys().isdisjoint(_SIGNALS) or _ENVELOPE.match(value.data):
        return True
    # Tempo's word for the same list is one that an ordinary event may use too.
    return not first_in(value, "batches", b'"spans"').members.keys().isdisjoint(_SCOPES)


def _read(request: Json, projection: Projection) -> Iterator[Item]:
    if envelope := _ENVELOPE.match(request.data):
        request = request.member(envelope[1].decode())
    if b"\n" not in request.data and (table := _by_type(request, projection)) is not None:
        yield table
        return
    faults: list[Fault] = []
    for group in _listed(request, _RESOURCES, faults):
        inherited = _resource(group)
        for scope in _listed(group, _SCOPES, faults):
            for span in _listed(scope, ("spans",), faults):
                yield item_or_fault("span", span.line, _span, span.value, inherited, span.line)
    yield from faults
    yield from _other_signals(request, projection)


def _listed(parent: Json, keys: tuple[str, ...], faults: list[Fault]) -> Iterator[Json]:
    """Something else in the place of a list may hold spans, so it is not passed over in silence."""
    if not parent.data.startswith(b"{"):
        faults.append(Fault("an OTLP list holds something that is not an object", parent.line))
    for key in keys:
        if key in parent.members and memoryview(parent.members[key])[0] not in b"[n":
            faults.append(Fault(f"`{key}` is not a list", parent.line))
    return parent.each(*keys)


def _by_type(request: Json, projection: Projection) -> SpanTable | None:
    try:
        return span_table(_decode_request(request.data).resource_spans, _texts, projection, request.line)
    except (ValueError, TypeError, AttributeError):
        return None


def span_table(
    groups: Iterable[Any], texts: Callable[[list[Any]], list[str | None]], projection: Projection, line: int | None
) -> SpanTable | None:
    """Decoded JSON or protobuf by column, unless a span needs a closer look. `texts` spells an attribute's values."""
    spans: list[Any] = []
    table, keys = SpanTable(), projection.span_keys
    found: defaultdict[str, list[Any]] = defaultdict(list)  # Rows and values take turns, which saves a look-up.
    with_more: list[int] = []
    for group in groups:
        own = [span for scope in group.scope_spans for span in scope.spans]
        inherited = (
            [pair for pair in group.resource.attributes if pair.key in projection.named] if group.resource else []
        )
        for row, span in enumerate(own, len(spans)):
            # Where a key comes twice, the later value wins. A slice is the fastest way out of protobuf's lists.
            pairs = inherited + span.attributes[:] if inherited else span.attributes[:]
            if span.events or span.links or span.status.message:
                with_more.append(row)
                for event in span.events[:]:
                    if may_be_step(event.name, [pair.key for pair in event.attributes], projection):
                        return None
                    pairs += (pair for pair in event.attributes if pair.key in EXCEPTION_KEYS)
            for pair in pairs:
                if (key := pair.key) in keys:
                    found[key].extend((row, pair.value))
        spans += own
    names = [span.name for span in spans]
    for key, _ in projection.by_span_name:
        if key in found and not any(key in projection.keys_of_span(name) for name in set(names)):
            del found[key]
    for key, each in found.items():
        table.rows[key], table.values[key] = each[::2], texts(each[1::2])
    for row in with_more:
        span = spans[row]
        links = (each.trace_id for each in span.links)
        for key, text in as_attributes(span.events, span.status.code, span.status.message, links).items():
            if key in keys:
                table.rows[key].append(row)
                table.values[key].append(text)
    table.columns = {
        "trace": [span.trace_id for span in spans],
        "id": [span.span_id for span in spans],
        "parent": [span.parent_span_id for span in spans],
        "name": names,
        "start": [span.start_time_unix_nano for span in spans],
        "end": [span.end_time_unix_nano for span in spans],
        "timed": [True] * len(spans),
        "failed": [span.status.code == STATUS_ERROR for span in spans],
        "line": [line] * len(spans),
    }
    times = [0, *table.columns["start"], *table.columns["end"]]
    return table if min(times) >= 0 and max(times) < TIME_LIMIT else None


def _texts(values: list[msgspec.Raw]) -> list[str | None]:
    listed = b"[" + b",".join(values) + b"]"
    try:
        return [each.string_value if each.int_value is None else str(each.int_value) for each in _decode_simple(listed)]
    except msgspec.ValidationError:
        return [as_text(any_value(each)) for each in msgspec.json.decode(listed)]


def _span(record: Record, resource: Record, line: int) -> Span:
    fields = camel_keys(record)
    return Span(
        trace=str(fields.get("traceId") or ""),
        id=str(fields.get("spanId") or ""),
        parent=str(fields.get("parentSpanId") or ""),
        name=str(fields.get("name") or ""),
        start=unix_nano(fields["startTimeUnixNano"]),
        end=unix_nano(fields.get("endTimeUnixNano")),
        failed=is_error(fields.get("status")),
        attributes=attribute_values(fields.get("attributes")) | recorded_as_attributes(fields),
        events=[_event(camel_keys(each), "name") for each in fields.get("events") or ()],
        resource=resource,
        line=line,
    )


def _event(fields: Record, name: str) -> SpanEvent:
    time = unix_nano(fields.get("timeUnixNano")) or unix_nano(fields.get("observedTimeUnixNano"))
    return SpanEvent(str(fields.get(name) or ""), time, attribute_values(fields.get("attributes")))


def _other_signals(request: Json, projection: Projection) -> Iterator[Item]:
    """A log record may carry a transition; the rest are counted."""
    for group in request.each(*_LOGS):
        resource = _resource(group)
        for scope in group.each("scopeLogs", "scope_logs", "instrumentationLibraryLogs"):
            for record in scope.each("logRecords", "log_records", "logs"):
                yield item_or_fault("log record", record.line, _record, record.value, resource, record.line, projection)
    for group in request.each(*_METRICS):
        for scope in group.each("scopeMetrics", "scope_metrics", "instrumentationLibraryMetrics"):
            yield from (METRIC for _ in scope.each("metrics"))


def _resource(group: Json) -> dict[str, Any]:
    resource = decode_json(group.members.get("resource", b"{}")) or {}
    return attribute_values(resource.get("attributes"))


def _record(record: Record, resource: Record, line: int, projection: Projection) -> Item:
    fields = camel_keys(record)
    event = _event(fields, "eventName")
    trace, span = (str(fields.get(key) or "") for key in ("traceId", "spanId"))
    return log_item(event, any_value(fields.get("body")), trace, span, resource, line, projection)


FORMAT = Format("OTLP JSON", _claims, _read)
