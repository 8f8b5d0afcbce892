"""Any table with one span in each row, such as Phoenix's data frame or the Collector's table in ClickHouse."""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta
from functools import lru_cache
from typing import Any

from tracekit.model import MILLISECOND, SECOND
from tracekit.read.documents import Json
from tracekit.read.formats.cells import list_in, mapping_in, structure, time_in
from tracekit.read.formats.format import Format, Record, RowFormat, any_of, has_no_state, item_or_fault
from tracekit.read.formats.otlp_values import as_attributes, camel_keys, is_error
from tracekit.read.formats.span_columns import GROUPS, Layout, layout_of, plain_name
from tracekit.read.items import Event, Fault, Item, Skipped, Span, SpanEvent
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds

_NOT_SPANS = ("span_event", "link", "pending_span")
_FAILED = ("failure", "failed", "errored")
_NO = ("false", "0", "0.0", "none", "null", "{}", "[]")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}\b)")  # Before three digits it may separate thousands.
_SUFFIXES = {"ns": 1, "us": 1000, "µs": 1000, "ms": MILLISECOND, "s": SECOND}


def _claims_columns(names: Collection[str]) -> bool:
    return has_no_state(names) and layout_of(tuple(names)).is_of_spans


def _claims(value: Json) -> bool:
    if len(value.members) < 4 or not has_no_state(value.members):
        return False
    is_flat = GROUPS.isdisjoint(value.members)
    layout = layout_of(tuple(value.members if is_flat else _ungrouped(value.value)))
    return layout.is_of_spans and "trace" in layout.columns


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    if projection.is_event(value.value):  # The user named a field of it as the state.
        yield Event(value.value, value.line)
    else:
        yield from _read_row(value.value, value.line, projection)


def _read_row(row: Record, line: int, projection: Projection) -> Iterator[Item]:
    yield item_or_fault("span", line, row_span, row, line, projection)


