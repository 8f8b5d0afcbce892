"""MLflow: a trace from `to_json`, or a row of `search_traces`, which is a whole trace."""

import re
from collections.abc import Collection, Iterator

from tracekit.read.documents import Json, decode_json
from tracekit.read.formats.cells import list_in, mapping_in, structure
from tracekit.read.formats.format import Format, Record, RowFormat, any_of, item_or_fault
from tracekit.read.formats.span_rows import row_span
from tracekit.read.items import Item, Span, incomplete
from tracekit.read.projection import Projection

_SPANS_FIRST = re.compile(rb'\{\s*"spans"')
_METADATA = ("trace_metadata", "request_metadata")
_SESSION = {"mlflow.trace.session": "session.id", "mlflow.trace.user": "user.id"}


def _claims_columns(names: Collection[str]) -> bool:
    """A row's `state` says whether the trace failed, and is no step."""
    has_id = "trace_id" in names or "request_id" in names
    is_timed = "request_time" in names or "timestamp_ms" in names
    return has_id and (any(key in names for key in _METADATA) + is_timed + ("spans" in names or "trace" in names) > 1)


def _claims(value: Json) -> bool:
    if "info" in value.members and "data" in value.members:
        return _SPANS_FIRST.match(value.members["data"]) is not None or "spans" in value.member("data").members
    return _claims_columns(value.members)


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    if "info" not in value.members:
        return _read_row(value.value, value.line, projection)
    data = value.member("data")
    if b"\n" in data.data:
        spans = [(each.value, each.line) for each in data.each("spans")]
    else:  # They share a line, so one pass decodes them all.
        spans = [(each, data.line) for each in listed] if isinstance(listed := data.value["spans"], list) else []
    return _trace(decode_json(value.members["info"]), spans, value.line, projection)


def _read_row(row: Record, line: int, projection: Projection) -> Iterator[Item]:
    whole = structure(row.get("trace"))
    info, spans = (whole["info"], whole["data"]["spans"]) if isinstance(whole, dict) else (row, row.get("spans"))
    return _trace(info, [(structure(each), line) for each in list_in(spans)], line, projection)


def _trace(info: Record, spans: list[tuple[Record, int]], line: int, projection: Projection) -> Iterator[Item]:
    metadata = mapping_in(any_of(info, *_METADATA))
    expected = mapping_in(metadata.get("mlflow.trace.sizeStats")).get("num_spans", 0)
    if not spans:
        yield incomplete("this MLflow trace was exported without its spans", line)
    elif len(spans) < expected:
        yield incomplete(f"this MLflow trace holds {len(spans)} of its {expected} spans", line)
    shared = {name: metadata[key] for key, name in _SESSION.items() if metadata.get(key)}
    resource = metadata | mapping_in(info.get("tags"))
    for record, at in spans:
        span = item_or_fault("span", at, row_span, record, at, projection)
        if isinstance(span, Span):
            span.attributes, span.resource = {**shared, **span.attributes}, resource
        yield span


FORMAT = Format("MLflow", _claims, _read)
ROWS = RowFormat(FORMAT.name, _claims_columns, _read_row)
