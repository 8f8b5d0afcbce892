"""Any table with one span in each row, such as Phoenix's data frame or the Collector's table in ClickHouse."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import lru_cache, partial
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
_FAILED = ("failure", "failed", "errored", "2.0")
_EMPTY = (None, "")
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
        yield item_or_fault("span", value.line, row_span, value.value, value.line, projection)


def _read_row(row: Record, line: int, projection: Projection) -> Iterator[Item]:
    yield item_or_fault("span", line, row_span, row, line, projection)


def _ungrouped(row: Record, prefix: str = "") -> Record:
    if not prefix and GROUPS.isdisjoint(row):
        return row
    cells: dict[str, Any] = {}
    for key, cell in row.items():
        if (name := prefix + key) in GROUPS and isinstance(held := structure(cell), dict):
            cells |= _ungrouped(held, name + ".")
        else:
            cells[name] = cell
    return cells


class _Row:
    def __init__(self, row: Record) -> None:
        self.cells = cells = _ungrouped(row)
        self.layout: Layout = layout_of(tuple(cells))
        self.first = {field: cell for name, field in self.layout.fields if (cell := cells[name]) not in _EMPTY}
        """The value of each field that has one."""

    def filled(self, field: str) -> Sequence[str]:
        if field not in self.first:
            return ()
        return [name for name in self.layout.columns[field] if self.cells[name] not in _EMPTY]

    def all(self, field: str) -> Iterator[Any]:
        return map(self.cells.__getitem__, self.filled(field))


class _WantedKeys:
    """The attributes to keep. Some stores allow no dot in a name, or change its letter case."""

    def __init__(self, keys: Collection[str], prefixes: Collection[str], known: Collection[str]) -> None:
        self._known = {plain_name(key): key for key in sorted(known) if "." in key and not key.endswith("*")}
        # The dot keeps a key apart from its parent, where its own part is only punctuation.
        self._names = [plain_name(key) + "." * (not plain_name(key.rpartition(".")[2])) for key in (*keys, *prefixes)]
        self._prefixes = tuple(map(plain_name, prefixes))
        self.may_hold = lru_cache(maxsize=4096)(self._may_hold)
        self._may_enclose = lru_cache(maxsize=4096)(partial(self._may_hold, itself=False))

    def _may_hold(self, key: str, itself: bool = True) -> bool:
        """Whether the attribute itself, or one inside it, may be wanted."""
        plain = plain_name(key)
        names = (name for name in self._names if itself or name != plain)
        return plain.startswith(self._prefixes) or any(name.startswith(plain) for name in names)

    def flatten(self, key: str, value: Any, found: dict[str, Any], in_list: bool = False) -> None:
        """Stores nest dotted keys, so each part gets its dotted key again. An object also stays whole."""
        if type(value) is str:
            found[key] = value
        elif isinstance(value, dict) or (isinstance(value, list) and value and isinstance(value[0], dict)):
            parts = enumerate(value) if isinstance(value, list) else value.items()
            for inner, each in parts if self._may_enclose(key) else ():
                if self.may_hold(path := f"{key}.{inner}"):
                    self.flatten(path, each, found, in_list or isinstance(value, list))
            if not in_list:
                found[key] = value
        elif value is not None:
            found[key] = int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value

    def respelled(self, found: dict[str, Any]) -> dict[str, Any]:
        return {known: found[key] for key in found if (known := self._known.get(plain_name(key)))} | found


@lru_cache(maxsize=8)
def _wanted_keys(projection: Projection) -> tuple[_WantedKeys, _WantedKeys]:
    """Those of a span, and those of its resource."""
    prefixes = ("",) if projection.every_attribute else projection.prefixes
    known, named = projection.attributes, projection.named
    return _WantedKeys(known | named, prefixes, known), _WantedKeys(named, (), known)


def row_span(record: Record, line: int, projection: Projection) -> Span | Skipped | Fault:
    row = _Row(record)
    first, (own, inherited) = row.first, _wanted_keys(projection)
    if first.get("kind") in _NOT_SPANS:
        return Skipped("row", f"of the kind {first['kind']}")
    for field, noun in (("trace", "trace id"), ("id", "id"), ("start", "start time")):
        if field not in first:
            return Fault(f"this span has no {noun}", line)
    start, events, links = time_in(first["start"]), _events(first), _linked_traces(first)
    message = any_of(row.cells, "status_message", "StatusMessage", "status.message", "status.description")
    status = as_attributes(events, first.get("status"), message, links) if events or message or links else {}
    return Span(
        trace=span_id(first["trace"], 32),
        id=span_id(first["id"], 16),
        parent=span_id(first.get("parent"), 16),
        name=str(first.get("name") or ""),
        start=start,
        end=_end(row, start),
        failed=_has_failed(row),
        attributes=_attributes(row, "attributes", row.layout.attributes, own) | status,
        resource=_attributes(row, "resource", row.layout.resource, inherited),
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
    if "end" in row.first:
        return time_in(row.first["end"])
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
    for column in row.layout.columns.get("status", ()):
        if is_error(status := row.cells[column]) or str(status).lower() in _FAILED:
            return True
    if "error" in row.first and any(str(error).lower() not in _NO for error in row.all("error")):
        return True
    return "success" in row.first and any(str(success).lower() in _NO for success in row.all("success"))


def _attributes(row: _Row, field: str, columns: Record, wanted: _WantedKeys) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for column, key in columns.items():
        if (cell := row.cells[column]) is not None and wanted.may_hold(key) and cell != "":
            is_spelled = isinstance(cell, str) and cell.startswith(("{'", "[{"))
            wanted.flatten(key, structure(cell) if is_spelled else cell, found)
    for column in row.filled(field):
        held = structure(row.cells[column])
        if column.lower() in ("tags", "labels") and not _is_map(held):
            found[column] = held
            continue
        for key in filter(wanted.may_hold, held := mapping_in(held)):
            wanted.flatten(key, held[key], found)
    return found and wanted.respelled(found)


def _is_map(held: object) -> bool:
    return isinstance(held, dict) or (isinstance(held, list) and not any(isinstance(each, str) for each in held))


def _events(row: Record) -> list[SpanEvent]:
    """A list of objects, or one list for each of their fields."""
    if _are_empty(row, ("events", "event_names", "event_times", "event_attributes")):
        return []
    events = [camel_keys(structure(each)) for each in list_in(row.get("events"))]
    names = list_in(row.get("event_names"))
    times, attributes = (
        list_in(row.get(field)) or [None] * len(names) for field in ("event_times", "event_attributes")
    )
    events += [{"name": a, "time": b, "attributes": c} for a, b, c in zip(names, times, attributes, strict=True)]
    return list(map(span_event, events))


def _linked_traces(row: Record) -> list[str]:
    if _are_empty(row, ("links", "link_traces")):
        return []
    links = [each for each in map(structure, list_in(row.get("links"))) if isinstance(each, dict)]
    traces = [any_of(each.get("context") or each, "trace_id", "traceId", "TraceId") for each in links]
    return [span_id(each, 32) for each in (*traces, *list_in(row.get("link_traces")))]


def _are_empty(row: Record, fields: tuple[str, ...]) -> bool:
    for field in fields:  # noqa: SIM110 - a generator would double the time.
        if (cell := row.get(field)) and cell != "[]":
            return False
    return True


def span_event(event: Record) -> SpanEvent:
    attributes = mapping_in(any_of(event, "attributes", "Attributes", "attributeMap"))
    return SpanEvent(
        str(any_of(event, "name", "Name", "eventName") or ""),
        time_in(any_of(event, "timestamp", "Timestamp", "time", "timeUnixNano", "eventTimestamp") or 0),
        {key: value for key, value in attributes.items() if value is not None},
    )


FORMAT = Format("span rows", _claims, _read)
ROWS = RowFormat(FORMAT.name, _claims_columns, _read_row)