def _ungrouped(row: Record, prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, cell in row.items():
        if (name := prefix + key) in GROUPS and isinstance(held := structure(cell), dict):
            cells |= _ungrouped(held, name + ".")
        else:
            cells[name] = cell
    return cells


class _Row:
    def __init__(self, row: Record) -> None:
        self.cells = _ungrouped(row)
        self.layout: Layout = layout_of(tuple(self.cells))

    def filled(self, field: str) -> list[str]:
        return [name for name in self.layout.columns.get(field, ()) if self.cells[name] not in (None, "")]

    def all(self, field: str) -> list[Any]:
        return [self.cells[name] for name in self.filled(field)]

    def get(self, field: str) -> Any:
        return next(iter(self.all(field)), None)


def row_span(record: Record, line: int, projection: Projection) -> Span | Skipped | Fault:
    row = _Row(record)
    if row.get("kind") in _NOT_SPANS:
        return Skipped("row", f"of the kind {row.get('kind')}")
    for field, noun in (("trace", "trace id"), ("id", "id"), ("start", "start time")):
        if row.get(field) is None:
            return Fault(f"this span has no {noun}", line)
    start, events = time_in(row.get("start")), _events(row)
    message = any_of(row.cells, "status_message", "StatusMessage", "status.message", "status.description")
    status = as_attributes(events, row.get("status"), message, _linked_traces(row))
    return Span(
        trace=span_id(row.get("trace"), 32),
        id=span_id(row.get("id"), 16),
        parent=span_id(row.get("parent"), 16),
        name=str(row.get("name") or ""),
        start=start,
        end=_end(row, start),
        failed=_has_failed(row),
        attributes=_attributes(row, "attributes", row.layout.attributes, projection) | status,
        resource=_attributes(row, "resource", row.layout.resource, projection),
        events=events,
        line=line,
    )


def span_id(value: object, digits: int) -> str:
    """Python keeps ids as integers, and some warehouses as bytes."""
    if isinstance(value, bytes):
        return value.hex() if len(value) * 2 == digits and not value.isalnum() else value.decode()
    if isinstance(value, float) and value.is_integer() and value < 2**53:
        value = int(value)  # One missing value turns a column of whole ids into floats.
    return f"{value:0{digits}x}" if isinstance(value, int) else "" if value in (None, r"\N", "NULL") else str(value)


def _end(row: _Row, start: int) -> int | None:
    if row.filled("end"):
        return time_in(row.get("end"))
    if not (names := row.filled("duration")):
        return None
    length, unit = row.cells[names[0]], row.layout.units[names[0]]
    if isinstance(length, timedelta):
        length, unit = length.total_seconds(), SECOND
    elif isinstance(length, str):
        suffix = next(filter(length.endswith, _SUFFIXES), "")
        length, unit = _DECIMAL_COMMA.sub(".", length.removesuffix(suffix)), _SUFFIXES.get(suffix, unit)
    if unit is None:
        raise ValueError("its duration has no unit; name the column duration_ms, duration_ns or the like")
    return nanoseconds(start + round(float(length) * unit))


def _has_failed(row: _Row) -> bool:
    return (
        any(is_error(status) or str(status).lower() in (*_FAILED, "2.0") for status in row.all("status"))
        or any(str(error).lower() not in _NO for error in row.all("error"))
        or any(str(success).lower() in _NO for success in row.all("success"))
    )


def _attributes(row: _Row, field: str, columns: Record, projection: Projection) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for column, key in columns.items():
        cell = row.cells[column]
        if isinstance(cell, str) and cell.startswith(("{'", "[{")):
            cell = structure(cell)
        if cell != "":
            _flatten(key, cell, found)
    for column in row.filled(field):
        held = structure(row.cells[column])
        if column.lower() in ("tags", "labels") and not _is_map(held):
            found[column] = held
            continue
        for key, value in mapping_in(held).items():
            _flatten(key, value, found)
    known = _by_plain_name(projection.attributes)
    return {known[plain]: found[key] for key in found if (plain := plain_name(key)) in known} | found


def _is_map(held: object) -> bool:
    return isinstance(held, dict) or (isinstance(held, list) and not any(isinstance(each, str) for each in held))


@lru_cache(maxsize=8)
def _by_plain_name(keys: frozenset[str]) -> dict[str, str]:
    """Some stores allow no dot in a name, or change its letter case."""
    return {plain_name(key): key for key in sorted(keys) if "." in key and not key.endswith("*")}


def _flatten(key: str, value: Any, found: dict[str, Any], in_list: bool = False) -> None:
    """Stores nest dotted keys, so each part gets its dotted key again. An object may be one value too, and stays."""
    if isinstance(value, dict):
        for inner, each in value.items():
            _flatten(f"{key}.{inner}", each, found, in_list)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for position, each in enumerate(value):
            _flatten(f"{key}.{position}", each, found, in_list=True)
    elif value is not None:
        found[key] = int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value
        return
    if value is not None and not in_list:
        found[key] = value


def _events(row: _Row) -> list[SpanEvent]:
    """A list of objects, or one list for each of their fields."""
    events = [camel_keys(structure(each)) for each in list_in(row.get("events"))]
    names = list_in(row.get("event_names"))
    times, attributes = (
        list_in(row.get(field)) or [None] * len(names) for field in ("event_times", "event_attributes")
    )
    events += [{"name": a, "time": b, "attributes": c} for a, b, c in zip(names, times, attributes, strict=True)]
    return list(map(span_event, events))


def _linked_traces(row: _Row) -> list[str]:
    links = [each for each in map(structure, list_in(row.get("links"))) if isinstance(each, dict)]
    traces = [any_of(each.get("context") or each, "trace_id", "traceId", "TraceId") for each in links]
    return [span_id(each, 32) for each in (*traces, *list_in(row.get("link_traces")))]


def span_event(event: Record) -> SpanEvent:
    attributes = mapping_in(any_of(event, "attributes", "Attributes", "attributeMap"))
    return SpanEvent(
        str(any_of(event, "name", "Name", "eventName") or ""),
        time_in(any_of(event, "timestamp", "Timestamp", "time", "timeUnixNano", "eventTimestamp") or 0),
        {key: value for key, value in attributes.items() if value is not None},
    )


FORMAT = Format("span rows", _claims, _read)
ROWS = RowFormat(FORMAT.name, _claims_columns, _read_row)
