"""What a span's events stand for: its exception, a transition, or something that a dialect knows."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from tracekit.read.fields import spellings
from tracekit.read.items import EXCEPTION_TYPE, IS_SPAN_EVENT, Event, Span, SpanEvent
from tracekit.read.projection import Projection


def unpacked(span: Span, projection: Projection) -> Iterator[Span | Event]:
    """The span, a child of no length for each event that a dialect reads, and the transitions."""
    raised = [
        (EXCEPTION_TYPE, each.attributes[EXCEPTION_TYPE]) for each in span.events if EXCEPTION_TYPE in each.attributes
    ]
    yield replace(span, attributes={**span.attributes, **dict(raised)}, events=())
    for number, event in enumerate(span.events):
        if projection.reads_span_event(event.name):
            attributes = {**event.attributes, IS_SPAN_EVENT: True}
            yield Span(
                trace=span.trace,
                id=f"{span.id}.{number}",
                parent=span.id,
                name=event.name,
                start=event.time,
                end=event.time,
                attributes=attributes,
                line=span.line,
            )
        elif transition := carried_event(event, span.trace, projection):
            yield Event(transition, span.line)


def may_be_step(name: str, keys: Collection[str], projection: Projection) -> bool:
    """Whether an event may stand for more than an exception, as far as its name and its attributes' keys tell."""
    is_typed = any(key in keys for key in spellings("type"))
    return is_typed or projection.reads_span_event(name) or projection.is_event({"type": name, **dict.fromkeys(keys)})


def carried_event(event: SpanEvent, trace: str, projection: Projection) -> Mapping[str, Any] | None:
    """A span event or log record as a transition event, if it is one. Its run is its trace, unless it names another."""
    record = {"type": event.name, **event.attributes}
    if not projection.is_event(record):
        return None
    return {"trace_id": trace or None, "timestamp": event.time or None, **record}
