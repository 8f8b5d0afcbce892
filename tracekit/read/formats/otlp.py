"""OTLP as JSON. Requests that keep to the specification are decoded by type; the rest are walked span by span."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format, item_or_fault
from tracekit.read.formats.otlp_logs import OTHER_SIGNALS, other_signals, resource_of
from tracekit.read.formats.otlp_values import any_value, attribute_values, camel_keys, is_error, unix_nano
from tracekit.read.formats.shapes import first_in
from tracekit.read.items import EXCEPTION_TYPE, Fault, Item, Span, SpanEvent, SpanTable
from tracekit.read.projection import Projection
from tracekit.read.span_events import may_be_step
from tracekit.read.times import nanoseconds
from tracekit.values import as_text

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_SIGNALS = frozenset({"resourceSpans", "resource_spans", *OTHER_SIGNALS})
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


class _Span(msgspec.Struct, gc=False, rename="camel", kw_only=True):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    start_time_unix_nano: int
    end_time_unix_nano: int
    attributes: tuple[_Attribute, ...] = ()
    events: tuple[_Event, ...] = ()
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
    if is_plain_request(value.data) or not _SIGNALS.isdisjoint(value.members) or _ENVELOPE.match(value.data):
        return True
    # Tempo's word for the same list is one that an ordinary event may use too.
    return not first_in(value, "batches", b'"spans"').members.keys().isdisjoint(_SCOPES)


def _read(request: Json, projection: Projection) -> Iterator[Item]:
    if envelope := _ENVELOPE.match(request.data):
        request = request.member(envelope[1].decode())
    if b"\n" not in request.data:
        try:
            table = _by_type(request, projection)
        except (ValueError, TypeError, AttributeError):
            pass
        else:
            yield table
            return
    for group in _listed(request, _RESOURCES):
        if isinstance(group, Fault):
            yield group
            continue
        inherited = resource_of(group)
        for scope in _listed(group, _SCOPES):
            for span in _listed(scope, ("spans",)) if isinstance(scope, Json) else [scope]:
                if isinstance(span, Json):
                    yield item_or_fault("span", span.line, _span, span.value, inherited, span.line)
                else:
                    yield span
    yield from other_signals(request, projection)


def _listed(parent: Json, keys: tuple[str, ...]) -> Iterator[Json | Fault]:
    """Something else in the place of a list may hold spans, so it is not passed over in silence."""
    if not parent.data.startswith(b"{"):
        yield Fault("an OTLP list holds something that is not an object", parent.line)
    for key in keys:
        if key in parent.members and memoryview(parent.members[key])[0] not in b"[n":
            yield Fault(f"`{key}` is not a list", parent.line)
    yield from parent.each(*keys)


def _by_type(request: Json, projection: Projection) -> SpanTable:
    spans: list[_Span] = []
    rows: defaultdict[str, list[int]] = defaultdict(list)
    values: defaultdict[str, list[msgspec.Raw]] = defaultdict(list)
    keys = projection.span_keys
    for group in _decode_request(request.data).resource_spans:
        own = [span for scope in group.scope_spans for span in scope.spans]
        inherited = (
            tuple(each for each in group.resource.attributes if each.key in projection.named) if group.resource else ()
        )
        for row, span in enumerate(own, len(spans)):
            attributes = inherited + span.attributes if inherited else span.attributes
            for event in span.events:
                if may_be_step(event.name, [each.key for each in event.attributes], projection):
                    raise ValueError("its events must be read span by span")
                attributes += tuple(each for each in event.attributes if each.key == EXCEPTION_TYPE)
            for attribute in attributes:
                if (key := attribute.key) in keys:
                    rows[key].append(row)
                    values[key].append(attribute.value)
        spans += own
    starts = [span.start_time_unix_nano for span in spans]
    ends = [span.end_time_unix_nano for span in spans]
    for extreme in (min, max) if spans else ():
        nanoseconds(extreme(starts)), nanoseconds(extreme(ends))
    columns: dict[str, list[Any]] = {
        "trace": [span.trace_id for span in spans],
        "id": [span.span_id for span in spans],
        "parent": [span.parent_span_id for span in spans],
        "name": [span.name for span in spans],
        "start": starts,
        "end": ends,
        "timed": [True] * len(spans),
        "failed": [span.status.code == 2 for span in spans],
        "line": [request.line] * len(spans),
    }
    return SpanTable(columns, rows, defaultdict(list, {key: _texts(raw) for key, raw in values.items()}))


def _texts(values: list[msgspec.Raw]) -> list[str | None]:
    listed = b"[" + b",".join(values) + b"]"
    try:
        return [each.string_value if each.int_value is None else str(each.int_value) for each in _decode_simple(listed)]
    except msgspec.ValidationError:
        return [as_text(any_value(each)) for each in msgspec.json.decode(listed)]


def _span(record: Mapping[str, Any], resource: Mapping[str, Any], line: int) -> Span:
    fields = camel_keys(record)
    events = [
        SpanEvent(
            str(each.get("name") or ""),
            unix_nano(each.get("timeUnixNano")),
            attribute_values(each.get("attributes")),
        )
        for each in map(camel_keys, fields.get("events") or ())
    ]
    return Span(
        trace=str(fields.get("traceId") or ""),
        id=str(fields.get("spanId") or ""),
        parent=str(fields.get("parentSpanId") or ""),
        name=str(fields.get("name") or ""),
        start=unix_nano(fields["startTimeUnixNano"]),
        end=unix_nano(fields.get("endTimeUnixNano")),
        failed=is_error(fields.get("status")),
        attributes=attribute_values(fields.get("attributes")),
        events=events,
        resource=resource,
        line=line,
    )


FORMAT = Format("OTLP JSON", _claims, _read)
