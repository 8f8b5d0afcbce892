"""Zipkin's v2 JSON, in which the client's and the server's span of one call may share an id."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from tracekit.read.documents import BROKEN, Json
from tracekit.read.formats.format import SHAPE_ERRORS, Format, Record, has_no_state, shape_fault
from tracekit.read.items import Item, Skipped, Span, SpanEvent
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds

_KEYS = frozenset({
    "traceId", "id", "parentId", "name", "kind", "timestamp", "duration",
    "localEndpoint", "remoteEndpoint", "annotations", "tags", "debug", "shared",
})  # fmt: skip
_LIST = re.compile(rb'\[\s*\{\s*"(?:%b)"' % "|".join(sorted(_KEYS)).encode())
_HEX_ID = re.compile(rb'"[0-9a-fA-F]{16}"')
_SERVER = ".server"


def _is_span(value: Json) -> bool:
    members = value.members
    if "traceId" not in members or "id" not in members:
        return False
    if "localEndpoint" in members:
        return has_no_state(members)
    return "name" in members and members.keys() <= _KEYS and _HEX_ID.match(bytes(members["id"])) is not None


def _claims(value: Json) -> bool:
    return _is_span(next(value.each()) if _LIST.match(value.data) else value)


def _read(value: Json, _projection: Projection) -> Iterator[Item]:
    sides = []
    for each in value.each() if value.is_list else [value]:
        try:
            record = each.value
            if _is_span(each) and "timestamp" not in record and "name" not in record:
                yield Skipped("span", "with only late tags for another")
                continue
            sides.append((_span(record, each.line), record.get("kind") == "SERVER", bool(record.get("shared"))))
        except SHAPE_ERRORS as error:
            yield shape_fault("span", error, each.line)
    yield from _with_distinct_ids(sides)


def _with_distinct_ids(sides: list[tuple[Span, bool, bool]]) -> Iterator[Span]:
    """The server's side of a shared id gets an id of its own, and lies between the client and what the server did."""
    clients = {(span.trace, span.id) for span, is_server, shared in sides if not is_server and not shared}
    servers: dict[tuple[str, str | None, str], Span] = {}
    for span, is_server, shared in sides:
        has_client = (span.trace, span.id) in clients
        # Its client may be in another file, and must not be taken for a second delivery of this span.
        if (is_server and has_client) or (shared and (has_client or span.parent)):
            service = span.resource["service.name"]
            servers[span.trace, span.id, service] = span
            span.parent, span.id = span.id if has_client else span.parent, f"{span.id}{_SERVER}.{service}"
    for span, _, _ in sides:
        server = servers.get((span.trace, span.parent, span.resource["service.name"]))
        if server and not span.id.startswith(f"{span.parent}{_SERVER}"):
            span.parent = server.id
        yield span


def _span(record: Record, line: int) -> Span:
    tags = dict(record.get("tags") or {})
    start, duration = int(record["timestamp"]), record.get("duration")
    return Span(
        trace=str(record["traceId"]),
        id=str(record["id"]),
        parent=str(record.get("parentId") or ""),
        name=str(record.get("name") or ""),
        start=nanoseconds(start * 1000),
        end=None if duration is None else nanoseconds((start + int(duration)) * 1000),
        failed=tags.get("error", "false") not in ("false", False) or tags.get("otel.status_code") == "ERROR",
        attributes=tags,
        resource={"service.name": str((record.get("localEndpoint") or {}).get("serviceName") or "")},
        events=[_event(each) for each in record.get("annotations") or ()],
        line=line,
    )


def _event(annotation: Record) -> SpanEvent:
    """OpenTelemetry's exporters write an event as `{"name": {...}}`, `"name":{...}` or `name|{...}|0`."""
    text, time = str(annotation["value"]), nanoseconds(int(annotation["timestamp"]) * 1000)
    if piped := re.fullmatch(r"([^|{]*)\|(\{.*\})\|\d+", text):
        candidate = f'{{"{piped[1]}":{piped[2]}}}'
    else:
        candidate = text if text.startswith("{") else f"{{{text}}}"
    with suppress(*BROKEN):
        [(name, attributes)] = msgspec.json.decode(candidate, type=dict[str, dict[str, Any]]).items()
        return SpanEvent(name, time, attributes)
    return SpanEvent(text, time, {})


FORMAT = Format("Zipkin", _claims, _read)
