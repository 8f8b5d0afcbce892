"""OTLP as protobuf."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import Status, TracesData

from tracekit.read.formats.otlp_logs import log_item, skipped_metrics
from tracekit.read.items import EXCEPTION_TYPE, Fault, Item, Span, SpanEvent, SpanTable
from tracekit.read.projection import Projection
from tracekit.read.span_events import may_be_step
from tracekit.values import as_text


def read_message(data: bytes, projection: Projection, line: int | None = None) -> Iterator[Item]:
    """A message does not name its signal. But each keeps its times in fields that the others do not use that way."""
    traces, logs, metrics = TracesData(), LogsData(), MetricsData()
    is_traces = _parsed(traces, data)
    spans = (span for group in traces.resource_spans for scope in group.scope_spans for span in scope.spans)
    if is_traces and any(span.start_time_unix_nano for span in spans):
        yield from [table] if (table := _table(traces, projection, line)) else _spans(traces, line)
    elif _parsed(logs, data) and _has_times(logs):
        yield from _logs(logs, projection, line)
    elif _parsed(metrics, data) and (number := _count(metrics)):
        yield skipped_metrics(number)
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


def _has_times(message: LogsData) -> bool:
    records = (each for group in message.resource_logs for scope in group.scope_logs for each in scope.log_records)
    return any(each.time_unix_nano or each.observed_time_unix_nano for each in records)


def _count(message: MetricsData) -> int:
    metrics = (each for group in message.resource_metrics for scope in group.scope_metrics for each in scope.metrics)
    return sum(each.WhichOneof("data") is not None for each in metrics)


def _logs(message: LogsData, projection: Projection, line: int | None) -> Iterator[Item]:
    for group in message.resource_logs:
        resource = _attributes(group.resource.attributes)
        for record in (record for scope in group.scope_logs for record in scope.log_records):
            time = (record.time_unix_nano or record.observed_time_unix_nano) % 2**62
            event = SpanEvent(record.event_name, time, _attributes(record.attributes))
            yield log_item(event, _value(record.body), record.trace_id.hex(), resource, line, projection)


def _table(message: TracesData, projection: Projection, line: int | None) -> SpanTable | None:
    """The spans by column, with only the wanted attributes decoded, unless one needs a closer look."""
    table, keys = SpanTable(), projection.span_keys
    spans: list[Any] = []
    for group in message.resource_spans:
        own = [span for scope in group.scope_spans for span in scope.spans]
        inherited = [pair for pair in group.resource.attributes if pair.key in projection.named]
        for row, span in enumerate(own, len(spans)):
            # Where a key comes twice, the later value wins.
            pairs = inherited + span.attributes[:]
            for event in span.events[:]:
                if may_be_step(event.name, [pair.key for pair in event.attributes], projection):
                    return None
                pairs += (pair for pair in event.attributes if pair.key == EXCEPTION_TYPE)
            for pair in pairs:
                if (key := pair.key) in keys:
                    table.rows[key].append(row)
                    table.values[key].append((value := pair.value).string_value or as_text(_value(value)))
        spans += own
    starts, ends = [span.start_time_unix_nano for span in spans], [span.end_time_unix_nano for span in spans]
    failed = Status.STATUS_CODE_ERROR
    table.columns = {
        "trace": [span.trace_id.hex() for span in spans],
        "id": [span.span_id.hex() for span in spans],
        "parent": [span.parent_span_id.hex() for span in spans],
        "name": [span.name for span in spans],
        "start": starts,
        "end": ends,
        "timed": [True] * len(spans),
        "failed": [span.status.code == failed for span in spans],
        "line": [line] * len(spans),
    }
    return table if max(*starts, *ends) < 2**62 else None


def _spans(message: TracesData, line: int | None) -> Iterator[Item]:
    for group in message.resource_spans:
        resource = _attributes(group.resource.attributes)
        for span in (span for scope in group.scope_spans for span in scope.spans):
            if max(span.start_time_unix_nano, span.end_time_unix_nano) >= 2**62:
                yield Fault("this span's time is out of range", line)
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
