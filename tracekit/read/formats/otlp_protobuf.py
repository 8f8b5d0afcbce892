"""OTLP as protobuf."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from tracekit.read.items import Fault, Item, Span, SpanEvent


def read_message(data: bytes) -> Iterator[Item]:
    """A message has no lines, so its spans have none."""
    message = TracesData()
    try:
        message.ParseFromString(data)
    except DecodeError:
        yield Fault("the protobuf message is cut off or damaged", None)
        return
    for group in message.resource_spans:
        resource = _attributes(group.resource.attributes)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            if max(span.start_time_unix_nano, span.end_time_unix_nano) >= 2**62:
                yield Fault("this span's time is out of range", None)
                continue
            yield Span(
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                name=span.name,
                start=span.start_time_unix_nano,
                end=span.end_time_unix_nano,
                failed=span.status.code == Status.STATUS_CODE_ERROR,
                attributes=_attributes(span.attributes),
                events=[
                    SpanEvent(each.name, each.time_unix_nano % 2**62, _attributes(each.attributes))
                    for each in span.events
                ],
                resource=resource,
            )


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(wrapped: AnyValue) -> Any:
    kind = wrapped.WhichOneof("value")
    if kind == "array_value":
        return [_value(each) for each in wrapped.array_value.values]
    if kind == "kvlist_value":
        return _attributes(wrapped.kvlist_value.values)
    return getattr(wrapped, kind) if kind else None
