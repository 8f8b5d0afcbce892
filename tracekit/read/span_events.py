"""What a span's events and log records stand for: an exception, a transition, or something that a dialect knows."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from tracekit.read.documents import BROKEN, decode_json
from tracekit.read.fields import spellings
from tracekit.read.items import EVENT_BODY, EXCEPTION_KEYS, IS_SPAN_EVENT, Event, Item, Skipped, Span, SpanEvent
from tracekit.read.projection import Projection
from tracekit.values import encode


def unpacked(span: Span, projection: Projection) -> Iterator[Span | Event]:
    """The span, a child of no length for each event that a dialect reads, and the transitions."""
    raised = {key: value for each in span.events for key, value in each.attributes.items() if key in EXCEPTION_KEYS}
    yield replace(span, attributes={**span.attributes, **raised}, events=())
    for number, event in enumerate(span.events):
        if event.name in projection.message_events:
            yield _message_span(event, span.trace, span.id, str(number), span.line)
        elif projection.reads_span_event(event.name):
            yield Span(
                trace=span.trace,
                id=f"{span.id}.{number}",
                parent=span.id,
                name=event.name,
                start=event.time,
                end=event.time,
                attributes={**event.attributes, IS_SPAN_EVENT: True},
                line=span.line,
            )
        elif transition := _carried_event(event, span.trace, projection):
            yield Event(transition, span.line)


def _message_span(event: SpanEvent, trace: str, parent: str, key: str, line: int | None) -> Span:
    """Its attributes are kept apart, since they repeat those that make its parent a model call."""
    attributes = {EVENT_BODY: event.attributes, IS_SPAN_EVENT: True}
    return Span(
        trace=trace,
        id=f"{parent}.{key}",
        parent=parent,
        name=event.name,
        start=event.time,
        end=event.time,
        timed=False,
        attributes=attributes,
        line=line,
    )


def may_be_step(name: str, keys: Collection[str], projection: Projection) -> bool:
    """Whether an event may stand for more than an exception, as far as its name and its attributes' keys tell."""
    is_typed = any(key in keys for key in spellings("type"))
    is_read = name in projection.message_events or projection.reads_span_event(name)
    return is_typed or is_read or projection.is_event({"type": name, **dict.fromkeys(keys)})


def _carried_event(event: SpanEvent, trace: str, projection: Projection) -> Mapping[str, Any] | None:
    """A span event or log record as a transition event, if it is one. Its run is its trace, unless it names another."""
    record = {"type": event.name, **event.attributes}
    if not projection.is_event(record):
        return None
    return {"trace_id": trace or None, "timestamp": event.time or None, **record}


def log_item(
    event: SpanEvent,
    body: Any,
    trace: str,
    span: str,
    resource: Mapping[str, Any],
    line: int | None,
    projection: Projection,
) -> Item:
    """The transition may be in the attributes, in a structured body, or in a body that is a line of JSON."""
    if isinstance(body, str) and body.startswith("{"):
        with suppress(*BROKEN):
            body = decode_json(body)
    attributes = {**(body if isinstance(body, dict) else {}), **event.attributes}
    name = event.name or attributes.get("event.name") or (body if isinstance(body, str) else "")
    event = SpanEvent(str(name), event.time, attributes)
    if span and event.name in projection.message_events:
        return _message_span(event, trace, span, blake2b(encode(event), digest_size=8).hexdigest(), line)
    record = _carried_event(event, trace, projection)
    if record is None:
        return Skipped("log record", "with no state")
    return Event({**{key: resource[key] for key in projection.named if key in resource}, **record}, line)
