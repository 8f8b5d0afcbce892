"""OTLP as protobuf."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tracekit.read.formats.otlp import METRIC, STATUS_ERROR, TIME_LIMIT, span_table
from tracekit.read.formats.otlp_values import as_attributes
from tracekit.read.items import Fault, Item, Span, SpanEvent
from tracekit.read.projection import Projection
from tracekit.read.span_events import log_item
from tracekit.values import as_text


def read_message(data: bytes, projection: Projection, line: int | None = None) -> Iterator[Item]:
    """A message does not name its signal. But each keeps its times in fields that the others do not use that way."""
    traces, logs, metrics = TracesData(), LogsData(), MetricsData()
    is_traces = _parsed(traces, data)
    spans = (span for group in traces.resource_spans for scope in group.scope_spans for span in scope.spans)
    if is_traces and any(span.start_time_unix_nano for span in spans):
        if table := span_table(traces.resource_spans, _texts, projection, line):
            table.columns |= {name: list(map(bytes.hex, table.columns[name])) for name in ("trace", "id", "parent")}
        yield from [table] if table else _spans(traces, line)
    elif _parsed(logs, data) and any(each.time_unix_nano or each.observed_time_unix_nano for each in _records(logs)):
        yield from _logs(logs, projection, line)
    elif _parsed(metrics, data) and (number := _count(metrics)):
        yield METRIC._replace(number=number)
    elif is_traces:
        yield from _spans(traces, line)
    else:
        yield Fault("the protobuf message is cut off or damaged", line)


def _parsed(message: Message, data: bytes) -> bool:
    try:
        message.ParseFromString(data)
    except DecodeError:
        return False
    return True


def _records(message: LogsData) -> Iterator[Any]:
    return (each for group in message.resource_logs for scope in group.scope_logs for each in scope.log_records)


def _count(message: MetricsData) -> int:
    metrics = (each for group in message.resource_metrics for scope in group.scope_metrics for each in scope.metrics)
    return sum(each.WhichOneof("data") is not None for each in metrics)


def _logs(message: LogsData, projection: Projection, line: int | None) -> Iterator[Item]:
    for group in message.resource_logs:
        resource = _attributes(group.resource.attributes)
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            time = (record.time_unix_nano or record.observed_time_unix_nano) % TIME_LIMIT
            event = SpanEvent(record.event_name, time, _attributes(record.attributes))
            ids = record.trace_id.hex(), record.span_id.hex()
            yield log_item(event, _value(record.body), *ids, resource, line, projection)


def _texts(values: list[AnyValue]) -> list[str | None]:
    return [each.string_value or as_text(_value(each)) for each in values]


def _spans(message: TracesData, line: int | None) -> Iterator[Item]:
    for group in message.resource_spans:
        resource = _attributes(group.resource.attributes)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            if max(span.start_time_unix_nano, span.end_time_unix_nano) >= TIME_LIMIT:
                yield Fault("this span's time is out of range", line)
                continue
            yield Span(
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                name=span.name,
                start=span.start_time_unix_nano,
                end=span.end_time_unix_nano,
                failed=span.status.code == STATUS_ERROR,
                attributes=_attributes(span.attributes)
                | as_attributes(
                    span.events, span.status.code, span.status.message, (each.trace_id for each in span.links)
                ),
                events=[
                    SpanEvent(each.name, each.time_unix_nano % TIME_LIMIT, _attributes(each.attributes))
                    for each in span.events
                ],
                resource=resource,
                line=line,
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
